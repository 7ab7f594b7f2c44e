//! Reading a context in each dialect, beside SQLite reading the same messages as rows.

use serde_json::json;
use turnstore::protocol::{Access, respond};
use turnstore::{Append, Durability, Options, Reader, Store};

use crate::dialects::{self, DIALECTS};
use crate::peers::Sqlite;
use crate::results::{Results, micros, quantile, timed};
use crate::resuming::CONTEXT_MESSAGES;
use crate::{Bench, Result};

const TRIES: usize = 199;

fn rows(sqlite: &Sqlite, session: usize) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    sqlite.each(session, |row| rows.push(row.to_owned())).map(|()| rows)
}

fn rows_as_json(sqlite: &Sqlite, session: usize) -> Result<String> {
    let mut json = String::from("[");
    sqlite.each(session, |row| json.extend([row, ","]))?;
    json.pop();
    Ok(json + "]")
}

pub fn measure(bench: &Bench, results: &mut Results) -> Result {
    let (folder, peer) = (bench.folder()?, bench.folder()?);
    let store = Store::open_with(&folder, Options::default().durability(Durability::Unsynced))?;
    let (sqlite, mut sessions) = (Sqlite::open(peer.path())?, Vec::new());
    for (name, dialect) in DIALECTS {
        let messages = dialects::messages(&bench.corpus, dialect, CONTEXT_MESSAGES)?;
        let bytes = messages.iter().map(String::len).sum::<usize>() / messages.len();
        results.add(&format!("message_bytes_{name}"), bytes as f64, "the mean size of those read");
        sessions.push((store.session(name)?, Append::default().dialect(dialect), messages));
    }
    // The sessions take turns, as they do in a store that is in use.
    for index in 0..CONTEXT_MESSAGES {
        for (number, (session, how, messages)) in sessions.iter().enumerate() {
            session.append_with(&[&messages[index]], how)?;
            sqlite.append([(number, messages[index].as_str())])?;
        }
    }
    store.close()?;
    let store = Store::open(&folder)?;
    for _ in 0..bench.rounds() {
        let mut worst = [f64::MAX; 3];
        for (number, (name, _)) in DIALECTS.into_iter().enumerate() {
            let session = store.session(name)?;
            let request =
                json!({"op": "context", "session": name, "messages_only": true}).to_string();
            let reply = || match respond(&store, request.as_bytes(), Access::Full) {
                reply if reply.error.is_some() => Err(reply.json.into()),
                reply => Ok(reply),
            };
            // Each reader is new, so it has no message, no block of the index and no file open.
            let first_read = |_| {
                let session = Reader::open(&folder)?.session(name)?;
                timed(|| Ok(session.context()?))
            };
            let theirs = micros(TRIES, || rows(&sqlite, number))?;
            let cold =
                quantile(&(0..TRIES).map(first_read).collect::<Result<Vec<_>>>()?, 0.5) * 1e6;
            let reads = [
                ("", theirs, micros(TRIES, || Ok(session.context()?))?),
                ("_cold", theirs, cold),
                ("_json", micros(TRIES, || rows_as_json(&sqlite, number))?, micros(TRIES, reply)?),
            ];
            for ((kind, theirs, ours), worst) in reads.into_iter().zip(&mut worst) {
                results.add(&format!("context_read{kind}_{name}"), theirs / ours, "over SQLite");
                results.add(&format!("context_read{kind}_us_{name}"), ours, "one such read");
                *worst = worst.min(theirs / ours);
            }
        }
        let [warm, cold, json] = worst;
        results.add(
            "context_read",
            warm,
            "an active session's context over SQLite's rows, in the slowest dialect",
        );
        results.add("context_read_cold", cold, "the same with nothing in the cache");
        results.add("context_read_json", json, "the same as JSON, over the rows joined");
    }
    Ok(())
}
