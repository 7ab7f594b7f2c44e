//! A store beside a plain model of its one conversation. Every write is sent under a key.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Debug;

use turnstore::{
    Append, Begin, Check, Compact, Cut, Durability, Entry, EntryKind, ErrorCode, Options, Prune,
    Result, Revision, Row, Sequence, Session, SessionKey,
};

use super::requests::Request;
use super::{CANARY, WINDOW, all, assert_protections, exact, raw, revisions};
use crate::support::*;

/// How things stood before a request.
pub struct Moment {
    pub row: Row,
    pub transcript: Vec<u64>,
    pub context: String,
}

type Again = Box<dyn Fn(&Session) -> Result<String>>;

struct Sent {
    again: Again,
    /// `None` once an erasure may have changed what it quotes.
    reply: Option<String>,
}

pub struct World {
    pub it: Fixture,
    /// The revisions of its messages.
    pub transcript: Vec<u64>,
    pub past: BTreeMap<u64, Moment>,
    /// The place of each is its key.
    sent: Vec<Sent>,
    secrets: Vec<Revision>,
}

const SECRET: &str = "zq7Xv2Kp9LmW4tRb8YcN3hJd6FgS1aEu";

impl World {
    pub fn new() -> Self {
        let it = Fixture::with_options(Options::default().durability(Durability::Unsynced));
        let (transcript, past, sent, secrets) = Default::default();
        let mut world = Self { it, transcript, past, sent, secrets };
        world.append(vec![user("Hello")]).unwrap();
        world
    }

    fn write<T: Debug>(&mut self, write: impl Fn(&Session) -> Result<T> + 'static) -> Result<T> {
        let reply = write(&self.it.session().keyed(&self.sent.len().to_string()))?;
        let again = Box::new(move |session: &Session| write(session).map(|it| format!("{it:?}")));
        self.sent.push(Sent { again, reply: Some(format!("{reply:?}")) });
        Ok(reply)
    }

    fn append(&mut self, messages: Vec<String>) -> Result<Revision> {
        let count = messages.len() as u64;
        let last = self.write(move |session| session.append(&messages))?.revision;
        self.transcript.extend(last.0 + 1 - count..=last.0);
        Ok(last)
    }

    /// Makes the request, and brings the model up to date.
    pub fn send(&mut self, request: &Request) -> Result<()> {
        let (session, check) = (self.it.session(), Check::new(WINDOW));
        let row = session.row()?;
        let (flush, revision) = (row.open_flush.unwrap_or_default(), row.revision);
        let (transcript, context) = (self.transcript.clone(), exact(&session.context()?));
        self.past.insert(revision.0, Moment { row, transcript, context });
        let back = move |count: u64| Revision(revision.0.saturating_sub(count));
        match *request {
            Request::Append(ref messages) => drop(self.append(messages.clone())?),
            Request::Begin(phase) => {
                self.write(move |it| it.begin_flush(&check, &Begin::new(phase).force(true)))?;
            }
            Request::Whisper => {
                let messages = [
                    user(CANARY),
                    call(&["a"], "edit", CANARY),
                    result("a", &CANARY.repeat(2000)),
                    reply(CANARY),
                ];
                self.write(move |it| it.append_with(&messages, &Append::default().flush(flush)))?;
            }
            Request::Remember => {
                self.write(move |it| it.remember(flush, &revision.to_string(), CANARY))?;
            }
            Request::CompactFlush => {
                self.write(move |it| it.compact(&Check::new(2048).flush(flush), Compact::Manual))?;
            }
            Request::End(outcome) => {
                self.write(move |it| it.end_flush(flush, outcome, Some(CANARY)))?;
            }
            Request::Compact(mode) => {
                let is_stand_in =
                    |it: &Entry| it.kind() == EntryKind::Repair && it.role() == "toolResult";
                let repairs = || session.context().unwrap().into_iter().filter(is_stand_in).count();
                let (before, repairs_before) = (raw(&session), repairs());
                let compaction = self.write(move |it| it.compact(&check, mode))?;
                assert_protections(&before, &compaction, &raw(&session));
                assert!(repairs() <= repairs_before, "a call lost its result");
            }
            Request::Cut(count) => {
                self.write(move |it| it.cut(&Cut::new("Earlier.", back(count))))?;
            }
            Request::Reset(count) => self.reset(count.map(back))?,
            Request::Rewind(count) => {
                let index = count as usize % self.past.len();
                let to = *self.past.keys().nth_back(index).unwrap();
                self.write(move |it| it.rewind(Revision(to)))?;
                let then = &self.past[&to];
                assert_eq!(exact(&session.context()?), then.context, "a rewind is exact");
                self.transcript.clone_from(&then.transcript);
            }
            Request::Pop => {
                let popped = self.write(Session::pop)?.entry;
                assert_eq!(popped.map(|entry| entry.revision().0), self.transcript.pop());
            }
            Request::Wait => self.it.wait(200),
            Request::Confide => {
                let revision = self.append(vec![user(SECRET)])?;
                self.secrets.push(revision);
            }
            Request::Erase(count) => self.erase(count)?,
            Request::PruneOther => {
                self.it.store.session("other")?.append(&[user("Goodbye")])?;
                self.prune("other")?;
                assert_eq!(session.row()?, self.past[&revision.0].row);
            }
            Request::Prune => {
                self.prune("s")?;
                self.assert_no_secret();
                // The keys went with it, so the same ones now name other writes.
                (self.transcript, self.past, self.sent, self.secrets) = Default::default();
                assert_eq!(self.append(vec![user("Hello again")])?, Revision(1));
            }
            Request::Retry(count) => self.retry(count),
            Request::Restart => self.it.restart(),
        }
        Ok(())
    }

