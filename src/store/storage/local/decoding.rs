//! From a frame of the log to its event and its content. An error names the place in the log.

use crate::error::Result;
use crate::event::codec::{self, Record};
use crate::event::fact::Erasure;
use crate::event::snapshot::PartRef;
use crate::event::{Event, content};
use crate::ids::Revision;
use crate::log::frame::Frame;
use crate::log::segments::Segments;
use crate::log::window::Window;

pub(super) fn decode(segments: &Segments, frame: &Frame) -> Result<Event> {
    codec::decode(frame).map_err(|error| error.at(segments.place(frame.location)))
}

/// The content of the event in `frame`, which has `revision`, less what `erasures` cover.
pub(super) fn unpack(
    segments: &Segments,
    (frame, window): (&Frame, &mut Window),
    revision: Revision,
    erasures: &[Erasure],
) -> Result<Vec<Option<String>>> {
    let body = segments.sound(frame.location, frame.body(window))?;
    let unpacked = Record::of(frame).and_then(|record| content::unpack(&record.parts, body));
    let mut parts = unpacked.map_err(|cause| segments.damage(frame.location, cause))?;
    for (index, part) in parts.iter_mut().enumerate() {
        part.take_if(|_| erasures.iter().any(|it| it.covers(PartRef { revision, index })));
    }
    Ok(parts)
}
