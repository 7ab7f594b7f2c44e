//! Which sessions a list has, and in what order. Every back end lists by these rules.

use std::cmp::Reverse;

use serde::Deserialize;

use super::session::SessionState;
use crate::error::{Error, Result};
use crate::event::session::Labels;
use crate::ids::{Sequence, SessionId, SessionKey};

/// The order of a list of sessions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Order {
    /// In ascending order of their keys, compared byte by byte. This is the default.
    #[default]
    Key,
    /// The session whose conversation changed most recently comes first.
    Recent,
}

/// Chooses which sessions to list. A session must match every filter that is set. The default is
/// every session, in the order of their keys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct List {
    pub(crate) owner: Option<String>,
    pub(crate) labels: Labels,
    pub(crate) parent: Option<String>,
    /// The session that has the parent's key now, or 0.
    pub(crate) parent_id: SessionId,
    pub(crate) prefix: String,
    pub(crate) order: Order,
    pub(crate) limit: Option<usize>,
    pub(crate) after: Option<String>,
}

impl List {
    setters! {
        /// Lists only the sessions of this owner.
        owner: into String,
        /// Lists only the sessions that have all of these labels, with these values.
        labels: into std::collections::BTreeMap<String, String>,
        /// Lists only the sub-agents of the session with this key.
        parent: into String,
        /// Lists only the sessions whose keys start with this text.
        prefix: into String,
        /// The order of the sessions. The default is [`Order::Key`].
        order: Order,
        /// The most sessions to return, which must be at least 1. By default there is no limit.
        limit: usize,
        /// Continues after an earlier page. Give that page's [`next`](crate::Listed::next), and the
        /// same order.
        after: into String,
    }

    pub(crate) fn admits(&self, session: &SessionState) -> bool {
        let it = &*session.description;
        (self.owner.is_none() || self.owner == it.owner)
            && (self.parent.is_none()
                || self.parent.as_deref() == it.parent.as_ref().map(SessionKey::as_str))
            && self.parent_id <= it.parent_named
            && session.key.as_str().starts_with(&self.prefix)
            && self.labels.iter().all(|(name, value)| it.labels.get(name) == Some(value))
    }
}

/// Where a session stands in an order. No two sessions have the same place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    Key(SessionKey),
    Recent(Reverse<(i64, Sequence)>),
}

impl Place {
    pub(crate) fn of(session: &SessionState, order: Order) -> Self {
        match order {
            Order::Key => Self::Key(session.key.clone()),
            Order::Recent => Self::Recent(Reverse((session.active_ms, session.active_sequence))),
        }
    }

    /// As a caller gets it, and sends it back.
    pub(crate) fn to_text(&self) -> String {
        match self {
            Self::Key(key) => format!("key:{key}"),
            Self::Recent(Reverse((time_ms, sequence))) => format!("recent:{time_ms}:{sequence}"),
        }
    }

    pub(crate) fn from_text(text: &str, order: Order) -> Result<Self> {
        let read = || match order {
            Order::Key => SessionKey::new(text.strip_prefix("key:")?).ok().map(Self::Key),
            Order::Recent => {
                let (time_ms, sequence) = text.strip_prefix("recent:")?.split_once(':')?;
                Some(Self::Recent(Reverse((time_ms.parse().ok()?, sequence.parse().ok()?))))
            }
        };
        read().ok_or_else(|| {
            Error::bad_request("after: it is not the `next` of a page in the same order")
        })
    }
}
