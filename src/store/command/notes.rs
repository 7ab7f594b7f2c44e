//! Notes, from the log to the memory file exactly once.
//!
//! A note is logged, then appended to the file and synced, then logged as saved. Whoever gets a
//! file's lock saves all that waits for that file, in the order of the log. Where there is no
//! workspace, a note is saved once it is logged.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::RwLockWriteGuard;

use super::{Commands, Target, retry, shapes};
use crate::error::{Error, ErrorCode, IoContext, Result};
use crate::event::Event;
use crate::event::fact::{Fact, PrivateFact};
use crate::event::flush::{self as facts, MemoryFile};
use crate::ids::{FlushId, Revision, Sequence, SessionId, SessionKey};
use crate::policy::flush;
use crate::policy::flush::begin::DEFAULT_WORKSPACE;
use crate::projection::History;
use crate::projection::notes::NoteRef;
use crate::recall::memory::gist;
use crate::store::memory_file::{Attempt, Locked};
use crate::store::storage::StoredSession;
use crate::view::Content;

/// How long a request waits for a file that another program has locked.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);
/// Between two tries for the lock, in a request and after it.
pub(super) const SOON: Duration = Duration::from_millis(10);
const LATER: Duration = Duration::from_millis(200);

const DOING: &str = "append to";

struct Note {
    session: SessionKey,
    session_id: SessionId,
    revision: Revision,
    sequence: Sequence,
    flush: FlushId,
    memory: MemoryFile,
    recorded_ms: Option<i64>,
}

impl Commands {
    /// `None` if its notes are in the log alone.
    pub(crate) fn workspace(&self, name: &str) -> Result<Option<PathBuf>> {
        match self.options.workspaces.get(name) {
            Some(folder) => Ok(Some(folder.clone())),
            None if name == DEFAULT_WORKSPACE => Ok(self.own_workspace.clone()),
            None => Err(Error::bad_request(format!(
                "workspace: the store was opened with none named {name:?}"
            ))),
        }
    }

    pub(crate) fn remember(
        self: &Arc<Self>,
        target: &Target,
        flush: FlushId,
        key: &str,
        text: &str,
    ) -> Result<String> {
        flush::check_text("text", text)?;
        let logged = self.write(
            &Target { request: Some(shapes::note_key(flush, key)), ..target.clone() },
            || shapes::remember(text),
            |decision, stored| {
                let fact = self.note_or_repeat(stored, flush, text)?;
                let PrivateFact::Note(note) = &fact else {
                    decision.push(Fact::Private(flush, fact), Vec::new());
                    return Ok(());
                };
                let has_no_file = matches!(self.workspace(&note.memory.workspace), Ok(None));
                let saved = has_no_file.then(|| PrivateFact::NoteSaved(decision.next()));
                decision.push(Fact::Private(flush, fact), vec![text.into()]);
                saved.into_iter().for_each(|it| decision.push(Fact::Private(flush, it), vec![]));
                Ok(())
            },
        )?;
        let revision = match logged.events.first().map(|it| (&it.fact, it.common.revision)) {
            Some((&Fact::Private(_, PrivateFact::NoteSaved(earlier)), _)) => {
                // That event has no text with which a retry could be compared.
                let saved = self.read(&target.key)?.first_part(earlier)?;
                if saved.is_some_and(|it| gist(&it) != gist(text)) {
                    return Err(retry::conflict(&logged.events[0]));
                }
                earlier
            }
            first => first.map_or(logged.revision(), |(_, revision)| revision),
        };
        let note = self.note(&target.key, revision)?;
        if self.is_unsaved(&note)?
            && let Some(path) = self.path(&note)?
        {
            let deadline = Instant::now() + PATIENCE;
            let is_patient = || Instant::now() < deadline && !self.is_left(&path);
            while !self.save_file(&path, is_patient())? {
                thread::sleep(SOON);
            }
        }
        // A note that could not be saved to another file gets another try. Its failure was reported.
        if self.notes.has_failed.swap(false, Ordering::Relaxed) {
            self.save_all(&|_| {})?;
        }
        Ok(note.memory.path())
    }

    /// A note that the session has saved lately is not logged again. One that another session of its
    /// owner has saved is, since that session may be pruned. It goes to the file that has it already.
    fn note_or_repeat(
        &self,
        stored: &StoredSession<'_>,
        flush: FlushId,
        text: &str,
    ) -> Result<PrivateFact> {
        let (memory, wanted) = (flush::memory_file(&stored.state, stored, flush)?, gist(text));
        let mut same = self.recent_notes(stored);
        same.retain(|(it, text)| it.memory.is_beside(&memory) && gist(text) == wanted);
        let unsaved = if same.is_empty() { Vec::new() } else { self.storage.unsaved_notes()? };
        let is_saved_here = |it: &NoteRef| {
            it.session == stored.state.id
                && !unsaved.contains(&(stored.state.key.clone(), it.revision))
        };
        if let Some((earlier, _)) = same.iter().find(|(it, _)| is_saved_here(it)) {
            return Ok(PrivateFact::NoteSaved(earlier.revision));
        }
        let memory = same.into_iter().next().map_or(memory, |(it, _)| it.memory);
        Ok(PrivateFact::Note(facts::Note { memory }))
    }

