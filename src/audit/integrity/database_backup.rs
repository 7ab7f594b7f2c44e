//! Backups from or to PostgreSQL. The copy has the same frames as its source.

use std::path::Path;

use super::database::DatabaseLog;
use super::destination::{Destination, UNREADABLE};
use super::new_log::{NewLog, own_event};
use super::open::open;
use super::report::{Finding, FindingKind, Stage, Verified, Watcher};
use super::source::Source;
use super::verify::verify_log;
use super::walk::Step;
use crate::error::{Error, Result};
use crate::event::codec;
use crate::event::fact::StoreFact;
use crate::ids::Sequence;
use crate::log::Position;
use crate::log::frame::{Frame, Payload};
use crate::log::recovery::Reach;
use crate::store::location::{Location, OWN_WORKSPACE};
use crate::store::storage::postgres::Address;
use crate::store::storage::postgres::whole::Filling;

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

pub(super) fn to_folder(from: &Address, to: &Path, watcher: Watcher<'_>) -> Result<Verified> {
    let source = DatabaseLog::snapshot(from)?;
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

pub(super) fn to_database(
    from: &Location<'_>,
    to: &Address,
    watcher: Watcher<'_>,
) -> Result<Verified> {
    let source = open(from)?;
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
    let (report, _) = verify_log(&DatabaseLog::of(&filling.tables)?, None, watcher)?;
    let mut report = report.or_refuse(UNREADABLE)?;
    filling.finish()?;
    if let Some(files) = from.folder().map(|it| it.join(OWN_WORKSPACE)).filter(|it| it.is_dir()) {
        let message =
            format!("{} is not copied; the notes in it are in the log too", files.display());
        report.notes.push(Finding::new(FindingKind::NotCopied, message));
    }
    Ok(report)
}
