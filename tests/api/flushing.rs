//! The flush: its claim on a cycle, its private view, and each way in which it ends.

use std::time::Duration;

use turnstore::{
    Append, Begin, Check, Compact, Cut, Cycle, Dialect, EndedBy, ErrorCode, FlushId, FlushOutcome,
    FlushPhase, FlushPlan, FlushTrigger, MarkerOutcome, Revision, Select, Session,
};

use crate::support::*;

fn check() -> Check {
    Check::new(32_768)
}

/// A turn after which a flush is due.
fn fill(session: &Session) {
    session
        .append_with(&[user("Go"), reply("Done")], &Append::default().usage_tokens(21_000))
        .unwrap();
}

fn begin(session: &Session, phase: FlushPhase) -> turnstore::Result<FlushId> {
    Ok(session.begin_flush(&check(), &Begin::new(phase))?.flush)
}

fn started(phase: FlushPhase) -> (Fixture, FlushId) {
    let it = Fixture::new();
    fill(&it.session());
    let flush = begin(&it.session(), phase).unwrap();
    (it, flush)
}

fn whisper(
    session: &Session,
    flush: FlushId,
    message: String,
) -> turnstore::Result<turnstore::Appended> {
    session.append_with(&[message], &Append::default().flush(flush))
}

fn view(session: &Session, flush: FlushId) -> Vec<String> {
    texts(session.context_with(&Select::default().flush(flush)))
}

fn marker(session: &Session) -> Option<(u64, MarkerOutcome)> {
    session.row().unwrap().flush_marker.map(|marker| (marker.cycle.0, marker.outcome))
}

fn endings(session: &Session) -> Vec<(Option<FlushOutcome>, Option<EndedBy>)> {
    session.flushes().unwrap().iter().map(|flush| (flush.outcome, flush.ended_by)).collect()
}

fn cut_all(session: &Session) {
    session.cut(&Cut::new("Earlier.", Revision(session.row().unwrap().revision.0 + 1))).unwrap();
}

#[test]
fn a_new_session_over_the_threshold_is_due_and_after_its_flush_in_cycle_0_is_not() {
    let (it, flush) = started(FlushPhase::PostReply);
    it.session().end_flush(flush, FlushOutcome::Completed, None).unwrap();
    fill(&it.session());
    assert_eq!(marker(&it.session()), Some((0, MarkerOutcome::Completed)));
    assert!(!it.session().check(&check()).unwrap().flush);
    assert_eq!(code(begin(&it.session(), FlushPhase::PostReply)), ErrorCode::AlreadyFlushed);
}

#[test]
fn of_racing_claims_one_wins_and_the_others_learn_its_id() {
    let it = Fixture::new();
    fill(&it.session());
    let claims: Vec<_> = std::thread::scope(|scope| {
        let racers: Vec<_> =
            (0..16).map(|_| scope.spawn(|| begin(&it.session(), FlushPhase::PostReply))).collect();
        racers
            .into_iter()
            .map(|racer| racer.join().unwrap().map_err(|error| error.open_flush()))
            .collect()
    });
    assert_eq!(claims.iter().filter(|claim| **claim == Ok(FlushId(3))).count(), 1);
    assert_eq!(claims.iter().filter(|claim| **claim == Err(Some(FlushId(3)))).count(), 15);
}

#[test]
fn begin_records_its_numbers_and_hands_over_all_that_is_needed() {
    let it = Fixture::new();
    fill(&it.session());
    let begun = it.session().begin_flush(&check(), &Begin::new(FlushPhase::PostReply)).unwrap();
    assert!(begun.prompt.contains("NO_REPLY") && begun.system_prompt.contains("NO_REPLY"));
    assert_eq!(
        (begun.tools[0].name.as_str(), begun.model, begun.fallbacks_allowed),
        ("remember", None, true)
    );
    assert_eq!(begun.deadline.to_rfc3339(), "2026-04-11T12:03:00+00:00");
    let flush = &it.session().flushes().unwrap()[0];
    assert_eq!(
        (flush.trigger, flush.projected_tokens, flush.flush_at),
        (FlushTrigger::Tokens, 21_000, 20_576)
    );
    assert_eq!(
        (flush.boundary, flush.path.as_deref()),
        (Revision(2), Some("memory/2026-04-11.md"))
    );
}

#[test]
fn a_prompt_from_the_settings_still_asks_for_silence() {
    let it = Fixture::with("memoryFlush: {prompt: 'Save.', systemPrompt: 'Say NO_REPLY.'}");
    fill(&it.session());
    let begun = it.session().begin_flush(&check(), &Begin::new(FlushPhase::PostReply)).unwrap();
    assert!(begun.prompt.starts_with("Save.") && begun.prompt.contains("NO_REPLY"));
    assert_eq!(begun.system_prompt, "Say NO_REPLY.");
}

