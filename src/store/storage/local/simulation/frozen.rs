//! Builds a store with every kind of event, and checks that `migrations/` has frozen each kind.
//! `TURNSTORE_FREEZE=NAME` freezes it as a new folder there. `tests/api` reads the frozen stores.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use chrono::DateTime;
use serde_json::{Value, json};

use super::disk::timeless;
use super::request::user;
use crate::event::fact::{Fact, Gap, ImportedState, LostRevisions, PublicFact, StoreFact};
use crate::log::disk::Folder;
use crate::log::scan::Scan;
use crate::log::{Position, recovery};
use crate::policy::decision::{Draft, Origin};
use crate::protocol::{Access, respond};
use crate::store::storage::Storage;
use crate::store::storage::commit::Commit;
use crate::{Cycle, FlushMarker, MarkerOutcome, SessionKey, Store};

/// Each request that was sent, with its reply.
struct Script(Store, Vec<Value>);

impl Script {
    fn ask(&mut self, request: Value) -> Value {
        let reply = respond(&self.0, request.to_string().as_bytes(), Access::Full);
        assert_eq!(reply.error, None, "{request}: {}", reply.json);
        let reply: Value = serde_json::from_str(&reply.json).unwrap();
        self.1.push(json!({"request": request, "reply": reply}));
        reply
    }

    /// Sends it under a key of its own, so that every operation's retry is frozen too.
    fn write(&mut self, op: &str, session: &str, mut fields: Value) -> Value {
        (fields["op"], fields["session"]) = (op.into(), session.into());
        fields["key"] = format!("key-{}", self.1.len()).into();
        self.ask(fields)
    }

    fn say(&mut self, session: &str, text: &str) -> Value {
        self.write("append", session, json!({"messages": [{"role": "user", "content": text}]}))
    }
}

fn converse(script: &mut Script) {
    let call = json!({"type": "toolCall", "id": "c1", "name": "edit", "arguments": {"path": "a"}});
    let lines = "The bell is cracked.\n".repeat(420);
    let messages = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Fix the clock. 時計"},
        {"role": "assistant", "content": [call], "usage": {"input": 300, "output": 20}},
        {"role": "toolResult", "toolCallId": "c1", "content": [{"type": "text", "text": lines}]},
    ]);
    script.write("append", "chat", json!({"messages": messages}));
    script.write("compact", "chat", json!({"window": 2048}));
    let silent = json!([{"role": "assistant", "content": "NO_REPLY"}]);
    script.write("append", "chat", json!({"messages": silent}));

    let how = json!({"window": 32768, "phase": "post_reply", "force": true});
    let flush = script.write("begin_flush", "chat", how.clone())["flush"].clone();
    let reminded = json!([{"role": "system", "content": "Save."}, silent[0]]);
    let private = script.write("append", "chat", json!({"flush": flush, "messages": reminded}));
    let keep_from = &private["revision"];
    let cut = json!({"flush": flush, "summary": "A clock.", "keep_from": keep_from});
    script.write("compact", "chat", cut);
    script.write("remember", "chat", json!({"flush": flush, "text": "The bell is cracked."}));
    script.write("end_flush", "chat", json!({"flush": flush, "outcome": "completed"}));

    let door = script.say("chat", "And the door.")["revision"].clone();
    let cut = json!({"summary": "The clock works.", "keep_from": door});
    let compacted = script.write("compact", "chat", cut)["revision"].clone();
    let flush = script.write("begin_flush", "chat", how)["flush"].clone();
    script.write(
        "end_flush",
        "chat",
        json!({"flush": flush, "outcome": "failed", "error": "Down"}),
    );
    script.write("reset", "chat", json!({}));
    script.write("rewind", "chat", json!({"to": compacted}));
    script.say("chat", "Never mind.");
    script.write("pop", "chat", json!({}));
    let secret = script.say("chat", "My token is abc.")["revision"].clone();
    script.write("erase", "chat", json!({"revisions": [secret], "reason": "a secret"}));

    // What a report shows of a file stays with it through a compaction.
    let file = json!({"type": "document", "source": {"type": "file", "file_id": "f"}});
    let messages = json!([
        {"role": "user", "content": "Hello."},
        {"role": "user", "content": [file]},
        {"role": "assistant", "content": "Read.", "usage": {"input_tokens": 9000}},
    ]);
    script.write("append", "file", json!({"dialect": "anthropic", "messages": messages}));
    script.write("compact", "file", json!({"summary": "A greeting.", "keep_from": 2}));

    // A name that a trim takes out of the context goes on a list.
    let text = format!("{lines}ring_the_bell\n{lines}");
    let result = json!({"role": "toolResult", "toolCallId": "c1", "content": text});
    let messages = json!([{"role": "assistant", "content": [call]}, result]);
    script.write("append", "names", json!({"messages": messages}));
    script.write("compact", "names", json!({"window": 2048}));

    // The last of these pops has a long way back to the message that stays.
    script.say("drafts", "Write a poem.");
    for _ in 0..17 {
        script.say("drafts", "A draft.");
        script.write("pop", "drafts", json!({}));
    }

    for dialect in ["openai-chat", "openai-responses", "anthropic"] {
        let messages = json!([{"role": "assistant", "content": dialect}]);
        let how = json!({"dialect": dialect, "background": true, "messages": messages});
        script.write("append", "other", how);
    }
}

