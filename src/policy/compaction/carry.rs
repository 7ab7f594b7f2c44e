//! What a compaction carries across its cut word for word, whoever writes the summaries.

use std::collections::BTreeSet;

use super::layout::Material;
use crate::event::snapshot::SummaryKind;
use crate::message::{self, Role};
use crate::projection::context::Slot;
use crate::view::calls::modified_paths;

const FILES: &str = "Files modified in the summarised part of the conversation:";
const REQUEST: &str = "The request that was in progress when the summary ends:";

/// The text of the entry of this kind that an earlier compaction carried.
fn carried<'a>(material: &'a Material<'_>, kind: SummaryKind) -> Option<&'a str> {
    let is_it = |slot: &Slot| matches!(slot, Slot::Summary(summary) if summary.kind == kind);
    let entry = &material.entries[material.slots.iter().position(is_it)?];
    (!entry.is_erased()).then(|| entry.text())
}

/// Every file modified before `cut`, one a line.
pub(super) fn files(material: &Material<'_>, cut: usize) -> Option<String> {
    let earlier =
        carried(material, SummaryKind::Files).into_iter().flat_map(|text| text.split('\n').skip(1));
    let calls = material.entries[..cut].iter().flat_map(|entry| entry.calls());
    let newer =
        calls.flat_map(modified_paths).map(|path| format!("- {}", path.replace('\n', "\\n")));
    let lines: BTreeSet<String> = earlier.map(str::to_owned).chain(newer).collect();
    (!lines.is_empty())
        .then(|| lines.iter().fold(FILES.to_owned(), |text, line| text + "\n" + line))
}

/// The user's request, if `cut` falls inside its turn.
pub(super) fn request(material: &Material<'_>, cut: usize, tokens: u64) -> Option<String> {
    let mut input = material.slots[cut..].iter().take_while(|slot| !slot.has_role(Role::Assistant));
    if tokens == 0 || input.any(|slot| slot.has_role(Role::User)) {
        return None;
    }
    let Some(user) = material.slots[..cut].iter().rposition(|slot| slot.has_role(Role::User))
    else {
        return carried(material, SummaryKind::Request).map(str::to_owned);
    };
    let text = material.entries[user].text().trim();
    let quote = message::clip(text, tokens);
    let rest = if quote.len() < text.len() { " […]" } else { "" };
    (!text.is_empty()).then(|| format!("{REQUEST}\n{quote}{rest}"))
}