#[test]
fn a_preflight_view_leaves_out_the_waiting_messages_and_stays_fixed() {
    let it = Fixture::new();
    let session = it.session();
    fill(&session);
    session.append(&[user("Waiting"), user("Still waiting")]).unwrap();
    let flush = begin(&session, FlushPhase::Preflight).unwrap();
    session.append(&[user("Impatient")]).unwrap();
    whisper(&session, flush, user("Save")).unwrap();
    cut_all(&session);
    assert_eq!(view(&session, flush), ["Go", "Done", "Save"]);
    assert_eq!(session.row().unwrap().open_flush, Some(flush));
}

#[test]
fn a_user_message_interrupts_a_post_reply_flush_and_nothing_of_it_leaks() {
    let (it, flush) = started(FlushPhase::PostReply);
    let session = it.session();
    whisper(&session, flush, user("CANARY prompt")).unwrap();
    assert_eq!(
        whisper(&session, flush, reply("CANARY aloud")).unwrap().texts,
        [Some(String::new())]
    );
    session.expecting(Revision(2)).append(&[user("Interruption")]).unwrap();

    assert_eq!(endings(&session), [(Some(FlushOutcome::Interrupted), Some(EndedBy::UserMessage))]);
    assert_eq!(code(whisper(&session, flush, reply("Late"))), ErrorCode::FlushClosed);
    assert_eq!(
        code(session.end_flush(flush, FlushOutcome::Completed, None)),
        ErrorCode::FlushClosed
    );
    assert_eq!(
        texts(session.transcript_with(&Select::default().silent(true))),
        ["Go", "Done", "Interruption"]
    );
    assert_eq!(texts(session.context()), ["Go", "Done", "Interruption"]);
    assert_eq!(view(&session, flush), ["Go", "Done", "CANARY prompt", "CANARY aloud"]);
    let log =
        |private| format!("{:?}", session.events(Revision(1)).private(private).collect::<Vec<_>>());
    assert_eq!((log(false).contains("CANARY"), log(true).contains("CANARY")), (false, true));

    // It marks nothing, counts no attempt, and may be tried again.
    assert_eq!((marker(&session), session.row().unwrap().flush_failures), (None, 0));
    begin(&session, FlushPhase::PostReply).unwrap();
}

#[test]
fn a_reset_or_a_rewind_interrupts_either_kind() {
    for phase in [FlushPhase::Preflight, FlushPhase::PostReply] {
        for is_reset in [false, true] {
            let (it, _) = started(phase);
            if is_reset { it.session().reset(None) } else { it.session().rewind(Revision(1)) }
                .unwrap();
            assert_eq!(
                endings(&it.session()),
                [(Some(FlushOutcome::Interrupted), Some(EndedBy::Branch))]
            );
        }
    }
}

#[test]
fn four_cycles_have_four_flushes_though_one_is_compacted_while_its_flush_is_open() {
    let it = Fixture::new();
    let session = it.session();
    for cycle in 0..4 {
        fill(&session);
        let flush = begin(&session, FlushPhase::PostReply).unwrap();
        if cycle == 1 {
            cut_all(&session);
        }
        session.end_flush(flush, FlushOutcome::Completed, None).unwrap();
        assert_eq!(marker(&session), Some((cycle, MarkerOutcome::Completed)));
        if cycle != 1 {
            cut_all(&session);
        }
    }
    assert_eq!(
        session.flushes().unwrap().iter().map(|flush| flush.cycle.0).collect::<Vec<_>>(),
        [0, 1, 2, 3]
    );
}

#[test]
fn a_compaction_inside_a_flush_changes_that_view_only() {
    let it = Fixture::new();
    let session = it.session();
    (0..30).for_each(|_| drop(session.append(&[user(&filler(1000)), reply("Done")]).unwrap()));
    let flush = begin(&session, FlushPhase::PostReply).unwrap();
    whisper(&session, flush, user("Save")).unwrap();
    let (row, context, inside) =
        (session.row().unwrap(), jsons(session.context()), check().flush(flush));
    assert!(session.check(&inside).unwrap().compact);
    session.compact(&inside, Compact::Automatic).unwrap();
    whisper(&session, flush, reply("NO_REPLY")).unwrap();

    assert!(session.check(&inside).unwrap().projected_tokens < 12_288);
    assert!(view(&session, flush).ends_with(&["Save".to_owned(), "NO_REPLY".to_owned()]));
    let after = session.row().unwrap();
    assert_eq!(
        (after.cycle, after.compactions, after.projected_tokens),
        (Cycle(0), 0, row.projected_tokens)
    );
    assert_eq!((jsons(session.context()), session.compactions().unwrap()), (context, Vec::new()));
    session.end_flush(flush, FlushOutcome::Completed, None).unwrap();
    assert_eq!(code(begin(&session, FlushPhase::PostReply)), ErrorCode::AlreadyFlushed);
}

