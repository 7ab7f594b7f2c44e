//! Durable appends a second. Each round runs every contender once, on a new folder.

use std::sync::Barrier;
use std::time::Instant;

use turnstore::{AsyncSession, Store};

use crate::peers::{BareSync, Grouped, Jsonl, Sqlite};
use crate::results::{Results, quantile, timed};
use crate::{Bench, Result};

pub const WRITERS: usize = 64;

pub struct Run {
    pub per_second: f64,
    p99_us: f64,
    /// The whole process's, for each append.
    cpu_us: f64,
}

/// The processor time of all threads so far, in the program and in the kernel.
fn cpu_seconds() -> f64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// Shares `count` appends among threads. `append` is given the thread and the append's number.
pub fn run(
    threads: usize,
    count: usize,
    append: impl Fn(usize, usize) -> Result + Sync,
) -> Result<Run> {
    let (ready, append) = (&Barrier::new(threads + 1), &append);
    std::thread::scope(|scope| {
        let write = move |thread| {
            ready.wait();
            (thread..count)
                .step_by(threads)
                .map(|index| timed(|| append(thread, index)))
                .collect::<Result<Vec<_>>>()
        };
        let writers: Vec<_> =
            (0..threads).map(|thread| scope.spawn(move || write(thread))).collect();
        // The clock starts first: on few cores this thread may not run again for a while.
        let (start, cpu) = (Instant::now(), cpu_seconds());
        ready.wait();
        let mut latencies = Vec::new();
        for writer in writers {
            latencies.extend(writer.join().map_err(|_| "a writer panicked")??);
        }
        let per_second = count as f64 / start.elapsed().as_secs_f64();
        let cpu_us = (cpu_seconds() - cpu) * 1e6 / count as f64;
        Ok(Run { per_second, p99_us: quantile(&latencies, 0.99) * 1e6, cpu_us })
    })
}

fn turnstore(bench: &Bench, threads: usize, count: usize) -> Result<Run> {
    let folder = bench.folder()?;
    let store = Store::open(&folder)?;
    let sessions = (0..threads)
        .map(|thread| store.session(thread.to_string()))
        .collect::<turnstore::Result<Vec<_>>>()?;
    run(threads, count, |thread, index| {
        Ok(sessions[thread].append(&[bench.corpus.get(index)]).map(drop)?)
    })
}

fn turnstore_async(bench: &Bench, count: usize) -> Result<f64> {
    let (folder, runtime) = (bench.folder()?, tokio::runtime::Runtime::new()?);
    let session = AsyncSession::from(Store::open(&folder)?.session("0")?);
    let messages: Vec<_> = (0..count).map(|index| bench.corpus.get(index).to_owned()).collect();
    let task = async move {
        let start = Instant::now();
        for message in messages {
            session.append([message]).await?;
        }
        turnstore::Result::<f64>::Ok(count as f64 / start.elapsed().as_secs_f64())
    };
    Ok(runtime.block_on(runtime.spawn(task))??)
}

fn sqlite(bench: &Bench, threads: usize, count: usize) -> Result<Run> {
    let folder = bench.folder()?;
    let sqlite = Sqlite::open(folder.path())?;
    run(threads, count, |thread, index| sqlite.append([(thread, bench.corpus.get(index))]))
}

fn grouped(bench: &Bench, count: usize) -> Result<Run> {
    let folder = bench.folder()?;
    let grouped = Grouped::open(folder.path())?;
    run(WRITERS, count, |thread, index| grouped.append(thread, bench.corpus.get(index)))
}

fn jsonl(bench: &Bench, threads: usize, count: usize) -> Result<Run> {
    let folder = bench.folder()?;
    let jsonl = Jsonl::open(folder.path(), threads)?;
    run(threads, count, |thread, index| jsonl.append(thread, bench.corpus.get(index)))
}

fn bare(bench: &Bench, count: usize) -> Result<Run> {
    let folder = bench.folder()?;
    let bare = BareSync::open(folder.path(), bench.corpus.bytes(count))?;
    run(1, count, |_, index| bare.append(bench.corpus.get(index)))
}

pub fn measure(bench: &Bench, results: &mut Results) -> Result {
    let (alone, together) = (bench.scaled(5000), bench.scaled(32_000));
    for _ in 0..bench.rounds() {
        let (ours, theirs, on_tokio) =
            (turnstore(bench, 1, alone)?, sqlite(bench, 1, alone)?, turnstore_async(bench, alone)?);
        let (lines, floor) = (jsonl(bench, 1, alone)?, bare(bench, alone)?);
        results.add("append_1", ours.per_second / theirs.per_second, "1 writer, over SQLite");
        results.add("append_1_async", on_tokio / theirs.per_second, "1 tokio task, over SQLite");
        results.add("append_1_jsonl", ours.per_second / lines.per_second, "1 writer, over JSONL");
        results.add(
            "append_1_fdatasync",
            ours.per_second / floor.per_second,
            "1 writer, over a bare fdatasync",
        );
        results.add("append_1_per_s", ours.per_second, "appends a second");
        results.add("append_1_p99_us", ours.p99_us, "p99 latency");
        results.add("append_1_p99_us_sqlite", theirs.p99_us, "the same of SQLite");
        results.add("append_cpu_us", ours.cpu_us, "processor time of an append, with the kernel's");
        results.add("append_cpu_us_sqlite", theirs.cpu_us, "the same of SQLite");
        results.add("append_cpu_us_fdatasync", floor.cpu_us, "the same of a bare fdatasync");

        let (ours, batched) = (turnstore(bench, WRITERS, together)?, grouped(bench, together)?);
        let (theirs, lines) =
            (sqlite(bench, WRITERS, together / 4)?, jsonl(bench, WRITERS, together)?);
        results.add("append_64", ours.per_second / theirs.per_second, "64 writers, over SQLite");
        results.add(
            "append_64_grouped",
            ours.per_second / batched.per_second,
            "64 writers, over SQLite with group commit",
        );
        results.add(
            "append_64_jsonl",
            ours.per_second / lines.per_second,
            "64 writers, over JSONL",
        );
        results.add("append_64_per_s", ours.per_second, "appends a second");
        results.add("append_64_p99_us", ours.p99_us, "p99 latency");
        results.add(
            "append_64_p99_us_sqlite",
            batched.p99_us,
            "the same of SQLite with group commit",
        );
    }
    Ok(())
}
