//! Requests, and what a store must show after them, worked out with none of the store's own code.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::random::Random;
use crate::{
    Append, Begin, Check, Cut, Entry, ErrorCode, FlushId, FlushOutcome, FlushPhase, MarkerOutcome,
    Prune, Reader, Result, Revision, Select, Sequence, SessionKey, Store,
};

/// Long enough to be searched for in a file.
const KEYS: [&str; 2] = ["the-busy-session", "the-other-session"];

#[derive(Clone, Debug)]
pub(super) enum Op {
    Append(Vec<String>),
    BeginFlush,
    AppendToFlush(FlushId, String),
    Remember(FlushId, String),
    EndFlush(FlushId),
    Compact { summary: String, keep_from: u64 },
    Reset,
    Rewind(u64),
    Pop,
    Erase(u64),
    Prune,
}

#[derive(Clone, Debug)]
pub(super) struct Request {
    session: &'static str,
    key: String,
    pub op: Op,
}

pub(super) fn user(text: &str) -> String {
    json!({"role": "user", "content": text}).to_string()
}

impl Request {
    /// Returns the revision in the reply, or 0.
    pub(super) fn send(&self, store: &Store) -> Result<u64> {
        let session = store.session(self.session)?.keyed(&self.key);
        let revision = match &self.op {
            Op::Append(texts) => {
                session.append(&texts.iter().map(|it| user(it)).collect::<Vec<_>>())?.revision
            }
            Op::BeginFlush => {
                let how = Begin::new(FlushPhase::Preflight).force(true);
                session.begin_flush(&Check::new(100_000), &how)?.flush.revision()
            }
            Op::AppendToFlush(flush, text) => {
                session.append_with(&[user(text)], &Append::default().flush(*flush))?.revision
            }
            Op::Remember(flush, text) => {
                session.remember(*flush, &self.key, text).map(|_| Revision(0))?
            }
            Op::EndFlush(flush) => {
                session.end_flush(*flush, FlushOutcome::Completed, None)?.revision
            }
            Op::Compact { summary, keep_from } => {
                session.cut(&Cut::new(summary, Revision(*keep_from)))?.revision
            }
            Op::Reset => session.reset(None)?,
            Op::Rewind(to) => session.rewind(Revision(*to))?,
            Op::Pop => session.pop()?.revision,
            Op::Erase(revision) => session.erase(&[Revision(*revision)], "asked")?.revision,
            Op::Prune => {
                let which = Prune::default().sessions(vec![SessionKey::new(self.session)?]);
                store.prune(&which.key(&self.key))?[0].revision
            }
        };
        Ok(revision.0)
    }
}

/// What a store shows, apart from the events that it adds by itself after a crash.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Sight {
    sessions: BTreeMap<String, SessionSight>,
    prunes: usize,
}

/// A text, or `None` where it is erased or there is none.
type Text = Option<String>;

#[derive(Debug, Default, PartialEq)]
struct SessionSight {
    events: Vec<(&'static str, Text)>,
    transcript: Vec<Text>,
    context: Vec<Text>,
    messages: u64,
    cycle: u64,
    is_flushed: bool,
}

impl Sight {
    pub(super) fn of(reader: &Reader) -> Result<Self> {
        let texts = |entries: Vec<Entry>| {
            entries.iter().map(|it| (!it.is_erased()).then(|| it.text().to_owned())).collect()
        };
        let mut sight = Self::default();
        for row in reader.sessions()? {
            let session = reader.session(&row.session)?;
            let marker = row.flush_marker.map(|marker| (marker.cycle, marker.outcome));
            let seen = SessionSight {
                events: Vec::new(),
                transcript: texts(session.transcript()?),
                context: texts(session.context_with(&Select::default().raw(true))?),
                messages: row.messages,
                cycle: row.cycle.0,
                is_flushed: marker == Some((row.cycle, MarkerOutcome::Completed)),
            };
            sight.sessions.insert(row.session.into(), seen);
        }
        for event in reader.events(Sequence(1)).private(true) {
            let mut event = event?;
            sight.prunes += usize::from(event.kind == "pruned");
            let text = match event.kind {
                "note_saved" => continue,
                "flush_ended" if event.facts["ended_by"] != "runtime" => continue,
                "message" => event.message.and_then(|json| {
                    Some(serde_json::from_str::<Value>(&json).ok()?["content"].as_str()?.to_owned())
                }),
                "note" | "compacted" => event.content.pop().flatten(),
                _ => None,
            };
            if let Some(key) = event.session {
                sight.sessions.entry(key.into()).or_default().events.push((event.kind, text));
            }
        }
        Ok(sight)
    }
}

#[derive(Clone, Default)]
pub(super) struct Model {
    sessions: BTreeMap<&'static str, Session>,
    prunes: usize,
    /// How many requests have taken effect.
    pub requests: usize,
    /// The last of them, and its reply.
    pub last: Option<(Request, u64)>,
    /// What the memory file must hold.
    pub notes: Vec<String>,
    /// What no file of the log may hold.
    pub removed: Vec<String>,
}

#[derive(Clone, Default)]
struct Session {
    events: Vec<(&'static str, Text)>,
    /// Where in `events` the text at each revision is.
    places: BTreeMap<u64, usize>,
    branch: Branch,
    earlier: Vec<(u64, Branch)>,
    cycle: u64,
    flushed_cycle: Option<u64>,
    /// With the cycle in which it began.
    flush: Option<(FlushId, u64)>,
    crashed_in_flush: bool,
}

/// Revisions. A summary has that of its compaction.
#[derive(Clone, Default)]
struct Branch {
    transcript: Vec<u64>,
    context: Vec<u64>,
    epoch: u64,
}

impl Model {
    pub(super) fn sight(&self) -> Sight {
        let see = |(key, it): (&&str, &Session)| {
            let texts = |revisions: &[u64]| {
                revisions.iter().map(|revision| it.events[it.places[revision]].1.clone()).collect()
            };
            let sight = SessionSight {
                events: it.events.clone(),
                transcript: texts(&it.branch.transcript),
                context: texts(&it.branch.context),
                messages: it.branch.transcript.len() as u64,
                cycle: it.cycle,
                is_flushed: it.flushed_cycle == Some(it.cycle),
            };
            (key.to_string(), sight)
        };
        Sight { sessions: self.sessions.iter().map(see).collect(), prunes: self.prunes }
    }