#[test]
fn a_failure_a_deadline_and_a_crash_exhaust_the_cycle_and_the_conversation_goes_on() {
    let (mut it, flush) = started(FlushPhase::PostReply);
    assert_eq!(
        it.session().end_flush(flush, FlushOutcome::Failed, Some("boom")).unwrap().flush_failures,
        1
    );
    assert_eq!(it.session().notes(flush).unwrap().error.as_deref(), Some("boom"));

    let how = Begin::new(FlushPhase::PostReply).timeout(Duration::from_secs(10));
    let flush = it.session().begin_flush(&check(), &how).unwrap().flush;
    it.wait(10);
    assert_eq!(
        code(it.session().end_flush(flush, FlushOutcome::Completed, None)),
        ErrorCode::FlushClosed
    );

    begin(&it.session(), FlushPhase::PostReply).unwrap();
    it.crash();
    it.restart();
    it.session().append(&[user("Hello?")]).unwrap();
    let failed = |by| (Some(FlushOutcome::Failed), Some(by));
    assert_eq!(
        endings(&it.session()),
        [EndedBy::Runtime, EndedBy::Deadline, EndedBy::Crash].map(failed)
    );
    assert_eq!(marker(&it.session()), Some((0, MarkerOutcome::Exhausted)));
    assert_eq!(code(begin(&it.session(), FlushPhase::PostReply)), ErrorCode::AlreadyFlushed);

    cut_all(&it.session());
    fill(&it.session());
    assert_eq!(it.session().row().unwrap().flush_failures, 0);
    begin(&it.session(), FlushPhase::PostReply).unwrap();
}

#[test]
fn a_clean_restart_is_no_crash() {
    let (mut it, flush) = started(FlushPhase::PostReply);
    it.restart();
    it.wait(179);
    assert_eq!(
        it.session().end_flush(flush, FlushOutcome::Completed, None).unwrap().flush_failures,
        0
    );
}

#[test]
fn a_flush_can_be_forced_but_still_once_in_a_cycle() {
    let it = Fixture::new();
    it.session().append(&[user("Short")]).unwrap();
    let forced = Begin::new(FlushPhase::PostReply).force(true);
    assert_eq!(code(begin(&it.session(), FlushPhase::PostReply)), ErrorCode::NotDue);
    let flush = it.session().begin_flush(&check(), &forced).unwrap().flush;
    it.session().end_flush(flush, FlushOutcome::Completed, None).unwrap();
    assert_eq!(code(it.session().begin_flush(&check(), &forced)), ErrorCode::AlreadyFlushed);
    it.session().reset(None).unwrap();
    assert_eq!(it.session().begin_flush(&check(), &forced).unwrap().cycle, Cycle(1));
}

#[test]
fn retried_flush_commands_get_their_first_replies() {
    let mut it = Fixture::new();
    fill(&it.session());
    let run = |session: Session| {
        let begun = session
            .keyed("begin")
            .begin_flush(&check(), &Begin::new(FlushPhase::PostReply))
            .unwrap();
        let row = session
            .keyed("end")
            .end_flush(begun.flush, FlushOutcome::Failed, Some("boom"))
            .unwrap();
        (begun, row)
    };
    let first = run(it.session());
    it.session().append(&[user("Later")]).unwrap();
    it.wait(60);
    it.restart();
    assert_eq!(run(it.session()), first);
    assert_eq!(
        code(it.session().keyed("end").end_flush(
            first.0.flush,
            FlushOutcome::Failed,
            Some("bang")
        )),
        ErrorCode::KeyConflict
    );
}

#[test]
fn text_beside_an_anthropic_result_interrupts_as_a_user_message_does() {
    let it = Fixture::new();
    it.session().append(&[user("A"), reply("B")]).unwrap();
    it.session().begin_flush(&check(), &Begin::new(FlushPhase::PostReply).force(true)).unwrap();
    let both = r#"{"role":"user","content":[{"type":"tool_result","tool_use_id":"1"},{"type":"text","text":"Stop"}]}"#;
    it.session().append_with(&[both], &Append::default().dialect(Dialect::Anthropic)).unwrap();
    assert_eq!(it.session().flushes().unwrap()[0].outcome, Some(FlushOutcome::Interrupted));
}

#[test]
fn a_message_whose_reply_came_back_with_nothing_is_still_waiting() {
    let it = Fixture::new();
    let failed = r#"{"role":"assistant","content":[],"stopReason":"error"}"#.to_owned();
    it.session().append(&[user("A"), reply("B"), user("Waiting"), failed]).unwrap();
    let how = Begin::new(FlushPhase::Preflight).force(true);
    let flush = it.session().begin_flush(&check(), &how).unwrap().flush;
    assert_eq!(texts(it.session().context_with(&Select::default().flush(flush))), ["A", "B"]);
}

#[test]
fn another_plan_under_the_same_key_is_a_conflict() {
    let it = Fixture::new();
    it.session().append(&[user("A")]).unwrap();
    let begin = |plan: &str| {
        let check = check().plan(serde_json::from_str::<FlushPlan>(plan).unwrap());
        it.session().keyed("k").begin_flush(&check, &Begin::new(FlushPhase::Preflight).force(true))
    };
    let first = r#"{"prompt":"P","tools":[]}"#;
    assert_eq!(begin(first).unwrap(), begin(first).unwrap());
    let tool = r#"{"prompt":"P","tools":[{"name":"a","description":"","parameters":{}}]}"#;
    for other in [r#"{"tools":[]}"#, tool] {
        assert_eq!(code(begin(other)), ErrorCode::KeyConflict);
    }
}
