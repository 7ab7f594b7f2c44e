//! Everything in a context can give way, and a compaction that is due reaches its target.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use turnstore::{
    Check, Compact, Compaction, Durability, Entry, EntryKind, ErrorCode, Options, Revision, Select,
    Session,
};

use crate::support::*;

fn check() -> Check {
    Check::new(32_768)
}

fn unsynced() -> Fixture {
    Fixture::with_options(Options::default().durability(Durability::Unsynced))
}

fn system(tokens: usize) -> String {
    json!({"role": "system", "content": filler(tokens)}).to_string()
}

fn weight(compaction: &Compaction) -> u64 {
    compaction.tokens_after + compaction.extra_tokens_after
}

fn raw(session: &Session) -> Vec<Entry> {
    session.context_with(&Select::default().raw(true)).unwrap()
}

fn arguments(entry: &Entry) -> Value {
    serde_json::from_str(&entry.calls()[0].arguments).unwrap()
}

#[test]
fn a_finished_calls_arguments_are_trimmed_and_name_their_revision() {
    let it = Fixture::new();
    let write = call_with("c", "write", json!({"path": "list.txt", "content": filler(35_000)}));
    it.session().append(&[user("Write the list."), write, result("c", "Saved.")]).unwrap();
    let done = it.session().compact(&check(), Compact::Automatic).unwrap();
    assert_eq!((done.trimmed, done.summarised), (vec![Revision(2)], vec![]));
    let context = it.session().context().unwrap();
    let left = arguments(&context[1]);
    let content = left["content"].as_str().unwrap();
    assert!(content.starts_with("The tide") && content.ends_with(" [trimmed: see revision 2]"));
    assert_eq!((&left["path"], context[2].text()), (&json!("list.txt"), "Saved."));
    assert!(tokens(&context) < 250);
}

#[test]
fn old_calls_are_trimmed_before_anything_is_summarised_and_an_open_call_never() {
    let it = Fixture::new();
    let write = |id: &str| call_with(id, "write", json!({"path": id, "content": filler(1000)}));
    for round in 0..24 {
        let id = format!("c{round}");
        it.session().append(&[write(&id), result(&id, "Saved.")]).unwrap();
    }
    it.session().append(&[write("open")]).unwrap();
    let done = it.session().compact(&check(), Compact::Automatic).unwrap();
    assert_eq!((done.trimmed.len(), done.summarised.len(), done.last_resort), (17, 0, false));
    // Even where all else goes, the runtime can still read what it has to run.
    it.session().compact(&Check::new(2048), Compact::Automatic).unwrap();
    assert_eq!(raw(&it.session()).last().unwrap().message(), write("open"));
}

#[test]
fn trimming_stops_at_the_target_too() {
    let it = Fixture::new();
    tool_rounds(&it.session(), 121, 1500);
    let done = it.session().compact(&Check::new(200_000), Compact::Automatic).unwrap();
    assert!((88_500..=90_000).contains(&done.tokens_after), "{done:?}");
    assert_eq!(done.emptied, (1..=63).map(|round| Revision(2 * round)).collect::<Vec<_>>());
}

#[test]
fn six_long_rounds_can_be_compacted_by_hand() {
    for (size, summarised_to) in [(8700, 8), (6500, 6)] {
        let it = Fixture::new();
        turns(&it.session(), 6, size);
        let done = it.session().compact(&Check::new(65_536), Compact::Manual).unwrap();
        assert_eq!(done.summarised.last().unwrap().1, Revision(summarised_to));
        assert!(done.last_resort && done.tokens_after <= 24_576);
        let again = it.session().compact(&Check::new(65_536), Compact::Manual);
        assert_eq!(code(again), ErrorCode::NoProgress);
    }
}

#[test]
fn a_long_reply_that_the_user_is_asking_about_keeps_its_two_ends() {
    let it = Fixture::new();
    turns(&it.session(), 12, 400);
    let essay = reply(&format!("START {} END", filler(3500)));
    it.session().append(&[user(&filler(250)), essay, user("Fix the last paragraph.")]).unwrap();
    let done = it.session().compact(&Check::new(8192), Compact::Automatic).unwrap();
    let left = texts(it.session().context()).into_iter().nth_back(1).unwrap();
    assert!(
        left.starts_with("START") && left.contains("see revision 26]") && left.ends_with("END")
    );
    assert!((2300..=3072).contains(&done.tokens_after), "{done:?}");
}