    /// A request that makes sense now.
    pub(super) fn choose(&self, random: &mut Random) -> Request {
        let (session, key, text) = (KEYS[random.below(3) / 2], random.word(), random.word());
        let choose_in = |it: &Session| {
            let Branch { transcript, context, .. } = &it.branch;
            let kept: Vec<_> = context.iter().filter(|it| transcript.contains(it)).collect();
            Some(match (random.below(16), it.flush) {
                (0..4, None) if it.flushed_cycle != Some(it.cycle) => Op::BeginFlush,
                (0..4, Some((flush, _))) => Op::Remember(flush, text),
                (4, Some((flush, _))) => Op::AppendToFlush(flush, text),
                (5..7, Some((flush, _))) => Op::EndFlush(flush),
                (7..9, _) if kept.len() > 1 => Op::Compact { summary: text, keep_from: *kept[1] },
                (9, _) => Op::Reset,
                (10, _) => Op::Rewind(it.earlier[random.below(it.earlier.len())].0),
                (11, _) if !transcript.is_empty() => Op::Pop,
                (12..14, _) if !context.is_empty() => Op::Erase(random.pick(context)),
                (14, _) => Op::Prune,
                _ => return None,
            })
        };
        let op = self.sessions.get(session).and_then(choose_in);
        let append = || Op::Append((0..=random.below(3)).map(|_| random.word()).collect());
        Request { session, key, op: op.unwrap_or_else(append) }
    }

    /// The model once `request` has been answered with `revision`.
    pub(super) fn after(&self, request: &Request, revision: u64) -> Self {
        let mut next = self.clone();
        (next.requests, next.last) = (self.requests + 1, Some((request.clone(), revision)));
        let it = next.sessions.entry(request.session).or_default();
        let (epoch, mut text) = (it.branch.epoch, None);
        let kind = match &request.op {
            Op::Append(texts) => {
                for (revision, text) in (revision + 1 - texts.len() as u64..).zip(texts) {
                    it.places.insert(revision, it.events.len());
                    it.events.push(("message", Some(text.clone())));
                    it.branch.transcript.push(revision);
                    it.branch.context.push(revision);
                    it.earlier.push((revision, it.branch.clone()));
                }
                return next;
            }
            Op::Prune => {
                next.removed.extend(it.events.drain(..).filter_map(|(_, text)| text));
                next.sessions.remove(request.session);
                next.prunes += 1;
                return next;
            }
            Op::BeginFlush => {
                (it.flush, it.crashed_in_flush) = (Some((FlushId(revision), it.cycle)), false);
                "flush_began"
            }
            Op::AppendToFlush(_, private) => {
                text = Some(private.clone());
                "message"
            }
            Op::Remember(_, note) => {
                next.notes.push(note.clone());
                text = Some(note.clone());
                "note"
            }
            Op::EndFlush(_) => {
                it.flushed_cycle = it.flush.take().map(|(_, cycle)| cycle);
                "flush_ended"
            }
            Op::Compact { summary, keep_from } => {
                let Branch { transcript, context, epoch } = &mut it.branch;
                context.retain(|kept| kept >= keep_from && transcript.contains(kept));
                context.insert(0, revision);
                it.places.insert(revision, it.events.len());
                (*epoch, text) = (revision, Some(summary.clone()));
                "compacted"
            }
            Op::Reset => {
                (it.branch, it.flush) = (Branch { epoch: revision, ..Branch::default() }, None);
                "reset"
            }
            Op::Rewind(to) => {
                let (_, then) = it.earlier.iter().find(|(revision, _)| revision == to).unwrap();
                (it.branch, it.flush) = (then.clone(), None);
                "rewound"
            }
            Op::Pop => {
                let popped = it.branch.transcript.pop();
                it.branch.context.retain(|kept| Some(*kept) != popped);
                "popped"
            }
            Op::Erase(erased) => {
                next.removed.extend(it.events[it.places[erased]].1.take());
                "erased"
            }
        };
        it.events.push((kind, text));
        it.cycle += u64::from(it.branch.epoch != epoch);
        it.earlier.extend((revision > 0).then(|| (revision, it.branch.clone())));
        next
    }

    /// The keys that no file of the index may hold.
    pub(super) fn unused_keys(&self) -> impl Iterator<Item = &'static str> {
        KEYS.into_iter().filter(|key| !self.sessions.contains_key(key))
    }

    pub(super) fn crash(&mut self) {
        self.sessions.values_mut().for_each(|session| session.crashed_in_flush = true);
    }

    /// Whether crashes explain a refusal: one fails an open flush, and three exhaust a cycle.
    pub(super) fn excuses(&mut self, request: &Request, refusal: ErrorCode) -> bool {
        let Some(it) = self.sessions.get_mut(request.session) else { return false };
        let flushes = it.events.iter().filter(|(kind, _)| *kind == "flush_began").count();
        match refusal {
            ErrorCode::FlushClosed => it.crashed_in_flush && it.flush.take().is_some(),
            ErrorCode::AlreadyFlushed => flushes >= 3,
            _ => false,
        }
    }
}
