//! What an earlier import wrote of a transcript, to be held against it entry by entry.
//!
//! Going by order and content, and not by a set of ids, works for entries with no id or the same id,
//! and needs no memory.

use std::cmp::Ordering;
use std::collections::{BTreeMap, VecDeque};

use super::home::Home;
use crate::error::Result;
use crate::event::Event;
use crate::event::fact::{Fact, PublicFact};
use crate::ids::Revision;
use crate::interop::fields::Fields;
use crate::interop::origin;
use crate::interop::read::entry::{Body, Entry};
use crate::message::{self, Tokens};
use crate::projection::{Landmark, events, landmarks};
use crate::view::Content;

const BATCH_BYTES: usize = 256 << 10;

pub(super) struct Earlier<'a> {
    home: &'a Home,
    next: Revision,
    last: Revision,
    batch: VecDeque<Written>,
    /// The first and last revision of each stretch that has been imported again since.
    outdated: BTreeMap<Revision, Revision>,
    /// The target of a rewind that no entry follows. It is final once the entries have run out.
    pub rewound_to: Option<Revision>,
}

pub(super) struct Written {
    pub revision: Revision,
    /// The revision of its last item.
    pub last: Revision,
    pub fact: PublicFact,
    /// The usage that is on record for it, with that of its outdated copies.
    pub paid: Tokens,
    source: String,
    /// `None` if it was erased.
    content: Option<String>,
}

#[derive(PartialEq)]
pub(super) enum Likeness {
    Same,
    /// The same entry, with other content.
    Edited,
    /// The same response, of which more has been written since.
    Grown,
    /// The same response, in an older copy of the file.
    Shrunk,
    Other,
}

fn spent(fact: &Fact) -> Tokens {
    let mut sum = Tokens::default();
    if let Fact::Public(PublicFact::Message(it)) = fact {
        it.spent.iter().for_each(|it| sum.add(&it.tokens));
    }
    sum
}

impl<'a> Earlier<'a> {
    pub fn new(home: &'a Home) -> Result<Self> {
        let next = home.header.unwrap_or(home.revision).next();
        let last = home.closed_by.map_or(home.revision, Revision::previous);
        let mut outdated = BTreeMap::new();
        if next <= last {
            home.session.read(|stored, _| {
                landmarks(stored, &[Landmark::Rewind], next, last)?.try_for_each(|event| {
                    let Event { common, fact, .. } = event?;
                    if let Fact::Public(PublicFact::Rewound(it)) = fact
                        && common.source.as_deref() == Some(origin::AGAIN)
                    {
                        outdated.insert(it.target.next(), common.revision);
                    }
                    Ok(())
                })
            })?;
        }
        Ok(Self { home, next, last, batch: VecDeque::new(), outdated, rewound_to: None })
    }

    pub fn next(&mut self) -> Result<Option<Written>> {
        if self.batch.is_empty() && self.next <= self.last {
            self.home.session.read(|stored, _| self.fill(stored))?;
        }
        Ok(self.batch.pop_front())
    }

    fn fill(&mut self, stored: &dyn Content) -> Result<()> {
        let (mut bytes, mut paid) = (0, Tokens::default());
        while self.next <= self.last {
            let revision = self.next;
            if let Some(&last) = self.outdated.get(&revision) {
                events(stored, revision, last)
                    .try_for_each(|it| it.map(|it| paid.add(&spent(&it.fact))))?;
                self.next = last.next();
                continue;
            }
            self.next = revision.next();
            let Some(Event { fact, common, ends_commit, .. }) = stored.event(revision)? else {
                continue;
            };
            let own = spent(&fact);
            match (fact, common.source) {
                (Fact::Public(PublicFact::Rewound(it)), _) => self.rewound_to = Some(it.target),
                (_, Some(source)) if source == origin::MORE => {
                    if let Some(response) = self.batch.back_mut() {
                        response.last = revision;
                        response.paid.add(&own);
                    }
                }
                (Fact::Public(fact), Some(source)) if source != origin::END => {
                    let (content, mut paid) =
                        (stored.first_part(revision)?, std::mem::take(&mut paid));
                    paid.add(&own);
                    bytes += size_of::<Written>() + content.as_ref().map_or(0, String::len);
                    self.batch.push_back(Written {
                        revision,
                        last: revision,
                        fact,
                        paid,
                        source,
                        content,
                    });
                    self.rewound_to = None;
                }
                _ => {}
            }
            // No response is in two commits.
            if bytes >= BATCH_BYTES && ends_commit {
                break;
            }
        }
        Ok(())
    }

    /// Whether `holds` is true for any event from `written` on, with the source that it has.
    pub fn any_from(
        &self,
        written: &Written,
        holds: impl Fn(&Event, &str) -> bool,
    ) -> Result<bool> {
        self.home.session.read(|stored, _| {
            for event in events(stored, written.revision, self.last) {
                let event = event?;
                if event.common.source.as_ref().is_some_and(|source| holds(&event, source)) {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }
}

impl Written {
    /// OpenClaw gives entries new ids and writes their JSON anew when it migrates a transcript, so
    /// neither need be equal.
    pub fn likeness(&self, entry: &Entry, body: &Body) -> Likeness {
        let mut source = self.source.as_str();
        if let Some(extent) = entry.message().and_then(|it| it.extent) {
            let (name, known) = origin::extent(source);
            source = name;
            match extent.cmp(&known) {
                _ if name != origin::extent(&entry.source()).0 => return Likeness::Other,
                Ordering::Greater => return Likeness::Grown,
                Ordering::Less => return Likeness::Shrunk,
                Ordering::Equal => {}
            }
        }
        let same_id = entry.id.as_ref().filter(|_| origin::is_id(source)).map(|id| id == source);
        let kind = |json| Fields::parse(json).ok()?.text("type");
        let content = self.content.as_deref();
        let same_content = match (&self.fact, body) {
            (PublicFact::Message(_), Body::Message(it)) => {
                let (new, parsed) = (&it.items[0].0, |json| message::parse(json, it.dialect).ok());
                let content =
                    content.filter(|old| it.twin.as_ref().is_none_or(|twin| twin.1 != *old));
                content.map(|old| old == new || parsed(old) == parsed(new))
            }
            (PublicFact::Compacted(_), Body::Compaction(it)) => {
                content.map(|old| it.summary.as_deref() == Some(old))
            }
            (PublicFact::Described(_), Body::Title(new)) => content.map(|old| old == new),
            (PublicFact::Opaque, Body::Opaque(new)) => content.map(|old| kind(old) == kind(new)),
            (PublicFact::Opaque | PublicFact::Edited(_), Body::Edit(new)) => {
                content.map(|old| kind(old) == kind(&new.line))
            }
            (PublicFact::Reset(_), Body::Reset(_)) => Some(true),
            _ => return Likeness::Other,
        };
        match (same_content, same_id) {
            (Some(true), _) | (None, None | Some(true)) => Likeness::Same,
            (Some(false), Some(true)) => Likeness::Edited,
            _ => Likeness::Other,
        }
    }
}