#[test]
fn at_the_byte_limit_a_text_is_cut_by_its_bytes() {
    let text = filler(70_000);
    for round in
        [vec![user(&text)], vec![user("Go."), call(&["c"], "read", "a"), result("c", &text)]]
    {
        let it = Fixture::with("context: {compactAtBytes: '200kb'}");
        it.session().append(&round).unwrap();
        it.session().compact(&Check::new(200_000), Compact::Automatic).unwrap();
        let bytes = it.session().row().unwrap().active_bytes;
        assert!((90_000..=102_400).contains(&bytes), "{bytes}");
    }
}

#[test]
fn an_unread_result_keeps_its_share_under_a_counter_that_counts_more_than_the_estimate() {
    let counter = |text: &str| (text.len() / 3 + 200 * text.matches("[…]").count()) as u64;
    let it = Fixture::with_options(Options::default().token_counter(counter));
    it.session().append(&[user("Read it.")]).unwrap();
    tool_rounds(&it.session(), 1, 30_000);
    let done = it.session().compact(&check(), Compact::Automatic).unwrap();
    assert!((11_500..=12_288).contains(&weight(&done)), "{done:?}");
}

#[test]
fn beside_a_large_overhead_no_compaction_is_due_again() {
    let (read, check) = (call(&["c"], "read", "a"), check().overhead(19_660));
    for round in
        [vec![user(&filler(5500))], vec![user(&filler(4000)), read, result("c", &filler(20_000))]]
    {
        let it = Fixture::new();
        turns(&it.session(), 3, 100);
        it.session().append(&round).unwrap();
        it.session().compact(&check, Compact::Automatic).unwrap();
        assert!(!it.session().check(&check).unwrap().compact);
    }
}

#[test]
fn a_system_message_too_large_to_stay_takes_no_others_place() {
    let it = Fixture::new();
    it.session().append(&[user("Hello."), system(10), reply("Hello.")]).unwrap();
    turns(&it.session(), 20, 300);
    it.session().append(&[user("Go."), system(900), reply("Yes.")]).unwrap();
    it.session().compact(&Check::new(8192), Compact::Automatic).unwrap();
    assert_eq!(raw(&it.session())[0].revision(), Revision(2));
}

#[test]
fn what_a_tool_loaded_goes_only_if_that_meets_the_target() {
    for (input, stays) in [(100, true), (2900, false), (3100, true)] {
        let it = Fixture::new();
        let skill = format!("Skill. {}", filler(300));
        it.session()
            .append(&[user("Go."), call(&["k"], "skill", "a"), result("k", &skill)])
            .unwrap();
        turns(&it.session(), 21, 300);
        it.session().append(&[user(&filler(input))]).unwrap();
        let done = it.session().compact(&Check::new(8192), Compact::Automatic).unwrap();
        assert_eq!(texts(it.session().context()).contains(&skill), stays, "{input}");
        assert!(done.tokens_after <= 3072.max(input as u64 + 300 + 3072 / 4), "{done:?}");
    }
}

#[test]
fn the_protections_hold_where_no_compaction_is_due_or_the_settings_name_them() {
    for (settings, turns_made, kept) in [("", 15, 10), ("summary: {keepAlways: 12}", 17, 12)] {
        let it = Fixture::with(settings);
        turns(&it.session(), turns_made, 1500);
        let done = it.session().compact(&check(), Compact::Manual).unwrap();
        assert_eq!(of_kind(&raw(&it.session()), EntryKind::Message).len(), 2 * kept);
        assert!(!done.last_resort && done.tokens_after > 12_288);
    }
    let it = Fixture::with("summary: {keepAlways: 12}");
    turns(&it.session(), 17, 2100);
    let done = it.session().compact(&check(), Compact::Manual).unwrap();
    assert!(done.last_resort && done.tokens_after <= 12_288);
}

#[test]
fn read_results_give_way_before_the_words_around_them() {
    let it = Fixture::new();
    it.session().append(&[user("Compare the files.")]).unwrap();
    tool_rounds(&it.session(), 3, 9000);
    let done = it.session().compact(&check(), Compact::Automatic).unwrap();
    assert_eq!((done.emptied, done.trimmed), (vec![Revision(3)], vec![Revision(5)]));
    assert!(done.summarised.is_empty());
    assert!((12_000..=12_288).contains(&done.tokens_after));
    assert_eq!(texts(it.session().context()).last().unwrap(), &filler(9000));
}

