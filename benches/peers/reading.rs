//! Reading a context in each dialect, beside SQLite reading the same messages as rows.

use tempfile::TempDir;
use turnstore::protocol::{Access, respond};
use turnstore::{Append, Reader, Store};

use crate::dialects::{self, DIALECTS};
use crate::peers::Sqlite;
use crate::results::{Results, quantile, timed};
use crate::resuming::CONTEXT_MESSAGES;
use crate::{Bench, Result};

/// In a round, the two stores take this many turns at each kind of read.
const TURNS: usize = 21;
/// A read of an unchanged session is made this often in a turn.
const TRIES: usize = 9;

const KINDS: [(&str, &str); 5] = [
    ("", "a context in the cache, over SQLite's rows"),
    ("_json", "the same as JSON, over the rows joined"),
    ("_appended", "the first read after an append, over the same in SQLite"),
    ("_json_appended", "the same as JSON"),
    ("_cold", "a context with nothing in the cache, over SQLite's rows"),
];

/// The microseconds of one kind of read, in SQLite and in turnstore.
type Times = [f64; 2];

/// Both stores have the same sessions, by number.
struct Stores {
    store: Store,
    sqlite: Sqlite,
}

impl Stores {
    fn append(&self, session: usize, messages: &[String], how: &Append) -> Result {
        self.store.session(session.to_string())?.append_with(messages, how)?;
        self.insert(session, messages)
    }

    fn insert(&self, session: usize, messages: &[String]) -> Result {
        self.sqlite.append(messages.iter().map(|json| (session, json.as_str())))
    }

    /// The seconds of SQLite's read.
    fn rows(&self, session: usize, as_json: bool) -> Result<f64> {
        let (mut rows, mut json) = (Vec::new(), String::from("["));
        timed(|| match as_json {
            true => self.sqlite.each(session, |row| json.extend([row, ","])),
            false => self.sqlite.each(session, |row| rows.push(row.to_owned())),
        })
    }

    /// The seconds of turnstore's.
    fn context(&self, session: usize, as_json: bool) -> Result<f64> {
        let request = format!(r#"{{"op":"context","session":"{session}","messages_only":true}}"#);
        let session = self.store.session(session.to_string())?;
        let reply = || match respond(&self.store, request.as_bytes(), Access::Full) {
            reply if reply.error.is_some() => Err(reply.json.into()),
            reply => Ok(reply),
        };
        if as_json { timed(reply) } else { timed(|| Ok(session.context()?)) }
    }

    fn warm(&self, session: usize, as_json: bool) -> Result<Times> {
        Ok([median(|| self.rows(session, as_json))?, median(|| self.context(session, as_json))?])
    }

    /// As a runtime reads: once, after it has waited for an append to reach the disk.
    fn appended(
        &self,
        new: usize,
        messages: &[String],
        how: &Append,
        as_json: bool,
    ) -> Result<Times> {
        let (earlier, last) = messages.split_at(messages.len() - 1);
        self.append(new, earlier, how)?;
        self.rows(new, as_json)?;
        self.insert(new, last)?;
        let theirs = self.rows(new, as_json)?;
        self.context(new, as_json)?;
        self.store.session(new.to_string())?.append_with(last, how)?;
        Ok([theirs * 1e6, self.context(new, as_json)? * 1e6])
    }

    /// A new reader has no message in its cache, and no block of the index.
    fn cold(&self, folder: &TempDir, session: usize) -> Result<Times> {
        let first_read = || {
            let session = Reader::open(folder)?.session(session.to_string())?;
            timed(|| Ok(session.context()?))
        };
        Ok([median(|| self.rows(session, false))?, median(first_read)?])
    }
}

fn median(seconds: impl Fn() -> Result<f64>) -> Result<f64> {
    Ok(quantile(&(0..TRIES).map(|_| seconds()).collect::<Result<Vec<_>>>()?, 0.5) * 1e6)
}

pub fn measure(bench: &Bench, results: &mut Results) -> Result {
    let mut contexts = Vec::new();
    for (name, dialect) in DIALECTS {
        let messages = dialects::messages(&bench.corpus, dialect, CONTEXT_MESSAGES)?;
        let bytes = messages.iter().map(String::len).sum::<usize>() / messages.len();
        results.add(&format!("message_bytes_{name}"), bytes as f64, "the mean size of those read");
        contexts.push((name, messages, Append::default().dialect(dialect)));
    }
    for _ in 0..bench.rounds() {
        let (folder, peer) = (bench.folder()?, bench.folder()?);
        let mut stores =
            Stores { store: Store::open(&folder)?, sqlite: Sqlite::open(peer.path())? };
        // The sessions take turns, as they do in a store that is in use.
        for index in 0..CONTEXT_MESSAGES {
            for (session, (_, messages, how)) in contexts.iter().enumerate() {
                stores.append(session, &messages[index..=index], how)?;
            }
        }
        stores.store.close()?;
        stores.store = Store::open(&folder)?;
        let (mut worst, mut new) = ([f64::MAX; KINDS.len()], contexts.len());
        for (session, (name, messages, how)) in contexts.iter().enumerate() {
            let mut turns = Vec::new();
            for _ in 0..bench.scaled(TURNS) {
                turns.push([
                    stores.warm(session, false)?,
                    stores.warm(session, true)?,
                    stores.appended(new, messages, how, false)?,
                    stores.appended(new + 1, messages, how, true)?,
                    stores.cold(&folder, session)?,
                ]);
                new += 2;
            }
            for (index, (kind, _)) in KINDS.into_iter().enumerate() {
                let over = |figure: fn(Times) -> f64| {
                    quantile(&Vec::from_iter(turns.iter().map(|turn| figure(turn[index]))), 0.5)
                };
                let ratio = over(|[theirs, ours]| theirs / ours);
                results.add(&format!("context_read{kind}_{name}"), ratio, "over SQLite");
                results.add(&format!("context_read{kind}_us_{name}"), over(|it| it[1]), "one read");
                worst[index] = worst[index].min(ratio);
            }
        }
        for ((kind, meaning), worst) in KINDS.into_iter().zip(worst) {
            results.add(
                &format!("context_read{kind}"),
                worst,
                &format!("{meaning}; worst dialect"),
            );
        }
    }
    Ok(())
}
