//! Taking up a published index, once it has proved to be of this very log.

use parking_lot::Mutex;

use super::checkpoint::{Checkpoint, Witness};
use super::{Index, Offsets, Shelf};
use crate::error::{Error, Result};
use crate::event::codec::Record;
use crate::ids::Sequence;
use crate::log::disk::Disk;
use crate::log::segments::Segments;

impl Index {
    /// Takes up where the index that was published in `disk` left off. `None` if there is none, and
    /// an error unless it was derived from this very log.
    pub(crate) fn resume(disk: &dyn Disk, segments: &Segments) -> Result<Option<Self>> {
        let Some((shelf, Checkpoint { id, segments: count, tally, store })) = Shelf::open(disk)?
        else {
            return Ok(None);
        };
        if id != segments.store() {
            return Err(Error::stale_index("the index is of another store"));
        }
        let mut index = Mutex::new(Self::on(shelf, tally, store));
        let find = |witness: Witness| {
            let offsets = Offsets::of(&index, segments, witness.sequence).ok()?;
            let (frame, mut window) = offsets.frame(segments, witness.sequence, 0).ok()?;
            let is_sound =
                Some(witness) != tally.last || matches!(frame.body(&mut window), Ok(Ok(_)));
            (is_sound && Record::of(&frame).ok()?.chain == witness.chain)
                .then_some((offsets, frame))
        };
        let is_other = |witness| Some(witness) != tally.last && find(witness).is_none();
        let last = tally.last.and_then(find).filter(|_| !tally.last_salted.is_some_and(is_other));
        let Some((offsets, last)) =
            last.filter(|_| !has_lost_a_file(segments, &tally.covered(segments), count))
        else {
            return Err(Error::stale_index("the index knows events that the log does not hold"));
        };
        index.get_mut().position = last.end();
        index.get_mut().offsets = offsets.up_to(last.stamp.sequence);
        Ok(Some(index.into_inner()))
    }
}

/// Another count of segments than the index knew can also mean that some have been joined.
fn has_lost_a_file(segments: &Segments, all: &[Sequence], count: usize) -> bool {
    let ends_early = |pair: &[Sequence]| {
        segments.sealed_at(pair[0]).is_ok_and(|next| next.is_some_and(|next| next < pair[1]))
    };
    all.len() != count && all.windows(2).any(ends_early)
}
