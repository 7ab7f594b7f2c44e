//! Resuming and reading, with short and long histories behind the same context.

use std::path::Path;

use tempfile::TempDir;
use turnstore::{Check, Cut, Durability, Options, Reader, Revision, Session, Store};

use crate::peers::Sqlite;
use crate::results::{Results, quantile, timed};
use crate::size::{bytes_on_disk, passes};
use crate::{Bench, Result};

const CONTEXT_MESSAGES: usize = 100;
/// The messages between two compactions.
const CYCLE: usize = 200;

/// System messages are left out, since they would outlive each compaction and add to the context.
fn messages(bench: &Bench, first: usize) -> impl Iterator<Item = &str> {
    let all = (first..).map(|index| bench.corpus.get(index));
    all.filter(|json| !json.contains(r#""role":"system""#))
}

fn append(bench: &Bench, session: &Session, first: usize, count: usize) -> Result {
    session.append(&messages(bench, first).take(count).collect::<Vec<_>>())?;
    Ok(())
}

/// A closed store with one session, whose context is the same whatever the history before it.
fn with_history(
    bench: &Bench,
    is_enough: impl Fn(usize, &Path) -> Result<bool>,
) -> Result<TempDir> {
    let folder = bench.folder()?;
    let store = Store::open_with(&folder, Options::default().durability(Durability::Unsynced))?;
    let (session, mut written) = (store.session("s")?, 0);
    while !is_enough(written, folder.path())? {
        append(bench, &session, written, CYCLE)?;
        let keep_from: Revision =
            session.append(&[r#"{"role":"user","content":"Go on."}"#])?.revision;
        session.cut(&Cut::new("What came before.", keep_from))?;
        written += CYCLE;
    }
    append(bench, &session, 0, CONTEXT_MESSAGES)?;
    store.close()?;
    Ok(folder)
}

fn with_messages(bench: &Bench, messages: usize) -> Result<TempDir> {
    with_history(bench, |written, _| Ok(written >= messages))
}

/// The median of many tries, in microseconds.
fn micros<T>(tries: usize, work: impl Fn() -> Result<T>) -> Result<f64> {
    Ok(quantile(&(0..tries).map(|_| timed(&work)).collect::<Result<Vec<_>>>()?, 0.5) * 1e6)
}

fn resume_ms(folder: &TempDir) -> Result<f64> {
    let resume = || {
        let store = Store::open(folder)?;
        Ok((store.session("s")?.context()?, store))
    };
    Ok(micros(9, resume)? / 1e3)
}

pub fn measure(bench: &Bench, results: &mut Results) -> Result {
    let (short, long) =
        (with_messages(bench, bench.scaled(10_000))?, with_messages(bench, bench.scaled(100_000))?);
    let (new, peer) = (with_messages(bench, 0)?, bench.folder()?);
    let sqlite = Sqlite::open(peer.path())?;
    let history = messages(bench, 0).take(bench.scaled(100_000));
    sqlite
        .append(history.chain(messages(bench, 0).take(CONTEXT_MESSAGES)).map(|json| (0, json)))?;
    let entries = |folder| Result::Ok(Reader::open(folder)?.session("s")?.context()?.len());
    if entries(&short)? != entries(&long)? {
        return Err("the two histories do not end in the same context".into());
    }
    for _ in 0..bench.rounds() {
        let (once, tenfold) = (resume_ms(&short)?, resume_ms(&long)?);
        results.add(
            "resume_growth",
            tenfold / once,
            "open for writing and read a context: 100,000 events over 10,000",
        );
        results.add("resume_ms", tenfold, "that, at 100,000 events");

        let (new, long) = (Store::open(&new)?.session("s")?, Store::open(&long)?.session("s")?);
        let (ours, theirs) = (
            micros(99, || Ok(long.context()?))?,
            micros(99, || sqlite.newest(0, CONTEXT_MESSAGES))?,
        );
        results.add(
            "context_read",
            theirs / ours,
            "contexts of 100 messages a second, over SQLite reading the rows",
        );
        results.add("context_read_us", ours, "one such read");
        for (size, session) in [("100", new), ("100k", long)] {
            let check = micros(999, || Ok(session.check(&Check::new(200_000))?))?;
            results.add(&format!("check_us_{size}"), check, "one check, at that many events");
        }
    }
    Ok(())
}

pub fn read_one_context(folder: &Path) -> Result {
    std::hint::black_box(Reader::open(folder)?.session("s")?.context()?);
    Ok(())
}

/// A reader in a second process, beside a writer, on stores of 0.1 and 1 GB.
pub fn measure_large(bench: &Bench, results: &mut Results) -> Result {
    let of_size = |bytes| {
        with_history(bench, |_, folder| {
            Ok(bytes_on_disk(&folder.join("log"))? >= bench.scaled(bytes) as f64)
        })
    };
    let stores = [("100mb", of_size(100_000_000)?), ("1gb", of_size(1_000_000_000)?)];
    for _ in 0..bench.rounds() {
        for (size, folder) in &stores {
            let (_writer, mut peak) = (Store::open(folder)?, 0.0);
            let seconds = timed(|| {
                bench.in_child(&["read", &folder.path().to_string_lossy()]).map(|mb| peak = mb)
            })?;
            results.add(
                &format!("reader_s_{size}"),
                seconds,
                "a second process opens the store and reads a context",
            );
            results.add(&format!("reader_rss_mb_{size}"), peak, "its peak memory");
        }
        results.add(
            "resume_ms_1gb",
            resume_ms(&stores[1].1)?,
            "open for writing and read a context",
        );
        passes(stores[1].1.path(), "1gb", results)?;
    }
    Ok(())
}
