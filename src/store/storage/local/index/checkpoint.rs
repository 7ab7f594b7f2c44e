//! Says which log the saved index was derived from, and how far.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::log::segment::{Segments, StoreId};
use crate::log::{Location, Position};
use crate::projection;
use crate::projection::store::StoreState;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    projection: u32,
    id: StoreId,
    generations: u64,
    pub last: Witness,
    /// Its salt tells this log from a copy that has gone another way, and was closed alike.
    pub last_message: Option<Witness>,
    pub store: StoreState,
}

/// A frame that the log must hold.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Witness {
    pub location: Location,
    head_checksum: u32,
}

impl Checkpoint {
    pub(crate) fn new(
        segments: &Segments,
        last: Location,
        last_message: Option<Location>,
        store: StoreState,
    ) -> Result<Self> {
        let witness = |location| {
            let head_checksum = segments.frame(location)?.0.head_checksum;
            Ok(Witness { location, head_checksum })
        };
        Ok(Self {
            projection: projection::VERSION,
            id: segments.store(),
            generations: segments.generations(),
            last: witness(last)?,
            last_message: last_message.map(witness).transpose()?,
            store,
        })
    }

    /// Where the fold goes on, if this is the log that it was made from.
    pub(crate) fn position_in(&self, segments: &Segments) -> Result<Position> {
        if (self.projection, self.id, self.generations)
            != (projection::VERSION, segments.store(), segments.generations())
        {
            return Err(Error::stale_index("the index is of another store or version"));
        }
        let find = |witness: Witness| {
            let found = segments.frame(witness.location).ok();
            found.filter(|(frame, _)| frame.head_checksum == witness.head_checksum)
        };
        if let Some((last, mut window)) = find(self.last)
            && matches!(last.body(&mut window), Ok(Ok(_)))
            && self.last_message.is_none_or(|witness| find(witness).is_some())
        {
            return Ok(last.end());
        }
        Err(Error::stale_index("the index knows events that the log does not hold"))
    }
}
