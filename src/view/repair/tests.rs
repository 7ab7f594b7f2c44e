use serde_json::{Value, json};

use crate::message::json::BYTES_READ;
use crate::{Append, Dialect, Select, Store};

/// A reply with calls that get no result, and then results that come too late. Each id is its
/// tool's name, as that of an older function call is.
fn history(dialect: Dialect, count: usize) -> Vec<Value> {
    let each = |make: fn(String) -> Value| (0..count).map(|it| make(format!("f{it:04}"))).collect();
    let said = |role: &str, content: Value| json!({"role": role, "content": content});
    match dialect {
        Dialect::Anthropic => vec![
            said("assistant", each(|id| json!({"type": "tool_use", "id": id, "name": id}))),
            said("user", "Go on.".into()),
            said("assistant", "Done.".into()),
            said("user", each(|id| json!({"type": "tool_result", "tool_use_id": id}))),
        ],
        _ => vec![said("assistant", each(|id| json!({"type": "toolCall", "id": id, "name": id})))],
    }
}

#[test]
fn twice_the_calls_in_one_message_take_twice_the_parsing() {
    use Dialect::*;
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path().join("store")).unwrap();
    for (from, made) in [(Pi, 1), (Anthropic, 2)] {
        let sessions = [50, 100].map(|count| {
            let session = store.session(&*format!("{from:?}{count}")).unwrap();
            for message in history(from, count) {
                let how = Append::default().dialect(from);
                session.append_with(&[message.to_string()], &how).unwrap();
            }
            (session, count)
        });
        for to in [Pi, OpenaiChat, OpenaiResponses, Anthropic, AiSdk, Langchain] {
            let [few, many] = sessions.each_ref().map(|(session, count)| {
                let before = BYTES_READ.get();
                let context = session.context_with(&Select::default().dialect(to)).unwrap();
                assert!(context.len() > made * count);
                BYTES_READ.get() - before
            });
            assert!(few < many && many * 10 < few * 22, "{from:?} as {to:?}: {few}, then {many}");
        }
    }
}
