//! One turn of a runtime on plain threads, with no async.

use turnstore::housekeeping::{Answer, Housekeep, ModelCall, When};
use turnstore::{Check, Store};

/// Stands in for the call to a provider.
fn call_model(messages: &[impl AsRef<str>]) -> String {
    format!(r#"{{"role":"assistant","content":"That makes {} messages."}}"#, messages.len() + 1)
}

fn main() -> turnstore::Result<()> {
    let store = Store::open(".turnstore")?;
    let session = store.session("runtime")?;
    // A real call would also pass `call.tools` and `call.max_tokens`.
    let model = |call: &ModelCall| Answer::json(call_model(&call.messages()));
    let housekeep = |when| Housekeep::new(when, Check::new(32_768)).run(&session, model);

    session.append(&[r#"{"role":"user","content":"How long is this conversation?"}"#])?;
    let context = housekeep(When::BeforeCall)?.context;
    let messages: Vec<_> = context.iter().map(|entry| entry.message()).collect();
    let appended = session.append(&[call_model(&messages)])?;
    println!("{}", appended.texts.into_iter().flatten().collect::<String>());
    housekeep(When::AfterReply)?;
    store.close()
}
