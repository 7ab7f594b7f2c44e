//! Compaction: what each phase does, what is protected, and what is refused.

use serde_json::json;
use turnstore::{
    Append, Check, Compact, CompactionTrigger, Cut, Entry, EntryKind, ErrorCode, Revision, Session,
};

use crate::support::*;

fn check() -> Check {
    Check::new(32_768)
}

fn kinds_of_results(context: &[Entry]) -> Vec<&'static str> {
    let kind = |entry: &Entry| match (entry.kind(), entry.tokens()) {
        (EntryKind::Message, _) => "whole",
        (_, ..=30) if !entry.text().contains('\n') => "placeholder",
        (_, ..=200) => "digest",
        _ => "long",
    };
    context.iter().filter(|entry| entry.role() == "toolResult").map(kind).collect()
}

fn kept_replies(session: &Session) -> usize {
    session.context().unwrap().iter().filter(|entry| entry.role() == "assistant").count()
}

#[test]
fn phase_2_trims_by_age_and_size_and_is_enough() {
    let it = Fixture::new();
    it.session().append(&[user(&filler(100))]).unwrap();
    tool_rounds(&it.session(), 4, 2500);
    tool_rounds(&it.session(), 1, 2000);
    tool_rounds(&it.session(), 5, 2500);
    let transcript = jsons(it.session().transcript());
    let compaction = it.session().compact(&check(), Compact::Automatic).unwrap();

    // Their ages are 18, 16, 14, ..., 0.
    let context = it.session().context().unwrap();
    let wanted = [
        "placeholder",
        "placeholder",
        "digest",
        "digest",
        "whole",
        "digest",
        "digest",
        "whole",
        "whole",
        "whole",
    ];
    assert_eq!(kinds_of_results(&context), wanted);
    assert!(
        context[2].text().contains("read")
            && context[2].text().contains("file0.txt")
            && context[2].text().contains("2500")
    );
    assert_eq!((compaction.emptied, compaction.trimmed.len()), (vec![Revision(3), Revision(5)], 4));
    assert!(compaction.summarised.is_empty() && !compaction.last_resort);
    assert_eq!((compaction.tokens_after, compaction.target), (tokens(&context), Some(12_288)));
    assert_eq!(jsons(it.session().transcript()), transcript);
    assert_valid(&context);
}

#[test]
fn the_newest_three_results_stay_whole_however_old() {
    let it = Fixture::new();
    tool_rounds(&it.session(), 9, 1000);
    turns(&it.session(), 9, 1);
    it.session().compact(&check(), Compact::Manual).unwrap();
    assert_eq!(
        kinds_of_results(&it.session().context().unwrap())[5..],
        ["placeholder", "whole", "whole", "whole"]
    );
}

#[test]
fn phase_3_summarises_no_more_than_the_target_needs() {
    for (turns_made, size, kept) in [(100, 250, 42), (30, 900, 11), (25, 1200, 8)] {
        let it = Fixture::new();
        turns(&it.session(), turns_made, size);
        it.session().append(&[user("Waiting")]).unwrap();
        let plan = it.session().plan_compaction(&check(), Compact::Automatic).unwrap();
        for segment in plan.segments() {
            assert!(tokens(segment.entries()) <= 8000 && segment.entries()[0].role() == "user");
            assert!(segment.target_tokens() <= tokens(segment.entries()) / 10);
        }
        let compaction = it.session().compact(&check(), Compact::Automatic).unwrap();
        assert_eq!((kept_replies(&it.session()), compaction.last_resort), (kept, kept < 10));
        assert!((12_288 - size as u64..=12_288).contains(&plan.tokens_after()));
        assert!(compaction.summarised.len() > 1);
    }
}

#[test]
fn a_setting_counts_user_turns_instead_of_rounds() {
    let it = Fixture::with("summary: {unit: 'turns', keepFirst: 2, keepAlways: 2}");
    for _ in 0..5 {
        it.session().append(&[user(&filler(7000))]).unwrap();
        tool_rounds(&it.session(), 6, 1);
    }
    it.session().compact(&check(), Compact::Automatic).unwrap();
    assert_eq!(kept_replies(&it.session()), 12);
}

#[test]
fn system_messages_the_modified_files_and_the_request_in_progress_outlast_every_cycle() {
    let it = Fixture::new();
    let session = it.session();
    let system = json!({"role": "system", "content": "Be careful."}).to_string();
    session.append(&[system.clone(), user("Rename the module everywhere.")]).unwrap();
    for file in 0..200 {
        let edit = json!({"type": "toolCall", "id": "c", "name": "edit", "arguments": {"path": format!("src/é {file}.rs"), "new": filler(700)}});
        session
            .append(&[
                json!({"role": "assistant", "content": [edit]}).to_string(),
                result("c", "ok"),
            ])
            .unwrap();
        if session.check(&check()).unwrap().compact {
            session.compact(&check(), Compact::Automatic).unwrap();
        }
    }
    let context = session.context().unwrap();
    let (all, summaries) =
        (jsons(session.context()).concat(), of_kind(&context, EntryKind::Summary));
    assert!(session.row().unwrap().compactions > 5);
    assert_eq!(context[0].message(), system);
    assert!((0..200).all(|file| all.contains(&format!("src/é {file}.rs"))));
    assert!(summaries.last().unwrap().text().ends_with("\nRename the module everywhere."));
    assert_eq!(
        summaries.iter().filter(|entry| entry.text().starts_with("Files modified")).count(),
        1
    );
}

