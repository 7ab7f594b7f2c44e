//! Removals beside writers and readers, and the joining of small segments.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use super::concurrent::until;
use super::disk::{Fault, INDEX, Simulated};
use super::request::user;
use super::scenarios::open;
use crate::audit::{backup, verify, verify_disk};
use crate::log::Position;
use crate::log::disk::Disk;
use crate::log::recovery::survey;
use crate::store::storage::local::inspection::has_index;
use crate::{Durability, Options, Prune, Reader, Revision, Sequence, SessionKey, Store};

const SECRET: &str = "QZXJVKWHGYBM";

fn prune(store: &Store, key: &str) -> crate::Result<()> {
    store.prune(&Prune::default().sessions(vec![SessionKey::new(key)?]).key(key)).map(drop)
}

fn texts(reader: &Reader, session: &str) -> Vec<String> {
    let transcript = reader.session(session).unwrap().transcript().unwrap();
    transcript.iter().map(|entry| entry.text().to_owned()).collect()
}

#[test]
fn appends_and_reads_go_on_during_a_rewrite_and_the_erase_returns_only_after_it() {
    let disk = Simulated::new(0);
    let mut options = disk.options();
    options.tuning.saves_index = true;
    let (store, session) = open(&disk, &options);
    session.append(&[user(SECRET), user("Kept")]).unwrap();
    assert_eq!(session.context().unwrap()[0].text(), SECRET);
    thread::scope(|scope| {
        let held = disk.hold_rewrites();
        let erase = scope.spawn(|| session.erase(&[Revision(1)], "asked").unwrap());
        until(|| disk.list().unwrap().iter().any(|name| name == "rewrite.tmp"));
        // These start new segments, while the copy waits under its temporary name.
        let before = disk.list().unwrap().len();
        (0..40).for_each(|_| drop(session.append(&[user("Later")]).unwrap()));
        assert!(disk.list().unwrap().len() > before + 1);
        for reader in [store.reader(), Reader::open_with(disk.path(), options.clone()).unwrap()] {
            assert_eq!(texts(&reader, "s")[..3], ["[erased]", "Kept", "Later"]);
            assert_eq!(reader.session("s").unwrap().context().unwrap()[0].text(), "[erased]");
        }
        assert!(!erase.is_finished() && disk.state().holds(SECRET));
        drop(held);
    });
    assert!(!disk.state().holds(SECRET));
    assert_eq!(texts(&store.reader(), "s").len(), 42);
    assert_eq!(verify_disk(&(Arc::new(disk.clone()) as Arc<dyn Disk>)).problems, []);
}

#[test]
fn a_crash_at_any_step_of_a_prune_that_joins_segments_loses_nothing() {
    let (mut overlaps, mut steps) = (0, 0);
    for fault in [Fault::Kill, Fault::PowerLoss, Fault::Error] {
        let finishes = |step: &usize| {
            let disk = Simulated::new(*step as u64);
            let mut options = disk.options();
            (options.tuning.saves_index, options.tuning.batch_events) = (true, 16);
            let (store, session) = open(&disk, &options);
            for _ in 0..3 {
                session.append(&[user("Kept")]).unwrap();
                store.session(SECRET).unwrap().append(&vec![user(SECRET); 12]).unwrap();
            }
            let segments = || disk.state().files().filter(|it| it.0.ends_with(".seg")).count();
            assert!(segments() == 3 && disk.state().holds_in(INDEX, SECRET));
            disk.state().arm(*step, fault);
            let is_done = prune(&store, SECRET).is_ok() && disk.state().struck.is_none();
            store.local().abandon();
            drop((store, session));
            if fault != Fault::Kill {
                disk.state().lose_power();
            }
            disk.state().restart();
            overlaps += usize::from(segments() == 3 && *step > 30);
            let log: Arc<dyn Disk> = Arc::new(disk.clone());
            assert_eq!(verify_disk(&log).problems, []);
            assert!(
                fault == Fault::Error || has_index(disk.path(), &options).unwrap(),
                "step {step}"
            );
            let reader = Reader::open_with(disk.path(), options.clone()).unwrap();
            assert_eq!(texts(&reader, "s"), ["Kept"; 3]);

            let (store, _) = open(&disk, &options);
            prune(&store, SECRET).unwrap();
            let message = format!("\"{SECRET}\"");
            assert!(!disk.state().holds(&message) && !disk.state().holds_in(INDEX, SECRET));
            assert_eq!(verify_disk(&log).problems, []);
            for reader in [store.reader(), reader] {
                assert_eq!(texts(&reader, "s"), ["Kept"; 3]);
            }
            assert!(!is_done || segments() == 2);
            is_done
        };
        steps += (0..).find(finishes).unwrap();
    }
    assert!(overlaps > 0 && steps > 120, "{overlaps} in {steps}");
}

