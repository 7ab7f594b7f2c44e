//! One turn of a runtime on plain threads, with no async and no model for housekeeping.

use turnstore::{Check, Compact, Entry, Store};

/// Stands in for the call to a provider, which would be sent each entry's `message()`.
fn call_model(context: &[Entry]) -> String {
    format!(r#"{{"role":"assistant","content":"That makes {} messages."}}"#, context.len() + 1)
}

fn main() -> turnstore::Result<()> {
    let store = Store::open(".turnstore")?;
    let (session, check) = (store.session("runtime")?, Check::new(32_768));

    session.append(&[r#"{"role":"user","content":"How long is this conversation?"}"#])?;
    if session.check(&check)?.compact {
        session.compact(&check, Compact::Automatic)?;
    }
    let appended = session.append(&[call_model(&session.context()?)])?;
    println!("{}", appended.texts.into_iter().flatten().collect::<String>());
    store.close()
}
