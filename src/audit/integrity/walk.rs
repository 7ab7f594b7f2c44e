//! Passing over every frame of a log, on both sides of any damage. It knows only bytes.
//!
//! It takes no lock. A writer may rewrite a segment before the walk gets there, but it logs its
//! intent first, so the walk always goes on far enough to meet that intent. It may also join
//! segments, and the walk then takes up the joined one where it had left off.

use std::io;
use std::sync::Arc;

use super::files::{self, SegmentFile};
use super::report::{Finding, FindingKind, LogPlace};
use crate::error::{IoContext, Result};
use crate::ids::Sequence;
use crate::log::Position;
use crate::log::disk::Disk;
use crate::log::frame::{Fault, Frame};
use crate::log::recovery::{Reach, Verdict, judge};
use crate::log::segment;
use crate::log::window::Window;

pub(super) enum Step<'a> {
    /// A frame with a sound head, and its body. Sequence numbers only ever rise.
    Frame(&'a Frame, Result<&'a [u8], Fault>, LogPlace),
    /// The frames do not run on from here.
    Break(Finding),
    /// Damage that costs no frame.
    Flaw(Finding),
    /// A segment does not end where the next one starts, though no frame is lost.
    Unsealed(Finding),
}

#[derive(Default)]
pub(super) struct End {
    /// The sequence number after the last that is known to have been used.
    pub next: Sequence,
    /// An unknown number of events came after that.
    pub is_lost: bool,
    /// Where an unfinished commit starts, and its length.
    pub torn: Option<(LogPlace, u64)>,
    /// Each segment and its generation, as it was read.
    generations: Vec<(Sequence, u32)>,
    pub bytes: u64,
}

impl End {
    /// Whether this walk has found all that `earlier` did, in the same files.
    pub(super) fn extends(&self, earlier: &Self) -> bool {
        let later = self.generations.strip_prefix(&earlier.generations[..]);
        // A segment that has been cut short keeps its generation.
        later.is_some_and(|later| later.first().is_none_or(|(first, _)| *first >= earlier.next))
    }
}

struct Walk<'a> {
    disk: &'a Arc<dyn Disk>,
    reach: Reach,
    visit: &'a mut dyn FnMut(Step<'_>) -> Result<()>,
    progress: &'a mut dyn FnMut(u64, u64),
    total_bytes: u64,
    end: End,
}

