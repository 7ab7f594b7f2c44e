//! What holds after any sequence of requests, checked against a plain model of the conversation.

mod ledger;
mod requests;
mod world;

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use turnstore::audit::verify;
use turnstore::{
    Compaction, Durability, Entry, EntryKind, ErrorCode, FlushOutcome, Options, Reader, Revision,
    Select, Session, SessionView,
};

use self::requests::{Request, request};
use self::world::World;
use crate::support::*;

const WINDOW: u64 = 16_384;
const CANARY: &str = "CANARY";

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

/// Each branch says where it parts, none is the start of another, and together with the present they
/// have all that a rewind has left.
fn assert_branches(world: &World) {
    let (session, present) = (world.session(), &world.transcript);
    let (mut reached, mut seen) = (BTreeSet::from_iter(present.clone()), Vec::<Vec<u64>>::new());
    for branch in session.branches().unwrap() {
        let its = revisions(&all(&session.at(branch.revision)));
        assert!(world.left.values().any(|left| *left == its), "{branch:?}");
        let own = its.iter().rposition(|it| present.contains(it)).map_or(0, |last| last + 1);
        assert_eq!(its.get(own), Some(&branch.first.0), "{branch:?}");
        assert_eq!(its[..own].last().unwrap_or(&0), &branch.shared.0, "{branch:?}");
        assert!(!seen.iter().any(|other| other.starts_with(&its) || its.starts_with(other)));
        reached.extend(&its);
        seen.push(its);
    }
    assert!(world.left.values().flatten().all(|it| reached.contains(it)));
}

/// Nothing private leaks, nothing vanishes, and no cycle completes two flushes.
fn laws_hold(it: Fixture, requests: &[Request]) -> Result<(), TestCaseError> {
    let mut world = World::new(it);
    for request in requests {
        if let Err(error) = world.send(request) {
            use ErrorCode::*;
            let refusals = [
                FlushOpen,
                FlushClosed,
                AlreadyFlushed,
                NoProgress,
                SplitsToolCall,
                ContextOverflow,
            ];
            prop_assert!(refusals.contains(&error.code()), "{request:?}: {error}");
        }
        assert_laws(&world.session(), &world.transcript);
        assert_branches(&world);
        world.ledger.assert_kept_by(&world.it.store.reader());
    }
    let (it, session) = (&world.it, world.session());
    prop_assert!(world.past.values().is_sorted_by_key(|then| then.row.cycle));
    let flushes = session.flushes().unwrap();
    let completed: Vec<_> = flushes
        .iter()
        .filter(|it| it.outcome == Some(FlushOutcome::Completed))
        .map(|it| it.cycle)
        .collect();
    prop_assert!(completed.is_sorted_by(|a, b| a < b), "{completed:?}");
    let public = (session.events(Revision(1)).collect::<Vec<_>>(), flushes, session.compactions());
    let public = format!("{public:?}");
    prop_assert!(!public.contains(CANARY));

    // A fresh fold in a reader gives every view as it was at each earlier revision.
    let reread = Reader::open(it.path()).unwrap();
    world.ledger.assert_kept_by(&reread);
    for left in &world.sources {
        assert_laws(&it.store.session(&left.row.session).unwrap(), &left.transcript);
    }
    for then in world.past.values().chain(&world.sources) {
        let view = reread.session(&then.row.session).unwrap().at(then.row.revision);
        prop_assert_eq!(&revisions(&all(&view)), &then.transcript);
        prop_assert_eq!(&exact(&view.context().unwrap()), &then.context);
        prop_assert_eq!(&view.row().unwrap(), &then.row);
    }
    prop_assert_eq!(verify(it.path(), None, |_| {}).unwrap().problems, []);
    Ok(())
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 200, ..Config::default() })]

    #[test]
    fn in_a_folder(requests in prop::collection::vec(request(), 25..60)) {
        laws_hold(Fixture::with_options(Options::default().durability(Durability::Unsynced)), &requests)?;
    }

    #[cfg(feature = "postgres")]
    #[test]
    #[ignore = "needs TURNSTORE_POSTGRES"]
    fn in_postgres(requests in prop::collection::vec(request(), 25..60)) {
        let schema = Schema::new();
        laws_hold(Fixture::at(&format!("{}&sslmode=disable", schema.url), Options::default()), &requests)?;
    }
}
