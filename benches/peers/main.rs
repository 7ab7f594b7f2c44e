//! turnstore beside SQLite, JSONL and a bare fdatasync. `docs/performance.md` has the method.
//!
//! ```text
//! cargo bench --bench peers [-- [--json] [append] [size] [read] [large]]
//! ```
//!
//! Under `cargo test` it runs once at a hundredth of the size, only to show that it works.

mod appending;
mod corpus;
mod peers;
mod reading;
mod results;
mod size;

use std::process::Command;

use tempfile::TempDir;

use self::corpus::Corpus;
use self::results::Results;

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

    /// Runs a job in a process of its own, and returns that process's peak memory in MB.
    fn in_child(&self, args: &[&str]) -> Result<f64> {
        let output = Command::new(std::env::current_exe()?).arg("--child").args(args).output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        Ok(String::from_utf8(output.stdout)?.trim().parse()?)
    }

    fn child(&self, args: &[&str]) -> Result {
        match args {
            ["fill", folder, events] => size::fill(self, folder.as_ref(), events.parse()?)?,
            ["read", folder] => reading::read_one_context(folder.as_ref())?,
            _ => return Err("unknown job".into()),
        }
        // Only Linux says; elsewhere the figure is not a number.
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
        println!("{}", peak.unwrap_or(f64::NAN) * 1024.0 / 1e6);
        Ok(())
    }
}

fn main() -> Result {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    let bench = Bench { corpus: Corpus::load()?, is_full: args.contains(&"--bench") };
    if let ["--child", job @ ..] = &args[..] {
        return bench.child(job);
    }
    type Group = fn(&Bench, &mut Results) -> Result;
    let groups: [(&str, Group); 4] = [
        ("append", appending::measure),
        ("size", size::measure),
        ("read", reading::measure),
        ("large", reading::measure_large),
    ];
    let chosen: Vec<_> = args.iter().filter(|arg| !arg.starts_with('-')).collect();
    if let Some(unknown) = chosen.iter().find(|arg| groups.iter().all(|(name, _)| name != **arg)) {
        return Err(format!("{unknown} is none of append, size, read and large").into());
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
