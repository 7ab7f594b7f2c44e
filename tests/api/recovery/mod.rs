//! Verifying, anchoring, salvaging, backing up and rebuilding. Forged logs, whose hashes hold, are
//! in `src/audit/integrity/tests`.

mod anchors;
mod backups;
mod salvaging;
mod verifying;

use std::path::Path;

use serde_json::{Value, json};
use turnstore::audit::{Finding, FindingKind, Verified, verify};
use turnstore::{
    Begin, Check, Cut, EventRecord, FlushId, FlushOutcome, FlushPhase, Prune, Reader, Revision,
    Sequence, Session, SessionKey,
};

use crate::support::{Fixture, Wreck, call, reply, result, user};

fn begin_flush(session: &Session) -> FlushId {
    let how = Begin::new(FlushPhase::Preflight).force(true);
    session.begin_flush(&Check::new(32_768), &how).unwrap().flush
}

/// A small closed store of three segments, with two sessions, a flush, a compaction, an erasure
/// and a prune.
fn varied() -> Fixture {
    let mut fixture = Fixture::new();
    let [main, other, old] = ["s", "other", "old"].map(|key| fixture.store.session(key).unwrap());
    main.append(&[user("Mend it"), call(&["1"], "edit", "a"), result("1", "Done")]).unwrap();
    old.append(&[user("Goodbye")]).unwrap();
    other.append(&[user("A secret")]).unwrap();
    let flush = begin_flush(&main);
    main.remember(flush, "k", "It is mended.").unwrap();
    main.end_flush(flush, FlushOutcome::Completed, None).unwrap();
    other.erase(&[Revision(1)], "asked").unwrap();
    let kept = main.append(&[user("Thanks")]).unwrap().revision;
    main.cut(&Cut::new("It was mended.", kept)).unwrap();
    fixture.store.prune(&Prune::default().sessions(vec![SessionKey::new("old").unwrap()])).unwrap();
    main.append(&[reply("Gladly")]).unwrap();
    other.append(&[user("Hello"), reply("NO_REPLY")]).unwrap();
    fixture.store.close().unwrap();
    let wreck = Wreck(fixture.folder);
    wreck.split(1, 4);
    fixture.folder = wreck.0;
    fixture.restart();
    fixture.store.close().unwrap();
    fixture
}

/// A closed store in which `a` and `b` take turns, with one message in each commit.
fn alternating(messages: usize) -> Fixture {
    let fixture = Fixture::new();
    for index in 0..messages {
        let session = fixture.store.session(["a", "b"][index % 2]).unwrap();
        session.append(&[user(&format!("Message {index}"))]).unwrap();
    }
    fixture.store.close().unwrap();
    fixture
}

fn verified(folder: &Path) -> Verified {
    verify(folder, None, |_| {}).unwrap()
}

fn kinds(findings: &[Finding]) -> Vec<FindingKind> {
    findings.iter().map(|finding| finding.kind).collect()
}

/// The events of every session, private ones included.
fn history(reader: &Reader) -> turnstore::Result<Vec<EventRecord>> {
    let events = reader.events(Sequence(1)).private(true);
    events.filter(|event| !event.as_ref().is_ok_and(|it| it.session.is_none())).collect()
}

/// All that a store can show of its sessions.
fn shown(reader: &Reader) -> turnstore::Result<Value> {
    let mut all = vec![json!(history(reader)?)];
    for row in reader.sessions()? {
        let session = reader.session(&row.session)?;
        let views = (session.transcript()?, session.context()?);
        all.push(json!((row, views, session.flushes()?, session.compactions()?)));
    }
    Ok(all.into())
}

fn shown_in(folder: &Path) -> Value {
    shown(&Reader::open(folder).unwrap()).unwrap()
}
