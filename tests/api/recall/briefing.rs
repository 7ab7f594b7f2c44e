//! What a flush is shown beside the context.

use turnstore::housekeeping::Housekeeper;
use turnstore::{Append, AsyncSession, Compact, EntryKind, Select};

use super::*;
use crate::audit::log_holds;
use crate::support::*;

fn view(session: &Session, flush: FlushId) -> String {
    texts(session.context_with(&Select::default().flush(flush))).join("\n")
}

#[tokio::test]
async fn every_summarised_message_is_in_the_view_of_a_flush_that_fits_its_window() {
    for (settings, window) in
        [("", 4096), ("", 8192), ("policy: 'percent', percent: {cooldownSeconds: 0}", 8192)]
    {
        let it = Fixture::with(settings);
        let (session, check) = (AsyncSession::from(it.session()), Check::new(window));
        let model = Scripted::saying("test/main", "NO_REPLY");
        let housekeeper = Housekeeper::default().model(model.clone());
        for round in 0..150 {
            session.append([user(&format!("Fact {round}. {}", filler(50)))]).await.unwrap();
            housekeeper.before_model_call(&session, &check).await.unwrap();
            session.append([reply(&format!("Reply {round}. {}", filler(50)))]).await.unwrap();
            housekeeper.after_reply(&session, &check).await.unwrap();
        }
        let session = it.session();
        let (flushes, compactions) = (session.flushes().unwrap(), session.compactions().unwrap());
        assert!(flushes.len() > 2 && flushes.windows(2).all(|it| it[0].cycle < it[1].cycle));
        let asked: Vec<_> =
            model.requests().iter().filter(|it| !it.tools.is_empty()).map(said).collect();
        assert!(asked.iter().all(|it| it.len() as u64 / 4 < window));
        let before =
            compactions.iter().filter(|it| it.revision.0 < flushes.last().unwrap().flush.0);
        let last = before.flat_map(|it| &it.summarised).map(|it| it.1).max().unwrap();
        for entry in session.transcript().unwrap().iter().filter(|it| it.revision() <= last) {
            assert!(asked.concat().contains(entry.text().trim()), "{window}: {}", entry.text());
        }
    }
}

#[test]
fn it_has_the_recent_notes_and_what_was_missed_by_reference() {
    let it = Fixture::new();
    let other = owned(&it, "other", "ann");
    say(&other, "Hello.");
    let note = Revision(save(&other, &["Her pin is 1234."]).0 + 1);
    let session = owned(&it, "s", "ann");
    say(&session, "Seen before.");
    save(&session, &["Likes tea."]);
    say(&session, "Taken back.");
    session.pop().unwrap();
    let missed = say(&session, "The puk is 5678.");
    say(&session, "The boat is red.");
    compact(&session);

    let flush = begin(&session);
    session.append_with(&[user("Save it.")], &Append::default().flush(flush)).unwrap();
    let entries = session.context_with(&Select::default().flush(flush)).unwrap();
    let [_, _, briefing, prompt] = &entries[..] else { panic!("{entries:?}") };
    assert_eq!(
        (briefing.kind(), briefing.role(), prompt.text()),
        (EntryKind::Repair, "user", "Save it.")
    );
    let lines: Vec<_> = briefing
        .text()
        .lines()
        .filter(|it| !it.is_empty() && !it.starts_with(['#', 'T']))
        .collect();
    assert_eq!(
        lines,
        ["Her pin is 1234.", "Likes tea.", "User: The puk is 5678.", "User: The boat is red."]
    );
    let counted = session.explain(&Check::new(8192).flush(flush)).unwrap().projected_tokens;
    assert!(counted >= entries.iter().map(|it| it.tokens()).sum::<u64>() && briefing.tokens() > 40);

    other.erase(&[note], "asked").unwrap();
    assert_eq!(session.erase(&[missed], "asked").unwrap().copies.flushes, [flush]);
    for secret in ["1234", "5678"] {
        assert!(
            !view(&session, flush).contains(secret)
                && !log_holds(it.path(), &format!("is {secret}"))
        );
    }
    assert!(view(&session, flush).contains("The boat is red."));
}

