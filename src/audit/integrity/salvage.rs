//! Copying what is sound in a damaged store into a new one.
//!
//! A gap event lists the revisions that it took, which only later events reveal. So one pass finds
//! the losses, and a second copies the rest.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::destination::Destination;
use super::examine::{ATTEMPTS, Examined, examine};
use super::files;
use super::losses::Loss;
use super::new_log::NewLog;
use super::open::open;
use super::report::{Finding, FindingKind, Progress, Stage, Watcher};
use super::source::{Source, log_of};
use super::trail::Doomed;
use super::verify::{describe, torn_tail, unexplained, verify_log};
use super::walk::Step;
use crate::error::{Error, ErrorCode, Result};
use crate::event::codec::{self, Record};
use crate::ids::Sequence;
use crate::log::disk::Disk;
use crate::log::frame::{Frame, Payload};
use crate::log::recovery::Reach;
use crate::store::location::Location;

/// The result of [`salvage`]: what the new store holds, and what was lost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Salvaged {
    /// The number of events in the new store, including those that record its gaps.
    pub events: u64,
    /// The number of sessions in the new store.
    pub sessions: u64,
    /// The stretches of events that were lost, each with its place in the damaged store. The new
    /// store records each as a gap.
    pub gaps: Vec<Finding>,
    /// What else was found: damage that lost no event, an unfinished commit at the end of the log,
    /// and files of the workspace that could not be copied.
    pub notes: Vec<Finding>,
}

/// Copies all that is still readable in a damaged store into a new store.
///
/// `location` is the damaged store's folder or PostgreSQL URL, and `to` is a new or empty folder.
/// Every undamaged commit is copied with its sequence numbers, revisions and hashes, and so is the
/// store's own `workspace/`. `progress` is called as it goes.
///
/// The damaged store is only read. When this returns, the new store is durable and has been
/// verified. Stop the store's writer first: if the store keeps changing, this fails with
/// [`ErrorCode::Locked`].
pub fn salvage(
    location: impl AsRef<Path>,
    to: impl AsRef<Path>,
    mut progress: impl FnMut(Progress),
) -> Result<Salvaged> {
    let from = Location::of(location.as_ref())?;
    let to = Location::of(to.as_ref())?.folder().ok_or_else(|| {
        Error::bad_request("a salvage goes to a folder, which `backup` can then copy to PostgreSQL")
    })?;
    if let Some(folder) = from.folder() {
        files::list(&log_of(folder))?;
    }
    salvage_log(&*open(&from)?, &from, to, &mut progress)
}

pub(super) fn salvage_log(
    source: &dyn Source,
    from: &Location<'_>,
    to: &Path,
    watcher: Watcher<'_>,
) -> Result<Salvaged> {
    for _ in 0..ATTEMPTS {
        let destination = Destination::claim(from.folder(), to)?;
        let mut examined = examine(source, Reach::Readable, watcher, &mut |_| {})?;
        let history = &examined.history;
        let mut gaps: Vec<_> = history.losses.iter().map(|loss| describe(loss, history)).collect();
        gaps.extend(own_up(&mut examined));
        if !copy(source, &examined, destination.log(), watcher)? {
            continue;
        }
        let mut notes = Vec::from_iter(torn_tail(&examined));
        notes.append(&mut examined.flaws);
        drop(examined);
        let (report, _) = verify_log(&destination.log(), None, watcher)?;
        let report = report.or_refuse("nothing was salvaged, since the copy does not verify")?;
        destination.copy_workspace(&mut |cause| {
            notes.push(Finding::new(FindingKind::NotCopied, cause));
            Ok(())
        })?;
        destination.finish()?;
        return Ok(Salvaged { events: report.events, sessions: report.sessions, gaps, notes });
    }
    let message = format!("{} keeps changing; stop its writer, and try again", from.name());
    Err(Error::new(ErrorCode::Locked, message))
}

/// Records whatever is missing from the source without explanation, as a gap event after the end of
/// the log.
fn own_up(Examined { history, end, .. }: &mut Examined) -> Vec<Finding> {
    let problems = unexplained(history);
    if let Some(cause) = problems.first() {
        let mut loss = Loss::new(cause.clone(), end.next);
        end.next.0 += 1;
        (loss.until, loss.written_ms) = (end.next, history.store.written_ms);
        for (&id, trail) in &history.sessions {
            trail.unexplained.iter().for_each(|(hole, _)| loss.add(id, *hole));
        }
        history.losses.push(loss);
    }
    problems
}

/// Returns `false` if the source has changed since it was examined.
fn copy(
    source: &dyn Source,
    Examined { history, end, .. }: &Examined,
    log: Arc<dyn Disk>,
    watcher: Watcher<'_>,
) -> Result<bool> {
    let (mut log, mut losses) = (NewLog::create(log)?, history.losses.iter().peekable());
    let mut record_gaps = |log: &mut NewLog| {
        while let Some(loss) = losses.next_if(|loss| loss.first == log.next()) {
            log.gap(loss.gap(), loss.written_ms)?;
        }
        Result::<Sequence>::Ok(log.next())
    };
    let again =
        source.walk(Reach::Readable, &mut Stage::Copying.told_to(watcher), &mut |step| {
            let next = record_gaps(&mut log)?;
            match step {
                Step::Frame(frame, Ok(body), _)
                    if frame.stamp.sequence == next && next < end.next =>
                {
                    log.push(&payload(frame, body, &history.overdue)?, frame.stamp)
                }
                _ => Ok(()),
            }
        })?;
    let is_whole = record_gaps(&mut log)? == end.next;
    log.account_for_skipped(history)?;
    log.finish()?;
    Ok(is_whole && again.extends(end))
}

/// The frame as it is, unless an old copy of its segment has brought back what was removed.
fn payload(frame: &Frame, body: &[u8], overdue: &Doomed) -> Result<Payload> {
    if frame.is_filler() || overdue.is_empty() {
        return Ok(frame.payload(body));
    }
    let (event, record) = (codec::decode(frame)?, Record::of(frame)?);
    if overdue.sessions.contains(&event.common.session) {
        return Ok(Payload::filler(1));
    }
    record.without(body, |index| overdue.covers(&event, index))
}
