//! Replacing a sealed segment by a copy with less in it: the one exception to append-only.
//!
//! Where the disk has no room for the whole copy, the segment is taken apart from its end. Its last
//! commits are copied into a segment of their own, and it is cut short before them. That frees the
//! room for the next piece.

use super::Position;
use super::frame::{Frame, Payload, Stamp};
use super::scan::Scan;
use super::segment::{self, HEADER_BYTES, Header, Segments};
use super::window::SEQUENTIAL;
use super::writer::write_seal;
use crate::error::{Error, IoContext, Result};
use crate::ids::Sequence;

/// Each piece wastes a part of a block. Small ones could use up the last room, and leave none for
/// a larger prune, so each cuts at least this much from a large segment.
const LEAST_PIECE_BYTES: u64 = 64 << 10;

/// Says which frames change, and how.
pub(crate) trait Editor {
    fn fate(&self, frame: &Frame) -> Result<Fate>;
    /// Asked of each frame whose fate is [`Fate::Edit`] or [`Fate::Empty`].
    fn edit(&self, frame: &Frame, body: &[u8]) -> Result<Payload>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Keep,
    Edit,
    /// An edit that keeps nothing of the body, and so may be made to a damaged one.
    Empty,
    Remove,
}

/// What has to be done to which segments.
pub(crate) struct Plan {
    /// Where each that changes starts, and the sequence number at which it ends.
    changed: Vec<(Position, Sequence)>,
    /// The ends of those that a crash has left with a piece copied out, but not cut off.
    uncut: Vec<Position>,
}

/// Reads the facts of every event before `end`, and all content that an edit would keep a part of.
/// If that fails, so would the rewrite, or the fold after it.
pub(crate) fn plan(segments: &Segments, end: Sequence, editor: &dyn Editor) -> Result<Plan> {
    let mut plan = Plan { changed: Vec::new(), uncut: Vec::new() };
    for (index, header) in segments.each() {
        let following = segments.header(index + 1).map(|next| next.first).filter(|it| *it <= end);
        let until = following.unwrap_or(end);
        let start = segments.start_before(header.first);
        let (mut scan, mut changes) = (Scan::new(segments, start, until)?, false);
        while let Some(frame) = scan.next()? {
            let fate = editor.fate(&frame)?;
            if fate == Fate::Edit {
                editor.edit(&frame, scan.body(&frame)?)?;
            }
            changes |= fate != Fate::Keep;
        }
        if changes {
            plan.changed.push((start, until));
        }
        if following.is_some() && !ends_with_seal(segments, &mut scan)? {
            plan.uncut.push(scan.position());
        }
    }
    Ok(plan)
}

fn ends_with_seal(segments: &Segments, scan: &mut Scan<'_>) -> Result<bool> {
    let (at, mut seal) = (scan.position(), Vec::new());
    Payload::seal().encode(Stamp::alone(at.next), &mut seal);
    let rest = scan.window().get(at.location.offset, seal.len() + 1);
    Ok(rest.or_cannot("read", &segments.path(at.location.segment))? == seal)
}

impl Plan {
    /// Each segment that changes must be sealed by now. `segments` is outdated afterwards.
    pub(crate) fn carry_out(self, segments: &Segments, editor: &dyn Editor) -> Result<()> {
        self.uncut.into_iter().try_for_each(|end| cut(segments, end))?;
        // One that does not fit waits for the room that the others give back.
        let (mut waiting, mut done) = (Vec::new(), Ok(()));
        for (start, until) in self.changed {
            match copy(segments, start, until, editor) {
                Err(error) if error.is_disk_full() => waiting.push((start, until)),
                copied => copied?,
            }
        }
        for (start, until) in waiting {
            match copy_in_pieces(segments, start, until, editor) {
                Err(error) if error.is_disk_full() => done = Err(error),
                copied => copied?,
            }
        }
        done
    }
}

