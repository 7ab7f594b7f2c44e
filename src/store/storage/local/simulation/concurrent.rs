//! Threads that share their syncs, and what they may be shown before one has returned.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use super::disk::{Fault, Simulated};
use super::random::Random;
use super::request::user;
use crate::log::disk::Disk;
use crate::{Check, ErrorCode, Result, Revision, Sequence, Store};

fn open(disk: &Simulated) -> Store {
    Store::open_with(disk.path(), disk.options()).unwrap()
}

pub(super) fn until(holds: impl Fn() -> bool) {
    while !holds() {
        thread::sleep(Duration::from_millis(1));
    }
}

fn queued(store: &Store) -> u64 {
    store.local().with(|log| Ok(log.index()?.position.last().0)).unwrap()
}

#[test]
fn writers_that_wait_together_share_one_sync() {
    let disk = Simulated::new(0);
    let store = open(&disk);
    let (append, before) = (|| store.session("s")?.append(&[user("A")]), disk.syncs());
    thread::scope(|scope| {
        let held = disk.hold_syncs();
        scope.spawn(|| append().unwrap());
        until(|| disk.syncs() > before);
        (0..6).for_each(|_| drop(scope.spawn(|| append().unwrap())));
        until(|| queued(&store) == 7);
        drop(held);
    });
    assert_eq!(disk.syncs() - before, 2);
}

#[test]
fn no_reply_refusal_or_read_shows_a_commit_whose_sync_then_fails() {
    let disk = Simulated::new(0);
    let store = open(&disk);
    let session = store.session("s").unwrap();
    session.append(&[user("A")]).unwrap();
    let pending = || session.keyed("k").append(&[user("B")]).map(drop);
    let calls: [&(dyn Fn() -> Result<()> + Sync); 11] = [
        &pending,
        &|| session.keyed("k").append(&[user("another")]).map(drop),
        &|| session.expecting(Revision(1)).append(&[user("C")]).map(drop),
        &|| session.rewind(Revision(9)).map(drop),
        &|| session.check(&Check::new(1000)).map(drop),
        &|| session.row().map(drop),
        &|| session.transcript().map(drop),
        &|| session.context().map(drop),
        &|| session.events(Revision(2)).try_for_each(|event| event.map(drop)),
        &|| store.reader().events(Sequence(2)).try_for_each(|event| event.map(drop)),
        &|| store.reader().sessions().map(drop),
    ];
    thread::scope(|scope| {
        let (held, before) = (disk.hold_syncs(), disk.syncs());
        let first = scope.spawn(pending);
        until(|| disk.syncs() > before);
        let others = calls.map(|call| scope.spawn(call));
        // Only gives them the chance to answer too early. The result is the same if they are late.
        thread::sleep(Duration::from_millis(50));
        disk.state().arm(0, Fault::Error);
        drop(held);
        assert_eq!(first.join().unwrap().unwrap_err().code(), ErrorCode::Io);
        let answers = others.map(|call| call.join().unwrap().map_err(|why| why.code()));
        assert_eq!(answers, [Err(ErrorCode::MustReopen); 11]);
    });
}

#[test]
fn a_power_loss_takes_back_nothing_that_any_thread_was_shown() {
    for seed in super::seeds(40) {
        let (disk, mut random) = (Simulated::new(seed), Random::new(seed));
        let (store, shown) = (open(&disk), [0, 0].map(AtomicU64::new));
        disk.state().arm(random.below(60), Fault::PowerLoss);
        let work = |index: usize| -> Result<()> {
            let (session, shown) = (store.session((index % 2).to_string())?, &shown[index % 2]);
            loop {
                let revision = session.append(&[user("A"), user("B")])?.revision;
                shown.fetch_max(revision.0, Ordering::SeqCst);
                shown.fetch_max(session.row()?.revision.0, Ordering::SeqCst);
                let refusal = session.expecting(revision).rewind(Revision(u64::MAX)).unwrap_err();
                if refusal.code() == ErrorCode::RevisionConflict {
                    shown.fetch_max(revision.0 + 2, Ordering::SeqCst);
                }
            }
        };
        thread::scope(|scope| (0..6).for_each(|index| drop(scope.spawn(move || work(index)))));
        drop(store);
        disk.state().lose_power();
        disk.state().restart();

        let store = open(&disk);
        for (index, shown) in shown.map(AtomicU64::into_inner).into_iter().enumerate() {
            let row = store.session(index.to_string()).unwrap().row();
            let kept = row.map_or(0, |row| row.revision.0);
            assert!(kept >= shown && kept.is_multiple_of(2), "seed {seed}: {kept} of {shown}");
        }
    }
}