#[test]
fn the_last_resort_goes_on_to_the_target_and_says_so() {
    for (size, kept) in [(2400, 4), (4000, 2), (8000, 1), (15_000, 1)] {
        let it = Fixture::new();
        turns(&it.session(), 12, size);
        let compaction = it.session().compact(&check(), Compact::Automatic).unwrap();
        assert_eq!((kept_replies(&it.session()), compaction.last_resort), (kept, true));
        assert_eq!(compaction.trigger, CompactionTrigger::Overflow);
        assert_eq!(compaction.tokens_after <= 12_288, size < 12_288);
    }
    let it = Fixture::new();
    it.session().append(&[user("Read it.")]).unwrap();
    tool_rounds(&it.session(), 1, 50_000);
    assert_eq!(it.session().compact(&check(), Compact::Automatic).unwrap().trimmed, [Revision(3)]);
    assert_valid(&it.session().context().unwrap());
}

#[test]
fn without_the_last_resort_or_when_nothing_fits_the_caller_gets_context_overflow() {
    let system = json!({"role": "system", "content": filler(40_000)}).to_string();
    for (settings, first, size) in
        [("summary: {lastResort: false}", user("Go"), 4000), ("", system, 1)]
    {
        let it = Fixture::with(settings);
        it.session().append(&[first]).unwrap();
        turns(&it.session(), 12, size);
        for mode in [Compact::Automatic, Compact::Manual] {
            assert_eq!(code(it.session().compact(&check(), mode)), ErrorCode::ContextOverflow);
        }
        assert_eq!(it.session().row().unwrap().revision, Revision(25));
    }
}

#[test]
fn a_round_too_large_for_the_window_does_not_block_the_next_request() {
    let it = Fixture::new();
    it.session()
        .append(&[user("Write a book."), reply(&filler(40_000)), user("Now a haiku.")])
        .unwrap();
    it.session().compact(&check(), Compact::Automatic).unwrap();
    assert_eq!(
        it.session().context().unwrap().iter().map(Entry::kind).collect::<Vec<_>>(),
        [EntryKind::Summary, EntryKind::Message]
    );
}

#[test]
fn overhead_lowers_the_target_and_is_never_taken_for_progress() {
    let it = Fixture::with("summary: {lastResort: false}");
    turns(&it.session(), 11, 1400);
    it.session()
        .append_with(&[user("Go"), reply("Done")], &Append::default().usage_tokens(28_000))
        .unwrap();
    assert_eq!(code(it.session().compact(&check(), Compact::Automatic)), ErrorCode::NoProgress);
    let manual = it.session().compact(&check(), Compact::Manual).unwrap();
    // The overhead is more than half the threshold, so the target is a fifth of the room beside it.
    assert_eq!(
        (manual.tokens_before, manual.overhead, manual.target),
        (28_000, 12_576, Some(2400))
    );
}

#[test]
fn a_small_gain_is_committed_if_it_ends_an_overflow() {
    let it = Fixture::with("summary: {lastResort: false}");
    turns(&it.session(), 1, 1000);
    turns(&it.session(), 10, 2770);
    let compaction = it.session().compact(&check(), Compact::Automatic).unwrap();
    assert!(
        compaction.tokens_before >= 28_672
            && compaction.tokens_before - compaction.tokens_after < 1100
    );
}

#[test]
fn messages_that_arrive_while_a_summary_is_written_are_kept() {
    let it = Fixture::new();
    turns(&it.session(), 30, 900);
    it.session().append(&[call(&["c"], "read", "a")]).unwrap();
    let plan = it.session().plan_compaction(&check(), Compact::Automatic).unwrap();
    it.session().append(&[result("c", "Arrived"), user("Meanwhile")]).unwrap();
    assert_eq!(
        code(it.session().commit_compaction(&plan, &["Too few"], "me")),
        ErrorCode::BadRequest
    );
    it.session().commit_compaction(&plan, &vec!["Earlier."; plan.segments().len()], "me").unwrap();
    assert!(
        texts(it.session().context()).ends_with(&["Arrived".to_owned(), "Meanwhile".to_owned()])
    );
    assert_valid(&it.session().context().unwrap());
}

