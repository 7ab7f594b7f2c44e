//! A streaming chat on the whole stack. It keeps its session in `.turnstore`, so it goes on where
//! it left off.
//!
//! ```text
//! cargo run --example chat -- ollama/qwen3:8b 8192 [settings.json5]
//! ```

use std::error::Error;
use std::io::{Write, stdin, stdout};
use std::sync::Arc;

use serde_json::json;
use turnstore::housekeeping::openai::OpenAiModel;
use turnstore::housekeeping::{Housekeeper, ModelRequest, chat_messages};
use turnstore::silence::StreamFilter;
use turnstore::{Append, AsyncStore, Check, Dialect, Options, Settings};

const SYSTEM: &str = "You are a helpful assistant.";

fn show(text: &str) {
    print!("{text}");
    let _ = stdout().flush();
}

async fn next_line() -> Result<Option<String>, Box<dyn Error>> {
    show("> ");
    Ok(tokio::task::spawn_blocking(|| stdin().lines().next().transpose()).await??)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [name, window, settings @ ..] = args.as_slice() else {
        return Err("usage: chat PROVIDER/MODEL WINDOW [SETTINGS]".into());
    };
    let settings = settings.first().map(Settings::load).transpose()?.unwrap_or_default();
    let model = Arc::new(OpenAiModel::from_settings(name, &settings)?);
    let store = AsyncStore::open_with(".turnstore", Options::default().settings(settings)).await?;
    let (session, check) = (store.session("chat")?, Check::new(window.parse()?));
    let housekeeper = Housekeeper::default().model(model.clone());
    let how = Append::default().dialect(Dialect::OpenaiChat);

    while let Some(line) = next_line().await? {
        // This also interrupts a flush that is still running after the last reply.
        session
            .append_with([json!({"role": "user", "content": line}).to_string()], how.clone())
            .await?;
        let prepared = housekeeper.before_model_call(&session, &check).await?;
        if let Some(compaction) = &prepared.compaction {
            eprintln!(
                "[compacted from {} to {} tokens]",
                compaction.tokens_before, compaction.tokens_after
            );
        }

        let request = ModelRequest::new(chat_messages(SYSTEM, &prepared.context));
        let mut filter = StreamFilter::default();
        let reply = model.stream(&request, |chunk| show(&filter.push(chunk))).await?;
        show(&(filter.finish() + "\n"));

        let message = json!({"role": "assistant", "content": reply.text}).to_string();
        if session
            .append_with([message], how.clone().usage_tokens(reply.usage_tokens))
            .await?
            .missing_reply
        {
            eprintln!("[the model gave no answer]");
        }
        let (housekeeper, session, check) = (housekeeper.clone(), session.clone(), check.clone());
        tokio::spawn(async move {
            if let Err(error) = housekeeper.after_reply(&session, &check).await {
                eprintln!("[{error}]");
            }
        });
    }
    // The store closes with the last of its handles, after any running flush has been interrupted.
    Ok(())
}
