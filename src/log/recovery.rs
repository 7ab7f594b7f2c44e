//! Finding where the log ends, and telling a torn tail from damage.
//!
//! The sectors of an unsynced commit reach the disk in any order, so a good frame after a bad one
//! proves nothing by itself. What counts is a later frame which says that the log had been synced
//! past the bad one. `docs/format.md` has the decision table.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use super::Position;
use super::disk::Disk;
use super::frame::{Fault, Frame};
use super::segments::Segments;
use super::window::{SEQUENTIAL, Window};
use crate::error::{IoContext, Result};
use crate::ids::Sequence;

/// How the last segment ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tail {
    /// After the last whole commit.
    pub end: Position,
    /// No frame says that the bytes from this offset to `end` were synced.
    pub unproven_from: u64,
    /// How far past `end` there are bytes other than zero.
    pub torn_bytes: u64,
}

/// How far whole commits run on from a position, and what stopped them.
struct Run {
    end: Position,
    unproven_from: u64,
    stop: Stop,
}

enum Stop {
    Seal,
    Fault(Position, Fault),
}

/// Which later frames show that a faulty one had reached the disk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// The frames that vouch for it. This is how a writer decides.
    Acknowledged,
    /// Also any that starts a later commit, so that salvage keeps all that can be read.
    Readable,
}

/// What a fault in the last segment amounts to.
pub(crate) enum Verdict {
    /// A live writer has finished the frame while we were looking.
    Finished,
    /// The log had been durable up to this event.
    Damage { synced: Sequence },
    /// The log ends before the commit, of which this many bytes are there.
    Torn { bytes: u64 },
}

/// Lists the segments and finds the end of the log, changing nothing. `resume` is asked for a
/// position up to which the log is known to be sound, and for whatever the caller knows of it there.
pub(crate) fn survey<T>(
    disk: &Arc<dyn Disk>,
    mut resume: impl FnMut(&Segments) -> Result<(Position, T)>,
) -> Result<(Segments, Tail, T)> {
    let mut sealed_at = None;
    loop {
        let segments = Segments::list(disk.clone())?;
        let (known, resumed) = resume(&segments)?;
        let last = segments.start_before(Sequence(u64::MAX));
        let from = if known.location > last.location { known } else { last };
        // With the headers read first, whatever is missing from these segments was removed by an
        // intent that stands before the end.
        let headers = segments.headers_from(known.location.segment);
        match headers.and_then(|_| find_end(&segments, from)) {
            Ok(Ok(tail)) => return Ok((segments.ending_at(tail.end.next), tail, resumed)),
            Ok(Err(seal)) if sealed_at == Some(seal.next) => {
                let cause = format!("the segment from event {} is missing", seal.next);
                return Err(segments.damage(seal.location, cause));
            }
            // A live writer has moved on to a new segment, or rewritten this one.
            Ok(Err(seal)) => sealed_at = Some(seal.next),
            Err(error) if error.is_stale_index() => {}
            Err(error) => return Err(error),
        }
    }
}

/// The inner error is the position of a seal, which says that the segment is not the last.
fn find_end(segments: &Segments, from: Position) -> Result<Result<Tail, Position>> {
    let path = segments.path(from.location.segment);
    let mut window = segments.window(from.location.segment, SEQUENTIAL)?;
    let Run { end, unproven_from, stop } = run(&mut window, from).or_cannot("read", &path)?;
    let Stop::Fault(at, fault) = stop else { return Ok(Err(end)) };
    let verdict = judge(&mut window, at, end, Reach::Acknowledged).or_cannot("read", &path)?;
    let torn_bytes = match verdict {
        Verdict::Damage { .. } => return Err(segments.damage(at.location, fault)),
        Verdict::Finished => 0,
        Verdict::Torn { bytes } => bytes,
    };
    Ok(Ok(Tail { end, unproven_from, torn_bytes }))
}

fn run(window: &mut Window, from: Position) -> io::Result<Run> {
    let mut unproven = VecDeque::new();
    let (mut position, mut proven) = (from, from);
    let mut stop = loop {
        match Frame::read_next(window, position)? {
            Err(fault) => break Stop::Fault(position, fault),
            Ok(frame) if frame.is_seal() => break Stop::Seal,
            Ok(mut frame) => {
                let synced = frame.stamp.synced;
                while let Some(old) = unproven.front().map(Frame::end) {
                    if old.last() > synced {
                        break;
                    }
                    proven = old;
                    unproven.pop_front();
                }
                position = frame.end();
                frame.record = Vec::new();
                unproven.push_back(frame);
            }
        }
    };
    // Only bodies that were never known to be synced can be torn, so only those are read.
    let mut end = proven;
    for frame in unproven {
        if let Err(fault) = frame.body(window)?
            && !matches!(stop, Stop::Seal)
        {
            stop = Stop::Fault(frame.start(), fault);
            break;
        }
        if frame.stamp.ends_commit {
            end = frame.end();
        }
    }
    Ok(Run { end, unproven_from: proven.location.offset, stop })
}

/// Tells a torn tail from damage, for a `fault` in the commit that starts at `commit`.
pub(crate) fn judge(
    window: &mut Window,
    fault: Position,
    commit: Position,
    reach: Reach,
) -> io::Result<Verdict> {
    let (mut from, mut synced) = (fault.location, Sequence(0));
    while let Some(frame) = Frame::find(window, from)? {
        let is_taken = reach == Reach::Readable && frame.stamp.starts_commit;
        synced = synced.max(if is_taken { frame.start().last() } else { frame.stamp.synced });
        from = frame.search_on(window)?;
    }
    let mut again = window.fresh();
    if let Ok(frame) = Frame::read_next(&mut again, fault)?
        && frame.body(&mut again)?.is_ok()
    {
        return Ok(Verdict::Finished);
    }
    Ok(match synced >= commit.next {
        true => Verdict::Damage { synced },
        false => Verdict::Torn { bytes: written_extent(window, commit.location.offset)? },
    })
}

/// The distance from `from` to just past the last byte that is not zero.
fn written_extent(window: &mut Window, from: u64) -> io::Result<u64> {
    let (mut offset, mut extent) = (from, 0);
    loop {
        let bytes = window.rest(offset)?;
        if bytes.is_empty() {
            return Ok(extent);
        }
        // The fold vectorises, and nearly all that is read here is zero fill.
        if bytes.iter().fold(0, |all, byte| all | byte) != 0 {
            let zeros = bytes.iter().rev().take_while(|byte| **byte == 0).count();
            extent = offset - from + (bytes.len() - zeros) as u64;
        }
        offset += bytes.len() as u64;
    }
}