#[test]
fn a_plan_that_was_overtaken_is_refused() {
    let overtakers: [fn(&Session) -> bool; 4] = [
        |session| session.compact(&check(), Compact::Manual).is_ok(),
        |session| session.reset(None).is_ok(),
        |session| session.rewind(Revision(58)).is_ok(),
        |session| session.pop().is_ok(),
    ];
    for overtake in overtakers {
        let it = Fixture::new();
        turns(&it.session(), 30, 900);
        let plan = it.session().plan_compaction(&check(), Compact::Automatic).unwrap();
        assert!(overtake(&it.session()));
        let summaries = vec!["Earlier."; plan.segments().len()];
        assert_eq!(
            code(it.session().commit_compaction(&plan, &summaries, "me")),
            ErrorCode::StalePlan
        );
    }
}

#[test]
fn a_retried_compaction_gets_its_first_reply() {
    let mut it = Fixture::new();
    turns(&it.session(), 30, 900);
    let first = it.session().keyed("k").compact(&check(), Compact::Automatic).unwrap();
    it.restart();
    assert_eq!(it.session().keyed("k").compact(&check(), Compact::Automatic).unwrap(), first);
}

#[test]
fn no_cut_parts_a_call_from_its_result() {
    let it = Fixture::new();
    let session = it.session();
    session
        .append(&[
            user("Go"),
            call(&["c"], "read", "a"),
            user("Hurry"),
            result("c", "data"),
            reply("Done"),
            call(&["d"], "read", "b"),
        ])
        .unwrap();
    for keep_from in [3, 4, 7] {
        assert_eq!(
            code(session.cut(&Cut::new("Earlier.", Revision(keep_from)))),
            ErrorCode::SplitsToolCall,
            "{keep_from}"
        );
    }
    assert_eq!(code(session.cut(&Cut::new("Earlier.", Revision(8)))), ErrorCode::BadRequest);
    session.cut(&Cut::new("Earlier.", Revision(2))).unwrap();
}

#[test]
fn a_later_cut_works_and_one_with_no_progress_is_refused() {
    let it = Fixture::new();
    turns(&it.session(), 4, 9000);
    it.session().cut(&Cut::new("First.", Revision(3))).unwrap();
    assert!(it.session().check(&check()).unwrap().compact);
    for keep_from in [1, 3] {
        assert_eq!(
            code(it.session().cut(&Cut::new("Again.", Revision(keep_from)))),
            ErrorCode::NoProgress
        );
    }
    let little = Cut::new(filler(8000), Revision(5)).mode(Compact::Automatic);
    assert_eq!(code(it.session().cut(&little)), ErrorCode::NoProgress);
    assert_eq!(
        it.session().cut(&Cut::new("Second.", Revision(7))).unwrap().summarised,
        [(Revision(1), Revision(6))]
    );
    assert_eq!(texts(it.session().context())[0], "Second.");
}

#[test]
fn a_kept_message_with_signed_thinking_is_byte_identical_after_a_restart() {
    let mut it = Fixture::new();
    let signed = r#"{"role":"assistant", "content":[{"type":"thinking","thinking":"a\u00e9\n","thinkingSignature":"Eq\/+=="},{"type":"text","text":"Yes"}]}"#;
    turns(&it.session(), 30, 900);
    it.session().append(&[user("Think."), signed.to_owned()]).unwrap();
    it.session().compact(&check(), Compact::Automatic).unwrap();
    it.restart();
    assert_eq!(jsons(it.session().context()).last().unwrap(), signed);
}

#[test]
fn a_result_for_a_call_that_is_being_summarised_makes_the_plan_stale() {
    let it = Fixture::new();
    let session = it.session();
    session.append(&[user("Go"), call(&["1"], "read", "a")]).unwrap();
    turns(&session, 30, 200);
    let plan = session.plan_compaction(&Check::new(8192), Compact::Manual).unwrap();
    session.append(&[result("1", "late")]).unwrap();
    let summaries = vec!["Summary"; plan.segments().len()];
    assert_eq!(code(session.commit_compaction(&plan, &summaries, "test")), ErrorCode::StalePlan);
}

#[test]
fn a_context_of_a_hundred_windows_is_compacted_into_one() {
    let it = Fixture::new();
    let turn = [user(&filler(200)), reply(&filler(200))];
    it.session().append(&turn.iter().cycle().take(2048).collect::<Vec<_>>()).unwrap();
    let plan = it.session().plan_compaction(&Check::new(4096), Compact::Automatic).unwrap();
    assert!(plan.tokens_after() < 4096);
    let covers: Vec<_> = plan.segments().iter().map(|segment| segment.covers()).collect();
    assert!(covers[0].0.0 == 1 && covers.windows(2).all(|it| it[0].1.0 + 1 == it[1].0.0));
}

#[test]
fn an_old_result_with_few_tokens_loses_its_bulky_details() {
    let it = Fixture::new();
    let bulky =
        json!({"role": "toolResult", "toolCallId": "x", "content": "ok", "details": filler(9000)});
    it.session().append(&[user("Go"), call(&["x"], "edit", "a"), bulky.to_string()]).unwrap();
    tool_rounds(&it.session(), 10, 100);
    it.session().compact(&check(), Compact::Manual).unwrap();
    assert!(it.session().row().unwrap().active_bytes < 10_000);
}
