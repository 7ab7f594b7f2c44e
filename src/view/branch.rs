//! A branch that a rewind has left behind.

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::ids::Revision;
use crate::projection::branches::LeftBehind;

/// A version of the conversation that a rewind has left behind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Branch {
    /// Its last revision. Read the session as of this to show it, or rewind to this to switch to it.
    pub revision: Revision,
    /// The last message that it shares with the present transcript, or 0.
    pub shared: Revision,
    /// Its first message after that.
    pub first: Revision,
    /// When it last changed.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub time: DateTime<Utc>,
}

impl From<LeftBehind> for Branch {
    fn from(LeftBehind { last, time_ms, shared, first }: LeftBehind) -> Self {
        Self { revision: last, shared, first, time: super::time(time_ms) }
    }
}
