//! Reading back the notes that a session may use: its own, and those of its owner's other sessions.

use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow;

use super::Commands;
use crate::error::Result;
use crate::ids::{Revision, Sequence, SessionId};
use crate::projection::History;
use crate::projection::context::standing_at;
use crate::projection::listing::List;
use crate::projection::live::Live;
use crate::projection::notes::{self, NoteRef};
use crate::recall::memory::{Memory, gist};
use crate::recall::request::check_tokens;
use crate::store::storage::StoredSession;
use crate::view::Content;

/// How many notes are read from a session at a time, and held against a new one.
const RECENT: usize = 200;

impl Commands {
    /// It has only what was noted before the session's last compaction or reset, or else before its
    /// first event. The prompt cache is lost at those moments anyway.
    pub(crate) fn memory(
        &self,
        stored: &StoredSession<'_>,
        at: Revision,
        tokens: u64,
    ) -> Result<String> {
        check_tokens(tokens)?;
        let state = &stored.state;
        let standing = if at == state.revision { state.standing } else { standing_at(stored, at)? };
        let epoch = stored.event(standing.epoch)?.map(|event| event.sequence);
        self.newest_notes(stored, at, state.id.max(epoch.unwrap_or_default()), tokens)?.text()
    }

    pub(super) fn newest_notes(
        &self,
        stored: &StoredSession<'_>,
        at: Revision,
        before: Sequence,
        tokens: u64,
    ) -> Result<Memory<'_>> {
        let (mut memory, mut seen) =
            (Memory::within(tokens, &self.options.counter)?, HashSet::new());
        self.each_note(stored, at, before, |note, text| {
            let goes_on = !seen.insert(gist(text)) || memory.add(note, text)?;
            Ok(if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        memory.fitted()
    }

    /// Shows `visit` the notes from before a point in the log, newest first. A session is read only
    /// once its turn has come.
    fn each_note(
        &self,
        stored: &StoredSession<'_>,
        at: Revision,
        before: Sequence,
        mut visit: impl FnMut(NoteRef, &str) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let (state, mut waiting) = (&stored.state, BTreeMap::new());
        let owner = state.description.owner.as_deref();
        if let Some(owner) = owner {
            self.each_listed(&List::default().owner(owner), |it| {
                if it.has_noted() && it.description.owner_named < before && it.id != state.id {
                    waiting.insert(it.noted, Next::Session(it.id, it.revision, it.revision));
                }
            })?;
        }
        if state.has_noted() {
            waiting.insert(state.noted, Next::Session(state.id, at, at));
        }
        while let Some((sequence, next)) = waiting.pop_last() {
            match next {
                Next::Session(id, at, last) => {
                    let read = |it: &StoredSession<'_>| batch(it, at, last, owner);
                    waiting.extend(self.unless_pruned(id, read)?.unwrap_or_default());
                }
                Next::Note(note) if sequence < before => {
                    let text =
                        self.unless_pruned(note.session, |it| it.first_part(note.revision))?;
                    if let Some(text) = text.flatten()
                        && visit(note, &text)?.is_break()
                    {
                        break;
                    }
                }
                Next::Note(_) => {}
            }
        }
        Ok(())
    }

    /// The newest notes that a session may use, with their texts. A new note is held against these.
    pub(super) fn recent_notes(&self, stored: &StoredSession<'_>) -> Vec<(NoteRef, String)> {
        let mut recent = Vec::new();
        let read =
            self.each_note(stored, stored.state.revision, Sequence(u64::MAX), |note, text| {
                recent.push((note, text.to_owned()));
                Ok(if recent.len() < RECENT {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                })
            });
        // It is better to save a note twice than not at all.
        read.unwrap_or_else(|cause| tracing::warn!("not all earlier notes can be read: {cause}"));
        recent
    }
}

/// What has yet to be read. It is filed under the newest event that it can hold.
enum Next {
    Note(NoteRef),
    /// The notes of a session as of one revision, up to another.
    Session(SessionId, Revision, Revision),
}

/// The newest notes up to `last` that count at `at`, and where the session goes on after them.
fn batch(
    stored: &StoredSession<'_>,
    at: Revision,
    last: Revision,
    owner: Option<&str>,
) -> Result<Vec<(Sequence, Next)>> {
    let mut found = Vec::new();
    if stored.state.description.owner.as_deref() != owner {
        return Ok(found);
    }
    let live = Live::at(stored, stored.tip(at)?)?;
    for (index, note) in notes::newest(stored, last)?.enumerate() {
        let note = note?;
        if index == RECENT {
            found.push((note.sequence, Next::Session(stored.state.id, at, note.revision)));
            break;
        }
        if note.counts(stored, &live, owner)? {
            found.push((note.sequence, Next::Note(note)));
        }
    }
    Ok(found)
}
