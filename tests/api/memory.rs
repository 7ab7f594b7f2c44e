//! The built-in memory file.

use std::fs;

use serde_json::Value;
use turnstore::{
    Begin, Check, ErrorCode, FlushId, FlushOutcome, FlushPhase, Options, Session, Settings,
};

use crate::support::*;

const TODAY: &str = "memory/2026-04-11.md";

fn begin_with(session: &Session, how: Begin) -> turnstore::Result<FlushId> {
    session.append(&[user("Hello")])?;
    Ok(session.begin_flush(&Check::new(32_768), &how.force(true))?.flush)
}

fn begin(session: &Session) -> FlushId {
    begin_with(session, Begin::new(FlushPhase::PostReply)).unwrap()
}

fn in_zone(zone: &str, time: &str) -> Fixture {
    let settings =
        Settings::parse(&format!("{{agents: {{defaults: {{userTimezone: '{zone}'}}}}}}")).unwrap();
    let it = Fixture::with_options(Options::default().settings(settings));
    it.set_time(time);
    it
}

#[test]
fn notes_of_two_sessions_at_once_join_what_the_file_held() {
    let it = Fixture::new();
    fs::create_dir_all(it.path().join("workspace/memory")).unwrap();
    fs::write(it.path().join("workspace").join(TODAY), "A").unwrap();
    std::thread::scope(|scope| {
        for name in ["B", "C"] {
            let session = it.store.session(name).unwrap();
            scope.spawn(move || session.remember(begin(&session), "n", name).unwrap());
        }
    });
    assert!(
        ["A\n\nB\n\nC\n", "A\n\nC\n\nB\n"].contains(&it.memory(TODAY).as_str()),
        "{:?}",
        it.memory(TODAY)
    );
}

#[test]
fn the_date_is_the_users_and_a_flush_across_midnight_writes_one_file() {
    let it = in_zone("Asia/Shanghai", "2026-04-11T19:53:00Z");
    assert_eq!(
        it.session().remember(begin(&it.session()), "n", "Late").unwrap(),
        "memory/2026-04-12.md"
    );

    // JavaScript, which writes these settings, takes a zone in either case.
    let it = in_zone("asia/shanghai", "2026-04-11T15:59:30Z");
    let flush = begin(&it.session());
    it.session().remember(flush, "1", "Before").unwrap();
    it.wait(60);
    it.session().remember(flush, "2", "After").unwrap();
    assert_eq!(
        (it.memory(TODAY).as_str(), files(&it.path().join("workspace")).len()),
        ("Before\n\nAfter\n", 1)
    );
}

#[test]
#[ignore = "needs TURNSTORE_CORPUS"]
fn memory_paths_agree_with_the_oracle() {
    let oracle: Value =
        serde_json::from_slice(&fs::read(corpus("oracle/memory_path.json")).unwrap()).unwrap();
    assert_eq!(oracle["cases"].as_array().unwrap().len(), 30);
    for case in oracle["cases"].as_array().unwrap() {
        let it = in_zone(case["timezone"].as_str().unwrap(), case["now"].as_str().unwrap());
        assert_eq!(
            it.session().remember(begin(&it.session()), "n", "Note").unwrap(),
            case["path"],
            "{case}"
        );
    }
}

#[test]
fn the_single_file_has_a_timestamp_on_each_entry() {
    let it = Fixture::with("memoryFlush: {file: 'MEMORY.md'}");
    let flush = begin(&it.session());
    assert_eq!(it.session().remember(flush, "1", "One").unwrap(), "MEMORY.md");
    it.session().remember(flush, "2", "Two\n").unwrap();
    assert_eq!(
        it.memory("MEMORY.md"),
        "## 2026-04-11 12:00 +00:00\n\nOne\n\n## 2026-04-11 12:00 +00:00\n\nTwo\n"
    );
}

#[test]
fn a_retried_note_is_in_the_file_once_and_stays_when_its_flush_fails() {
    let mut it = Fixture::new();
    let flush = begin(&it.session());
    it.session().remember(flush, "n", "Once").unwrap();
    it.crash();
    assert_eq!(it.session().remember(flush, "n", "Once").unwrap(), TODAY);
    assert_eq!(code(it.session().remember(flush, "n", "Other")), ErrorCode::KeyConflict);
    assert_eq!(code(it.session().remember(flush, "m", "Late")), ErrorCode::FlushClosed);
    assert_eq!(it.session().flushes().unwrap()[0].outcome, Some(FlushOutcome::Failed));
    assert_eq!(it.memory(TODAY), "Once\n");
    // A later flush may use the key again, as models do with their call ids.
    it.session().remember(begin(&it.session()), "n", "Next").unwrap();
    assert_eq!(it.memory(TODAY), "Once\n\nNext\n");
}

#[test]
fn a_note_that_cannot_be_written_is_reported_and_saved_by_its_retry() {
    let it = Fixture::new();
    let flush = begin(&it.session());
    fs::write(it.path().join("workspace"), "in the way").unwrap();
    let error = it.session().remember(flush, "n", "Kept").unwrap_err();
    assert!(error.code() == ErrorCode::Io && error.to_string().contains(TODAY), "{error}");
    fs::remove_file(it.path().join("workspace")).unwrap();
    it.session().remember(flush, "n", "Kept").unwrap();
    assert_eq!(it.memory(TODAY), "Kept\n");
}

#[test]
fn a_flush_chooses_its_workspace_by_name_and_never_by_path() {
    let own = tempfile::tempdir().unwrap();
    let it = Fixture::with_options(Options::default().named_workspace("scout", own.path()));
    let how = Begin::new(FlushPhase::PostReply);
    assert_eq!(
        code(begin_with(&it.session(), how.clone().workspace(own.path().to_str().unwrap()))),
        ErrorCode::BadRequest
    );
    let path = it
        .session()
        .remember(begin_with(&it.session(), how.workspace("scout")).unwrap(), "n", "Mine")
        .unwrap();
    assert_eq!(fs::read_to_string(own.path().join(path)).unwrap(), "Mine\n");
    assert!(!it.path().join("workspace").exists());
}
