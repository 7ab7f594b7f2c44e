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

/// What [`salvage`] did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Salvaged {
    /// The events in the new store, its gap events included.
    pub events: u64,
    /// The sessions in the new store.
    pub sessions: u64,
    /// What was lost, each with its place in the source. The new store records each as a gap.
    pub gaps: Vec<Finding>,
    /// Damage that cost no event, a torn tail, and files of the workspace that were not copied.
    pub notes: Vec<Finding>,
}

/// Copies every sound commit of the store at `location`, and its own workspace, into a new store in
/// the new or empty folder `to`. Sequence numbers, revisions and hashes are kept.
///
/// The source is only read. When it returns, the new store is durable and has been verified.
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

/// What was taken from the source with no record gets one: a gap event after the end of the log.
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

/// Says whether the source still was as it had been examined.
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
