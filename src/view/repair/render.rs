//! Writing the entries that the passes have decided on.

use foldhash::HashMap;

use super::draft::{Draft, Made};
use super::state::Repair;
use crate::message::build::{self, Asker};
use crate::message::edit;
use crate::message::form::{self, Mend};
use crate::view::entry::{Entry, EntryKind};

const UNANSWERED: &str = "[turnstore: no result was recorded for this call]";

/// What has been parsed of each slot that drafts are made from, since one slot can give thousands.
#[derive(Default)]
struct Read<'a> {
    /// With a copy of the entry, which holds its calls.
    askers: HashMap<usize, (Entry, Asker<'a>)>,
    told: HashMap<usize, Vec<String>>,
}

impl<'a> Repair<'a> {
    pub(super) fn render(&self, drafts: &[Draft]) -> Vec<Entry> {
        let mut read = Read::default();
        let entry = |draft: &Draft| {
            self.changed(draft, &mut read).unwrap_or_else(|| self.entries[draft.slot].clone())
        };
        drafts.iter().map(entry).collect()
    }

    /// `None` if it is the stored entry as it is. Only copies of that are parsed, since it may be kept.
    fn changed(&self, draft: &Draft, read: &mut Read<'a>) -> Option<Entry> {
        let (slot, entry) = (draft.slot, &self.entries[draft.slot]);
        let shape = &self.ties.shapes[slot];
        let (dialect, parts) = (&shape.dialect, shape.written_parts());
        let json = match draft.made {
            Made::Stored(portion) => {
                let (kept, mend) =
                    (|| self.kept(slot, portion), |index| self.mends.get(&(slot, index)));
                if kept().eq(0..parts.len()) && (0..parts.len()).all(|it| mend(it).is_none()) {
                    return None;
                }
                let kept: Vec<_> = kept().collect();
                let mends: Vec<_> = (0..parts.len())
                    .map(|index| mend(index).cloned().unwrap_or_default())
                    .collect();
                let json = form::write(&entry.json, *dialect, &mends, &kept)?;
                let is_split = kept.len() < parts.len() && parts.iter().any(form::Part::is_result);
                if !is_split {
                    return Some(entry.with_json(json));
                }
                json
            }
            Made::Error { part } => {
                let asked = parts[part].call()?;
                let (copy, asker) = (read.askers.entry(slot))
                    .or_insert_with(|| (entry.clone(), Asker::new(*dialect, Some(&entry.json))));
                let mut call = copy.calls().get(asked.position).cloned().unwrap_or_default();
                call.id = self.new_id((slot, part)).unwrap_or(call.id);
                let denial = self.denials.text(entry.revision, &asked.id);
                let json = asker.result(&call, denial.unwrap_or(UNANSWERED), true);
                let label = Some(asked.label.clone()).filter(|label| !label.is_empty());
                let labelled = label.map(|it| [Mend { label: Some(it), ..Mend::default() }]);
                labelled.and_then(|mend| form::write(&json, *dialect, &mend, &[0])).unwrap_or(json)
            }
            Made::Told { position, .. } => {
                let told =
                    read.told.entry(slot).or_insert_with(|| edit::told(&entry.json, *dialect));
                std::mem::take(told.get_mut(position)?)
            }
            Made::Instruction => {
                let copy = entry.clone();
                build::system_as_user(*dialect, &copy.parsed().text)
            }
            Made::Input(text) => build::user(*dialect, text),
            Made::Reply(text) => build::assistant(*dialect, text, &[]).pop().unwrap_or_default(),
        };
        let made = Entry::new(entry.revision, EntryKind::Repair, *dialect, json.into());
        Some(Entry { tokens: made.parsed().tokens, time_ms: entry.time_ms, ..made })
    }
}
