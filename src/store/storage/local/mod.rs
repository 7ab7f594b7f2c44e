//! The back end for a folder: a log of segment files, and an index that is derived from it.
//!
//! This file opens it and implements [`Storage`], mostly by handing each call to a module below.

#[cfg(test)]
mod costs;
mod decoding;
mod feed;
mod index;
pub(crate) mod inspection;
mod open_log;
mod opening;
mod publisher;
mod removal;
mod reserve;
mod session;
mod shared_log;
#[cfg(test)]
mod simulation;

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use self::index::Offsets;
use self::open_log::OpenLog;
pub(crate) use self::opening::Saved;
use self::reserve::Reserve;
use self::shared_log::Condition;
pub(crate) use self::shared_log::Local;
use super::changes::{POLL, Watch};
use super::commit::Commit;
use super::hold::{Claim, Hold};
use super::{Outcome, Progress, Storage, StoredSession, closed};
use crate::error::Result;
use crate::event::Event;
use crate::ids::{Revision, Sequence, SessionId, SessionKey};
use crate::projection::clock::SetBack;
use crate::projection::listing::{List, Place};
use crate::projection::session::SessionState;
use crate::projection::store::Intents;
use crate::store::Options;
use crate::view::event::EventRecord;

/// One refresh in this many looks at all segments, so that damage cannot pass for a quiet log.
const QUICK_LOOKS: u64 = 256;

/// After a failed write, the log must have this much room before the store takes writes again.
const ROOM_TO_GO_ON: u64 = 256 << 10;

impl Local {
    pub(crate) fn for_reading(folder: &Path, options: Options) -> Result<Self> {
        let options = Arc::new(options);
        let log = OpenLog::for_reading(folder, &options, Saved::Reuse, None)?;
        Ok(Self::new(folder, options, log, None))
    }

    pub(crate) fn for_writing(
        folder: &Path,
        options: Options,
        saved: Saved,
        progress: Progress<'_>,
    ) -> Result<Self> {
        let (lock, options) = (opening::claim(folder, &options)?, Arc::new(options));
        let log = OpenLog::recover(folder, &options, saved, progress)?;
        let local = Self::new(folder, options, log, Some(lock));
        local.with(|log| {
            local.reserve.aim_for(Reserve::wanted(&*log.index()?));
            local.restore_reserve(log)
        })?;
        if let Err(cause) = local.remove() {
            local.health().map_err(|_| cause.clone())?;
            tracing::warn!("{cause}");
        }
        Ok(local)
    }
}

