//! When a flush or a compaction is due.

use serde_json::Value;
use turnstore::{
    Append, Backend, Begin, Check, Cut, ErrorCode, FlushPhase, FlushPlan, FlushSkip, FlushTrigger,
    Persists, Revision, Verdict, WorkspaceAccess,
};

use crate::support::*;

const WINDOW: u64 = 32_768;

/// Adds two messages, after which the projected tokens are `tokens`.
fn at(it: &Fixture, tokens: u64, check: &Check) -> Verdict {
    it.session()
        .append_with(&[user("Go"), reply("Done")], &Append::default().usage_tokens(tokens))
        .unwrap();
    it.session().check(check).unwrap()
}

fn due(it: &Fixture, tokens: u64, check: &Check) -> (bool, bool) {
    let verdict = at(it, tokens, check);
    (verdict.flush, verdict.compact)
}

#[test]
fn the_reserve_policy_fires_at_each_threshold_exactly() {
    let (it, check) = (Fixture::new(), Check::new(WINDOW));
    let found = [20_575, 20_576, 24_575, 24_576].map(|tokens| due(&it, tokens, &check));
    assert_eq!(found, [(false, false), (true, false), (true, false), (true, true)]);
    assert_eq!([28_671, 28_672].map(|tokens| at(&it, tokens, &check).overflowing), [false, true]);
}

#[test]
fn a_server_threshold_only_ever_delays_the_compaction() {
    let it = Fixture::new();
    let thresholds = |server| {
        let verdict = at(&it, 1, &Check::new(WINDOW).server_threshold(server));
        (verdict.flush_at, verdict.compact_at)
    };
    assert_eq!([1000, 30_000].map(thresholds), [(20_576, 24_576), (20_576, 30_000)]);
}

#[test]
#[ignore = "needs TURNSTORE_CORPUS"]
fn thresholds_agree_with_the_oracle() {
    let oracle: Value =
        serde_json::from_slice(&std::fs::read(corpus("oracle/thresholds.json")).unwrap()).unwrap();
    let mut stores = std::collections::HashMap::new();
    for case in oracle["cases"].as_array().unwrap() {
        let soft = case["softConfig"].as_u64();
        let it = stores.entry(soft).or_insert_with(|| {
            Fixture::with(
                &soft
                    .map(|soft| format!("memoryFlush: {{softThresholdTokens: {soft}}}"))
                    .unwrap_or_default(),
            )
        });
        let check = Check::new(case["window"].as_u64().unwrap());
        let check = case["serverThreshold"]
            .as_u64()
            .map_or(check.clone(), |server| check.server_threshold(server));
        let verdict = it.session().check(&check).unwrap();
        let found = [verdict.flush_at, verdict.compact_at, verdict.byte_guard as i64];
        assert_eq!(
            found,
            ["flushAt", "compactAt", "forceBytes"].map(|name| case[name].as_i64().unwrap()),
            "{case}"
        );
    }
    assert!(stores.len() > 1);
}

#[test]
fn a_plan_inherits_each_value_that_it_does_not_override() {
    let it = Fixture::with("memoryFlush: {model: 'ollama/host', forceFlushTranscriptBytes: 9000}");
    let numbers = |plan: FlushPlan| {
        let verdict = at(&it, 1, &Check::new(WINDOW).plan(plan));
        (verdict.flush_at, verdict.compact_at, verdict.byte_guard)
    };
    let plan = FlushPlan::default;
    assert_eq!(numbers(plan()), (20_576, 24_576, 9000));
    assert_eq!(numbers(plan().force_flush_transcript_bytes(0)), (20_576, 24_576, 0));
    // Neither is capped again.
    assert_eq!(numbers(plan().reserve_tokens(20_000)), (8768, 12_768, 9000));
    assert_eq!(numbers(plan().soft_threshold_tokens(20_000)), (4576, 24_576, 9000));
    assert_eq!(
        numbers(plan().reserve_tokens(20_000).persists(Persists::None)),
        (20_576, 24_576, 9000)
    );

    let how = Begin::new(FlushPhase::PostReply).force(true);
    let begun =
        it.session().begin_flush(&Check::new(WINDOW).plan(plan().model("vllm/own")), &how).unwrap();
    assert_eq!((begun.model.as_deref(), begun.fallbacks_allowed), (Some("vllm/own"), false));
}

#[test]
fn a_threshold_of_zero_or_less_never_fires() {
    let it = Fixture::new();
    assert_eq!(due(&it, 90_000, &Check::new(0)), (false, false));
    assert_eq!(
        due(&it, 90_000, &Check::new(WINDOW).plan(FlushPlan::default().reserve_tokens(40_000))),
        (false, false)
    );
    // The flush still comes before a compaction.
    let never = Check::new(WINDOW).plan(FlushPlan::default().soft_threshold_tokens(24_576));
    assert_eq!(due(&it, 24_575, &never), (false, false));
    assert_eq!(at(&it, 24_576, &never).flush_trigger, Some(FlushTrigger::Compaction));
}