#[test]
fn what_does_not_fit_or_was_not_flushed_waits_for_the_next() {
    let it = Fixture::new();
    let session = it.session();
    (0..60).for_each(|it| _ = say(&session, &format!("Fact {it}. {}", filler(300))));
    compact(&session);
    session.end_flush(begin(&session), FlushOutcome::Failed, None).unwrap();
    let mut seen = String::new();
    for _ in 0..3 {
        let flush = begin(&session);
        assert!(!session.check(&Check::new(8192).flush(flush)).unwrap().compact);
        seen += &view(&session, flush);
        session.end_flush(flush, FlushOutcome::Completed, None).unwrap();
        compact(&session);
    }
    assert!((0..60).all(|it| seen.matches(&format!("Fact {it}. ")).count() == 1));
    assert!(!view(&session, begin(&session)).contains("Fact"));
}

#[test]
fn a_view_that_is_too_large_for_its_model_loses_the_briefing_to_the_next_flush() {
    let it = Fixture::new();
    let session = it.session();
    say(&session, &format!("The boat is red. {}", filler(2000)));
    compact(&session);
    let flush = begin(&session);
    let small = Check::new(1024).flush(flush);
    assert!(session.check(&small).unwrap().compact);
    session.compact(&small, Compact::Automatic).unwrap();
    assert!(!session.check(&small).unwrap().compact && !view(&session, flush).contains("boat"));
    session.end_flush(flush, FlushOutcome::Completed, None).unwrap();
    compact(&session);
    assert!(view(&session, begin(&session)).contains("The boat is red."));
}

#[test]
fn what_a_compacted_view_left_out_is_owed_even_after_a_failed_reply() {
    let it = Fixture::new();
    let session = it.session();
    say(&session, "The boat is red.");
    compact(&session);
    for turn in 0..12 {
        session.append(&[user(&format!("Fact {turn}. {}", filler(300))), reply("Yes.")]).unwrap();
    }
    let flush = begin(&session);
    let failed = r#"{"role":"assistant","content":[],"stopReason":"error"}"#;
    session
        .append_with(&[user("Save it.").as_str(), failed], &Append::default().flush(flush))
        .unwrap();
    session.compact(&Check::new(2048).flush(flush), Compact::Automatic).unwrap();
    session.append_with(&[reply("NO_REPLY")], &Append::default().flush(flush)).unwrap();
    session.end_flush(flush, FlushOutcome::Completed, None).unwrap();
    compact(&session);

    let next = view(&session, begin(&session));
    assert!(next.contains("User: The boat is red.") && next.contains("User: Fact 0."));
    assert!(!next.contains("Fact 11."));
}

#[test]
fn a_fork_owes_what_its_source_did_and_a_reset_nothing() {
    let it = Fixture::new();
    let session = it.session();
    say(&session, "Seen before.");
    save(&session, &[]);
    say(&session, "The boat is red.");
    compact(&session);
    session.fork("fork", None).unwrap();
    let fork = it.store.session("fork").unwrap();
    say(&fork, "Hello.");
    fork.fork("further", None).unwrap();
    session.reset(None).unwrap();
    for (key, is_owed) in [("s", false), ("fork", true), ("further", true)] {
        let session = it.store.session(key).unwrap();
        say(&session, "Hello.");
        let view = view(&session, begin(&session));
        assert_eq!((view.contains("boat"), view.contains("Seen")), (is_owed, false), "{key}");
    }
}

#[test]
fn what_recall_once_answered_is_not_shown_again() {
    let it = Fixture::new();
    let session = it.session();
    let round = [call(&["c"], "recall", "pin"), result("c", "The pin is 1234."), reply("Found.")];
    say(&session, "Look it up.");
    session.append(&round).unwrap();
    compact(&session);
    let view = view(&session, begin(&session));
    assert!(view.contains("Found.") && !view.contains("1234"));
}

#[tokio::test]
async fn a_note_by_rule_takes_in_what_was_missed() {
    let it = Fixture::new();
    say(&it.session(), "Never push to the main branch.");
    compact(&it.session());
    let flushed = Housekeeper::default().flush_now(&it.session().into(), &Check::new(8192)).await;
    assert!(flushed.unwrap().unwrap().saved.notes[0].contains("Never push to the main branch."));
}
