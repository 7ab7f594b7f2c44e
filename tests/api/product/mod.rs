//! What a chat product does: describe, list, regenerate, fork, meter and delete.

mod auditing_forks;
mod describing;
mod forking;
mod listing;
mod metering;
mod regenerating;
mod removing;

use turnstore::{Describe, List, Reader, Revision, Row, Session};

use crate::support::{Fixture, reply, user};

fn open(it: &Fixture, key: &str) -> Session {
    it.store.session(key).unwrap()
}

/// A session of `owner` with one round: revision 1 describes it, 2 asks and 3 answers.
fn chat(it: &Fixture, key: &str, owner: &str) -> Session {
    let session = open(it, key);
    session.describe(&Describe::default().owner(owner).title(format!("About {key}"))).unwrap();
    session.append(&[user("When is high tide?"), reply("At noon.")]).unwrap();
    session
}

fn fork(it: &Fixture, from: &Session, to: &str, at: Option<u64>) -> Session {
    from.fork(to, at.map(Revision)).unwrap();
    open(it, to)
}

fn keys(rows: &[Row]) -> Vec<&str> {
    rows.iter().map(|row| row.session.as_str()).collect()
}

fn listed(reader: &Reader, list: &List) -> String {
    keys(&reader.list(list).unwrap().sessions).join(" ")
}

fn labels(pairs: &[(&str, &str)]) -> std::collections::BTreeMap<String, String> {
    pairs.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect()
}