    /// No note is added to any file while this is held. It is taken before any session's lock.
    pub(super) fn hold_notes(&self) -> RwLockWriteGuard<'_, ()> {
        self.notes.saving.write()
    }

    /// For a store that has just been opened. A note that still cannot be saved waits for the next
    /// note, or the next opening.
    pub(crate) fn save_notes_from_before(self: &Arc<Self>) -> Result<()> {
        let notes = self.unsaved(&|_| {})?;
        self.notes.tried.lock().extend(notes.iter().map(|note| note.sequence));
        self.save_notes()
    }

    /// Saves what it can without waiting, and warns of the rest.
    pub(super) fn save_notes(self: &Arc<Self>) -> Result<()> {
        self.save_all(&|cause| self.warn(cause))
    }

    /// For sessions that are about to be pruned. It fails while a note of theirs waits for a lock or
    /// for room, since its sender may have been told that it will be saved.
    pub(super) fn save_notes_of(self: &Arc<Self>, sessions: &BTreeSet<SessionKey>) -> Result<()> {
        self.save_left_notes();
        let mut written = HashSet::new();
        for note in self.unsaved(&|_| {})?.iter().filter(|note| sessions.contains(&note.session)) {
            let tried = self.path(note).and_then(|path| {
                if let Some(path) = path.filter(|path| !written.contains(path)) {
                    self.write_unlogged(&path)?;
                    written.insert(path);
                }
                Ok(())
            });
            let Err(cause) = tried else { continue };
            let (revision, session) = (note.revision, note.session.as_str());
            let what = format!("the note at revision {revision} of {session:?}");
            if cause.is_disk_full() || cause.code() == ErrorCode::Locked || cause.stops_all() {
                return Err(cause.at(format_args!("{what} must be saved before a prune")));
            }
            tracing::warn!("{what} could not be saved, and goes with its session: {cause}");
        }
        Ok(())
    }

    /// Puts notes in their file without logging that, so it works while the store takes no writes.
    fn write_unlogged(&self, path: &Path) -> Result<()> {
        let _alone = self.notes.files.lock(&path.to_owned());
        let Some(file) = Locked::open(path).or_cannot(DOING, path)? else {
            let cause = format!("another program has locked {}", path.display());
            return Err(Error::new(ErrorCode::Locked, cause));
        };
        self.waiting_for(path)?.iter().try_for_each(|note| self.append(note, &file, path))
    }

    /// One more try for the files that were locked.
    pub(super) fn save_left_notes(self: &Arc<Self>) {
        let left = self.notes.left.lock().clone();
        for path in left {
            self.save_file(&path, true).map_or_else(|cause| self.warn(&cause), drop);
        }
    }

    fn save_all(self: &Arc<Self>, report: &dyn Fn(&Error)) -> Result<()> {
        let mut seen = HashSet::new();
        for note in self.unsaved(report)? {
            let saved = self.path(&note).and_then(|path| {
                let Some(path) = path else { return self.log_as_saved(&note).map(|()| true) };
                Ok(!self.is_left(&path)
                    && seen.insert(path.clone())
                    && self.save_file(&path, false)?)
            });
            if let Err(cause) = saved {
                report(&at(&note.session, note.revision, cause));
            }
        }
        Ok(())
    }

    /// Saves the notes of one file, or leaves them to a thread if another program has its lock.
    /// For a caller who `will_retry` it leaves nothing, and returns false.
    fn save_file(self: &Arc<Self>, path: &Path, will_retry: bool) -> Result<bool> {
        let _alone = (self.notes.saving.read(), self.notes.files.lock(&path.to_owned()));
        let saved = self.save_file_alone(path, will_retry);
        saved.inspect_err(|_| self.notes.has_failed.store(true, Ordering::Relaxed))
    }

    fn save_file_alone(self: &Arc<Self>, path: &Path, will_retry: bool) -> Result<bool> {
        // With nothing to save the file is not opened, or that of a pruned owner would be made again.
        if self.storage.health().is_ok() && self.waiting_for(path)?.is_empty() {
            self.notes.left.lock().remove(path);
            return Ok(true);
        }
        let opened = self.storage.health().and_then(|()| Locked::open(path).or_cannot(DOING, path));
        let Some(file) = opened.transpose() else {
            if !will_retry && !self.is_left(path) {
                self.leave(path.to_owned())?;
            }
            return Ok(!will_retry);
        };
        self.notes.left.lock().remove(path);
        let notes = self.waiting_for(path)?;
        // After any failure, only the file can say how much of the note it has.
        let file = file.inspect_err(|_| {
            self.notes.tried.lock().extend(notes.first().map(|note| note.sequence));
        })?;
        for note in &notes {
            self.append(note, &file, path)?;
            self.log_as_saved(note)?;
        }
        Ok(true)
    }

    fn waiting_for(&self, path: &Path) -> Result<Vec<Note>> {
        let mut notes = self.unsaved(&|_| {})?;
        notes.retain(|note| self.path(note).is_ok_and(|its| its.as_deref() == Some(path)));
        Ok(notes)
    }

    /// It passes over a note that has been erased or pruned meanwhile.
    fn append(&self, note: &Note, file: &Locked<'_>, path: &Path) -> Result<()> {
        // No other process can then erase the note between our reading and our writing of it.
        let _hold = self.storage.hold(Target::new(note.session.clone()).claim(None))?;
        let stored = self.storage.session(&note.session)?;
        if stored.event(note.revision)?.is_none_or(|event| event.sequence != note.sequence) {
            return Ok(());
        }
        if let Some(text) = stored.first_part(note.revision)? {
            // In the unsynced mode too, or a power loss could leave a note that no key guards.
            self.storage.sync()?;
            let is_first =
                self.notes.tried.lock().insert(note.sequence) && note.sequence > stored.recovered;
            let attempt = if is_first { Attempt::First } else { Attempt::Again };
            file.append(&note.memory, &text, attempt).or_cannot(DOING, path)?;
        }
        Ok(())
    }

    fn is_unsaved(&self, note: &Note) -> Result<bool> {
        Ok(self.storage.unsaved_notes()?.contains(&(note.session.clone(), note.revision)))
    }

    /// Logs the note as saved, unless another process has done so or the session has been pruned.
    fn log_as_saved(&self, note: &Note) -> Result<()> {
        let target = Target { recorded_ms: note.recorded_ms, ..Target::new(note.session.clone()) };
        self.write(&target, shapes::unkeyed, |decision, _| {
            if decision.state.id == note.session_id && self.is_unsaved(note)? {
                let saved = PrivateFact::NoteSaved(note.revision);
                decision.push(Fact::Private(note.flush, saved), Vec::new());
            }
            Ok(())
        })?;
        self.notes.tried.lock().remove(&note.sequence);
        Ok(())
    }

    /// Starts a thread that tries for the file's lock until it gets it, or the store stops.
    fn leave(self: &Arc<Self>, path: PathBuf) -> Result<()> {
        let (store, its) = (Arc::downgrade(self), path.clone());
        let tries = move || {
            let Some(store) = store.upgrade().filter(|store| store.is_left(&its)) else {
                return false;
            };
            store.save_file(&its, false).inspect_err(|cause| store.warn(cause)).is_ok()
        };
        let keep_trying = move || {
            thread::sleep(LATER);
            while tries() {
                thread::sleep(LATER);
            }
        };
        // Held so that the thread cannot look before the file is in it.
        let mut left = self.notes.left.lock();
        let started = thread::Builder::new().name("turnstore-notes".into()).spawn(keep_trying);
        started.or_cannot("wait for the lock on", &path)?;
        tracing::warn!(
            "{} is locked by another program; its notes wait in the log",
            path.display()
        );
        left.insert(path);
        Ok(())
    }

    /// A store that has stopped saves its notes when it is opened again.
    fn warn(&self, cause: &Error) {
        if cause.code() != ErrorCode::MustReopen {
            tracing::warn!("a note is not saved: {cause}");
        }
    }

    fn is_left(&self, path: &Path) -> bool {
        self.notes.left.lock().contains(path)
    }

    /// The unsaved notes that can be read, in the order of the log. `report` is told of the others.
    fn unsaved(&self, report: &dyn Fn(&Error)) -> Result<Vec<Note>> {
        let mut notes = Vec::new();
        for (key, revision) in self.storage.unsaved_notes()? {
            match self.note(&key, revision) {
                Ok(note) => notes.push(note),
                Err(cause) if cause.code() == ErrorCode::Io || cause.stops_all() => {
                    return Err(cause);
                }
                Err(cause) => report(&at(&key, revision, cause)),
            }
        }
        notes.sort_unstable_by_key(|note| note.sequence);
        Ok(notes)
    }

    fn note(&self, key: &SessionKey, revision: Revision) -> Result<Note> {
        let stored = self.read(key)?;
        let Some(Event {
            sequence,
            common,
            fact: Fact::Private(flush, PrivateFact::Note(note)),
            ..
        }) = stored.event(revision)?
        else {
            return Err(Error::damaged(format!("revision {revision} should be a note")));
        };
        // One whose text is damaged must not hold up those after it.
        stored.content(revision)?;
        let (session, session_id, recorded_ms) = (key.clone(), common.session, common.recorded_ms);
        Ok(Note {
            session,
            session_id,
            revision,
            sequence,
            flush,
            memory: note.memory,
            recorded_ms,
        })
    }

    fn path(&self, note: &Note) -> Result<Option<PathBuf>> {
        Ok(self.workspace(&note.memory.workspace)?.map(|it| it.join(note.memory.path())))
    }
}

fn at(key: &SessionKey, revision: Revision, cause: Error) -> Error {
    cause.at(format_args!("revision {revision} of {:?}", key.as_str()))
}
