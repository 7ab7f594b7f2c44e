//! Replacing sealed segments by copies with less in them: the one exception to append-only.
//! The writer goes on appending meanwhile.
//!
//! Where the disk has no room for a whole copy, the segment is taken apart from its end. Its last
//! commits are copied into a segment of their own, and it is cut short before them. That frees the
//! room for the next piece.

use std::collections::BTreeSet;

use super::Position;
use super::frame::{Frame, Payload, Stamp, set_alone};
use super::scan::Scan;
use super::segment::{Draft, HEADER_BYTES, Header, REWRITING, sync_names};
use super::segments::Segments;
use super::window::SEQUENTIAL;
use super::writer::write_seal;
use crate::error::{ErrorCode, IoContext, Result};
use crate::ids::Sequence;

/// Each piece wastes a part of a block. Small ones could use up the last room, and leave none for
/// a larger prune, so each cuts at least this much from a large segment.
const LEAST_PIECE_BYTES: u64 = 64 << 10;

/// Says which frames change, and how.
pub(crate) trait Editor {
    fn fate(&self, frame: &Frame) -> Result<Fate>;
    /// Asked of each frame whose fate is [`Fate::Edit`] or [`Fate::Empty`].
    fn edit(&self, frame: &Frame, body: &[u8]) -> Result<Payload>;
    /// Whether the frame becomes a commit by itself, since others of its commit may be removed.
    fn sets_alone(&self, frame: &Frame) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Keep,
    Edit,
    /// An edit that keeps nothing of the body, and so may be made to a damaged one.
    Empty,
    Remove,
}

/// An event, and its offset in its segment.
pub(crate) type Placed = (Sequence, u64);

pub(crate) struct Rewriter<'a> {
    pub segments: &'a Segments,
    pub editor: &'a dyn Editor,
    /// Is told of each new segment, and of the events in it.
    pub installed: &'a dyn Fn(Header, &[Placed]),
    /// Is called when the disk is short of room.
    pub make_room: &'a dyn Fn() -> Result<()>,
    /// Neighbours are joined for as long as they have no more bytes than this together.
    pub most_bytes: u64,
}

/// Reads the facts of a segment's events before `end`, and all content that an edit would keep a
/// part of. If that fails, so would its rewrite.
pub(crate) fn check(
    segments: &Segments,
    segment: Sequence,
    end: Sequence,
    editor: &dyn Editor,
) -> Result<()> {
    // The header that we hold may be sound where that on the disk no longer is.
    Header::read(&**segments.disk(), segment)?;
    let until = segments.after(segment).map_or(end, |next| next.min(end));
    let mut scan = Scan::new(segments, Position::first_in(segment), until)?;
    while let Some(frame) = scan.next()? {
        if editor.fate(&frame)? == Fate::Edit {
            editor.edit(&frame, scan.body(&frame)?)?;
        }
    }
    Ok(())
}

