//! The store on a disk that fails in every way that `docs/format.md` allows, held against a model.
//!
//! | variable | effect |
//! |---|---|
//! | `TURNSTORE_SIMULATION_SCALE=100` | a hundred times the seeds |
//! | `TURNSTORE_SIMULATION_SEED=7` | that seed alone, printing each request and crash |

mod beside;
mod concurrent;
mod disk;
mod file;
mod frozen;
mod full;
mod model;
mod random;
mod request;
mod scenarios;
mod world;

use std::ops::Range;

use self::disk::{Fault, Omit};
use self::world::{Tally, Verdict, World};

fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect(name))
}

fn replayed() -> Option<u64> {
    variable("TURNSTORE_SIMULATION_SEED")
}

fn seeds(usual: u64) -> Range<u64> {
    let scale = variable("TURNSTORE_SIMULATION_SCALE").unwrap_or(1);
    replayed().map_or(0..usual * scale, |seed| seed..seed + 1)
}

/// Runs each seed, and requires the run to have reached what it is there to test.
fn simulate(
    usual_seeds: u64,
    least_crashes: u64,
    run: impl Fn(u64, &mut Tally) -> Verdict,
) -> Tally {
    let mut tally = Tally::new();
    for seed in seeds(usual_seeds) {
        run(seed, &mut tally)
            .unwrap_or_else(|why| panic!("TURNSTORE_SIMULATION_SEED={seed}: {why}"));
    }
    println!("{tally:?}");
    if replayed().is_none() {
        assert!(tally["crashes"] >= least_crashes, "{tally:?}");
        for reached in ["crashes in recovery", "whole", "absent", "texts removed", "seals"] {
            assert!(tally.contains_key(reached), "no {reached} in {tally:?}");
        }
    }
    tally
}

/// Runs the same requests again and again, with the fault one I/O step later each time.
/// Every other seed publishes an index.
fn at_every_step(fault: Fault) {
    simulate(4, 450, |seed, tally| {
        for step in 0.. {
            let world = World::new(seed * 4 + fault as u64, tally);
            let world = if seed % 2 == 1 { world.with_index() } else { world };
            if !world.crash_once(step, fault).map_err(|why| format!("step {step}: {why}"))? {
                break;
            }
        }
        Ok(())
    });
}

#[test]
fn a_kill_at_any_step_loses_nothing() {
    at_every_step(Fault::Kill);
}

#[test]
fn a_power_loss_at_any_step_loses_nothing() {
    at_every_step(Fault::PowerLoss);
}

#[test]
fn an_error_at_any_step_loses_nothing() {
    at_every_step(Fault::Error);
}

#[test]
fn a_disk_that_fills_at_any_step_loses_nothing() {
    at_every_step(Fault::Full);
}

#[test]
fn one_crash_after_another_loses_nothing() {
    simulate(25, 250, |seed, tally| World::new(seed, tally).crash_often());
}

#[test]
fn one_crash_after_another_loses_nothing_with_the_index() {
    let tally = simulate(25, 200, |seed, tally| World::new(seed, tally).with_index().crash_often());
    for reached in ["erasures in several sessions", "prunes with forks"] {
        assert!(replayed().is_some() || tally.contains_key(reached), "no {reached} in {tally:?}");
    }
}

/// By what a user would see, in a run that passes with the sync.
fn is_caught(omit: Omit) -> bool {
    let run = |seed, omit| World::new(seed, &mut Tally::new()).omitting(omit).crash_often();
    let is_loss = |why: String| why.starts_with("the store ") || why.contains("cannot open");
    (0..200).any(|seed| run(seed, Some(omit)).is_err_and(is_loss) && run(seed, None).is_ok())
}

#[test]
fn a_removed_sync_of_a_commit_is_caught() {
    assert!(is_caught(Omit::SegmentSync));
}

#[test]
fn a_removed_sync_before_a_rename_is_caught() {
    assert!(is_caught(Omit::TemporarySync));
}

#[test]
fn a_removed_sync_of_the_directory_is_caught() {
    assert!(is_caught(Omit::DirectorySync));
}
