//! Finding the repeats of a note that is to be erased.
//!
//! Each session logs the notes that it saves, but the file and recall show an owner's same note once.
//! So to whoever erases it, it is one note.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Commands;
use crate::error::Result;
use crate::ids::Revision;
use crate::projection::History;
use crate::projection::listing::List;
use crate::projection::notes::{self, NoteRef};
use crate::recall::memory::gist;
use crate::store::storage::StoredSession;
use crate::view::Content;

impl Commands {
    /// Shows `visit` the same notes as any among these revisions, in this session and in the others of
    /// their owner.
    pub(super) fn each_repeat(
        &self,
        stored: &StoredSession<'_>,
        revisions: &[Revision],
        mut visit: impl FnMut(&StoredSession<'_>, Revision),
    ) -> Result<()> {
        let mut wanted = BTreeMap::<_, HashSet<_>>::new();
        for note in notes_among(stored, revisions)? {
            wanted.entry(owner_of(stored, &note)).or_default().extend(gist_of(stored, &note));
        }
        for (owner, gists) in &wanted {
            let mut search = |it: &StoredSession<'_>| {
                for note in all_notes(it)?.iter().filter(|note| owner_of(it, note) == *owner) {
                    if gist_of(it, note).is_some_and(|gist| gists.contains(&gist)) {
                        visit(it, note.revision);
                    }
                }
                Ok(())
            };
            search(stored)?;
            let Some(owner) = owner else { continue };
            self.each_noting(owner, |it| {
                if it.state.id == stored.state.id { Ok(()) } else { search(it) }
            })?;
        }
        Ok(())
    }

    /// Reads each session of an owner that has taken a note.
    pub(super) fn each_noting(
        &self,
        owner: &str,
        mut read: impl FnMut(&StoredSession<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut ids = Vec::new();
        self.each_listed(&List::default().owner(owner), |it| {
            ids.extend(it.has_noted().then_some(it.id));
        })?;
        ids.into_iter().try_for_each(|id| self.unless_pruned(id, &mut read).map(drop))
    }
}

/// The owners for whom the notes among these revisions were saved.
pub(super) fn owners(stored: &StoredSession<'_>, among: &[Revision]) -> Result<BTreeSet<String>> {
    Ok(notes_among(stored, among)?.iter().filter_map(|note| owner_of(stored, note)).collect())
}

pub(super) fn owner_of(stored: &StoredSession<'_>, note: &NoteRef) -> Option<String> {
    note.memory.owner.clone().or_else(|| stored.state.description.owner.clone())
}

/// `None` if it is erased or damaged. Damage must not stop an erasure.
fn gist_of(stored: &StoredSession<'_>, note: &NoteRef) -> Option<String> {
    stored.first_part(note.revision).ok()?.as_deref().map(gist)
}

pub(super) fn notes_among(
    stored: &StoredSession<'_>,
    revisions: &[Revision],
) -> Result<Vec<NoteRef>> {
    let mut found = Vec::new();
    for revision in revisions.iter().filter(|_| stored.state.has_noted()) {
        found.extend(stored.event(*revision)?.as_ref().and_then(NoteRef::of));
    }
    Ok(found)
}

pub(super) fn all_notes(stored: &StoredSession<'_>) -> Result<Vec<NoteRef>> {
    if !stored.state.has_noted() {
        return Ok(Vec::new());
    }
    notes::newest(stored, stored.state.revision)?.collect()
}
