//! turnstore beside SQLite, JSONL and a bare fdatasync. `docs/performance.md` has the method.
//!
//! ```text
//! cargo bench --bench peers [-- [--json] [append] [size] [read] [resume] [large] [list] [recall] [postgres] [python]]
//! ```
//!
//! Under `cargo test` it runs once at a hundredth of the size, only to show that it works.

mod appending;
mod corpus;
mod database;
mod dialects;
mod large;
mod listing;
mod peers;
mod python;
mod reading;
mod recalling;
mod results;
mod resuming;
mod size;

use std::process::Command;

use tempfile::TempDir;

use self::corpus::Corpus;
use self::results::{Results, timed};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

struct Bench {
    corpus: Corpus,
    is_full: bool,
}

impl Bench {
    fn rounds(&self) -> usize {
        if self.is_full { 5 } else { 1 }
    }

    fn scaled(&self, count: usize) -> usize {
        if self.is_full { count } else { count.div_ceil(100) }
    }

    /// Under `target/`, since the system's temporary folder may be in memory, where a sync is free.
    fn folder(&self) -> Result<TempDir> {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?;
        // Or else each contender would pay for the removal of the last one's files.
        std::fs::File::open(&folder)?.sync_all()?;
        Ok(folder)
    }

    /// Runs a job in a process of its own, and returns the job's seconds and the peak memory in MB.
    fn in_child(&self, args: &[&str]) -> Result<(f64, f64)> {
        let output = Command::new(std::env::current_exe()?).arg("--child").args(args).output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        let output = String::from_utf8(output.stdout)?;
        let (seconds, peak) = output.trim().split_once(' ').ok_or("the child gave no figures")?;
        Ok((seconds.parse()?, peak.parse()?))
    }
}

fn child(args: &[&str]) -> Result {
    let seconds = timed(|| match args {
        ["fill", folder, events] => size::fill(&Corpus::load()?, folder.as_ref(), events.parse()?),
        ["read", folder, session] => large::read_one_context(folder.as_ref(), session),
        ["recall", folder, query, bound @ ..] => {
            let bound = bound.first().map(|it| it.parse()).transpose()?;
            recalling::first_recall(folder.as_ref(), query, bound)
        }
        _ => Err("unknown job".into()),
    })?;
    // Only Linux says; elsewhere the figure is not a number.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
    println!("{seconds} {}", peak.unwrap_or(f64::NAN) * 1024.0 / 1e6);
    Ok(())
}

fn main() -> Result {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    if let ["--child", job @ ..] = &args[..] {
        return child(job);
    }
    let bench = Bench { corpus: Corpus::load()?, is_full: args.contains(&"--bench") };
    type Group = fn(&Bench, &mut Results) -> Result;
    let groups: [(&str, Group); 9] = [
        ("append", appending::measure),
        ("size", size::measure),
        ("read", reading::measure),
        ("resume", resuming::measure),
        ("large", large::measure),
        ("list", listing::measure),
        ("recall", recalling::measure),
        ("postgres", database::measure),
        ("python", python::measure),
    ];
    let chosen: Vec<_> = args.iter().filter(|arg| !arg.starts_with('-')).collect();
    if let Some(unknown) = chosen.iter().find(|arg| groups.iter().all(|(name, _)| name != **arg)) {
        let names = groups.map(|(name, _)| name).join(", ");
        return Err(format!("{unknown} is none of these: {names}").into());
    }
    eprintln!("{}", bench.corpus);
    let mut results = Results::default();
    for (name, measure) in
        groups.iter().filter(|(name, _)| chosen.is_empty() || chosen.contains(&name))
    {
        eprintln!("measuring: {name}");
        measure(&bench, &mut results)?;
    }
    results.print(args.contains(&"--json"));
    Ok(())
}
