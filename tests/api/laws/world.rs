//! A store beside a plain model of one conversation, which moves on into each fork that is made of
//! it. Every write is sent under a key.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Debug;

use turnstore::{
    Append, Begin, Check, Compact, Cut, Describe, Entry, EntryKind, ErrorCode, Prune, Purpose,
    Result, Revision, Row, Sequence, Session, SessionKey,
};

use super::ledger::Ledger;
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
    /// The transcripts that rewinds have left, by the revision before each rewind.
    pub left: BTreeMap<u64, Vec<u64>>,
    pub past: BTreeMap<u64, Moment>,
    /// The sessions that were left for a fork, as they were left.
    pub sources: Vec<Moment>,
    pub ledger: Ledger,
    /// The place of each is its key.
    sent: Vec<Sent>,
    secrets: Vec<(SessionKey, Revision)>,
}

const SECRET: &str = "zq7Xv2Kp9LmW4tRb8YcN3hJd6FgS1aEu";
/// It tells nothing of the size of the context, which therefore stays an estimate.
const USAGE: &str = r#"{"output_tokens":7}"#;
const OUTPUT: u64 = 7;

impl World {
    pub fn new(it: Fixture) -> Self {
        let (transcript, left, past, sources, ledger, sent, secrets) = Default::default();
        let mut world = Self { it, transcript, left, past, sources, ledger, sent, secrets };
        world.append(vec![user("Hello")]).unwrap();
        world
    }

    /// The newest fork.
    pub fn session(&self) -> Session {
        self.it.store.session(format!("s{}", self.sources.len())).unwrap()
    }

    pub fn now(&self) -> Result<Moment> {
        let (session, transcript) = (self.session(), self.transcript.clone());
        Ok(Moment { row: session.row()?, transcript, context: exact(&session.context()?) })
    }

    /// A revision at which a request was made, counted back from the newest.
    fn earlier(&self, count: u64) -> u64 {
        *self.past.keys().nth_back(count as usize % self.past.len()).unwrap()
    }

    fn spend(&mut self, purpose: Purpose) {
        self.ledger.spend(self.session().key(), purpose, OUTPUT);
    }

    fn write<T: Debug>(&mut self, write: impl Fn(&Session) -> Result<T> + 'static) -> Result<T> {
        let reply = write(&self.session().keyed(&self.sent.len().to_string()))?;
        let again = Box::new(move |session: &Session| write(session).map(|it| format!("{it:?}")));
        self.sent.push(Sent { again, reply: Some(format!("{reply:?}")) });
        Ok(reply)
    }

    fn append(&mut self, messages: Vec<String>) -> Result<Revision> {
        let count = messages.len() as u64;
        let has_reply = messages.iter().any(|it| it.contains(r#""role":"assistant""#));
        let how = if has_reply { Append::default().usage(USAGE) } else { Append::default() };
        let last = self.write(move |session| session.append_with(&messages, &how))?.revision;
        self.transcript.extend(last.0 + 1 - count..=last.0);
        if has_reply {
            self.spend(Purpose::Reply);
        }
        Ok(last)
    }

    /// Makes the request, and brings the model up to date.
    pub fn send(&mut self, request: &Request) -> Result<()> {
        let (session, check, now) = (self.session(), Check::new(WINDOW), self.now()?);
        let (flush, revision) = (now.row.open_flush.unwrap_or_default(), now.row.revision);
        self.past.insert(revision.0, now);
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
                let how = Append::default().flush(flush).usage(USAGE);
                self.write(move |it| it.append_with(&messages, &how))?;
                self.spend(Purpose::Flush);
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
                let cut = Cut::new("Earlier.", back(count)).usage(vec![USAGE.into()]);
                self.write(move |it| it.cut(&cut))?;
                self.spend(Purpose::Summary);
            }
            Request::Reset(count) => self.reset(count.map(back))?,
            Request::Rewind(count) => {
                let to = self.earlier(count);
                self.write(move |it| it.rewind(Revision(to)))?;
                let then = &self.past[&to];
                assert_eq!(exact(&session.context()?), then.context, "a rewind is exact");
                let left = std::mem::replace(&mut self.transcript, then.transcript.clone());
                self.left.insert(revision.0, left);
            }
            Request::Pop => {
                let popped = self.write(Session::pop)?.entry;
                assert_eq!(popped.map(|entry| entry.revision().0), self.transcript.pop());
            }
            Request::Wait => self.it.wait(200),
            Request::Confide => {
                let revision = self.append(vec![user(SECRET)])?;
                self.secrets.push((session.key().clone(), revision));
            }
            Request::Erase(count) => self.erase(count)?,
            Request::PruneOther => {
                self.it.store.session("other")?.append(&[user("Goodbye")])?;
                self.prune(vec![SessionKey::new("other")?])?;
                assert_eq!(session.row()?, self.past[&revision.0].row);
            }
            Request::Prune => {
                let sources = self.sources.iter().map(|it| it.row.session.clone());
                self.prune(sources.chain([session.key().clone()]).collect())?;
                self.assert_no_secret();
                // The keys went with it, so the same ones now name other writes.
                (self.transcript, self.past, self.sent, self.secrets) = Default::default();
                (self.left, self.sources, self.ledger) = Default::default();
                assert_eq!(self.append(vec![user("Hello again")])?, Revision(1));
            }
            Request::Retry(count) => self.retry(count),
            Request::Restart => self.it.restart(),
            Request::Describe(owner) => {
                let it = Describe::default().owner(owner).title(format!("At {revision}"));
                let row = self.write(move |session| session.describe(&it))?;
                self.ledger.give(session.key(), Some(owner));
                let then = &self.past[&revision.0];
                assert_eq!(exact(&session.context()?), then.context);
                assert_eq!(
                    (row.open_flush, row.last_active),
                    (then.row.open_flush, then.row.last_active)
                );
            }
            Request::Fork(count) => self.fork(self.earlier(count))?,
        }
        Ok(())
    }

