//! What holds after any sequence of requests, checked against a plain model of the conversation.

use std::collections::{BTreeMap, HashSet};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use turnstore::{
    Append, Begin, Check, Compact, Compaction, Cut, Durability, Entry, EntryKind, ErrorCode,
    FlushOutcome, FlushPhase, Options, Reader, Revision, Select, Session, SessionView,
};

use crate::support::*;

const WINDOW: u64 = 16_384;
const CANARY: &str = "CANARY";

#[derive(Clone, Debug)]
enum Request {
    Append(Vec<String>),
    Begin(FlushPhase),
    Whisper,
    Remember,
    CompactFlush,
    End(FlushOutcome),
    Compact(Compact),
    /// Each of these counts back from the newest revision.
    Cut(u64),
    Reset(Option<u64>),
    Rewind(u64),
    Pop,
    Wait,
}

/// Few ids, so that calls go unanswered and results come late, twice or unasked.
fn messages() -> impl Strategy<Value = Vec<String>> {
    let id = || prop::sample::select(&["a", "b", "c"][..]);
    let size = || prop::sample::select(&[1, 60, 300, 2100][..]).prop_map(filler);
    let one = prop_oneof![
        3 => size().prop_map(|text| vec![user(&text)]),
        2 => size().prop_map(|text| vec![reply(&text[..text.len().min(1200)])]),
        1 => Just(vec![reply("NO_REPLY")]),
        8 => (id(), size()).prop_map(|(id, text)| vec![call(&[id], "edit", id), result(id, &text)]),
        1 => (id(), id()).prop_map(|(a, b)| vec![call(&[a, b], "read", "f")]),
        1 => (id(), size()).prop_map(|(id, text)| vec![result(id, &text)]),
    ];
    prop::collection::vec(one, 1..12).prop_map(|groups| groups.concat())
}

fn request() -> impl Strategy<Value = Request> {
    use {FlushOutcome::*, FlushPhase::*};
    prop_oneof![
        10 => messages().prop_map(Request::Append),
        5 => prop::sample::select(&[Preflight, PostReply][..]).prop_map(Request::Begin),
        3 => Just(Request::Whisper),
        1 => Just(Request::Remember),
        1 => Just(Request::CompactFlush),
        4 => prop::sample::select(&[Completed, Completed, Failed, Interrupted][..]).prop_map(Request::End),
        5 => prop::sample::select(&[Compact::Automatic, Compact::Manual][..]).prop_map(Request::Compact),
        1 => (0..20u64).prop_map(Request::Cut),
        1 => prop::option::of(0..20u64).prop_map(Request::Reset),
        2 => (0..30u64).prop_map(Request::Rewind),
        2 => Just(Request::Pop),
        1 => Just(Request::Wait),
    ]
}

fn all(view: &SessionView) -> Vec<Entry> {
    view.transcript_with(&Select::default().silent(true)).unwrap()
}

fn raw(view: &SessionView) -> Vec<Entry> {
    view.context_with(&Select::default().raw(true)).unwrap()
}

fn revisions(entries: &[Entry]) -> Vec<u64> {
    entries.iter().map(|entry| entry.revision().0).collect()
}

fn exact(entries: &[Entry]) -> String {
    entries
        .iter()
        .map(|entry| format!("{} {:?} {}\n", entry.revision(), entry.kind(), entry.message()))
        .collect()
}

/// The transcript's revisions and the context, as they were after each request.
type Past = BTreeMap<u64, (Vec<u64>, String)>;

/// Makes the request, and brings the model of the transcript up to date.
fn send(
    it: &Fixture,
    request: &Request,
    transcript: &mut Vec<u64>,
    past: &Past,
) -> turnstore::Result<()> {
    let (session, check) = (it.session(), Check::new(WINDOW));
    let row = session.row()?;
    let flush = row.open_flush.unwrap_or_default();
    let back = |count: &u64| Revision(row.revision.0.saturating_sub(*count));
    match request {
        Request::Append(messages) => {
            let last = session.append(messages)?.revision.0;
            transcript.extend(last + 1 - messages.len() as u64..=last);
        }
        Request::Begin(phase) => {
            drop(session.begin_flush(&check, &Begin::new(*phase).force(true))?)
        }
        Request::Whisper => {
            let messages = [
                user(CANARY),
                call(&["a"], "edit", CANARY),
                result("a", &CANARY.repeat(2000)),
                reply(CANARY),
            ];
            session.append_with(&messages, &Append::default().flush(flush))?;
        }
        Request::Remember => drop(session.remember(flush, &row.revision.to_string(), CANARY)?),
        Request::CompactFlush => {
            drop(session.compact(&Check::new(2048).flush(flush), Compact::Manual)?)
        }
        Request::End(outcome) => drop(session.end_flush(flush, *outcome, Some(CANARY))?),
        Request::Compact(mode) => {
            let (before, repairs) =
                (raw(&session), of_kind(&session.context()?, EntryKind::Repair).len());
            assert_protections(&before, &session.compact(&check, *mode)?, &raw(&session));
            assert!(
                of_kind(&session.context()?, EntryKind::Repair).len() <= repairs,
                "a call lost its result"
            );
        }
        Request::Cut(count) => drop(session.cut(&Cut::new("Earlier.", back(count)))?),
        Request::Reset(count) => {
            let first = count.as_ref().map(back);
            session.reset(first)?;
            // Only results may be left out of the tail, when their calls are not in it.
            let kept = revisions(&all(&session));
            let results = all(&session.at(row.revision))
                .into_iter()
                .filter(|entry| entry.role() == "toolResult");
            let dropped: HashSet<_> =
                results.map(|entry| entry.revision().0).filter(|it| !kept.contains(it)).collect();
            transcript
                .retain(|it| first.is_some_and(|first| *it >= first.0) && !dropped.contains(it));
        }
        Request::Rewind(count) => {
            let (to, (then, context)) = past.iter().nth_back(*count as usize % past.len()).unwrap();
            session.rewind(Revision(*to))?;
            assert_eq!(
                &exact(&session.context()?),
                context,
                "a rewind restores the context exactly"
            );
            transcript.clone_from(then);
        }
        Request::Pop => {
            assert_eq!(session.pop()?.entry.map(|entry| entry.revision().0), transcript.pop())
        }
        Request::Wait => it.wait(200),
    }
    Ok(())
}

