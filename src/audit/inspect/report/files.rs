//! The files that a session's calls have modified.

use std::collections::{BTreeMap, HashMap};

use super::words::legible;
use crate::ids::Revision;
use crate::message::Parsed;
use crate::view::calls::modified_paths;

pub(super) struct File {
    pub path: String,
    pub edits: Vec<Edit>,
}

pub(super) struct Edit {
    pub revision: Revision,
    pub failed: bool,
    /// It is on a branch that was left, which does not undo it.
    pub withdrawn: bool,
}

#[derive(Default)]
pub(super) struct Files {
    /// The number of replies whose tool calls cannot be read, because they were erased.
    pub unread: u64,
    edits: BTreeMap<String, Vec<Edit>>,
    /// For each call that waits for its result, its files and its place among the edits of each.
    waiting: HashMap<String, Vec<(String, usize)>>,
}

impl Files {
    pub(super) fn add(&mut self, revision: Revision, message: &Parsed, withdrawn: bool) {
        for call in &message.calls {
            let note = |path: String| {
                let edits = self.edits.entry(path.clone()).or_default();
                edits.push(Edit { revision, failed: false, withdrawn });
                (path, edits.len() - 1)
            };
            let places = modified_paths(call).into_iter().map(note).collect();
            self.waiting.insert(call.id.clone(), places);
        }
        for result in &message.results {
            for (path, place) in self.waiting.remove(&result.call_id).unwrap_or_default() {
                self.edits.entry(path).and_modify(|edits| edits[place].failed = result.is_error);
            }
        }
    }

    pub(super) fn finish(self) -> Vec<File> {
        self.edits.into_iter().map(|(path, edits)| File { path: legible(&path), edits }).collect()
    }
}
