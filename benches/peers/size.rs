//! Disk and memory, and the passes over a whole store.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use turnstore::{Options, Store, audit};

use crate::corpus::Corpus;
use crate::peers::Sqlite;
use crate::results::{Results, timed};
use crate::{Bench, Result, appending};

const EVENTS_PER_SESSION: usize = 20;

/// The sessions take turns, which is the hardest order for the index.
fn session_of(index: usize, events: usize) -> usize {
    index % events.div_ceil(EVENTS_PER_SESSION)
}

/// Writes durably, one message an append, and closes the store. A context is read after every
/// seventh append, which keeps the cache full.
pub fn fill(corpus: &Corpus, folder: &Path, events: usize) -> Result {
    let store = Store::open(folder)?;
    appending::run(16, events, |_, index| {
        let session = store.session(format!("agent:main:chat:{}", session_of(index, events)))?;
        if session.append(&[corpus.get(index)])?.revision.0.is_multiple_of(7) {
            session.context()?;
        }
        Ok(())
    })?;
    Ok(store.close()?)
}

/// Each file counts as its length or its blocks, whichever is more.
pub fn bytes_on_disk(path: &Path) -> Result<f64> {
    let metadata = fs::metadata(path)?;
    match metadata.is_dir() {
        true => fs::read_dir(path)?.map(|entry| bytes_on_disk(&entry?.path())).sum(),
        false => Ok(metadata.len().max(metadata.blocks() * 512) as f64),
    }
}

/// Rebuilds and verifies the store, and adds how many megabytes of log each does a second.
pub fn passes(folder: &Path, size: &str, results: &mut Results) -> Result {
    let megabytes = bytes_on_disk(&folder.join("log"))? / 1e6;
    let rebuild = timed(|| Ok(audit::rebuild(folder, Options::default(), |_| {})?))?;
    let verify = timed(|| Ok(audit::verify(folder, None, |_| {})?))?;
    results.add(&format!("rebuild_mb_s_{size}"), megabytes / rebuild, "MB of log a second");
    results.add(&format!("verify_mb_s_{size}"), megabytes / verify, "MB of log a second");
    Ok(())
}

pub fn measure(bench: &Bench, results: &mut Results) -> Result {
    for _ in 0..bench.rounds() {
        let (mut worse, mut peak) = (0f64, 0.0);
        for (size, events) in [("40k", bench.scaled(40_000)), ("200k", bench.scaled(200_000))] {
            let folder = bench.folder()?;
            (_, peak) =
                bench.in_child(&["fill", &folder.path().to_string_lossy(), &events.to_string()])?;
            let share = bytes_on_disk(folder.path())? / bench.corpus.bytes(events) as f64;
            results.add(&format!("disk_{size}"), share, "bytes on disk over the messages' JSON");
            worse = worse.max(share);
            passes(folder.path(), size, results)?;
        }
        results.add("disk", worse, "the worse of the two");
        results.add(
            "rss_mb",
            peak,
            "peak memory, writing and reading 200,000 events in 10,000 sessions",
        );

        let (folder, events) = (bench.folder()?, bench.scaled(40_000));
        Sqlite::open(folder.path())?.append(
            (0..events).map(|index| (session_of(index, events), bench.corpus.get(index))),
        )?;
        let share = bytes_on_disk(folder.path())? / bench.corpus.bytes(events) as f64;
        results.add("disk_sqlite", share, "SQLite's bytes on disk, at 40,000 events");
    }
    Ok(())
}