pub(super) fn walk(
    disk: &Arc<dyn Disk>,
    reach: Reach,
    progress: &mut dyn FnMut(u64, u64),
    visit: &mut dyn FnMut(Step<'_>) -> Result<()>,
) -> Result<End> {
    let (mut firsts, strangers) = files::list(disk)?;
    let total_bytes = firsts.iter().filter_map(|first| files::length(&**disk, *first)).sum();
    let end = End { next: Position::START.next, ..End::default() };
    let mut walk = Walk { disk, reach, visit, progress, total_bytes, end };
    for first in strangers {
        let finding = walk.damage(first, 0, first, "the segment belongs to another store");
        (walk.visit)(Step::Flaw(finding))?;
    }
    let (mut index, mut listed_at) = (0, 0);
    while let Some(&first) = firsts.get(index) {
        let (file, until) = (SegmentFile::open(&**disk, first)?, firsts.get(index + 1).copied());
        // Asked after the opening, so that a frame of the open file is sure to start there.
        let is_joined =
            |next| SegmentFile::open(&**disk, next).is_ok_and(|following| following.is_none());
        let Some(file) = file.filter(|_| !until.is_some_and(is_joined)) else {
            firsts = files::list(disk)?.0;
            index = firsts.partition_point(|first| *first <= walk.end.next).saturating_sub(1);
            continue;
        };
        if walk.end.next < first {
            walk.missing_segment()?;
            walk.end.next = first;
        }
        index += 1;
        let is_sealed = walk.segment(&file, first, until)?;
        if is_sealed && index == firsts.len() {
            firsts = files::list(disk)?.0;
            index = firsts.partition_point(|first| *first <= walk.end.next).saturating_sub(1);
            if firsts.last().is_none_or(|last| *last < walk.end.next.max(Sequence(first.0 + 1))) {
                walk.missing_segment()?;
                walk.end.is_lost = true;
                break;
            } else if walk.end.generations[listed_at..].iter().all(|it| it.1 == 0) {
                // A writer has moved on, and there is no intent to look for.
                break;
            }
            listed_at = walk.end.generations.len();
        }
    }
    (walk.progress)(total_bytes, total_bytes);
    Ok(walk.end)
}

impl Walk<'_> {
    fn damage(&self, file: Sequence, byte: u64, next: Sequence, cause: impl ToString) -> Finding {
        Finding::new(FindingKind::Damaged, cause.to_string()).at(files::place(
            &**self.disk,
            file,
            byte,
            next,
        ))
    }

    fn missing_segment(&mut self) -> Result<()> {
        let finding = self.damage(self.end.next, 0, self.end.next, "the segment is missing");
        (self.visit)(Step::Break(finding))
    }

    /// Reads up to the event `until`, where the next segment starts. Says whether it met a seal.
    fn segment(
        &mut self,
        file: &SegmentFile,
        first: Sequence,
        until: Option<Sequence>,
    ) -> Result<bool> {
        if file.header.is_none() {
            let finding = self.damage(first, 0, first, "the segment header is damaged");
            (self.visit)(Step::Flaw(finding))?;
        }
        if until.is_none() {
            files::settle(&**self.disk, file.window().file());
        }
        self.end.generations.push((first, file.header.map_or(0, |header| header.generation)));
        let is_sealed = self.frames(file, first, until)?;
        self.end.bytes += file.length.unwrap_or(0);
        Ok(is_sealed)
    }

    fn frames(
        &mut self,
        file: &SegmentFile,
        first: Sequence,
        until: Option<Sequence>,
    ) -> Result<bool> {
        let (disk, path) = (&**self.disk, self.disk.path().join(segment::name(first)));
        let place = |at: Position| files::place(disk, first, at.location.offset, at.next);
        let mut at = Position::first_in(first);
        let (start, visited) = (at.location, self.end.next);
        // Where the commit in hand starts, and how far the log is known to have been durable.
        let (mut commit, mut durable) = (at, until.unwrap_or_default());
        let (mut window, limit) = (file.window(), until.unwrap_or(Sequence(u64::MAX)));
        while at.next < limit {
            self.end.next = at.next.max(visited);
            (self.progress)(self.end.bytes + at.location.offset, self.total_bytes);
            let is_past_length = file.length.is_some_and(|length| at.location.offset > length);
            if until.is_none() && at == commit && at.location > start && is_past_length {
                // What a live writer has added since is for another time.
                return Ok(false);
            }
            let head = Frame::read_next(&mut window, at).or_cannot("read", &path)?;
            let head =
                head.and_then(|it| (it.end().next <= limit).then_some(it).ok_or(Fault::BadHead));
            let fault = match &head {
                Ok(frame) if frame.is_seal() => return Ok(true),
                Ok(frame) => match frame.body(&mut window).or_cannot("read", &path)? {
                    Ok(body) => {
                        if frame.end().next > visited {
                            let unseen = frame.from(visited);
                            (self.visit)(Step::Frame(&unseen, Ok(body), place(unseen.start())))?;
                        }
                        at = frame.end();
                        commit = if frame.stamp.ends_commit { at } else { commit };
                        continue;
                    }
                    Err(fault) => fault,
                },
                Err(fault) => *fault,
            };
            if durable < commit.next {
                match judge(&mut window, at, commit, self.reach).or_cannot("read", &path)? {
                    Verdict::Damage { synced } => durable = synced,
                    Verdict::Finished => return Ok(false),
                    Verdict::Torn { bytes } => {
                        let is_bare = file.length == Some(start.offset);
                        let is_wiped = file.header.is_none() && at.location == start && !is_bare;
                        if is_wiped || (file.has_bad_sectors() && fault != Fault::CutShort) {
                            let cause = "the end of the log cannot be read";
                            let finding = self.damage(first, at.location.offset, at.next, cause);
                            (self.visit)(Step::Break(finding))?;
                            self.end.is_lost = true;
                        } else {
                            self.end.next = commit.next;
                            self.end.torn = (bytes > 0).then(|| (place(commit), bytes));
                        }
                        return Ok(false);
                    }
                }
            }
            if at.next < visited {
                // It has been reported, from the segment that this one has replaced.
            } else if let Ok(frame) = head {
                (self.visit)(Step::Frame(&frame, Err(fault), place(at)))?;
            } else {
                let finding = self.damage(first, at.location.offset, at.next, fault);
                (self.visit)(Step::Break(finding))?;
            }
            match resume(&mut window, at, limit).or_cannot("read", &path)? {
                Some(next) => (at, commit) = (next, next),
                None => {
                    self.end.is_lost = until.is_none();
                    self.end.next = until.unwrap_or(at.next);
                    return Ok(false);
                }
            }
        }
        self.end.next = limit;
        // Until the next segment is written to, a writer or a crash may be short of the seal.
        if files::length(disk, limit).is_some_and(|length| length > start.offset) {
            let seal = Frame::read_next(&mut file.window(), at).or_cannot("read", &path)?;
            if !seal.is_ok_and(|frame| frame.is_seal()) {
                let cause = "the segment's seal is damaged";
                let finding = self.damage(first, at.location.offset, limit, cause);
                (self.visit)(Step::Unsealed(finding))?;
            }
        }
        Ok(false)
    }
}

/// Where the log goes on after a fault at `fault`.
fn resume(window: &mut Window, fault: Position, until: Sequence) -> io::Result<Option<Position>> {
    // A frame whose head is sound here has been visited.
    let is_visited = Frame::read_next(window, fault)?.is_ok();
    let least = Sequence(fault.next.0 + u64::from(is_visited));
    let find = |window: &mut Window, mut from| {
        while let Some(frame) = Frame::find(window, from)? {
            if frame.stamp.sequence >= least && frame.end().next <= until {
                return Ok(Some(frame.start()));
            }
            from = frame.search_on(window)?;
        }
        io::Result::Ok(None)
    };
    let mut found = find(window, fault.location)?;
    // A block that was written to the wrong place holds sound frames from further on. To follow
    // them would be to skip all that lies between.
    while let Some(candidate) = found.filter(|candidate| candidate.next > least) {
        let mut at = candidate;
        while let Ok(frame) = Frame::read_next(window, at)? {
            if frame.is_seal() || frame.body(window)?.is_err() {
                at.location.offset += 1;
                break;
            }
            at = frame.end();
        }
        match find(window, at.location)? {
            Some(after) if after.next < candidate.next => found = Some(after),
            _ => break,
        }
    }
    Ok(found)
}