#[test]
fn the_byte_guard_is_independent_of_tokens() {
    let bytes = (user("Go").len() + reply("Done").len()) as u64;
    for policy in ["reserve", "percent"] {
        for (guard, flush) in [(bytes + 1, false), (bytes, true), (0, false)] {
            let it = Fixture::with(&format!(
                "policy: '{policy}', memoryFlush: {{forceFlushTranscriptBytes: {guard}}}"
            ));
            assert_eq!(due(&it, 1, &Check::new(WINDOW)), (flush, false), "{policy} {guard}");
        }
    }
}

#[test]
fn the_percent_policy_flushes_above_85_and_compacts_from_90() {
    let (it, check) =
        (Fixture::with("policy: 'percent', percent: {minMessages: 0}"), Check::new(100_000));
    let found = [85_000, 85_001, 89_999, 90_000].map(|tokens| due(&it, tokens, &check));
    assert_eq!(found, [(false, false), (true, false), (true, false), (true, true)]);
}

#[test]
fn the_percent_policy_waits_for_messages_and_time_unless_overflowing() {
    let (it, check) = (Fixture::with("policy: 'percent'"), Check::new(100_000));
    let found = [91_000, 94_999, 95_000, 91_000, 91_000].map(|tokens| due(&it, tokens, &check));
    assert_eq!(found, [(false, false), (false, false), (true, true), (false, false), (true, true)]);

    it.session().cut(&Cut::new("Earlier.", Revision(9))).unwrap();
    it.wait(299);
    let waiting = at(&it, 91_000, &check);
    assert!(
        !waiting.flush
            && !waiting.compact
            && waiting.reasons.concat().contains("299 of 300 seconds"),
        "{waiting:?}"
    );
    assert_eq!(due(&it, 95_000, &check), (true, true));
    it.wait(1);
    assert_eq!(due(&it, 91_000, &check), (true, true));
}

#[test]
fn a_heartbeat_puts_compaction_off_unless_overflowing() {
    let (it, check) = (Fixture::new(), Check::new(WINDOW).heartbeat(true));
    assert_eq!(
        [28_671, 28_672].map(|tokens| due(&it, tokens, &check)),
        [(false, false), (false, true)]
    );
}

#[test]
fn each_skip_is_named_leaves_the_marker_alone_and_is_recorded_by_the_compaction() {
    let check = || Check::new(WINDOW);
    let cases = [
        ("memoryFlush: {enabled: false}", check(), FlushSkip::Disabled),
        ("", check().plan(FlushPlan::default().persists(Persists::None)), FlushSkip::NoPlan),
        ("", check().backend(Backend::Cli), FlushSkip::CliBackend),
        ("", check().heartbeat(true), FlushSkip::Heartbeat),
        ("", check().workspace_access(WorkspaceAccess::ReadOnly), FlushSkip::NoWorkspace),
        ("", check().workspace_access(WorkspaceAccess::None), FlushSkip::NoWorkspace),
    ];
    for (settings, check, skip) in cases {
        let it = Fixture::with(settings);
        (0..30).for_each(|_| {
            drop(it.session().append(&[user(&filler(1000)), reply("Done")]).unwrap())
        });
        let verdict = it.session().check(&check).unwrap();
        assert_eq!(
            (verdict.flush, verdict.compact, verdict.flush_skipped),
            (false, true, Some(skip))
        );
        assert!(verdict.reasons.concat().contains(&skip.to_string()));
        let forced = Begin::new(FlushPhase::Preflight).force(true);
        assert_eq!(code(it.session().begin_flush(&check, &forced)), ErrorCode::NotDue);
        let compaction = it.session().compact(&check, turnstore::Compact::Automatic).unwrap();
        assert_eq!(
            (compaction.flush_skipped, it.session().row().unwrap().flush_marker),
            (Some(skip), None)
        );
    }
}

#[test]
fn a_provider_that_persists_through_tools_needs_no_workspace() {
    let check = Check::new(WINDOW)
        .workspace_access(WorkspaceAccess::None)
        .plan(FlushPlan::default().persists(Persists::Tools));
    assert_eq!(due(&Fixture::new(), 21_000, &check), (true, false));
}

#[test]
fn explain_gives_the_numbers_as_of_any_revision() {
    let it = Fixture::new();
    at(&it, 21_000, &Check::new(WINDOW));
    at(&it, 25_000, &Check::new(WINDOW));
    assert_eq!(
        it.session().at(Revision(2)).explain(&Check::new(WINDOW)).unwrap().reasons[1..],
        [
            "A flush is due: 21000 tokens have reached the flush threshold of 20576.",
            "No compaction is due: 21000 tokens are below the compaction threshold of 24576.",
        ]
    );
}