#[test]
fn a_waiting_input_stays_whole_until_it_would_keep_a_compaction_due() {
    for (size, is_whole) in [(20_000, true), (25_000, false), (40_000, false)] {
        let it = Fixture::new();
        turns(&it.session(), 20, 400);
        it.session().append(&[user(&filler(size))]).unwrap();
        let done = it.session().compact(&check(), Compact::Automatic).unwrap();
        let last = texts(it.session().context()).pop().unwrap();
        assert_eq!(
            (last == filler(size), last.contains("see revision 41]")),
            (is_whole, !is_whole)
        );
        assert!(is_whole || done.tokens_after <= 12_288);
        assert!(!it.session().check(&check()).unwrap().compact);
    }
}

#[test]
fn later_system_messages_stay_within_a_quarter_of_the_target() {
    let it = Fixture::new();
    for _ in 0..30 {
        it.session().append(&[user(&filler(100)), system(1000), reply("Yes.")]).unwrap();
    }
    let done = it.session().compact(&check(), Compact::Automatic).unwrap();
    assert!(weight(&done) <= 12_288);
    turns(&it.session(), 30, 900);
    it.session().compact(&check(), Compact::Automatic).unwrap();
    let context = raw(&it.session());
    let systems = context.iter().filter(|it| it.role() == "system").map(|it| it.revision().0);
    assert_eq!(systems.collect::<Vec<_>>(), [83, 86, 89]);
}

#[test]
fn only_the_opening_system_messages_and_the_overhead_can_overflow() {
    for (overhead, fits) in [(0, true), (2500, true), (2800, false)] {
        let it = Fixture::new();
        it.session().append(&[system(30_000)]).unwrap();
        turns(&it.session(), 12, 3000);
        tool_rounds(&it.session(), 3, 3000);
        it.session().append(&[system(500), user(&filler(9000))]).unwrap();
        let done = it.session().compact(&check().overhead(overhead), Compact::Automatic);
        match done {
            Ok(done) => assert!(fits && weight(&done) + overhead <= 32_768),
            Err(error) => assert!(!fits && error.code() == ErrorCode::ContextOverflow, "{error}"),
        }
    }
}

#[test]
fn no_segment_is_larger_than_its_setting() {
    let it = Fixture::new();
    let note = json!({"role": "custom", "content": format!("START {} END", filler(50_000))});
    it.session().append(&[user("Go."), note.to_string(), reply("Noted.")]).unwrap();
    let ids: Vec<_> = (0..400).map(|n| format!("c{n}")).collect();
    let ids: Vec<_> = ids.iter().map(String::as_str).collect();
    it.session().append(&[call(&ids, "read", "a")]).unwrap();
    it.session()
        .append(&ids.iter().map(|id| result(id, &filler(400))).collect::<Vec<_>>())
        .unwrap();
    turns(&it.session(), 60, 700);
    for (window, most) in [(32_768, 8000), (4096, 2048)] {
        let plan = it.session().plan_compaction(&Check::new(window), Compact::Automatic).unwrap();
        let sizes: Vec<_> =
            plan.segments().iter().map(|it| it.text().chars().count() / 4).collect();
        assert!(sizes.iter().all(|size| *size <= most) && sizes[0] > most / 2, "{sizes:?}");
        let first = plan.segments()[0].text();
        assert!(["Go.", "START", "END", "Noted."].iter().all(|it| first.contains(it)));
    }
}

#[test]
fn two_thousand_new_files_never_make_a_small_window_loop_or_overflow() {
    let (it, check) = (unsynced(), Check::new(8192));
    let (session, mut last) = (it.session(), 0);
    let path =
        |round| format!("/srv/shop/packages/service/src/generated/module_{round:05}/index.ts");
    for round in 1..=2000 {
        let write = call_with("c", "write", json!({"path": path(round), "content": filler(100)}));
        let input = (round % 10 == 1).then(|| user("Next."));
        let messages: Vec<_> = input.into_iter().chain([write, result("c", "Written.")]).collect();
        session.append(&messages).unwrap();
        if session.check(&check).unwrap().compact {
            let done = session.compact(&check, Compact::Automatic).unwrap();
            assert!(weight(&done) <= 3072 && round - last >= 20, "{done:?} in round {round}");
            last = round;
        }
    }
    let texts = texts(session.context());
    let files = texts.iter().find(|text| text.starts_with("Files modified")).unwrap();
    assert!(last > 1950 && files.len() / 4 <= 3072 / 4 + 30 && files.ends_with("no room)"));
    // The list keeps the newest, so it joins up with the rounds that are kept.
    assert!((1960..=2000).all(|round| jsons(session.context()).concat().contains(&path(round))));
}

