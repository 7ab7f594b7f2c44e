//! The groups of fields that several requests share.

use std::str::FromStr;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::Call;
use super::fields::excerpt;
use crate::error::{Error, Result};
use crate::ids::{FlushId, Revision};
use crate::message::edit;
use crate::policy::check::{Backend, Check, FlushPlan, WorkspaceAccess};
use crate::store::{Session, SessionView};

/// Text in which a lone surrogate, such as JavaScript leaves when it cuts a string, becomes U+FFFD.
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(transparent, inline))]
pub(super) struct Text(pub String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = <&RawValue>::deserialize(deserializer)?;
        serde_json::from_str(&edit::well_formed(raw.get()))
            .map(Self)
            .map_err(serde::de::Error::custom)
    }
}

/// A point in a session's past, given as a revision or as an RFC 3339 time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "it must be a revision, or a time such as \"2026-04-11T19:53:00Z\"")]
#[non_exhaustive]
pub enum At {
    /// Just after the event with this revision.
    Revision(Revision),
    /// Just after the last event that had happened by this time.
    Time(#[cfg_attr(feature = "schema", schemars(with = "String"))] DateTime<Utc>),
}

impl At {
    /// Returns a handle that reads `session` as it was at this point.
    pub fn view(self, session: &SessionView) -> Result<SessionView> {
        Ok(session.at(self.revision(session)?))
    }

    pub(super) fn revision(self, session: &SessionView) -> Result<Revision> {
        match self {
            Self::Revision(revision) => Ok(revision),
            Self::Time(time) => session.revision_at(time),
        }
    }
}

impl FromStr for At {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // People leave the seconds out.
        let without_seconds =
            || DateTime::parse_from_str(text, "%Y-%m-%dT%H:%M%#z").map(|time| time.to_utc());
        let time = || text.parse().or_else(|_| without_seconds()).map(Self::Time);
        text.parse().map(Self::Revision).or_else(|_| time()).map_err(|_| {
            let text = excerpt(text);
            Error::bad_request(format!(
                "{text} is not a revision, or a time with its zone such as 2026-04-11T19:53:00Z"
            ))
        })
    }
}

fields! {
    /// The session that a request reads.
    struct Reading {
        /// The key of the session to read.
        session: String,
        /// Read the session as it was at this revision or time. The default is the present.
        at: Option<At>,
    }

    /// The session that a request writes to.
    struct Writing {
        /// The key of the session.
        session: String,
        /// Fail with `revision_conflict` if the conversation has changed since this revision. A
        /// compaction counts as a change. Revision 0 expects a session that has no conversation
        /// yet.
        expected_revision: Option<Revision>,
        /// An idempotency key, which makes the request safe to retry. The same request with the
        /// same key writes nothing, and gets the first reply.
        key: Option<String>,
    }

    /// The circumstances of a model call.
    #[derive(Clone, Serialize)]
    struct Circumstances {
        /// The model's context window, in tokens.
        window: Option<u64>,
        /// If the provider compacts by itself, the number of tokens at which it does. turnstore's
        /// compaction then never starts earlier.
        server_threshold: Option<u64>,
        /// What calls the model: the runtime itself (`embedded`, the default) or another program
        /// (`cli`). With `cli` there is no flush.
        backend: Option<Backend>,
        /// Whether the turn is a heartbeat, which puts housekeeping off. The default is false.
        heartbeat: Option<bool>,
        /// What the agent may do in its workspace. The default is `rw`.
        workspace_access: Option<WorkspaceAccess>,
        /// Your own count of the tokens in your system prompt and tools. Without it, that is worked
        /// out from the provider's usage reports.
        #[serde(skip_serializing_if = "Option::is_none")]
        overhead: Option<u64>,
        /// The id of an open flush, to work on that flush's private view in place of the context.
        flush: Option<FlushId>,
    }

    /// The memory provider's part in a check.
    struct Provider {
        /// Your memory provider's plan for a flush. Without it, notes go to the built-in memory
        /// file.
        plan: Option<FlushPlan>,
    }
}

impl Reading {
    pub(super) fn view(&self, call: &Call<'_>) -> Result<SessionView> {
        let view = call.reader.session(&self.session)?;
        self.at.map_or(Ok(view.clone()), |at| at.view(&view))
    }
}

impl Writing {
    pub(super) fn session(&self, call: &Call<'_>) -> Result<Session> {
        let mut session = call.store()?.session(&self.session)?;
        if let Some(revision) = self.expected_revision {
            session = session.expecting(revision);
        }
        Ok(self.key.as_ref().map_or(session.clone(), |key| session.keyed(key)))
    }
}

impl Circumstances {
    pub(super) fn check(&self, plan: Option<FlushPlan>) -> Result<Check> {
        Ok(Check {
            window: self.window.ok_or_else(|| Error::bad_request("missing field `window`"))?,
            server_threshold: self.server_threshold,
            backend: self.backend.unwrap_or_default(),
            heartbeat: self.heartbeat.unwrap_or_default(),
            workspace_access: self.workspace_access.unwrap_or_default(),
            plan: plan.unwrap_or_default(),
            flush: self.flush,
            overhead: self.overhead,
            refused_tokens: None,
        })
    }
}
