//! Copying a sound store, byte for byte, as it was at one moment.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

#[cfg(feature = "postgres")]
use super::database_backup;
use super::destination::{Destination, UNREADABLE};
use super::files;
use super::report::{Progress, Stage, Verified, Watcher};
use super::source::log_of;
use super::verify::verify_log;
use crate::error::{IoContext, Result};
use crate::ids::Sequence;
use crate::log::Position;
use crate::log::disk::{Access, Disk};
use crate::log::recovery::survey;
use crate::log::segment::{self, Header};
use crate::log::segments::Segments;
use crate::log::window::SEQUENTIAL;
use crate::store::location::Location;

/// Copies the store at `location` to `to`, and verifies the copy.
///
/// Each may be a folder or a PostgreSQL URL. A destination folder must be new or empty, and a
/// destination database must have no events. Every hash stays the same, so anchors hold for the
/// copy too. The store's own `workspace/` is copied only from a folder to a folder. `progress` is
/// called as it goes.
///
/// It works while another process writes, and the copy holds every write that had returned before
/// the call. When it returns, the copy is durable, and the result describes the copy. A damaged
/// store fails with [`Damaged`](crate::ErrorCode::Damaged): use [`salvage`](fn@super::salvage) for
/// that.
pub fn backup(
    location: impl AsRef<Path>,
    to: impl AsRef<Path>,
    mut progress: impl FnMut(Progress),
) -> Result<Verified> {
    match (Location::of(location.as_ref())?, Location::of(to.as_ref())?) {
        (Location::Folder(from), Location::Folder(to)) => between_folders(from, to, &mut progress),
        #[cfg(feature = "postgres")]
        (Location::Database(from), Location::Folder(to)) => {
            database_backup::to_folder(&from, to, &mut progress)
        }
        #[cfg(feature = "postgres")]
        (from, Location::Database(to)) => database_backup::to_database(&from, &to, &mut progress),
    }
}

fn between_folders(folder: &Path, to: &Path, watcher: Watcher<'_>) -> Result<Verified> {
    let source = log_of(folder);
    Segments::open(source.clone())?;
    let destination = Destination::claim(Some(folder), to)?;
    let log = destination.log();
    copy_log(&source, &*log, watcher)?;
    let (mut report, _) = verify_log(&log, None, watcher)?;
    if !report.ok {
        // If the source is damaged too, name the place there, since the copy is about to be
        // removed.
        verify_log(&source, None, watcher)?.0.or_refuse("no backup was made")?;
        return report.or_refuse(UNREADABLE);
    }
    destination.copy_workspace(&mut Err)?;
    destination.finish()?;
    report.notes.iter_mut().for_each(|note| note.place = None);
    Ok(report)
}

/// An erase or a prune replaces segments meanwhile. Each round copies what has changed, until one
/// ends with every segment still as it was copied.
fn copy_log(source: &Arc<dyn Disk>, log: &dyn Disk, watcher: Watcher<'_>) -> Result<()> {
    // The length too, since a segment that is cut short keeps its header.
    let mut sealed: HashMap<Sequence, Option<(Header, Option<u64>)>> = HashMap::new();
    let mut progress = Stage::Copying.told_to(watcher);
    loop {
        let (segments, tail, ()) = survey(source, |_| Ok((Position::START, ())))?;
        let last = tail.end.location.segment;
        for (gone, _) in sealed.extract_if(|first, _| segments.holding(*first) != *first) {
            let name = segment::name(gone);
            log.remove(&name).or_cannot("remove", &log.path().join(name))?;
        }
        let measure = |header: Header| (header, files::length(&**source, header.first));
        let mut changed: Vec<_> = segments.known().into_iter().map(measure).collect();
        changed.retain(|it| sealed.get(&it.0.first) != Some(&Some(*it)));
        let total = changed.iter().filter_map(|(_, length)| *length).sum();
        let mut done = 0;
        let copied = changed.into_iter().try_for_each(|(header, length)| {
            let first = header.first;
            let (name, mut window) = (segment::name(first), segments.window(first, 0)?);
            let path = log.path().join(&name);
            let copy = log.open(&name, Access::Create).or_cannot("create", &path)?;
            let (mut offset, mut end) = (0, u64::MAX);
            if first == last {
                files::settle(&**source, window.file());
                end = tail.end.location.offset;
            }
            loop {
                let bytes = window.get(offset, (end - offset).min(SEQUENTIAL as u64) as usize);
                let bytes = bytes.or_cannot("read", &segments.path(first))?;
                if bytes.is_empty() {
                    break;
                }
                copy.write(offset, bytes).or_cannot("write", &path)?;
                (offset, done) = (offset + bytes.len() as u64, done + bytes.len() as u64);
                progress(done, total);
            }
            // A seal is written after the next segment appears, and before its first event.
            let is_sealed = segments.after(first).is_some_and(|next| next < tail.end.next);
            sealed.insert(first, is_sealed.then_some((header, length)));
            Result::<()>::Ok(())
        });
        match copied {
            Ok(()) if Segments::open(source.clone())?.extends(&segments) => break,
            Err(error) if !error.is_stale_index() => return Err(error),
            _ => {}
        }
    }
    // Syncing comes last, to keep short the time in which a rewrite means another round.
    segment::list(log)?.into_iter().map(segment::name).try_for_each(|name| {
        let synced = log.open(&name, Access::Write).and_then(|file| file.sync());
        synced.or_cannot("sync", &log.path().join(name))
    })
}
