//! A store in PostgreSQL. Each handle has connections, locks and a cache of its own, as a process has.
//! These tests are ignored unless they are asked for; `.ci/postgres` starts a server for them.

mod copying;
mod failing;
mod relay;
mod sharing;

use turnstore::audit::verify;
use turnstore::{Begin, Check, FlushId, FlushPhase, Result, Revision, Session, Store};

use crate::support::*;

fn open<const N: usize>(schema: &Schema) -> [Store; N] {
    std::array::from_fn(|_| Store::open(&schema.url).unwrap())
}

fn say(store: &Store, session: &str, text: &str) -> Revision {
    store.session(session).unwrap().append(&[user(text)]).unwrap().revision
}

fn heard(store: &Store, session: &str) -> Vec<String> {
    texts(store.session(session).unwrap().context())
}

fn begin(session: &Session) -> Result<FlushId> {
    let how = Begin::new(FlushPhase::PostReply).force(true);
    session.begin_flush(&Check::new(8192), &how).map(|it| it.flush)
}

/// Runs `work` for each store at the same moment.
fn at_once<T: Send>(stores: &[Store], work: impl Fn(usize, &Store) -> T + Sync) -> Vec<T> {
    let (ready, work) = (&std::sync::Barrier::new(stores.len()), &work);
    std::thread::scope(|scope| {
        let start = |(index, store)| {
            scope.spawn(move || {
                ready.wait();
                work(index, store)
            })
        };
        let threads: Vec<_> = stores.iter().enumerate().map(start).collect();
        threads.into_iter().map(|it| it.join().unwrap()).collect()
    })
}

#[track_caller]
fn assert_sound(url: &str) {
    let report = verify(url, None, |_| {}).unwrap();
    assert!(report.ok && report.index_checked, "{report:?}");
}
