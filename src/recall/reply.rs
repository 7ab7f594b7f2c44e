//! Hits, and keeping a reply of them within its tokens.

use std::ops::Range;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::passages;
use super::query::Query;
use super::request::{Recall, RecallSource};
use super::source::Original;
use crate::error::Result;
use crate::event::Event;
use crate::event::fact::Fact;
use crate::ids::{Revision, SessionKey};
use crate::policy::counter::Counter;
use crate::view;

/// What is set aside for all of a reply but its hits.
const FRAME_TOKENS: u64 = 80;

/// A message or a note that a recall found, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RecallHit {
    /// The key of the session that it was found in.
    pub session: SessionKey,
    /// The revision of the message or note in that session.
    pub revision: Revision,
    /// When the message or note happened.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub time: DateTime<Utc>,
    /// Who said it, such as `user`, `assistant`, `toolResult` or `system`. The prompt of a
    /// background turn has `background`, and a note has `assistant`.
    pub role: String,
    /// Whether it is a message or a note.
    pub source: RecallSource,
    /// Its text, with any tool calls and results written out as text. A long one may be given only
    /// in part.
    pub text: String,
    /// If `text` is only a part, how many characters of the whole come before it. `None` if it is
    /// the whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<usize>,
}

/// The answer to a recall: the hits, and how to get more.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Recalled {
    /// The hits: best first for a query, and oldest first for a range of original messages.
    pub hits: Vec<RecallHit>,
    /// A sentence that tells a model how to get the next page. `None` if there is no more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more: Option<String>,
    /// The fields to change in the request to get the next page. `None` if there is no more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<RecallNext>,
}

/// How to get the next page of a recall. Send the same request again, with these fields changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged)]
#[non_exhaustive]
pub enum RecallNext {
    /// The next page of a query's hits.
    #[non_exhaustive]
    Hits {
        /// The number of hits to skip, which is how many have been given so far.
        skip: usize,
    },
    /// The next page of a range of original messages.
    #[non_exhaustive]
    Originals {
        /// The revision of the first message that has not been given whole.
        from: Revision,
        /// The last revision of the range.
        to: Revision,
        /// How many characters of the message at `from` have been given so far.
        offset: usize,
    },
}

impl RecallNext {
    fn advice(self) -> String {
        let fields = match self {
            Self::Hits { skip } => format!("skip={skip}"),
            Self::Originals { from, to, offset } => {
                format!("from={from}, to={to}, offset={offset}")
            }
        };
        format!("There is more. Recall again with {fields}, and any other arguments unchanged.")
    }
}

/// A reply that is being filled.
pub(crate) struct Reply<'a> {
    request: &'a Recall,
    counter: &'a Counter,
    left: u64,
    recalled: Recalled,
}

impl<'a> Reply<'a> {
    pub(crate) fn to(request: &'a Recall, counter: &'a Counter) -> Self {
        let left = request.max_tokens.saturating_sub(FRAME_TOKENS);
        Self { request, counter, left, recalled: Recalled::default() }
    }

    /// Adds the passage that matched a query. Returns false if the reply has no room for it.
    pub(crate) fn add_passage(
        &mut self,
        found: &Found,
        query: &Query,
        passage: Range<usize>,
    ) -> Result<bool> {
        let (text, count) = (&found.original.text, self.recalled.hits.len());
        let mut shown = passages::widen(text, passage);
        if count < self.request.most_hits() && self.add_whole(found, shown.clone())? {
            return Ok(true);
        }
        if count > 0 {
            self.ends_at(RecallNext::Hits { skip: self.request.skip.saturating_add(count) });
            return Ok(false);
        }
        shown.start += query.focus(&text[shown.clone()]);
        self.add_start(found, shown).map(|_| true)
    }

    /// Adds an original, or as much as fits of one that is longer than a whole reply. Returns false
    /// if the reply has no room for all of it.
    pub(crate) fn add_original(
        &mut self,
        found: &Found,
        offset: usize,
        to: Revision,
    ) -> Result<bool> {
        let (text, count) = (&found.original.text, self.recalled.hits.len());
        let Some((start, _)) = text.char_indices().nth(offset) else { return Ok(true) };
        if count < self.request.most_hits() && self.add_whole(found, start..text.len())? {
            return Ok(true);
        }
        let given = if count == 0 { self.add_start(found, start..text.len())? } else { "" };
        let (from, offset) = (found.event.common.revision, offset + given.chars().count());
        let is_whole = start + given.len() == text.len();
        if !is_whole {
            self.ends_at(RecallNext::Originals { from, to, offset });
        }
        Ok(is_whole)
    }

    fn add_whole(&mut self, found: &Found, part: Range<usize>) -> Result<bool> {
        // No token has this many bytes on average, so a long text need not be counted.
        if part.len() as u64 / 64 > self.left {
            return Ok(false);
        }
        let hit = found.hit(part);
        let Some(left) = self.left.checked_sub(self.tokens(&hit)?) else { return Ok(false) };
        self.left = left;
        self.recalled.hits.push(hit);
        Ok(true)
    }

    /// Fills an empty reply with the start of a part, and returns that. So that every reply gets
    /// further, half of `max_tokens` is text however small that is.
    fn add_start<'f>(&mut self, found: &'f Found, part: Range<usize>) -> Result<&'f str> {
        let bare = self.tokens(&found.hit(part.start..part.start))?;
        let room = self.left.saturating_sub(bare + 1).max(self.request.max_tokens / 2);
        let text = self.counter.start_within(&found.original.text[part.clone()], room, quoted)?;
        self.recalled.hits.push(found.hit(part.start..part.start + text.len()));
        self.left = 0;
        Ok(text)
    }

    /// The tokens of a hit's JSON, which is longer than what the tool writes for it.
    fn tokens(&self, hit: &RecallHit) -> Result<u64> {
        Ok(self.counter.whole(&serde_json::to_string(hit).unwrap_or_default())? + 1)
    }

    fn ends_at(&mut self, next: RecallNext) {
        (self.recalled.more, self.recalled.next) = (Some(next.advice()), Some(next));
    }

    pub(crate) fn finish(self) -> Recalled {
        self.recalled
    }
}

fn quoted(text: &str) -> String {
    serde_json::json!(text).to_string()
}

/// An event and its text.
pub(crate) struct Found {
    pub session: SessionKey,
    pub event: Event,
    pub original: Arc<Original>,
}

impl Found {
    pub(crate) fn source(&self) -> RecallSource {
        match self.event.fact {
            Fact::Private(..) => RecallSource::Notes,
            _ => RecallSource::Messages,
        }
    }

    fn hit(&self, part: Range<usize>) -> RecallHit {
        let text = &self.original.text;
        RecallHit {
            session: self.session.clone(),
            revision: self.event.common.revision,
            time: view::time(self.event.time_ms()),
            role: self.original.role.to_string(),
            source: self.source(),
            offset: (part.len() < text.len()).then(|| text[..part.start].chars().count()),
            text: text[part].to_owned(),
        }
    }
}
