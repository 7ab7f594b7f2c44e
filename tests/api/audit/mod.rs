//! What an auditor does: replay, follow, search, report, erase and prune.

mod erasing;
mod erasing_text;
mod following;
mod pruning;
#[cfg(feature = "report")]
mod reporting;
mod searching;
mod time_travel;

use std::path::Path;

use turnstore::audit::{Search, search};
use turnstore::{
    Append, Begin, Check, Compact, Compaction, Cut, FlushId, FlushOutcome, FlushPhase, Reader,
    Revision, Sequence, Session,
};

use crate::support::{call, files, filler, reply, result, user};

/// Too random for compression to hide, so that it stands in a file as it is.
pub const SECRET: &str = "zq7Xv2Kp9LmW4tRb8YcN3hJd6FgS1aEu";

pub fn files_holding(folder: &Path, text: &str) -> Vec<String> {
    let holds = |path: &&std::path::PathBuf| {
        // The thread that writes the index may have renamed or removed the file since it was listed.
        match std::fs::read(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => false,
            bytes => memchr::memmem::find(&bytes.unwrap(), text.as_bytes()).is_some(),
        }
    };
    let name = |path: &std::path::PathBuf| path.strip_prefix(folder).unwrap().display().to_string();
    files(folder).iter().filter(holds).map(name).collect()
}

/// Whether any event holds `text` once it is decompressed, as a new reader finds the files.
pub fn log_holds(folder: &Path, text: &str) -> bool {
    let mut events = Reader::open(folder).unwrap().events(Sequence(1)).private(true);
    events.any(|event| serde_json::to_string(&event.unwrap()).unwrap().contains(text))
}

/// The revisions at which a search finds `text`.
fn found(reader: &Reader, text: &str, private: bool) -> Vec<u64> {
    let hits = search(reader, text, &Search::default().private(private)).unwrap();
    hits.map(|hit| hit.unwrap().revision.0).collect()
}

pub fn begin(session: &Session) -> FlushId {
    let how = Begin::new(FlushPhase::Preflight).force(true);
    session.begin_flush(&Check::new(32_768), &how).unwrap().flush
}

/// A whole flush in five events: its beginning, a reply, a note, the note's saving, and its end.
pub fn flush(session: &Session, text: &str) -> FlushId {
    let flush = begin(session);
    session.append_with(&[reply(text)], &Append::default().flush(flush)).unwrap();
    session.remember(flush, "note", text).unwrap();
    session.end_flush(flush, FlushOutcome::Completed, None).unwrap();
    flush
}

/// Adds a turn of two messages, and replaces all before it by `summary`.
pub fn summarise(session: &Session, summary: &str) -> Revision {
    let last = session.append(&[user("Go on"), reply("Going on")]).unwrap().revision;
    session.cut(&Cut::new(summary, Revision(last.0 - 1))).unwrap().revision
}

/// In an empty session, makes a long result at revision 3 that starts with `text`, and trims it.
fn trim(session: &Session, text: &str) -> Compaction {
    let long = format!("{text}\n{}", format!("{}\n", filler(20)).repeat(400));
    session.append(&[user("Read it"), call(&["0"], "read", "a"), result("0", &long)]).unwrap();
    for id in ["1", "2", "3", "4"] {
        session.append(&[call(&[id], "read", "b"), result(id, "fine")]).unwrap();
    }
    let plan = session.plan_compaction(&Check::new(8192), Compact::Manual).unwrap();
    let compaction = session.commit_compaction(&plan, &[""; 0], "test").unwrap();
    assert_eq!(compaction.trimmed, [Revision(3)]);
    compaction
}
