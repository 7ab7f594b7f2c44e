//! The log: checksummed frames in append-only segment files. It knows only bytes.
//!
//! Sequence numbers run without a break from the first segment to the last, so a missing frame or
//! file is always noticed. What is removed on purpose leaves a filler frame in its place.
//! `docs/format.md` gives the layout.

pub(crate) mod disk;
pub(crate) mod frame;
pub(crate) mod recovery;
pub(crate) mod rewrite;
pub(crate) mod scan;
pub(crate) mod segment;
pub(crate) mod segments;
pub(crate) mod varint;
pub(crate) mod window;
pub(crate) mod writer;

use crate::ids::Sequence;

/// Where a frame starts. It holds only until its segment is rewritten, so events never record one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Location {
    /// The first sequence number of its segment.
    pub segment: Sequence,
    pub offset: u64,
}

/// A point between two frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub location: Location,
    /// The sequence number of the frame that follows.
    pub next: Sequence,
}

impl Position {
    pub(crate) const START: Self = Self::first_in(Sequence(1));

    pub(crate) const fn first_in(segment: Sequence) -> Self {
        let location = Location { segment, offset: segment::HEADER_BYTES as u64 };
        Self { location, next: segment }
    }

    /// The sequence number of the frame before this point.
    pub(crate) fn last(self) -> Sequence {
        Sequence(self.next.0.saturating_sub(1))
    }
}