fn assert_protections(before: &[Entry], compaction: &Compaction, after: &[Entry]) {
    assert!(tokens(after) <= WINDOW && tokens(after) == compaction.tokens_after);
    if compaction.last_resort {
        return;
    }
    let newest = |role: &'static str, count| {
        before.iter().rev().filter(move |entry| entry.role() == role).take(count)
    };
    for result in newest("toolResult", 3).map(Entry::revision) {
        assert!(
            !compaction.trimmed.contains(&result) && !compaction.emptied.contains(&result),
            "{result} was trimmed"
        );
    }
    let oldest = newest("assistant", 10).last().map_or(Revision(0), Entry::revision);
    let protected = before
        .iter()
        .filter(|entry| entry.kind() != EntryKind::Summary && entry.revision() >= oldest);
    assert!(
        protected.into_iter().all(|entry| revisions(after).contains(&entry.revision().0)),
        "a new round was summarised"
    );
}

fn assert_laws(session: &Session, transcript: &[u64]) {
    let (shown, raw, context, row) =
        (all(session), raw(session), session.context().unwrap(), session.row().unwrap());
    assert_eq!(revisions(&shown), transcript, "compactions and flushes leave the transcript alone");
    assert_eq!((row.messages, row.projected_tokens), (transcript.len() as u64, tokens(&raw)));
    assert_valid(&context);
    for revision in transcript.iter().map(|it| Revision(*it)) {
        let holds = |entry: &Entry| {
            entry
                .covers()
                .map_or(entry.revision() == revision, |(a, b)| (a..=b).contains(&revision))
        };
        assert!(raw.iter().any(holds), "revision {revision} is neither kept nor summarised");
    }
    assert!(![exact(&shown), exact(&raw), exact(&context)].concat().contains(CANARY));
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 200, ..Config::default() })]

    #[test]
    fn nothing_private_leaks_nothing_vanishes_and_no_cycle_completes_two_flushes(
        requests in prop::collection::vec(request(), 20..50),
    ) {
        let it = Fixture::with_options(Options::default().durability(Durability::Unsynced));
        let session = it.session();
        session.append(&[user("Hello")]).unwrap();
        let (mut transcript, mut past, mut rows) = (vec![1], Past::new(), Vec::new());
        for request in &requests {
            let row = session.row().unwrap();
            past.insert(row.revision.0, (transcript.clone(), exact(&session.context().unwrap())));
            rows.push(row);
            if let Err(error) = send(&it, request, &mut transcript, &past) {
                use ErrorCode::*;
                let refusals = [FlushOpen, FlushClosed, AlreadyFlushed, NoProgress, SplitsToolCall, ContextOverflow];
                prop_assert!(refusals.contains(&error.code()), "{request:?}: {error}");
            }
            assert_laws(&session, &transcript);
        }
        prop_assert!(rows.is_sorted_by_key(|row| row.cycle));
        let flushes = session.flushes().unwrap();
        let completed: Vec<_> = flushes.iter().filter(|it| it.outcome == Some(FlushOutcome::Completed)).map(|it| it.cycle).collect();
        prop_assert!(completed.is_sorted_by(|a, b| a < b), "{completed:?}");
        let public = (session.events(Revision(1)).collect::<Vec<_>>(), flushes, session.compactions());
        let public = format!("{public:?}");
        prop_assert!(!public.contains(CANARY));

        // A fresh fold in a reader gives every view as it was at each earlier revision.
        let reread = Reader::open(it.path()).unwrap().session("s").unwrap();
        for row in rows {
            let then = reread.at(row.revision);
            prop_assert_eq!(&(revisions(&all(&then)), exact(&then.context().unwrap())), &past[&row.revision.0]);
            prop_assert_eq!(then.row().unwrap(), row);
        }
    }
}