/// A titled session with usage of each purpose, a fork that an erasure reaches, and one that is pruned.
fn run_a_product(script: &mut Script) {
    let about = json!({"title": "Tides", "owner": "user-1", "labels": {"pinned": "yes"}});
    script.write("describe", "titled", about);
    script.write("describe", "helper", json!({"owner": "user-1", "parent": "titled"}));
    let usage = json!({"input": 30, "cacheRead": 200, "cacheWrite": 10, "output": 5});
    let reply = json!([{"role": "assistant", "content": "At noon.", "model": "small"}]);
    let question = script.say("titled", "When is high tide?")["revision"].clone();
    let last = script.write("append", "titled", json!({"messages": reply, "usage": usage}));
    let how = json!({"window": 32768, "phase": "post_reply", "force": true});
    let flush = script.write("begin_flush", "titled", how)["flush"].clone();
    script.write("remember", "titled", json!({"flush": flush, "text": "High tide is at noon."}));
    let private = json!({"flush": flush, "messages": reply, "usage": usage, "model": "tiny"});
    let private = script.write("append", "titled", private);
    let cut = |keep_from: &Value| json!({"summary": "Tides.", "keep_from": keep_from["revision"], "usage": usage});
    let mut within = cut(&private);
    within["flush"] = flush.clone();
    script.write("compact", "titled", within);
    script.write("end_flush", "titled", json!({"flush": flush, "outcome": "completed"}));
    script.write("compact", "titled", cut(&last));
    script.ask(json!({"op": "memory", "session": "titled", "max_tokens": 500}));
    script.ask(json!({"op": "recall", "session": "titled", "from": 5}));

    script.write("fork", "titled", json!({"to": "fork", "at": last["revision"]}));
    script.say("fork", "And low tide?");
    script.write("rewind", "fork", json!({"to": last["revision"]}));
    script.write("erase", "fork", json!({"revisions": [question], "reason": "a secret"}));
    let fork = json!({"op": "fork", "session": "fork", "to": "gone"}).to_string();
    assert_eq!(respond(&script.0, fork.as_bytes(), Access::Full).error, None);
    script.write("prune", "gone", json!({}));
    brief_a_flush(script);
    script.ask(json!({"op": "sessions", "owner": "user-1", "order": "recent", "limit": 2}));
    script.ask(json!({"op": "usage", "owner": "user-1"}));
    script.ask(json!({"op": "branches", "session": "fork"}));
}

/// Silent turns that are left out, and a flush that shares the cache and is shown what was missed.
fn brief_a_flush(script: &mut Script) {
    script.write("describe", "briefed", json!({"owner": "user-1"}));
    let missed = script.say("briefed", "The boat is in slip 9.")["revision"].as_u64().unwrap();
    script.say("briefed", "Thank you.");
    script.write("compact", "briefed", json!({"summary": "A boat.", "keep_from": missed + 1}));
    let silence = json!({"role": "assistant", "content": "NO_REPLY"});
    let beat = json!([{"role": "user", "content": "Anything to do? ".repeat(9)}, silence]);
    for _ in 0..2 {
        script.write("append", "briefed", json!({"messages": beat, "background": true}));
    }
    script.write("compact", "briefed", json!({"window": 8192}));
    let how = json!({"window": 8192, "phase": "post_reply", "force": true, "share_cache": true});
    let flush = script.write("begin_flush", "briefed", how)["flush"].clone();
    script.ask(json!({"op": "context", "session": "briefed", "flush": flush}));
    script.write("end_flush", "briefed", json!({"flush": flush, "outcome": "completed"}));
}

