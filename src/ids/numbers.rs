//! The numbers that identify events, cycles and flushes, and ranges of revisions.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

macro_rules! number {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[serde(transparent)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = std::num::ParseIntError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    };
}

number! {
    /// An event's place in its session, counted from 1. The private events of a flush have
    /// revisions too. Revision 0 is the session before its first event.
    Revision
}

number! {
    /// The number of a cycle: the part of a session from one compaction or reset to the next, which
    /// gets at most one completed flush. A rewind across a compaction or a reset starts one too.
    /// The first is 0, and the number never goes down.
    Cycle
}

number! {
    /// The id of a flush within its session. It is the revision at which the flush began.
    FlushId
}

number! {
    /// A sequence number: an event's place in the whole store, across all sessions, counted from 1.
    Sequence
}

impl Revision {
    pub(crate) fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    pub(crate) fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

impl FlushId {
    pub(crate) fn revision(self) -> Revision {
        Revision(self.0)
    }
}

/// The sequence number of a session's first event. A key used again after a prune gets a new one.
pub(crate) type SessionId = Sequence;

/// The first and the last of some revisions.
pub(crate) type Stretch = (Revision, Revision);

/// Sorted, with those that touch joined.
pub(crate) fn joined(stretches: impl IntoIterator<Item = Stretch>) -> Vec<Stretch> {
    let mut stretches: Vec<_> = stretches.into_iter().collect();
    stretches.sort_unstable();
    stretches.dedup_by(|later, earlier| {
        let touches = later.0 <= earlier.1.next();
        earlier.1 = if touches { earlier.1.max(later.1) } else { earlier.1 };
        touches
    });
    stretches
}