impl Storage for Local {
    fn session(&self, key: &SessionKey) -> Result<StoredSession<'_>> {
        self.with(|log| session::load(self, log, key))
    }

    /// A folder has only one writing process.
    fn hold(&self, _: Claim<'_>) -> Result<Hold> {
        Ok(Hold::default())
    }

    fn now_ms(&self) -> i64 {
        self.options.now_ms()
    }

    fn commit(&self, base: Option<&SessionState>, mut commit: Commit) -> Result<Outcome> {
        let serves_a_removal = commit.serves_a_removal();
        let others: Vec<_> = commit.other_bases().map(|it| it.key.clone()).collect();
        let queued = self.with(|log| {
            if !serves_a_removal {
                self.health()?;
            }
            let queued = log.commit(base, &mut commit)?;
            Ok(queued.map(|it| (self.mark(it.last), it)))
        })?;
        let Some((mark, queued)) = queued else { return Ok(Outcome::Conflict) };
        // An intent is yet to be written, into the room that the reserve has given up.
        if !serves_a_removal {
            self.reserve.keep_up_with(queued.reserve_bytes);
        }
        self.watchers.wake_for(base, &others);
        Ok(Outcome::Queued(queued.events, mark))
    }

    fn sync(&self) -> Result<()> {
        self.with(|log| log.writer()?.sync())
    }

    fn request(&self, session: SessionId, key: &[u8]) -> Result<Option<Event>> {
        self.with(|log| {
            let Some(event) = log.index()?.request(session, key)? else { return Ok(None) };
            log.wait(event)?;
            let offsets = Offsets::of(&log.index, &log.segments, event)?;
            decoding::decode(&log.segments, &offsets.frame(&log.segments, event, 0)?.0).map(Some)
        })
    }

    fn list(&self, visit: &mut dyn FnMut(SessionState)) -> Result<()> {
        // If the index fails halfway, the rest comes from the one that replaces it.
        let mut last = SessionId::default();
        self.with(|log| {
            let (rows, end) = log.index().map(|index| (index.rows(), index.position))?;
            log.wait(end.last())?;
            rows.each(&mut |state| {
                if state.id > last {
                    last = state.id;
                    visit(state);
                }
            })
        })
    }

    fn page(&self, list: &List, after: Option<&Place>, limit: usize) -> Result<Vec<SessionState>> {
        self.with(|log| {
            let (page, end) = log.index().map(|index| (index.page(list, after), index.position))?;
            log.wait(end.last())?;
            page.read(limit)
        })
    }

    fn forks(&self, sources: &[SessionId]) -> Result<Vec<SessionState>> {
        self.with(|log| {
            let mut forks = Vec::new();
            for id in sources {
                forks.extend(log.index()?.forks(*id)?);
            }
            let pruned = log.index()?.pruned;
            log.wait(forks.iter().map(|fork| fork.sequence).fold(pruned, Sequence::max))?;
            Ok(forks)
        })
    }

    fn feed(
        &self,
        next: &mut Sequence,
        private: bool,
        take: &mut dyn FnMut(EventRecord) -> ControlFlow<()>,
    ) -> Result<()> {
        self.with(|log| feed::read(log, next, private, take))
    }

    fn last(&self) -> Result<Sequence> {
        self.with(|log| Ok(log.end()?.last()))
    }

    fn unsaved_notes(&self) -> Result<Vec<(SessionKey, Revision)>> {
        self.with(|log| {
            let index = log.index()?;
            let named =
                |&(id, revision)| Ok(index.by_id(id)?.map(|row| (row.state.key.clone(), revision)));
            index.store.unsaved_notes.iter().filter_map(|note| named(note).transpose()).collect()
        })
    }

    fn set_backs(&self) -> Result<Vec<SetBack>> {
        self.with(|log| Ok(log.index()?.store.set_backs.clone()))
    }

    fn prepare_removal(&self, intents: &Intents) -> Result<()> {
        self.prepare(intents)
    }

    fn remove(&self) -> Result<()> {
        self.carry_out_intents().inspect(|()| self.watchers.wake(None))
    }

    fn changes(&self, session: Option<&SessionKey>) -> Watch {
        self.watchers.watch(session, (!self.is_writer()).then_some(POLL))
    }

    fn refresh(&self) -> Result<()> {
        if self.is_writer() {
            return Ok(());
        }
        let is_quick = !self.refreshes.fetch_add(1, Ordering::Relaxed).is_multiple_of(QUICK_LOOKS);
        if is_quick && self.log.read().as_ref().is_ok_and(OpenLog::is_unchanged) {
            return Ok(());
        }
        let mut guard = self.log.write();
        let earlier = std::mem::replace(&mut *guard, Err(closed())).ok();
        *guard = OpenLog::for_reading(&self.folder, &self.options, Saved::Reuse, earlier);
        guard.as_ref().map(drop).map_err(Clone::clone)
    }

    fn health(&self) -> Result<()> {
        self.must_be_working()
    }

    fn reopen(&self) -> Result<()> {
        let has_failed = || matches!(*self.condition.lock(), Condition::Failed(_));
        // Asked before the lock too, since waiting for that makes every other call wait.
        let Some(mut guard) = has_failed().then(|| self.log.write()).filter(|_| has_failed())
        else {
            return self.health();
        };
        if guard.as_ref().map_or(true, |log| log.failure().is_some()) {
            self.recoveries.fetch_add(1, Ordering::Relaxed);
            // The old index must be let go first.
            *guard = Err(closed());
            let log = OpenLog::recover(&self.folder, &self.options, Saved::Reuse, &mut |_, _| {});
            *guard = log.map_err(|cause| cause.must_reopen());
            self.note_failure(&guard);
            self.watchers.wake_all();
        }
        let log = guard.as_ref().map_err(Clone::clone)?;
        self.restore_reserve(log)?;
        log.writer()?.check_room(ROOM_TO_GO_ON)?;
        *self.condition.lock() = Condition::Working;
        Ok(())
    }

    fn close(&self) -> Result<()> {
        let mut guard = self.log.write();
        *self.condition.lock() = Condition::Closed;
        let closing = std::mem::replace(&mut *guard, Err(closed())).map_or(Ok(()), |log| {
            let is_spoiled = log.index().is_err();
            if is_spoiled { self.reindex(log, Saved::Rebuild)? } else { log }.close()
        });
        self.unlock();
        self.watchers.wake_all();
        closing
    }
}
