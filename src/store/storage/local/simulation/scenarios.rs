//! Chains of faults that are too long, or too particular, to leave to chance.

use std::cell::Cell;
use std::fs;

use super::disk::{Fault, MEMORY_FILE, Simulated};
use super::request::user;
use crate::event::fact::{Fact, PublicFact};
use crate::event::{Common, Event};
use crate::log::disk::Disk;
use crate::log::segment::Header;
use crate::store::storage::local::index::Index;
use crate::{
    Begin, Check, Cut, Durability, ErrorCode, FlushPhase, Options, Prune, Revision, Sequence,
    Session, Store,
};

pub(super) fn open(disk: &Simulated, options: &Options) -> (Store, Session) {
    disk.state().restart();
    let store = Store::open_with(disk.path(), options.clone()).unwrap();
    let session = store.session("s").unwrap();
    (store, session)
}

/// Strikes each step of `work` in turn, in a new store that `prepare` has filled, and gives `check`
/// the store after a power loss. Returns how many steps there were.
fn at_each_step<T>(
    durability: Durability,
    fault: Fault,
    prepare: impl Fn(&Session) -> T,
    work: impl Fn(&Store, &Session, &T) -> bool,
    mut check: impl FnMut(&Simulated, &Session, &T),
) -> usize {
    let is_past_the_end = |step: &usize| {
        let mut is_done = false;
        for seed in 0..8 {
            let disk = Simulated::new(seed);
            let options = disk.options().durability(durability);
            let (store, session) = open(&disk, &options);
            let prepared = prepare(&session);
            store.sync().unwrap();
            disk.state().arm(*step, fault);
            is_done = work(&store, &session, &prepared);
            store.local().abandon();
            drop((store, session));
            disk.state().lose_power();
            check(&disk, &open(&disk, &options).1, &prepared);
        }
        is_done
    };
    (0..).find(is_past_the_end).unwrap()
}

fn context(session: &Session) -> String {
    session.context().unwrap().iter().map(|entry| entry.text()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_failure_at_each_write_of_a_compaction_leaves_the_whole_old_view_or_the_whole_new_one() {
    let mut seen = std::collections::BTreeSet::new();
    // Enough to fill a segment, so that the compaction also has to start the next.
    let prepare = |session: &Session| session.append(&vec![user("A"); 12]).unwrap();
    for fault in [Fault::Error, Fault::PowerLoss] {
        let steps = at_each_step(
            Durability::Synced,
            fault,
            prepare,
            |_, session, _| session.cut(&Cut::new("Summary", Revision(12))).is_ok(),
            |_, session, _| seen.extend([(session.row().unwrap().cycle.0, context(session))]),
        );
        assert!(steps > 8, "{steps}");
    }
    assert_eq!(Vec::from_iter(seen), [(0, ["A"; 12].join(" ")), (1, "Summary A".to_owned())]);
}

#[test]
fn a_note_is_in_its_file_only_if_it_is_in_the_log() {
    let begin = |session: &Session| {
        session.append(&[user("A")]).unwrap();
        let how = Begin::new(FlushPhase::Preflight).force(true);
        session.begin_flush(&Check::new(100_000), &how).unwrap().flush
    };
    for durability in [Durability::Synced, Durability::Unsynced] {
        let steps = at_each_step(
            durability,
            Fault::PowerLoss,
            begin,
            |_, session, flush| session.remember(*flush, "k", "Tea.").is_ok(),
            |disk, session, flush| {
                let file = fs::read_to_string(disk.path().join(MEMORY_FILE)).unwrap_or_default();
                assert_eq!(Vec::from_iter(file.lines()), session.notes(*flush).unwrap().notes);
            },
        );
        assert!(steps >= 2, "{steps}");
    }
}

#[test]
fn a_session_is_not_shown_as_pruned_until_that_is_durable() {
    let is_gone = |it: &Session| it.row().is_err_and(|why| why.code() == ErrorCode::NoSuchSession);
    let prune = |store: &Store, session: &Session, was_gone: &Cell<bool>| {
        let pruned = store.prune(&Prune::default().sessions(vec![session.key().clone()]));
        was_gone.set(is_gone(session));
        assert!(was_gone.get() || pruned.is_err());
        pruned.is_ok()
    };
    let prepare = |session: &Session| session.append(&[user("A")]).map(|_| false.into()).unwrap();
    let check =
        |_: &_, session: &_, was_gone: &Cell<bool>| assert!(is_gone(session) || !was_gone.get());
    assert!(at_each_step(Durability::Synced, Fault::Error, prepare, prune, check) > 10);
}

#[test]
fn the_index_never_vouches_for_bytes_that_a_failed_sync_left_unwritten() {
    let mut reached = 0;
    for seed in 0..12 {
        let disk = Simulated::new(seed);
        let mut options = disk.options().durability(Durability::Unsynced);
        options.tuning.segment_bytes = 8000;
        let (store, session) = open(&disk, &options);
        session.append(&vec![user("A"); 20]).unwrap();
        disk.state().arm(1, Fault::Error);
        store.sync().unwrap_err();
        drop((store, session));
        reached += u32::from(disk.state().shows_lost_bytes());

        // This writer folds the commit, and dies before it has written it again.
        options.tuning.saves_index = true;
        disk.state().restart();
        disk.state().arm(1, Fault::Kill);
        Store::open_with(disk.path(), options.clone()).unwrap_err();

        open(&disk, &options).1.append(&[user("B")]).unwrap();
        disk.state().lose_power();
        assert_eq!(open(&disk, &options).1.transcript().unwrap().len(), 21);
    }
    assert!(reached > 0);
}

#[test]
fn a_rewrite_that_fills_the_disk_gives_the_space_back() {
    let disk = Simulated::new(0);
    let (_store, session) = open(&disk, &disk.options());
    session.append(&[user("A")]).unwrap();
    // The intent takes two steps, the seal eight, and the copy's file and header two.
    disk.state().arm(12, Fault::Full);
    let refusal = session.erase(&[Revision(1)], "asked").unwrap_err();
    assert!(refusal.to_string().contains("cannot rewrite"), "{refusal}");
    assert!(disk.list().unwrap().iter().all(|name| name.ends_with(".seg")));
}

#[test]
fn an_event_that_claims_endless_lost_revisions_is_damage() {
    let far = 1 << 60;
    let common = Common { session: Sequence(1), revision: Revision(far), ..Common::default() };
    let fact = Fact::Public(PublicFact::Opaque);
    let event = Event {
        sequence: Sequence(far),
        common,
        fact,
        chain: [0; 32],
        ends_commit: true,
        is_erased: false,
    };
    let refusal = Index::default().apply(&event, Header::new([0; 16], Sequence(1)), 44..144);
    assert_eq!(refusal.unwrap_err().code(), ErrorCode::Damaged);
}