/// Sizes are thousandths of the window.
#[derive(Clone, Debug)]
struct Round {
    system: Option<u64>,
    input: Option<u64>,
    words: u64,
    /// The tool, the size of its arguments, and that of its result.
    calls: Vec<(&'static str, u64, u64)>,
}

fn round() -> impl Strategy<Value = Round> {
    let size = || prop_oneof![12 => 0..20u64, 5 => 20..150u64, 2 => 150..500u64, 1 => 500..1500u64];
    let tool = prop::sample::select(&["read", "read", "write", "write", "skill"][..]);
    let calls = prop::collection::vec((tool, size(), size()), 0..4);
    (prop::option::weighted(0.1, size()), prop::option::weighted(0.4, size()), size(), calls)
        .prop_map(|(system, input, words, calls)| Round { system, input, words, calls })
}

/// Text with a name in every line.
fn code_like(seed: usize, tokens: u64) -> String {
    let lines = (0..).flat_map(|line| {
        format!("call load_part{seed}_{line} and then wait for it\n").into_bytes()
    });
    lines.take(tokens as usize * 4).map(char::from).collect()
}

/// Compacts if that is due. `irreducible` is the most that the newest round's words can weigh.
fn assert_makes_room(session: &Session, check: &Check, opening: u64, irreducible: u64) {
    if !session.check(check).unwrap().compact {
        return;
    }
    let systems = raw(session).into_iter().filter(|it| it.role() == "system");
    let later = systems.map(|it| it.extra_tokens()).sum::<u64>() - opening;
    let verdict = session.check(check).unwrap();
    let least_target = (verdict.compact_at as u64 / 2).saturating_sub(verdict.overhead);
    // Beside that round stand the system messages that stay, and the least of summaries.
    let fits = |target: u64| opening + later.min(target / 4) + irreducible + 30 <= target;
    match session.compact(check, Compact::Automatic) {
        Ok(done) => {
            let target = done.target.unwrap();
            assert!(weight(&done) <= target || !fits(target), "{done:?}, beside {irreducible}");
            assert!(!session.check(check).unwrap().compact, "due again after {done:?}");
        }
        Err(error) => {
            assert!(error.code() == ErrorCode::NoProgress && !fits(least_target), "{error}");
            assert!(!verdict.overflowing, "{error}");
        }
    }
    assert_valid(&session.context().unwrap());
}

fn cases() -> u32 {
    std::env::var("TURNSTORE_ROOM_CASES").map_or(24, |cases| cases.parse().unwrap())
}

proptest! {
    #![proptest_config(Config { cases: cases(), rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 200, ..Config::default() })]

    #[test]
    fn a_compaction_that_is_due_ends_within_its_target_unless_the_newest_round_cannot(
        window in prop_oneof![1024..4096u64, 4096..40_000u64],
        opening in prop_oneof![Just(0), 0..250u64],
        overhead in prop_oneof![Just(0), 0..250u64],
        rounds in prop::collection::vec(round(), 1..40),
        checks_every in prop_oneof![3 => Just(1), 1 => 2..30usize],
    ) {
        let it = unsynced();
        let session = it.session();
        let size = |thousandths: u64| (window * thousandths / 1000).max(1);
        let (check, opening) = (Check::new(window).overhead(size(overhead)), size(opening));
        session.append(&[system(opening as usize), user("Go.")]).unwrap();
        for (nth, round) in rounds.iter().enumerate() {
            let is_checked = nth % checks_every == 0;
            let input = [(round.system, system as fn(usize) -> String), (round.input, |it| user(&filler(it)))];
            let mut words = 1;
            for (tokens, message) in input.into_iter().filter_map(|it| Some((size(it.0?), it.1))) {
                session.append(&[message(tokens as usize)]).unwrap();
                words += tokens;
            }
            if is_checked && words > 1 {
                assert_makes_room(&session, &check, opening, words);
            }
            let mut content = vec![json!({"type": "text", "text": filler(size(round.words) as usize)})];
            let mut results = Vec::new();
            words += size(round.words);
            for (index, (tool, given, got)) in round.calls.iter().enumerate() {
                let id = format!("c{nth}_{index}");
                let arguments = json!({"path": format!("src/{id}.rs"), "text": code_like(nth, size(*given))});
                content.push(json!({"type": "toolCall", "id": id, "name": tool, "arguments": arguments}));
                results.push(result(&id, &code_like(nth + 100, size(*got))));
                // What is left of a trimmed call and result, or all of them if the tool is exempt.
                words += 80 + if *tool == "skill" { 2 * (size(*given) + size(*got)) } else { 0 };
            }
            results.insert(0, json!({"role": "assistant", "content": content}).to_string());
            session.append(&results).unwrap();
            if is_checked {
                assert_makes_room(&session, &check, opening, words);
            }
        }
    }
}
