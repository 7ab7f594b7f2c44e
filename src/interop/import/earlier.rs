//! What an earlier import wrote of a transcript, to be held against it entry by entry.
//!
//! Going by order and content, and not by a set of ids, works for entries with no id or the same id,
//! and needs no memory.

use std::collections::VecDeque;

use super::home::Home;
use crate::error::Result;
use crate::event::fact::{Fact, PublicFact};
use crate::ids::Revision;
use crate::interop::fields::Fields;
use crate::interop::origin;
use crate::interop::read::entry::Body;
use crate::message::{self, Dialect};
use crate::projection::History;
use crate::view::Content;

const BATCH_BYTES: usize = 256 << 10;

pub(super) struct Earlier<'a> {
    home: &'a Home,
    next: Revision,
    last: Revision,
    batch: VecDeque<Written>,
    /// The target of a rewind that no entry follows. It is final once the entries have run out.
    pub rewound_to: Option<Revision>,
}

pub(super) struct Written {
    pub revision: Revision,
    source: String,
    fact: PublicFact,
    /// `None` if it was erased.
    content: Option<String>,
}

#[derive(PartialEq)]
pub(super) enum Likeness {
    Same,
    /// The same entry, with other content.
    Edited,
    Other,
}

impl<'a> Earlier<'a> {
    pub fn new(home: &'a Home) -> Self {
        let next = home.header.unwrap_or(home.revision).next();
        let last = home.closed_by.map_or(home.revision, Revision::previous);
        Self { home, next, last, batch: VecDeque::new(), rewound_to: None }
    }

    pub fn next(&mut self) -> Result<Option<Written>> {
        if self.batch.is_empty() && self.next <= self.last {
            self.home.session.read(|stored, _| {
                let mut bytes = 0;
                while bytes < BATCH_BYTES && self.next <= self.last {
                    let revision = self.next;
                    match stored.event(revision)?.map(|event| (event.fact, event.common.source)) {
                        Some((Fact::Public(PublicFact::Rewound(it)), _)) => {
                            self.rewound_to = Some(it.target);
                        }
                        Some((Fact::Public(fact), Some(source))) if source != origin::END => {
                            let content = stored.first_part(revision)?;
                            bytes += size_of::<Written>() + content.as_ref().map_or(0, String::len);
                            self.batch.push_back(Written { revision, source, fact, content });
                            self.rewound_to = None;
                        }
                        _ => {}
                    }
                    self.next = revision.next();
                }
                Ok(())
            })?;
        }
        Ok(self.batch.pop_front())
    }
}

impl Written {
    /// OpenClaw gives entries new ids and writes their JSON anew when it migrates a transcript, so
    /// neither need be equal.
    pub fn likeness(&self, id: Option<&str>, body: &Body) -> Likeness {
        let same_id = id.filter(|_| origin::is_id(&self.source)).map(|id| id == self.source);
        let kind = |json| Fields::parse(json).ok()?.text("type");
        let parsed = |json| message::parse(json, Dialect::Pi).ok();
        let content = self.content.as_deref();
        let same_content = match (&self.fact, body) {
            (PublicFact::Message(_), Body::Message(new)) => {
                content.map(|old| old == new || parsed(old) == parsed(new))
            }
            (PublicFact::Compacted(_), Body::Compaction(new)) => content.map(|old| old == new),
            (PublicFact::Opaque, Body::Opaque(new)) => content.map(|old| kind(old) == kind(new)),
            (PublicFact::Reset(_), Body::Reset) => Some(true),
            _ => return Likeness::Other,
        };
        match (same_content, same_id) {
            (Some(true), _) | (None, None | Some(true)) => Likeness::Same,
            (Some(false), Some(true)) => Likeness::Edited,
            _ => Likeness::Other,
        }
    }
}
