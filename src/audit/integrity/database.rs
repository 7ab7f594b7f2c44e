//! A store in PostgreSQL as a log to be checked, and copies that have one at either end.
//!
//! A number that has no row is shown as a filler. So the checks are those of a folder, and a copy has
//! the same frames as its source.

use std::path::Path;

use super::destination::{Destination, UNREADABLE, WORKSPACE};
use super::new_log::{NewLog, own_event};
use super::report::{Affected, Finding, FindingKind, LogPlace, Stage, Verified, Watcher};
use super::source::{Source, Visit};
use super::verify::verify_log;
use super::walk::{End, Step};
use crate::error::{Error, Result};
use crate::event::codec;
use crate::event::fact::StoreFact;
use crate::ids::Sequence;
use crate::log::Position;
use crate::log::frame::{Frame, Payload, Stamp};
use crate::log::recovery::Reach;
use crate::store::location::Location;
use crate::store::storage::postgres::Address;
use crate::store::storage::postgres::whole::Filling;
pub(super) use crate::store::storage::postgres::whole::Tables;
use crate::store::storage::{IndexState, Progress};

impl Source for Tables {
    fn walk(&self, _: Reach, progress: Progress<'_>, visit: Visit<'_>) -> Result<End> {
        let place = |sequence| LogPlace { file: self.name().to_owned(), byte: 0, sequence };
        let damage = |sequence, cause: &dyn std::fmt::Display| {
            Step::Break(Finding::new(FindingKind::Damaged, cause).at(place(sequence)))
        };
        let (total, mut end, mut is_unended) = (self.bytes()?, End::default(), false);
        end.next = Position::START.next;
        let cut_short = self.cut_short()?;
        // The finding for the sessions whose last events had these numbers.
        let missing = |from: Sequence, until: Sequence| {
            let lost = Vec::from_iter(cut_short.range(from..until.max(from)));
            let sessions = lost.iter().map(|(_, (id, key))| Affected {
                session: key.clone(),
                session_id: *id,
                revisions: Vec::new(),
            });
            let finding = Finding::new(FindingKind::Damaged, "a session's last event is missing");
            Some(finding.at(place(*lost.first()?.0)).of(sessions))
        };
        self.each(&mut |(sequence, frame, body), bytes| {
            if let Some(finding) = missing(end.next, sequence) {
                visit(Step::Break(finding))?;
            } else if end.next < sequence {
                let filler = Payload::filler(sequence.0 - end.next.0).head(Stamp::alone(end.next));
                if let Ok(filler) = Frame::of_head(&filler, end.next) {
                    visit(Step::Frame(&filler, Ok(&[]), place(end.next)))?;
                }
            }
            (end.next, end.bytes) = (Sequence(sequence.0 + 1), end.bytes + bytes);
            progress(end.bytes, total);
            is_unended = frame.as_ref().is_ok_and(|it| !it.stamp.ends_commit);
            visit(match &frame {
                Ok(frame) => Step::Frame(frame, frame.check_body(body), place(sequence)),
                Err(fault) => damage(sequence, fault),
            })
        })?;
        if let Some(finding) = missing(end.next, Sequence(u64::MAX)) {
            visit(Step::Break(finding))?;
            end.next = cut_short.keys().fold(end.next, |next, it| next.max(Sequence(it.0 + 1)));
        } else if is_unended {
            visit(damage(end.next, &"the last commit lacks its end"))?;
        }
        Ok(end)
    }

    fn sealed_lengths(&self) -> Result<Vec<(Sequence, Option<u64>)>> {
        Ok(Vec::new())
    }

    fn skips_numbers(&self) -> bool {
        true
    }

    fn compare_index(&self, progress: Progress<'_>) -> Result<IndexState> {
        Self::compare_index(self, progress)
    }
}

/// Gives `take` the frames of every whole commit of a log that has been found sound.
fn copy(
    source: &dyn Source,
    watcher: Watcher<'_>,
    mut take: impl FnMut(Frame, Payload) -> Result<()>,
) -> Result<()> {
    let (mut commit, progress) = (Vec::new(), &mut Stage::Copying.told_to(watcher));
    let walked = source.walk(Reach::Acknowledged, progress, &mut |step| match step {
        Step::Frame(frame, Ok(body), _) => {
            commit.push((frame.clone(), frame.payload(body)));
            let count = if frame.stamp.ends_commit { commit.len() } else { 0 };
            commit.drain(..count).try_for_each(|(frame, payload)| take(frame, payload))
        }
        Step::Unsealed(_) => Ok(()),
        _ => Err(Error::damaged("no backup was made, since the store changed under it; try again")),
    });
    walked.map(drop)
}

pub(super) fn back_up_to_folder(
    from: &Address,
    to: &Path,
    watcher: Watcher<'_>,
) -> Result<Verified> {
    let source = Tables::snapshot(from)?;
    let destination = Destination::claim(None, to)?;
    let (report, history) = verify_log(&source, None, watcher)?;
    report.or_refuse("no backup was made")?;
    let mut log = NewLog::create(destination.log())?;
    copy(&source, watcher, |frame, payload| log.push(&payload, frame.stamp))?;
    log.account_for_skipped(&history)?;
    log.finish()?;
    let report = verify_log(&destination.log(), None, watcher)?.0.or_refuse(UNREADABLE)?;
    destination.finish().map(|()| report)
}

pub(super) fn back_up_to_database(
    from: &Location<'_>,
    to: &Address,
    watcher: Watcher<'_>,
) -> Result<Verified> {
    let source = super::source::open(from)?;
    // The copy cannot show that an event was taken out, where its source can.
    verify_log(&*source, None, watcher)?.0.or_refuse("no backup was made")?;
    let mut filling = Filling::start(to)?;
    let mut next = Position::START.next;
    copy(&*source, watcher, |frame, payload| {
        next = frame.end().next;
        if frame.is_filler() {
            return Ok(());
        }
        filling.push(&codec::decode(&frame)?, payload, frame.stamp.starts_commit)
    })?;
    let store = filling.store();
    if !store.intents.is_empty() {
        let (event, payload) = own_event(next, StoreFact::Rewritten, store.written_ms)?;
        filling.push(&event, payload, true)?;
    }
    filling.complete(Sequence(next.0 - 1))?;
    let mut report = verify_log(&filling.tables, None, watcher)?.0.or_refuse(UNREADABLE)?;
    filling.finish()?;
    if let Some(files) = from.folder().map(|it| it.join(WORKSPACE)).filter(|it| it.is_dir()) {
        let message =
            format!("{} is not copied; the notes in it are in the log too", files.display());
        report.notes.push(Finding::new(FindingKind::NotCopied, message));
    }
    Ok(report)
}
