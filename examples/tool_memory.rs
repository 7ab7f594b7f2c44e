//! A memory provider that persists through a tool of its own, and so needs no workspace.
//! A stand-in plays the model, so that it runs anywhere: `cargo run --example tool_memory`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;
use turnstore::housekeeping::{
    BoxFuture, ChatMessage, HostValues, Housekeeper, MemoryProvider, Model, ModelReply,
    ModelRequest, ToolContext,
};
use turnstore::{
    AsyncStore, Check, Error, ErrorCode, FlushPlan, Persists, Result, Tool, ToolCall,
    WorkspaceAccess,
};

/// A real provider would hold a database client here.
#[derive(Default)]
struct Facts(Mutex<BTreeMap<String, String>>);

#[derive(Deserialize)]
struct Fact {
    topic: String,
    fact: String,
}

impl MemoryProvider for Facts {
    fn plan(&self, host: &HostValues) -> Option<FlushPlan> {
        let text = json!({"type": "string"});
        let arguments = json!({"type": "object", "properties": {"topic": text, "fact": text}, "required": ["topic", "fact"]});
        let plan = FlushPlan::default()
            .persists(Persists::Tools)
            .tools(vec![Tool::new("save_fact", "Save one fact under a topic.", arguments)])
            // All that is not overridden stays as the host resolved it.
            .soft_threshold_tokens(host.window / 2);
        Some(plan)
    }

    fn call<'a>(&'a self, call: &'a ToolCall, _: &'a ToolContext) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            // A bad request goes back to the model, which may try again.
            let Fact { topic, fact } = serde_json::from_str(&call.arguments)
                .map_err(|cause| Error::new(ErrorCode::BadRequest, cause.to_string()))?;
            self.0.lock().await.insert(topic, fact);
            Ok("Saved.".to_owned())
        })
    }
}

/// Saves the first line that the user wrote, and then falls silent.
struct StandIn;

impl Model for StandIn {
    fn name(&self) -> &str {
        "example/stand-in"
    }

    fn complete<'a>(&'a self, request: &'a ModelRequest) -> BoxFuture<'a, Result<ModelReply>> {
        let reply = match request.messages.as_slice() {
            [_, ChatMessage::User(first), .., ChatMessage::User(_)] => {
                let arguments = json!({"topic": "units", "fact": first.lines().next()});
                ModelReply::new(
                    "",
                    vec![ToolCall::new("call-1", "save_fact", arguments.to_string())],
                )
            }
            _ => ModelReply::new("NO_REPLY", Vec::new()),
        };
        Box::pin(async { Ok(reply) })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let store = AsyncStore::open(folder.path()).await?;
    let (session, facts) = (store.session("chat")?, Arc::new(Facts::default()));
    let housekeeper = Housekeeper::default().model(Arc::new(StandIn)).memory(facts.clone());

    let question = json!({"role": "user", "content": "Always answer in metric units."});
    let answer =
        json!({"role": "assistant", "content": "I will.", "usage": {"input": 2100, "output": 5}});
    session.append([question.to_string(), answer.to_string()]).await?;

    let check = Check::new(8192).workspace_access(WorkspaceAccess::None);
    let flushed = housekeeper.after_reply(&session, &check).await?.ok_or("no flush was due")?;
    println!("flush {} ended as {:?}", flushed.flush.flush, flushed.flush.outcome);
    println!("the provider holds {:?}", facts.0.lock().await);
    println!("the transcript still has {} messages", session.transcript().await?.len());
    Ok(store.close().await?)
}