fn copy_in_pieces(
    segments: &Segments,
    start: Position,
    until: Sequence,
    editor: &dyn Editor,
) -> Result<()> {
    // Where each commit starts, and about how many bytes are kept before it.
    let (mut commits, mut kept, mut first_change) = (vec![(start, 0)], 0, until);
    let mut scan = Scan::new(segments, start, until)?;
    while let Some(frame) = scan.next()? {
        if frame.stamp.starts_commit && frame.start() != start {
            commits.push((frame.start(), kept));
        }
        let fate = editor.fate(&frame)?;
        kept += match fate {
            Fate::Keep | Fate::Edit => frame.end().location.offset - frame.location.offset,
            Fate::Empty => frame.record.len() as u64,
            Fate::Remove => 0,
        };
        if fate != Fate::Keep {
            first_change = first_change.min(frame.stamp.sequence);
        }
    }
    let mut end = scan.position().location.offset;
    drop(scan);
    let least = LEAST_PIECE_BYTES.min(end / 8);
    let (mut until, mut room) = (until, kept);
    while first_change < until {
        let latest = commits.iter().rposition(|(at, _)| at.location.offset + least <= end);
        let latest = latest.unwrap_or(0);
        let index = commits.partition_point(|(_, before)| kept - before > room).min(latest);
        let (from, before) = commits[index];
        match copy(segments, from, until, editor) {
            Ok(()) => {
                if from != start {
                    cut(segments, from)?;
                }
                commits.truncate(index);
                room = room.max(kept - before).saturating_mul(2);
                (until, end, kept) = (from.next, from.location.offset, before);
            }
            Err(error) if error.is_disk_full() && index < latest && kept > before => {
                room = (kept - before) / 2;
            }
            Err(error) if error.is_disk_full() => {
                let (first, last, bytes) = (from.next, until.0 - 1, kept - before);
                let need =
                    format_args!("events {first} to {last} need {bytes} bytes for their copy");
                return Err(error.at(need));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Ends a segment at `end`, where the one after it starts.
fn cut(segments: &Segments, end: Position) -> Result<()> {
    let (file, at) = (segments.open_for_writing(end.location.segment)?, end.location);
    // First, since some file systems need room even to write over what is there.
    file.truncate(at.offset).or_cannot("truncate", &segments.path(at.segment))?;
    write_seal(segments, &*file, end)
}

/// Installs what is left of the events from `start` up to `until` as a segment. It replaces their
/// own if `start` is the start of that.
fn copy(segments: &Segments, start: Position, until: Sequence, editor: &dyn Editor) -> Result<()> {
    let (source, mut scan) = (start.location.segment, Scan::new(segments, start, until)?);
    let old = segments.header(source).ok_or_else(|| Error::stale_index("no such segment"))?;
    let header = Header { first: start.next, generation: old.generation.wrapping_add(1), ..old };
    let path = segments.path(source);
    let installed = segment::install(&**segments.disk(), header, |file| {
        let (mut offset, mut next, mut out) = (HEADER_BYTES as u64, start.next, Vec::new());
        while let Some(frame) = scan.next()? {
            let fate = editor.fate(&frame)?;
            if fate == Fate::Remove {
                continue;
            }
            fill(next, frame.stamp.sequence, &mut out);
            next = frame.end().next;
            if fate == Fate::Edit {
                editor.edit(&frame, scan.body(&frame)?)?.encode(frame.stamp, &mut out);
            } else if fate == Fate::Empty {
                let body = frame.unchecked_body(scan.window()).or_cannot("read", &path)?;
                editor.edit(&frame, body)?.encode(frame.stamp, &mut out);
            } else {
                // Copied unchecked: damage to other content stays as it is, and stays visible.
                let length = (frame.end().location.offset - frame.location.offset) as usize;
                let bytes = scan.window().get(frame.location.offset, length);
                out.extend_from_slice(bytes.or_cannot("read", &path)?);
            }
            if out.len() >= SEQUENTIAL {
                file.write(offset, &out).or_cannot("rewrite", &path)?;
                offset += out.len() as u64;
                out.clear();
            }
        }
        fill(next, until, &mut out);
        Payload::seal().encode(Stamp::alone(until), &mut out);
        file.write(offset, &out).or_cannot("rewrite", &path)
    });
    installed.map(|_| segments.forget(source))
}

fn fill(from: Sequence, until: Sequence, out: &mut Vec<u8>) {
    if from < until {
        Payload::filler(until.0 - from.0).encode(Stamp::alone(from), out);
    }
}
