//! What must not grow with the store: a reader in a second process, and erasing one message.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tempfile::TempDir;
use turnstore::{Durability, Options, Reader, Revision, Store};

use crate::results::{Results, quantile, timed};
use crate::resuming::{CONTEXT_MESSAGES, append, resume_ms, with_history};
use crate::size::{bytes_on_disk, passes};
use crate::{Bench, Result};

const SIZES: [(&str, usize); 2] = [("100mb", 100_000_000), ("1gb", 1_000_000_000)];
/// So many sessions are active at a time, and each has this many turns of two messages.
const ACTIVE: usize = 100;
const TURNS: usize = 7;
/// What a writer has appended since it opened the store. That is half of a batch of the index.
const UNPUBLISHED: usize = 500;
const ERASURES: usize = 5;

pub fn read_one_context(folder: &Path, session: &str) -> Result {
    std::hint::black_box(Reader::open(folder)?.session(session)?.context()?);
    Ok(())
}

/// A closed store of short sessions, which are named by their numbers, and at last the session `s`.
fn with_sessions(bench: &Bench, is_enough: impl Fn(&Path) -> Result<bool>) -> Result<TempDir> {
    let folder = bench.folder()?;
    let store = Store::open_with(&folder, Options::default().durability(Durability::Unsynced))?;
    let mut first = 0;
    while !is_enough(folder.path())? {
        for turn in 0..TURNS {
            for number in first..first + ACTIVE {
                append(bench, &store.session(number.to_string())?, 2 * (number * TURNS + turn), 2)?;
            }
        }
        first += ACTIVE;
    }
    append(bench, &store.session("s")?, 0, CONTEXT_MESSAGES)?;
    store.close()?;
    Ok(folder)
}

/// The seconds and the peak memory of a second process that opens the store and reads `s`.
fn reader(bench: &Bench, folder: &TempDir) -> Result<(f64, f64)> {
    let store = Store::open_with(folder, Options::default().durability(Durability::Unsynced))?;
    for index in 0..bench.scaled(UNPUBLISHED) {
        append(bench, &store.session((index % ACTIVE).to_string())?, index, 1)?;
    }
    store.sync()?;
    let read = |_| bench.in_child(&["read", &folder.path().to_string_lossy(), "s"]);
    let (seconds, peaks): (Vec<_>, Vec<_>) = (0..21).map(read).collect::<Result<_>>()?;
    Ok((quantile(&seconds, 0.5), quantile(&peaks, 0.5)))
}

/// The median seconds to erase one message of a session, from the revision `first` on.
fn erase(store: &Store, session: impl Fn(usize) -> String, first: usize) -> Result<f64> {
    let erase = |index| {
        let (session, revision) =
            (store.session(session(index))?, Revision((first + index) as u64));
        timed(|| Ok(session.erase(&[revision], "asked")?))
    };
    Ok(quantile(&(0..ERASURES).map(erase).collect::<Result<Vec<_>>>()?, 0.5))
}

/// The longest durable append of a second thread, in seconds, for as long as `work` runs.
fn longest_append(bench: &Bench, store: &Store, work: impl FnOnce() -> Result) -> Result<f64> {
    let (is_done, session) = (AtomicBool::new(false), store.session("beside")?);
    std::thread::scope(|scope| {
        let appends = scope.spawn(|| {
            let mut longest = 0f64;
            for json in bench.corpus.talk(0) {
                longest = longest.max(timed(|| Ok(session.append(&[json])?))?);
                if is_done.load(Ordering::Relaxed) {
                    break;
                }
            }
            Ok(longest)
        });
        let done = work();
        is_done.store(true, Ordering::Relaxed);
        done.and(appends.join().map_err(|_| "a writer panicked")?)
    })
}

/// The longest append while `erase` runs, and the longest in as much time without it.
fn stall(bench: &Bench, store: &Store, erase: impl Fn() -> Result<f64>) -> Result<(f64, f64)> {
    let mut seconds = 0.0;
    let during = longest_append(bench, store, || timed(erase).map(|it| seconds = it))?;
    let idle = || {
        std::thread::sleep(Duration::from_secs_f64(seconds));
        Ok(())
    };
    Ok((during, longest_append(bench, store, idle)?))
}

pub fn measure(bench: &Bench, results: &mut Results) -> Result {
    let mut stores = Vec::new();
    for (size, bytes) in SIZES {
        let is_enough =
            |folder: &Path| Ok(bytes_on_disk(&folder.join("log"))? >= bench.scaled(bytes) as f64);
        let one = with_history(bench, |_, folder| is_enough(folder))?;
        stores.push((size, with_sessions(bench, is_enough)?, one));
    }
    for round in 0..bench.rounds() {
        let mut times = Vec::new();
        for (size, many, one) in &stores {
            let ((read, peak), (read_one, _)) = (reader(bench, many)?, reader(bench, one)?);
            results.add(
                &format!("reader_ms_{size}"),
                read * 1e3,
                "a second process opens the store and reads a context",
            );
            results.add(&format!("reader_rss_mb_{size}"), peak, "its peak memory");
            let erased =
                erase(&Store::open(many)?, |index| (round * ERASURES + index).to_string(), 1)?;
            results.add(
                &format!("erase_ms_{size}"),
                erased * 1e3,
                "erasing one of the oldest messages",
            );
            let erased_one = erase(&Store::open(one)?, |_| "s".into(), 1 + round * ERASURES)?;
            results.add(
                &format!("erase_ms_{size}_one_session"),
                erased_one * 1e3,
                "the same where one session is the whole store",
            );
            times.push([read, read_one, erased, erased_one]);
        }
        let names = [
            "reader_growth",
            "reader_growth_one_session",
            "erase_growth",
            "erase_growth_one_session",
        ];
        for (index, name) in names.into_iter().enumerate() {
            results.add(
                name,
                times[1][index] / times[0][index],
                "the time at 1 GB over that at 100 MB",
            );
        }

        let (_, many, one) = &stores[1];
        let store = Store::open(many)?;
        let old = || erase(&store, |index| (ACTIVE / 2 + round * ERASURES + index).to_string(), 1);
        let newest = || {
            let next = store.session("new")?.row().map_or(0, |row| row.revision.0) + 1;
            append(bench, &store.session("new")?, 0, ERASURES)?;
            erase(&store, |_| "new".into(), next as usize)
        };
        let ((during, without), (sealing, calm)) =
            (stall(bench, &store, old)?, stall(bench, &store, newest)?);
        results.add(
            "erase_stall",
            during / without,
            "the longest append during erasures, over the longest without",
        );
        results.add("erase_stall_ms", during * 1e3, "that append");
        results.add(
            "erase_stall_newest",
            sealing / calm,
            "the same for erasures of the newest messages",
        );
        results.add("resume_ms_1gb", resume_ms(one)?, "open for writing and read a context");
        passes(one.path(), "1gb", results)?;
    }
    Ok(())
}
