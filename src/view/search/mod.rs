//! Whether an event holds a text, or quotes another event.

mod needle;
mod quotes;
mod texts;

use std::ops::Range;

use chrono::{DateTime, Utc};
use serde::Serialize;

pub(crate) use self::needle::Needle;
use self::quotes::{Quotes, RUN, words};
use super::event::EventRecord;
use crate::ids::{FlushId, Revision, Sequence, SessionKey};
use crate::message::{self, Parsed};

/// An event in which a search found the text, once or more.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Hit {
    /// The key of the event's session.
    pub session: SessionKey,
    /// The event's revision, which is what you give to erase it.
    pub revision: Revision,
    /// The kind of event, such as `message`, `compacted` or `note`.
    pub kind: &'static str,
    /// The role of the message. `None` if the event is not a message.
    pub role: Option<String>,
    /// When the event happened. For an imported or simulated event, it is the time that the source
    /// recorded.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub time: DateTime<Utc>,
    /// Whether the event belongs to a flush.
    pub private: bool,
    /// The flush that the event belongs to, if it is private.
    pub flush: Option<FlushId>,
    /// The first match, with a little of the text around it. It can hold control characters.
    pub excerpt: String,
    /// Where the match is in `excerpt`, as a range of bytes.
    #[serde(skip)]
    pub matched: Range<usize>,
}

/// What an erasure looks for.
pub(crate) enum Sought {
    Text(Box<Needle>),
    Copies(Box<Originals>),
}

/// The events whose verbatim copies are sought.
#[derive(Default)]
pub(crate) struct Originals {
    first: Option<Sequence>,
    quotes: Quotes,
    /// The whole text of each that is too long to be said twice by chance.
    wholes: Vec<Needle>,
}

type Excerpt = (String, Range<usize>);

fn parsed(event: &EventRecord) -> Option<Parsed> {
    message::parse(event.message.as_ref()?, event.dialect).ok()
}

impl Hit {
    fn of(event: &EventRecord, (excerpt, matched): Excerpt) -> Option<Self> {
        Some(Self {
            session: event.session.clone()?,
            revision: event.revision?,
            kind: event.kind,
            role: parsed(event).map(|parsed| parsed.role_name.into_owned()),
            time: event.recorded.unwrap_or(event.time),
            private: event.private,
            flush: event.flush,
            excerpt,
            matched,
        })
    }

    /// For an event that was named, and not found.
    pub(crate) fn opening(event: &EventRecord) -> Option<Self> {
        let mut start = |text: &str| (!text.trim().is_empty()).then(|| needle::quote(text, 0..0));
        let said = parsed(event).and_then(|it| start(&it.text));
        Self::of(event, said.or_else(|| texts::find(event, &mut start)).unwrap_or_default())
    }
}

impl Needle {
    pub(crate) fn hit(&mut self, event: &EventRecord) -> Option<Hit> {
        Hit::of(event, texts::find(event, &mut |text| self.excerpt(text))?)
    }
}

impl Originals {
    pub(crate) fn add(&mut self, mut event: EventRecord) {
        self.first = Some(self.first.map_or(event.sequence, |it| it.min(event.sequence)));
        let whole = parsed(&event).map(|it| it.text).or_else(|| event.content.first()?.clone());
        let whole = whole.unwrap_or_default();
        // What another program kept beside a message only repeats it, among much that is routine.
        if event.message.is_some() {
            event.content.clear();
        }
        texts::find::<()>(&event, &mut |text| {
            self.quotes.add(text);
            None
        });
        self.quotes.add_if_short(&whole);
        self.wholes.extend(words(&whole).nth(RUN - 1).and_then(|_| Needle::new(whole.trim()).ok()));
    }

    /// People and tools repeat themselves, so a public message is a copy only if it has a whole text.
    fn excerpt(&mut self, event: &EventRecord, text: &str) -> Option<Excerpt> {
        match event.kind {
            "message" if !event.private => self.wholes.iter_mut().find_map(|it| it.excerpt(text)),
            "erased" => None,
            // A note comes after the call that made it, and other programs write copies early too.
            kind if kind != "opaque" && !event.private && Some(event.sequence) < self.first => None,
            _ => self.quotes.find(text).map(|found| needle::quote(text, found)),
        }
    }
}

impl Sought {
    fn excerpt(&mut self, event: &EventRecord, text: &str) -> Option<Excerpt> {
        match self {
            Self::Text(needle) => needle.excerpt(text),
            Self::Copies(originals) => originals.excerpt(event, text),
        }
    }

    pub(crate) fn hit(&mut self, event: &EventRecord) -> Option<Hit> {
        Hit::of(event, texts::find(event, &mut |text| self.excerpt(event, text))?)
    }

    /// The parts of the event that hold what is sought.
    pub(crate) fn parts(&mut self, event: &EventRecord) -> Vec<usize> {
        let mut test = |text: &str| self.excerpt(event, text);
        let holds = |index: &usize| texts::in_part(event, *index, &mut test).is_some();
        (0..event.content.len()).filter(holds).collect()
    }
}