#[test]
fn a_reader_that_sees_the_end_of_an_erasure_cannot_read_the_file_that_it_replaced() {
    let disk = Simulated::new(0);
    let (_store, session) = open(&disk, &disk.options());
    session.append(&vec![user(SECRET); 12]).unwrap();
    session.append(&[user("In the next segment")]).unwrap();
    let (segments, tail, ()) = survey(&(Arc::new(disk.clone()) as Arc<dyn Disk>), |segments| {
        segments.window(Sequence(1), 0)?;
        session.erase(&[Revision(1)], "asked").map(|_| (Position::START, ()))
    })
    .unwrap();
    assert_eq!(tail.end.last(), Sequence(15));
    assert!(segments.window(Sequence(1), 0).is_err_and(|why| why.is_stale_index()));
}

#[test]
fn an_erase_that_is_sent_again_after_an_error_at_any_step_leaves_nothing_for_a_power_loss() {
    let finishes = |step: &usize| {
        let disk = Simulated::new(0);
        let (store, session) = open(&disk, &disk.options());
        session.append(&[vec![user(SECRET)], vec![user("Kept"); 12]].concat()).unwrap();
        session.append(&[user("In the next segment")]).unwrap();
        let erase = || session.keyed("k").erase(&[Revision(1)], "asked");
        disk.state().arm(*step, Fault::Error);
        let is_done = erase().is_ok();
        disk.state().restart();
        store.reopen().and_then(|()| erase()).unwrap();
        assert!(!disk.state().holds(SECRET), "step {step}");
        is_done
    };
    assert!((0..).find(finishes).unwrap() > 6);
}

/// Real files and threads. Whatever the timing, nobody may fail or be shown a hole.
#[test]
fn readers_verification_and_backups_work_while_segments_are_replaced_and_joined() {
    let folder = tempfile::tempdir().unwrap();
    let mut options = Options::default().durability(Durability::Unsynced).cache_bytes(0);
    (options.tuning.segment_bytes, options.tuning.batch_events) = (3000, 8);
    let store = Store::open_with(&folder, options.clone()).unwrap();
    let (is_done, appended) = (AtomicBool::new(false), AtomicUsize::new(1));
    let kept = store.session("kept").unwrap();
    kept.append(&[user("0")]).unwrap();
    let check = |reader: &Reader, least: usize| {
        let seen = texts(reader, "kept");
        assert!(
            seen.len() >= least && seen.iter().zip(0..).all(|(text, n)| *text == n.to_string())
        );
        let events = reader.events(Sequence(1)).map(Result::unwrap);
        let fed = events.filter(|it| it.session.as_ref().is_some_and(|key| key.as_str() == "kept"));
        let revisions: Vec<_> = fed.map(|event| event.revision.unwrap().0).collect();
        assert!(
            revisions.len() >= least && revisions.iter().copied().eq(1..=revisions.len() as u64)
        );
    };
    let follower = Reader::open_with(&folder, options.clone()).unwrap();
    let jobs: [&(dyn Fn(usize) + Sync); 5] = [
        &|least| check(&store.reader(), least),
        &|least| check(&Reader::open_with(&folder, options.clone()).unwrap(), least),
        &|least| follower.refresh().map(|()| check(&follower, least)).unwrap(),
        &|_| assert_eq!(verify(&folder, None, |_| {}).unwrap().problems, []),
        &|least| {
            let copy = tempfile::tempdir().unwrap();
            backup(&folder, &copy, |_| {}).unwrap();
            check(&Reader::open(&copy).unwrap(), least);
        },
    ];
    let remove = |round: usize| {
        let key = round.to_string();
        store.session(&key)?.append(&vec![user(SECRET); 1 + round % 30])?;
        kept.append(&[user(&(round + 1).to_string())])?;
        appended.fetch_add(1, Ordering::SeqCst);
        store.session(&key)?.erase(&[Revision(1)], "asked")?;
        round.checked_sub(3).map_or(Ok(()), |old| prune(&store, &old.to_string()))
    };
    thread::scope(|scope| {
        for job in jobs {
            scope.spawn(|| {
                while !is_done.load(Ordering::SeqCst) {
                    job(appended.load(Ordering::SeqCst));
                }
            });
        }
        let removed = (0..super::seeds(60).count()).try_for_each(remove);
        is_done.store(true, Ordering::SeqCst);
        removed.unwrap();
    });
    store.close().unwrap();
    let report = verify(&folder, None, |_| {}).unwrap();
    assert!(report.ok && report.index_checked, "{report:?}");
}
