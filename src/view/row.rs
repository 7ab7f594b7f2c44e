//! A session's row.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::Content;
use crate::error::{ErrorCode, Result};
use crate::event::flush::FlushMarker;
use crate::ids::{Cycle, FlushId, Revision, SessionKey};
use crate::projection::session::SessionState;

/// A session at a glance. Every field is derived from the log, so none can go stale.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Row {
    /// Its key.
    pub session: SessionKey,
    /// That of its last event, public or private.
    pub revision: Revision,
    /// The current cycle.
    pub cycle: Cycle,
    /// The messages in the transcript, silent ones included.
    pub messages: u64,
    /// The public compactions so far, on any branch.
    pub compactions: u64,
    /// `reported_tokens` plus `estimated_tokens`.
    pub projected_tokens: u64,
    /// The provider's latest valid report, or 0.
    pub reported_tokens: u64,
    /// The estimate of the context after that report; with no report, of all of it.
    pub estimated_tokens: u64,
    /// What those same messages are known to have beyond their estimate, as system messages and
    /// dense text have. It counts toward what is due, on top of `projected_tokens`.
    pub extra_tokens: u64,
    /// The JSON bytes of the context.
    pub active_bytes: u64,
    /// The latest marker. It is current while its cycle is the row's.
    pub flush_marker: Option<FlushMarker>,
    /// The flush attempts that have failed in this cycle.
    pub flush_failures: u32,
    /// The flush that has begun and not ended.
    pub open_flush: Option<FlushId>,
    /// Its title, unless that has been erased.
    pub title: Option<String>,
    /// The user or tenant that it belongs to.
    pub owner: Option<String>,
    /// Your own marks on it, by name.
    pub labels: BTreeMap<String, String>,
    /// The session of which it is a sub-agent.
    pub parent: Option<SessionKey>,
    /// Where its history comes from, if it is a fork.
    pub forked_from: Option<ForkedFrom>,
    /// When it began. An imported session has its recorded time.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub created: DateTime<Utc>,
    /// When the conversation last changed.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub last_active: DateTime<Utc>,
}

/// The point at which a fork began.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ForkedFrom {
    /// The session that holds that revision.
    pub session: SessionKey,
    /// The last revision that the two share.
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
