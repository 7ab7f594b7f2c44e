//! From an event's sequence number to its frame. Each generation of a segment has offsets of its
//! own, so a rewrite voids nothing else in the index.

use std::sync::Arc;

use parking_lot::Mutex;

use super::open_run::OpenRun;
use super::{Index, keys, run};
use crate::error::{Error, Result};
use crate::ids::Sequence;
use crate::log::disk::DiskFile;
use crate::log::frame::Frame;
use crate::log::rewrite::Placed;
use crate::log::scan::Scan;
use crate::log::segment::Header;
use crate::log::segments::Segments;
use crate::log::window::{ONE_FRAME, Window};
use crate::log::{Location, Position};

/// One run of offsets, together with the file that they are in.
pub(crate) struct Offsets {
    segment: Header,
    file: Arc<dyn DiskFile>,
    number: u64,
    offsets: Vec<Option<u64>>,
}

impl Index {
    /// Takes all the offsets of a sealed segment.
    pub(crate) fn add_offsets(&mut self, segment: Header, events: &[Placed]) {
        let mut open = OpenRun::default();
        events.iter().for_each(|event| open.push(segment, *event, &mut self.waiting));
        open.copy_to(&mut self.waiting);
    }

    fn offsets(&self, segment: Header, number: u64) -> Result<Vec<Option<u64>>> {
        if let Some(offsets) = self.offsets.offsets_of(segment, number) {
            return Ok(offsets);
        }
        Ok(run::numbers(&self.get(&keys::offsets(&segment, number))?.unwrap_or_default()))
    }
}

fn missing() -> Error {
    Error::stale_index("the index knows an event that the log does not hold")
}

impl Offsets {
    /// As far as the index has them.
    fn near(index: &Mutex<Index>, segments: &Segments, sequence: Sequence) -> Result<Self> {
        let ((segment, file), number) =
            (segments.file(segments.holding(sequence))?, run::place(sequence.0).0);
        let mut offsets = index.lock().offsets(segment, number)?;
        // A segment that has been cut short keeps the offsets of what it held.
        let next = segments.after(segment.first).map(|next| run::place(next.0));
        offsets.truncate(next.filter(|it| it.0 == number).map_or(usize::MAX, |it| it.1));
        Ok(Self { segment, file, number, offsets })
    }

    /// Those that hold the event. If its segment has been rewritten since the index was made, they
    /// are read from that segment.
    pub(crate) fn of(index: &Mutex<Index>, segments: &Segments, event: Sequence) -> Result<Self> {
        let found = Self::near(index, segments, event)?;
        if found.holds(event) {
            return Ok(found);
        }
        let first = found.segment.first;
        let until = segments.after(first).ok_or_else(missing)?;
        let (mut scan, mut events) =
            (Scan::new(segments, Position::first_in(first), until)?, vec![]);
        while let Some(frame) = scan.next()? {
            events.push((frame.stamp.sequence, frame.location.offset));
        }
        if segments.header(first)? == found.segment {
            index.lock().add_offsets(found.segment, &events);
        }
        Some(Self::near(index, segments, event)?).filter(|it| it.holds(event)).ok_or_else(missing)
    }

    /// Where to start reading, to meet the first event from `sequence` on.
    pub(crate) fn start(
        index: &Mutex<Index>,
        segments: &Segments,
        sequence: Sequence,
    ) -> Result<Position> {
        let found = Self::near(index, segments, sequence)?;
        let at = |offset| Location { segment: found.segment.first, offset };
        Ok(match found.span(sequence) {
            Some((offset, _)) => Position { location: at(offset), next: sequence },
            None => Position::first_in(found.segment.first),
        })
    }

    /// The part of this run that ends with `last`, to go on from there.
    pub(super) fn up_to(&self, last: Sequence) -> OpenRun {
        OpenRun::resumed(self.segment, self.number, &self.offsets, run::place(last.0).1 + 1)
    }

    pub(crate) fn holds(&self, event: Sequence) -> bool {
        self.span(event).is_some()
    }

    /// The event's offset, and the bytes up to the next event if that is known.
    fn span(&self, event: Sequence) -> Option<(u64, Option<u64>)> {
        let (number, index) = run::place(event.0);
        let offset = (*self.offsets.get(index).filter(|_| number == self.number)?)?;
        let next = self.offsets.get(index + 1).copied().flatten();
        Some((offset, next.and_then(|next| next.checked_sub(offset))))
    }

    /// The event's frame, and the window through which to read its body. One read takes in both,
    /// unless they have more than `most_bytes`.
    pub(crate) fn frame(
        &self,
        segments: &Segments,
        event: Sequence,
        most_bytes: usize,
    ) -> Result<(Frame, Window)> {
        let (offset, bytes) = self.span(event).ok_or_else(missing)?;
        let bytes = bytes.filter(|it| *it <= most_bytes as u64).map_or(ONE_FRAME, |it| it as usize);
        let mut window = Window::new(self.file.clone(), bytes);
        let at =
            Position { location: Location { segment: self.segment.first, offset }, next: event };
        Ok((segments.sound(at.location, Frame::read_next(&mut window, at))?, window))
    }
}
