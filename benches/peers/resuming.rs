//! Resuming, with short and long histories behind the same context.

use std::path::Path;

use tempfile::TempDir;
use turnstore::{Check, Cut, Durability, Options, Reader, Revision, Session, Store};

use crate::results::{Results, micros};
use crate::{Bench, Result};

pub const CONTEXT_MESSAGES: usize = 100;
/// The messages between two compactions.
const CYCLE: usize = 200;

pub fn append(bench: &Bench, session: &Session, first: usize, count: usize) -> Result {
    session.append(&bench.corpus.talk(first).take(count).collect::<Vec<_>>())?;
    Ok(())
}

/// A closed store with the one session `s`, whose context is the same whatever came before it.
pub fn with_history(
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

pub fn resume_ms(folder: &TempDir) -> Result<f64> {
    let resume = || {
        let store = Store::open(folder)?;
        Ok((store.session("s")?.context()?, store))
    };
    Ok(micros(9, resume)? / 1e3)
}

pub fn measure(bench: &Bench, results: &mut Results) -> Result {
    let (short, long) =
        (with_messages(bench, bench.scaled(10_000))?, with_messages(bench, bench.scaled(100_000))?);
    let new = with_messages(bench, 0)?;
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
        for (size, folder) in [("100", &new), ("100k", &long)] {
            let session = Store::open(folder)?.session("s")?;
            let check = micros(999, || Ok(session.check(&Check::new(200_000))?))?;
            results.add(&format!("check_us_{size}"), check, "one check, at that many events");
        }
    }
    Ok(())
}
