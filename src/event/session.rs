//! The stored facts of a session as a whole: what it is called, and where it was forked from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Hash;
use super::snapshot::Snapshot;
use crate::ids::{Cycle, Revision, SessionId, SessionKey};

pub(crate) type Labels = BTreeMap<String, String>;

/// Each field that is `None` leaves the session's as it was.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Described {
    /// Whether the session now has a title, which is this event's content.
    pub has_title: Option<bool>,
    pub owner: Option<String>,
    pub labels: Option<Labels>,
    pub parent: Option<SessionKey>,
}

/// The last event that a fork shares with its source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ForkPoint {
    pub id: SessionId,
    pub key: SessionKey,
    pub revision: Revision,
    pub chain: Hash,
}

/// A fork's first event. Its revision follows that of the fork point.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Forked {
    pub from: ForkPoint,
    pub snapshot: Snapshot,
    pub cycle: Cycle,
    pub compactions: u64,
    pub compacted_ms: Option<i64>,
    /// The source's last erasure, or this event if that came after the fork point.
    pub erased: Revision,
    pub owner: Option<String>,
}