/// Each kind of event that can name a dialect, with one that the first release lacks.
fn speak_later_dialects(script: &mut Script) {
    let human = json!({"type": "human", "data": {"content": "When is high tide?"}});
    let asked = json!({"dialect": "langchain", "messages": [human]});
    script.write("append", "later", asked.clone());
    let reply = json!([{"role": "assistant", "content": "At noon."}]);
    let mut replied = json!({"dialect": "ai-sdk", "messages": reply, "usage": {"inputTokens": 9}});
    let last = script.write("append", "later", replied.clone())["revision"].clone();
    let how = json!({"window": 32768, "phase": "post_reply", "force": true});
    let flush = script.write("begin_flush", "later", how)["flush"].clone();
    replied["flush"] = flush.clone();
    let private = script.write("append", "later", replied)["revision"].clone();
    let within = json!({"summary": "Tides.", "keep_from": private, "flush": flush});
    script.write("compact", "later", within);
    script.write("end_flush", "later", json!({"flush": flush, "outcome": "completed"}));
    script.write("compact", "later", json!({"summary": "Tides.", "keep_from": last}));
    script.write("append", "later", asked);
    script.write("pop", "later", json!({}));
    script.write("rewind", "later", json!({"to": last}));
    script.write("erase", "later", json!({"revisions": [1], "reason": "a secret"}));
    script.write("fork", "later", json!({"to": "later-fork"}));
    script.write("reset", "later", json!({"keep_from": last}));
    script.ask(json!({"op": "context", "session": "later-fork", "as": "anthropic"}));
}

/// The kinds that only an import, a salvage or a backup writes.
fn add_rare_kinds(store: &Store) {
    let key = SessionKey::new("other").unwrap();
    let mut state = store.local().session(&key).unwrap().state;
    let added = store.local().with(|log| {
        let (next, now_ms) = (log.end()?.next, log.options.now_ms());
        let mut index = log.index()?;
        assert!(index.pin_if_at(&state)?);
        state.revision = state.revision.next();
        let lost = LostRevisions { session: state.id, first: state.revision, last: state.revision };
        let gap = StoreFact::Gap(Gap { last: next, lost: vec![lost] });
        log.append(&mut index, None, Commit::of_store(gap, None), now_ms)?;

        let draft = |fact, parts| Draft {
            fact: Fact::Public(fact),
            parts,
            origin: Origin { recorded_ms: Some(-1000), source: Some("e1".into()) },
        };
        let marker = Some(FlushMarker { cycle: Cycle(3), outcome: MarkerOutcome::Exhausted });
        let imported = ImportedState { cycle: Cycle(3), marker, failures: 3 };
        let drafts = vec![
            draft(PublicFact::Opaque, vec![r#"{"type":"label"}"#.into()]),
            draft(PublicFact::Imported(imported), Vec::new()),
        ];
        log.append(&mut index, Some(&state), Commit::new(drafts, None)?, now_ms)?;
        let skipped = Commit::of_store(StoreFact::Skipped { count: 1 }, None);
        log.append(&mut index, None, skipped, now_ms)?;
        log.writer()?.sync()
    });
    added.unwrap();
}

/// An edit, and a message with a second part.
fn import(store: &Store) {
    let edited = [
        json!({"type": "session", "version": 3, "id": "edited"}),
        json!({"type": "message", "id": "a", "message": {"role": "user", "content": "My pin is 1234."}}),
        json!({"type": "context_edit", "targetId": "a", "replacement": {"content": "My pin."}}),
    ];
    let message = json!({"role": "user", "content": "Hello."});
    let claude = [
        json!({"type": "user", "uuid": "a", "sessionId": "claude", "message": message, "isMeta": true}),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (name, lines) in [("edited.jsonl", &edited[..]), ("claude.jsonl", &claude)] {
        fs::write(
            folder.path().join(name),
            String::from_iter(lines.iter().map(|it| format!("{it}\n"))),
        )
        .unwrap();
    }
    crate::interop::Import::find([&folder], |_| {}).run(store, |_| {}).unwrap();
}

fn build(folder: &Path) -> Vec<Value> {
    let ahead = timeless().now_ms() + 86_400_000;
    let ahead = timeless().clock(move || DateTime::from_timestamp_millis(ahead).unwrap());
    let crashed = Store::open_with(folder, ahead).unwrap();
    crashed.session("old").unwrap().append(&[user("Goodbye.")]).unwrap();
    crashed.local().abandon();
    drop(crashed);

    let mut script = Script(Store::open_with(folder, timeless()).unwrap(), Vec::new());
    converse(&mut script);
    run_a_product(&mut script);
    speak_later_dialects(&mut script);
    add_rare_kinds(&script.0);
    import(&script.0);
    script.write("prune", "old", json!({}));
    script.ask(json!({"op": "sessions"}));
    for session in
        ["chat", "file", "drafts", "other", "titled", "fork", "later", "edited", "claude"]
    {
        for op in ["transcript", "context", "flushes", "compactions"] {
            script.ask(json!({"op": op, "session": session}));
        }
        script.ask(json!({"op": "events", "session": session, "private": true}));
    }
    script.ask(json!({"op": "context", "session": "chat", "at": 5}));
    script.ask(json!({"op": "context", "session": "chat", "flush": 7}));
    script.0.close().unwrap();
    script.1
}

fn freeze(store: &Path, exchanges: &[Value], to: &Path) {
    fs::create_dir(to).expect("a frozen store is never written again, so name a new folder");
    let log = to.join("store/log");
    fs::create_dir_all(&log).unwrap();
    for entry in fs::read_dir(store.join("log")).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), log.join(entry.file_name())).unwrap();
    }
    let lines: String = exchanges.iter().map(|exchange| format!("{exchange}\n")).collect();
    fs::write(to.join("expected.jsonl"), lines).unwrap();
}