/// A rewrite that was interrupted can leave a segment whose name is not durable, or that has a copy
/// of events which belong to the next one. This puts both right.
pub(crate) fn settle(segments: &Segments, make_room: &dyn Fn() -> Result<()>) -> Result<()> {
    sync_names(&**segments.disk())?;
    for pair in segments.all().windows(2) {
        if segments.sealed_at(pair[0])? != Some(pair[1]) {
            let mut scan = Scan::new(segments, Position::first_in(pair[0]), pair[1])?;
            while scan.next()?.is_some() {}
            make_room().and_then(|()| cut(segments, scan.position()))?;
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

impl Rewriter<'_> {
    /// Makes the editor's changes to these segments, which must be sealed, and then joins them with
    /// their neighbours if they are small.
    pub(crate) fn rewrite(&self, affected: &BTreeSet<Sequence>) -> Result<()> {
        // One that does not fit waits for the room that the others give back.
        let (mut waiting, mut done) = (Vec::new(), Ok(()));
        for &segment in affected {
            let start = Position::first_in(segment);
            let until = self.segments.after(segment).unwrap_or(segment);
            if self.changes(start, until)? {
                match self.copy(start, until) {
                    Err(error) if error.is_disk_full() => waiting.push((start, until)),
                    copied => copied?,
                }
            }
        }
        if waiting.is_empty() {
            return affected.iter().try_for_each(|it| self.join(self.segments.holding(*it)));
        }
        (self.make_room)()?;
        for (start, until) in waiting {
            match self.copy_in_pieces(start, until) {
                Err(error) if error.is_disk_full() => done = Err(error),
                copied => copied?,
            }
        }
        done
    }

    fn changes(&self, start: Position, until: Sequence) -> Result<bool> {
        let mut scan = Scan::new(self.segments, start, until)?;
        while let Some(frame) = scan.next()? {
            if self.editor.fate(&frame)? != Fate::Keep {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes one segment of `segment` and of those beside it that fit in with it.
    fn join(&self, segment: Sequence) -> Result<()> {
        let (segments, mut bytes) = (self.segments, self.segments.length(segment)?);
        let mut fits = |neighbour: &Sequence| {
            let sum = segments.length(*neighbour).ok().map(|length| bytes + length);
            sum.filter(|sum| *sum <= self.most_bytes).inspect(|sum| bytes = *sum).is_some()
        };
        let mut group = BTreeSet::from([segment]);
        let earlier = std::iter::successors(segments.before(segment), |it| segments.before(*it));
        group.extend(earlier.take_while(&mut fits));
        let later = std::iter::successors(segments.after(segment), |it| segments.after(*it));
        group.extend(later.take_while(|it| segments.after(*it).is_some() && fits(it)));
        let (Some(first), Some(&last)) = (group.pop_first(), group.last()) else { return Ok(()) };
        // Nothing depends on this, so a full disk or a damaged neighbour only leaves them apart.
        let until = segments.after(last).unwrap_or(last);
        match self.draft(Position::first_in(first), until) {
            Ok((draft, offsets)) => self.install(&draft, &offsets)?,
            Err(cause) if cause.is_disk_full() || cause.code() == ErrorCode::Damaged => {
                return Ok(());
            }
            Err(cause) => return Err(cause),
        }
        // Oldest first, so that none is ever left without the one that its seal names.
        group.into_iter().try_for_each(|it| segments.remove(it))
    }

    fn copy_in_pieces(&self, start: Position, until: Sequence) -> Result<()> {
        // Where each commit starts, and about how many bytes are kept before it.
        let (mut commits, mut kept, mut first_change) = (vec![(start, 0)], 0, until);
        let mut scan = Scan::new(self.segments, start, until)?;
        while let Some(frame) = scan.next()? {
            if frame.stamp.starts_commit && frame.start() != start {
                commits.push((frame.start(), kept));
            }
            let fate = self.editor.fate(&frame)?;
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
            match self.copy(from, until) {
                Ok(()) => {
                    if from != start {
                        cut(self.segments, from)?;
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

    /// Installs what is left of the events from `start` up to `until` as a segment. It replaces
    /// their own if `start` is the start of that. After a full disk, nothing has changed.
    fn copy(&self, start: Position, until: Sequence) -> Result<()> {
        let (draft, offsets) = self.draft(start, until)?;
        self.install(&draft, &offsets)
    }

    fn install(&self, draft: &Draft<'_>, offsets: &[Placed]) -> Result<()> {
        self.segments.replace(draft).inspect(|()| (self.installed)(draft.header, offsets))
    }

    fn draft(&self, start: Position, until: Sequence) -> Result<(Draft<'_>, Vec<Placed>)> {
        let (segments, source) = (self.segments, start.location.segment);
        let mut old = segments.header(source)?;
        // Until these are removed, the copy ends where the first of them starts.
        let mut joined = Vec::new();
        let later = std::iter::successors(segments.after(source), |it| segments.after(*it));
        for segment in later.take_while(|it| *it < until) {
            old.generation = old.generation.max(segments.header(segment)?.generation);
            joined.push(segment);
        }
        let header =
            Header { first: start.next, generation: old.generation.wrapping_add(1), ..old };
        let (path, mut offsets) = (segments.path(source), Vec::new());
        let mut scan = Scan::new(segments, start, until)?;
        let draft = Draft::write(&**segments.disk(), REWRITING, header, |file| {
            let (mut offset, mut next, mut out) = (HEADER_BYTES as u64, start.next, Vec::new());
            while let Some(frame) = scan.next()? {
                let fate = self.editor.fate(&frame)?;
                if fate == Fate::Remove {
                    continue;
                }
                fill(next, frame.stamp.sequence, &joined, &mut out);
                let at = out.len();
                offsets.push((frame.stamp.sequence, offset + at as u64));
                next = frame.end().next;
                if fate == Fate::Edit {
                    self.editor.edit(&frame, scan.body(&frame)?)?.encode(frame.stamp, &mut out);
                } else if fate == Fate::Empty {
                    let body = frame.unchecked_body(scan.window()).or_cannot("read", &path)?;
                    self.editor.edit(&frame, body)?.encode(frame.stamp, &mut out);
                } else {
                    // Copied unchecked: damage to other content stays as it is, and stays visible.
                    let length = (frame.end().location.offset - frame.location.offset) as usize;
                    let bytes = scan.window().get(frame.location.offset, length);
                    out.extend_from_slice(bytes.or_cannot("read", &path)?);
                }
                if self.editor.sets_alone(&frame) {
                    set_alone(&mut out[at..]);
                }
                if out.len() >= SEQUENTIAL {
                    // An append's sync waits behind whatever the disk has been given.
                    let written = file.write(offset, &out).and_then(|()| file.sync());
                    written.or_cannot("rewrite", &path)?;
                    offset += out.len() as u64;
                    out.clear();
                }
            }
            fill(next, until, &joined, &mut out);
            Payload::seal().encode(Stamp::alone(until), &mut out);
            file.write(offset, &out).or_cannot("rewrite", &path)
        })?;
        Ok((draft, offsets))
    }
}

/// Fillers for the numbers from `from` up to `until`. None spans one of `breaks`, which are sorted.
fn fill(mut from: Sequence, until: Sequence, breaks: &[Sequence], out: &mut Vec<u8>) {
    while from < until {
        let next_break = breaks.get(breaks.partition_point(|it| *it <= from));
        let end = next_break.map_or(until, |it| until.min(*it));
        Payload::filler(end.0 - from.0).encode(Stamp::alone(from), out);
        from = end;
    }
}
