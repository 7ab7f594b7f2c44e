//! What can be asked of recall.

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorCode, Result};
use crate::ids::Revision;
use crate::limits::{MAX_QUERY_BYTES, MAX_RECALL_TOKENS};

pub(super) const DEFAULT_TOKENS: u64 = 4000;
const DEFAULT_HITS: usize = 10;

/// What a recall looks in, and what a hit comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RecallSource {
    /// The messages of the conversation, including those that have left the context.
    Messages,
    /// The notes that flushes have saved.
    Notes,
}

/// Which sessions a query searches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RecallScope {
    /// Only the session that is asked.
    #[default]
    Session,
    /// The session that is asked, and every other session with the same owner.
    Owner,
}

/// A request for [`SessionView::recall`](crate::SessionView::recall), which finds what has left the
/// context. It either searches by words, or reads the original messages in a range of revisions.
#[derive(Clone, Debug)]
pub struct Recall {
    pub(crate) query: Option<String>,
    pub(crate) range: Option<(Revision, Revision)>,
    pub(crate) limit: Option<usize>,
    pub(crate) max_tokens: u64,
    pub(crate) sources: Option<Vec<RecallSource>>,
    pub(crate) scope: RecallScope,
    pub(crate) skip: usize,
    pub(crate) offset: usize,
}

impl Recall {
    /// Searches for the passages that best match the words of `text`. The best come first.
    pub fn query(text: impl Into<String>) -> Self {
        Self::new(Some(text.into()), None)
    }

    /// Reads the original messages from the revision `from` to the revision `to`, both included,
    /// oldest first.
    pub fn originals(from: Revision, to: Revision) -> Self {
        Self::new(None, Some((from, to)))
    }

    /// Searches only the session's revisions from `from` to `to`, both included.
    #[must_use]
    pub fn within(self, from: Revision, to: Revision) -> Self {
        Self { range: Some((from, to)), ..self }
    }

    setters! {
        /// The most hits to return. The default is 10 for a query, and no limit for originals.
        limit: usize,
        /// The most tokens that the reply may have. The default is 4,000.
        max_tokens: u64,
        /// Whether to look in messages, notes or both. The default is both, except that the
        /// originals of more than one revision are messages only.
        sources: into Vec<RecallSource>,
        /// Which sessions a query searches. The default is [`RecallScope::Session`].
        scope: RecallScope,
        /// Leaves out this many of a query's best hits, to get the next page. The default is 0.
        skip: usize,
        /// Starts this many characters into the first of the originals, to go on with a long
        /// message. The default is 0.
        offset: usize,
    }

    fn new(query: Option<String>, range: Option<(Revision, Revision)>) -> Self {
        let (limit, sources, scope, skip, offset) = Default::default();
        Self { query, range, limit, max_tokens: DEFAULT_TOKENS, sources, scope, skip, offset }
    }

    /// From the fields of a request or of a call. `from` alone reads that one revision, or searches from
    /// there on.
    pub(crate) fn of(
        query: Option<String>,
        from: Option<Revision>,
        to: Option<Revision>,
    ) -> Result<Self> {
        match (from, to) {
            (None, Some(_)) => Err(Error::bad_request("to: it needs `from`")),
            (None, None) if query.is_none() => {
                Err(Error::bad_request("give a `query`, or `from` and `to`"))
            }
            _ => {
                let last = to.or(query.is_some().then_some(Revision(u64::MAX)));
                Ok(Self::new(query, from.map(|from| (from, last.unwrap_or(from)))))
            }
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_tokens(self.max_tokens)?;
        let query = self.query.as_deref();
        if let Some(bytes) = query.map(str::len).filter(|bytes| *bytes > MAX_QUERY_BYTES) {
            let cause = format!("query: it has {bytes} bytes; the limit is {MAX_QUERY_BYTES}");
            return Err(Error::new(ErrorCode::TooLarge, cause));
        }
        let faults = [
            (query.is_some_and(|it| it.trim().is_empty()), "query: it is blank"),
            (self.range.is_some_and(|(from, to)| from > to), "from: it must not be after `to`"),
            (self.limit == Some(0), "limit: it must be at least 1"),
            (self.sources.as_ref().is_some_and(Vec::is_empty), "sources: name at least one"),
            (query.is_none() && self.skip > 0, "skip: it needs a `query`"),
            (query.is_some() && self.offset > 0, "offset: it cannot be used with a `query`"),
        ];
        faults.iter().find(|it| it.0).map_or(Ok(()), |it| Err(Error::bad_request(it.1)))
    }

    pub(crate) fn most_hits(&self) -> usize {
        self.limit.unwrap_or(if self.query.is_some() { DEFAULT_HITS } else { usize::MAX })
    }

    /// Among the originals of a summary, a note is not wanted unless it is asked for.
    pub(crate) fn wants(&self, source: RecallSource) -> bool {
        let is_stretch = self.query.is_none() && self.range.is_some_and(|(from, to)| from < to);
        let by_default = source == RecallSource::Messages || !is_stretch;
        self.sources.as_ref().map_or(by_default, |sources| sources.contains(&source))
    }
}

pub(crate) fn check_tokens(max_tokens: u64) -> Result<()> {
    match max_tokens {
        0 => Err(Error::bad_request("max_tokens: it must be at least 1")),
        1..=MAX_RECALL_TOKENS => Ok(()),
        _ => Err(Error::new(
            ErrorCode::TooLarge,
            format!("max_tokens: the limit is {MAX_RECALL_TOKENS}"),
        )),
    }
}