/// Each kind in the log, with its version.
fn kinds(log: &Path) -> BTreeSet<(u8, u8)> {
    let disk = std::sync::Arc::new(Folder(log.to_owned())) as _;
    let (segments, tail, ()) = recovery::survey(&disk, |_| Ok((Position::START, ()))).unwrap();
    let mut scan = Scan::new(&segments, Position::START, tail.end.next).unwrap();
    std::iter::from_fn(|| scan.next().unwrap())
        .map(|frame| (frame.envelope.kind, frame.envelope.version))
        .collect()
}

#[test]
fn the_frozen_stores_hold_every_kind_in_every_version() {
    let folder = tempfile::tempdir().unwrap();
    let exchanges = build(folder.path());
    let migrations = Path::new(env!("CARGO_MANIFEST_DIR")).join("migrations");
    if let Some(name) = std::env::var_os("TURNSTORE_FREEZE") {
        freeze(folder.path(), &exchanges, &migrations.join(name));
    }
    let first: BTreeSet<_> = (1..=8).chain(32..=37).chain(64..=68).map(|kind| (kind, 1)).collect();
    let mut second = BTreeSet::from([1, 2, 3, 4, 5, 8, 32, 33, 34, 35].map(|kind| (kind, 2)));
    second.extend([1, 2, 5, 33, 34].map(|kind| (kind, 3)));
    second.extend([(9, 1), (10, 1), (11, 1), (67, 2), (69, 1), (70, 1)]);
    assert_eq!(kinds(&migrations.join("format-1/store/log")), first);
    for log in [folder.path().join("log"), migrations.join("kinds-2/store/log")] {
        let (usual, later): (BTreeSet<_>, _) = kinds(&log).iter().partition(|it| it.1 < 16);
        assert_eq!(&usual - &first, second);
        let later: BTreeSet<_> = later.into_iter().map(|(kind, _): (u8, u8)| kind).collect();
        assert_eq!(later, BTreeSet::from([1, 2, 3, 4, 5, 8, 10, 33, 34]));
    }
}

#[test]
fn what_version_1_can_say_is_written_in_version_1() {
    let folder = tempfile::tempdir().unwrap();
    let mut script = Script(Store::open_with(&folder, timeless()).unwrap(), Vec::new());
    let reply = json!([{"role": "assistant", "content": "Hello."}]);
    script.say("chat", "Hello.");
    script.write("append", "chat", json!({"messages": reply}));
    script.say("chat", "Never mind.");
    script.write("pop", "chat", json!({}));
    script.write("rewind", "chat", json!({"to": 1}));
    let call = json!({"type": "toolCall", "id": "c", "name": "read", "arguments": {}});
    let result =
        json!({"role": "toolResult", "toolCallId": "c", "content": "the tide rises ".repeat(800)});
    let round = json!([{"role": "assistant", "content": [call]}, result]);
    script.write("append", "chat", json!({"messages": round}));
    script.write("compact", "chat", json!({"window": 2048}));
    script.write("erase", "chat", json!({"revisions": [7], "reason": "a secret"}));
    script.write("reset", "chat", json!({}));
    script.0.close().unwrap();
    let written = kinds(&folder.path().join("log"));
    assert!(written.len() > 6 && written.iter().all(|(_, version)| *version < 2), "{written:?}");
}