    fn reset(&mut self, first: Option<Revision>) -> Result<()> {
        let before = all(&self.it.session());
        self.write(move |it| it.reset(first))?;
        // Only results may be left out of the tail, when their calls are not in it.
        let kept = revisions(&all(&self.it.session()));
        let results = before.iter().filter(|entry| entry.role() == "toolResult");
        let dropped: HashSet<_> =
            results.map(|entry| entry.revision().0).filter(|it| !kept.contains(it)).collect();
        let stays = |it: &u64| first.is_some_and(|first| *it >= first.0) && !dropped.contains(it);
        self.transcript.retain(stays);
        Ok(())
    }

    /// Erases the summaries that may repeat a message too, as the reply names them.
    fn erase(&mut self, count: usize) -> Result<()> {
        let session = self.it.session();
        let hashes = || Vec::from_iter(session.events(Revision(1)).map(|it| it.unwrap().hash));
        let (before, mut doomed) = (hashes(), std::mem::take(&mut self.secrets));
        doomed.extend(self.transcript.iter().nth_back(count).map(|it| Revision(*it)));
        while !doomed.is_empty() {
            doomed = self.write(move |it| it.erase(&doomed, "asked"))?.copies.summaries;
            self.sent.iter_mut().for_each(|sent| sent.reply = None);
        }
        assert!(hashes().starts_with(&before), "an erasure keeps every hash");
        self.assert_no_secret();
        for (revision, then) in &mut self.past {
            let view = session.at(Revision(*revision));
            let context = exact(&view.context()?);
            assert!(!context.contains(SECRET));
            assert!(context == then.context || raw(&view).iter().any(Entry::is_erased));
            then.context = context;
        }
        Ok(())
    }

    fn prune(&self, key: &str) -> Result<()> {
        let (store, session) = (&self.it.store, self.it.store.session(key)?);
        let head = session.events(Revision(1)).private(true).last().unwrap()?;
        let which = Prune::default().sessions(vec![SessionKey::new(key)?]).key(&head.hash);
        let pruned = store.prune(&which)?;
        assert_eq!((pruned.len(), &pruned[0].hash), (1, &head.hash));
        assert_eq!(store.prune(&which)?, pruned);
        assert_eq!(code(session.row()), ErrorCode::NoSuchSession);
        Ok(())
    }

    fn assert_no_secret(&self) {
        for event in self.it.store.reader().events(Sequence(1)).private(true) {
            assert!(!format!("{:?}", event.unwrap()).contains(SECRET));
        }
    }

    fn retry(&self, count: usize) {
        let key = self.sent.len() - 1 - count % self.sent.len();
        let (sent, session) = (&self.sent[key], self.it.session().keyed(&key.to_string()));
        let (before, again) = (session.row().unwrap(), (sent.again)(&session).unwrap());
        assert_eq!(sent.reply.as_ref().unwrap_or(&again), &again, "a retry gets the first reply");
        assert_eq!(session.row().unwrap(), before, "a retry writes nothing");
    }
}
