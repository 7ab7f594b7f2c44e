//! A session's row.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::Content;
use crate::error::{ErrorCode, Result};
use crate::event::flush::FlushMarker;
use crate::ids::{Cycle, FlushId, Revision, SessionKey};
use crate::projection::session::SessionState;

/// A session's current state at a glance: its counts, its flush status and its description. Every
/// field is derived from the log, so none can go stale.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Row {
    /// The session's key.
    pub session: SessionKey,
    /// The revision of the session's last event, which may be a private event of a flush.
    pub revision: Revision,
    /// The current cycle. Each compaction or reset starts a new one, as does a rewind across
    /// either.
    pub cycle: Cycle,
    /// The number of messages in the transcript, silent ones included.
    pub messages: u64,
    /// The number of times that the context has been compacted, on any branch.
    pub compactions: u64,
    /// The expected size of the context, in tokens: `reported_tokens` plus `estimated_tokens`.
    pub projected_tokens: u64,
    /// The tokens in the provider's latest usage report that still describes this context, or 0 if
    /// there is none.
    pub reported_tokens: u64,
    /// The estimated tokens of the messages after that report, or of the whole context if there is
    /// no report.
    pub estimated_tokens: u64,
    /// The tokens that those messages are known to have beyond their estimate, as system messages
    /// and dense text such as base64 have. A check adds them to `projected_tokens`.
    pub extra_tokens: u64,
    /// The size of the context's JSON, in bytes.
    pub active_bytes: u64,
    /// The latest flush marker, or `None` if there has been none. If its cycle is the current one,
    /// this cycle gets no further flush.
    pub flush_marker: Option<FlushMarker>,
    /// The number of flushes that have failed in this cycle.
    pub flush_failures: u32,
    /// The flush that has begun and not yet ended, if there is one.
    pub open_flush: Option<FlushId>,
    /// The session's title. `None` if it has none, or if the title has been erased or cannot be
    /// read.
    pub title: Option<String>,
    /// The user or tenant that the session belongs to, if one has been set.
    pub owner: Option<String>,
    /// The labels that you have given the session, as names and values.
    pub labels: BTreeMap<String, String>,
    /// The key of the session that this one is a sub-agent of, if one has been set.
    pub parent: Option<SessionKey>,
    /// The session and revision that this one was forked from. `None` if it is not a fork.
    pub forked_from: Option<ForkedFrom>,
    /// When the session began. For an imported session, it is the time that the source recorded.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub created: DateTime<Utc>,
    /// When the conversation last changed.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub last_active: DateTime<Utc>,
}

/// The point in another session's history at which a fork began.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ForkedFrom {
    /// The key of the session that holds `revision`.
    pub session: SessionKey,
    /// The last revision that the fork shares with that session.
    pub revision: Revision,
}

/// A damaged title must not keep its session, or a whole list, from being shown.
pub(crate) fn title(state: &SessionState, content: &dyn Content) -> Result<Option<String>> {
    match state.description.title.map(|revision| content.first_part(revision)) {
        Some(Err(cause)) if cause.code() == ErrorCode::Damaged => {
            tracing::warn!("the title of {:?} cannot be read: {cause}", state.key.as_str());
            Ok(None)
        }
        title => title.transpose().map(Option::flatten),
    }
}

impl Row {
    pub(crate) fn of(state: &SessionState, title: Option<String>) -> Self {
        let (load, description) = (state.standing.load, &*state.description);
        Self {
            session: state.key.clone(),
            revision: state.revision,
            cycle: state.cycle,
            messages: state.standing.messages,
            compactions: state.compactions,
            projected_tokens: load.projected(),
            reported_tokens: load.reported,
            estimated_tokens: load.unreported,
            extra_tokens: load.extras.unreported.tokens,
            active_bytes: load.bytes,
            flush_marker: state.marker,
            flush_failures: state.failures_in(state.cycle),
            open_flush: state.open_flush.map(|flush| flush.id),
            title,
            owner: description.owner.clone(),
            labels: description.labels.clone(),
            parent: description.parent.clone(),
            forked_from: (state.forked_from.as_ref())
                .map(|from| ForkedFrom { session: from.key.clone(), revision: from.revision }),
            created: super::time(state.created_ms),
            last_active: super::time(state.active_ms),
        }
    }
}
