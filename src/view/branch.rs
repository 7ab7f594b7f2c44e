//! A branch that a rewind has left behind.

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::ids::Revision;
use crate::projection::branches::LeftBehind;

/// A version of the conversation that a rewind has left behind. It stays in the log, so it can be
/// shown or restored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Branch {
    /// The branch's last revision. Read the session as of this revision to show the branch, or
    /// rewind to it to switch to the branch.
    pub revision: Revision,
    /// The revision of the last message that the branch shares with the present transcript, or 0 if
    /// they share none.
    pub shared: Revision,
    /// The revision of the branch's first message after the shared ones.
    pub first: Revision,
    /// When the branch last changed.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub time: DateTime<Utc>,
}

impl From<LeftBehind> for Branch {
    fn from(LeftBehind { last, time_ms, shared, first }: LeftBehind) -> Self {
        Self { revision: last, shared, first, time: super::time(time_ms) }
    }
}
