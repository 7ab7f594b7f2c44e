//! The event index: where each revision of a session is, kept in runs of a few bytes an event.

use serde::{Deserialize, Serialize};

use crate::ids::Revision;
use crate::log::{Location, varint};

const LENGTH: u64 = 128;
const OFFSET_BITS: u32 = 32;

/// The number of the run that holds `revision`, and its place in that run.
pub(crate) fn place(revision: Revision) -> (u64, usize) {
    let index = revision.previous().0;
    (index / LENGTH, (index % LENGTH) as usize)
}

/// Each location as its distance from the one before. 0 stands for an event that was lost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Run {
    pub steps: Vec<u8>,
    last: u64,
}

impl Run {
    pub(crate) fn push(&mut self, location: Option<Location>) {
        let packed =
            location.map_or(self.last, |it| (it.segment as u64) << OFFSET_BITS | it.offset);
        varint::put(&mut self.steps, packed.wrapping_sub(self.last));
        self.last = packed;
    }
}

pub(crate) fn locations(mut steps: &[u8]) -> Vec<Option<Location>> {
    let mut packed = 0u64;
    let unpack = |step| {
        packed = packed.wrapping_add(step);
        let (segment, offset) =
            ((packed >> OFFSET_BITS) as usize, packed & ((1 << OFFSET_BITS) - 1));
        (step != 0).then_some(Location { segment, offset })
    };
    std::iter::from_fn(|| varint::take(&mut steps)).map(unpack).collect()
}
