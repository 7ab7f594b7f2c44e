//! What a chat product does among many sessions: list a user's newest, and fork one.

use tempfile::TempDir;
use turnstore::{Describe, Durability, List, Options, Order, Reader, Store};

use crate::results::{Results, micros, quantile, timed};
use crate::resuming::append;
use crate::{Bench, Result};

const SIZES: [usize; 2] = [100, 100_000];
const SESSIONS_AN_OWNER: usize = 50;
const PAGE: usize = 20;
const TRIES: usize = 201;

/// A closed store of sessions with a title and one message each, whose owners take turns.
fn with_owners(bench: &Bench, sessions: usize) -> Result<TempDir> {
    let folder = bench.folder()?;
    let store = Store::open_with(&folder, Options::default().durability(Durability::Unsynced))?;
    for number in 0..sessions {
        let (session, owner) =
            (store.session(number.to_string())?, number % (sessions / SESSIONS_AN_OWNER));
        let title = format!("Conversation {number}");
        session.describe(&Describe::default().owner(owner.to_string()).title(title))?;
        append(bench, &session, number, 1)?;
    }
    store.close()?;
    Ok(folder)
}

fn newest_page(reader: &Reader) -> Result {
    let list = List::default().owner("1").order(Order::Recent).limit(PAGE);
    match reader.list(&list)?.sessions.len() {
        PAGE => Ok(()),
        rows => Err(format!("the page has {rows} rows").into()),
    }
}

/// In microseconds: a page again and again, a page through a new reader, and a durable fork.
fn times(folder: &TempDir, round: usize) -> Result<[f64; 3]> {
    let cold = |_| {
        let reader = Reader::open(folder)?;
        timed(|| newest_page(&reader))
    };
    let cold = quantile(&(0..TRIES).map(cold).collect::<Result<Vec<_>>>()?, 0.5) * 1e6;
    let store = Store::open(folder)?;
    let (reader, source) = (store.reader(), store.session("0")?);
    let fork = |index| timed(|| Ok(source.fork(format!("fork {round} {index}"), None)?));
    let warm = micros(TRIES, || newest_page(&reader))?;
    Ok([warm, cold, quantile(&(0..9).map(fork).collect::<Result<Vec<_>>>()?, 0.5) * 1e6])
}

pub fn measure(bench: &Bench, results: &mut Results) -> Result {
    let few = with_owners(bench, SIZES[0])?;
    let many = with_owners(bench, bench.scaled(SIZES[1]))?;
    let jobs = [
        ("list", "a page of one owner's newest sessions"),
        ("list_cold", "the same through a new reader"),
        ("fork", "a durable fork"),
    ];
    for round in 0..bench.rounds() {
        let (few, many) = (times(&few, round)?, times(&many, round)?);
        for (index, (name, meaning)) in jobs.into_iter().enumerate() {
            results.add(&format!("{name}_us_100"), few[index], meaning);
            results.add(&format!("{name}_us_100k"), many[index], "the same among 100,000 sessions");
            results.add(
                &format!("{name}_growth"),
                many[index] / few[index],
                "the time among 100,000 sessions over that among 100",
            );
        }
    }
    Ok(())
}