    fn fork(&mut self, at: u64) -> Result<()> {
        let (source, left) = (self.session(), self.now()?);
        let owner = left.row.owner.clone();
        self.sources.push(left);
        let fork = self.session();
        let make = || source.keyed("fork").fork(fork.key(), Some(Revision(at)));
        let row = make()?;
        assert_eq!(make()?, row, "a retry gets the first reply");
        self.ledger.give(fork.key(), owner.as_deref());
        self.past.retain(|revision, _| *revision <= at);
        let counts = |it: &Row| (it.messages, it.cycle, it.compactions);
        let then = &self.past[&at];
        assert_eq!(exact(&fork.context()?), then.context, "a fork is exact");
        assert_eq!((counts(&row), row.open_flush), (counts(&then.row), None));
        self.transcript = then.transcript.clone();
        self.left.retain(|revision, _| *revision < at);
        // Its past has the same counts, but none of its source's flushes or titles.
        for (revision, then) in &mut self.past {
            let row = fork.at(Revision(*revision)).row()?;
            assert_eq!((counts(&row), &row.title), (counts(&then.row), &None));
            assert_eq!(row.projected_tokens, then.row.projected_tokens);
            then.row = row;
        }
        self.sent.clear();
        Ok(())
    }

    fn reset(&mut self, first: Option<Revision>) -> Result<()> {
        let before = all(&self.session());
        self.write(move |it| it.reset(first))?;
        // Only results may be left out of the tail, when their calls are not in it.
        let kept = revisions(&all(&self.session()));
        let results = before.iter().filter(|entry| entry.role() == "toolResult");
        let dropped: HashSet<_> =
            results.map(|entry| entry.revision().0).filter(|it| !kept.contains(it)).collect();
        let stays = |it: &u64| first.is_some_and(|first| *it >= first.0) && !dropped.contains(it);
        self.transcript.retain(stays);
        Ok(())
    }

    /// Erases the summaries that may repeat a message too, as the replies name them.
    fn erase(&mut self, count: usize) -> Result<()> {
        let session = self.session();
        let hashes = || Vec::from_iter(session.events(Revision(1)).map(|it| it.unwrap().hash));
        let (before, mut doomed) = (hashes(), std::mem::take(&mut self.secrets));
        let chosen = self.transcript.iter().nth_back(count);
        doomed.extend(chosen.map(|it| (session.key().clone(), Revision(*it))));
        let mut done = HashSet::new();
        while let Some((key, revision)) = doomed.pop() {
            if !done.insert((key.clone(), revision)) {
                continue;
            }
            let erase = move |it: &Session| it.erase(&[revision], "asked");
            let erased = match key == *session.key() {
                true => self.write(erase)?,
                false => erase(&self.it.store.session(&key)?)?,
            };
            let elsewhere = erased.elsewhere.into_iter().map(|it| (it.session, it.copies));
            for (key, copies) in elsewhere.chain([(key, erased.copies)]) {
                doomed.extend(copies.summaries.into_iter().map(|it| (key.clone(), it)));
            }
            self.sent.iter_mut().for_each(|sent| sent.reply = None);
        }
        assert!(hashes().starts_with(&before), "an erasure keeps every hash");
        self.assert_no_secret();
        for then in self.past.values_mut().chain(&mut self.sources) {
            let view = self.it.store.session(&then.row.session)?.at(then.row.revision);
            let context = exact(&view.context()?);
            assert!(!context.contains(SECRET));
            assert!(context == then.context || raw(&view).iter().any(Entry::is_erased));
            then.context = context;
        }
        Ok(())
    }

    /// `keys` are in the order in which their sessions were made.
    fn prune(&self, keys: Vec<SessionKey>) -> Result<()> {
        let (store, newest) = (&self.it.store, self.it.store.session(keys.last().unwrap())?);
        if let Some(from) = newest.row()?.forked_from {
            let alone = Prune::default().sessions(vec![from.session]);
            assert_eq!(code(store.prune(&alone)), ErrorCode::HasForks);
        }
        let head = newest.events(Revision(1)).private(true).last().unwrap()?;
        let which = Prune::default().sessions(keys.clone()).key(&head.hash);
        let pruned = store.prune(&which)?;
        assert!(pruned.len() == keys.len() && pruned.iter().any(|it| it.hash == head.hash));
        assert_eq!(store.prune(&which)?, pruned);
        assert_eq!(code(newest.row()), ErrorCode::NoSuchSession);
        Ok(())
    }

    fn assert_no_secret(&self) {
        for event in self.it.store.reader().events(Sequence(1)).private(true) {
            assert!(!format!("{:?}", event.unwrap()).contains(SECRET));
        }
    }

    fn retry(&self, count: usize) {
        let Some(back) = count.checked_rem(self.sent.len()) else { return };
        let key = self.sent.len() - 1 - back;
        let (sent, session) = (&self.sent[key], self.session().keyed(&key.to_string()));
        let (before, again) = (session.row().unwrap(), (sent.again)(&session).unwrap());
        assert_eq!(sent.reply.as_ref().unwrap_or(&again), &again, "a retry gets the first reply");
        assert_eq!(session.row().unwrap(), before, "a retry writes nothing");
    }
}
