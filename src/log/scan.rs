//! Passing over a stretch of the log that is known to be committed. Any fault in it is damage.

use super::Position;
use super::frame::Frame;
use super::segments::Segments;
use super::window::{SEQUENTIAL, Window};
use crate::error::{Error, Result};
use crate::ids::Sequence;

pub(crate) struct Scan<'a> {
    segments: &'a Segments,
    window: Window,
    position: Position,
    /// Where the segment after this one starts.
    boundary: Option<Sequence>,
    until: Sequence,
    read_ahead: usize,
}

impl<'a> Scan<'a> {
    /// Reads from `from` up to the event `until`, which is left out.
    pub(crate) fn new(segments: &'a Segments, from: Position, until: Sequence) -> Result<Self> {
        Self::reading_ahead(segments, from, until, SEQUENTIAL)
    }

    pub(crate) fn reading_ahead(
        segments: &'a Segments,
        from: Position,
        until: Sequence,
        read_ahead: usize,
    ) -> Result<Self> {
        let segment = from.location.segment;
        let boundary = segments.after(segment);
        let window = segments.window(segment, read_ahead)?;
        Ok(Self { segments, window, position: from, boundary, until, read_ahead })
    }

    pub(crate) fn position(&self) -> Position {
        self.position
    }

    /// The next frame that holds an event.
    pub(crate) fn next(&mut self) -> Result<Option<Frame>> {
        while self.position.next < self.until {
            if self.boundary == Some(self.position.next) {
                let start = self.segments.start_before(self.position.next);
                if start.next != self.position.next {
                    return Err(Error::stale_index("two segments were joined during the read"));
                }
                *self = Self::reading_ahead(self.segments, start, self.until, self.read_ahead)?;
            }
            let at = self.position.location;
            let frame =
                self.segments.sound(at, Frame::read_next(&mut self.window, self.position))?;
            if frame.is_seal() {
                let cause = format!("the segment from event {} is missing", self.position.next);
                return Err(self.segments.damage(at, cause));
            }
            self.position = frame.end();
            if !frame.is_filler() {
                return Ok(Some(frame));
            }
        }
        Ok(None)
    }

    /// The body of the frame that [`Self::next`] just returned.
    pub(crate) fn body(&mut self, frame: &Frame) -> Result<&[u8]> {
        self.segments.sound(frame.location, frame.body(&mut self.window))
    }

    pub(crate) fn window(&mut self) -> &mut Window {
        &mut self.window
    }
}
