//! What a compaction carries across its cut word for word, whoever writes the summaries: the
//! modified files, the names that have left the context, and the request in progress.

use std::collections::HashSet;

use super::names::Names;
use super::scene::Scene;
use crate::error::Result;
use crate::event::snapshot::SummaryKind;
use crate::message::{self, Role, clip, estimate};
use crate::projection::session::SessionState;
use crate::view::calls::modified_paths;
use crate::view::{Content, heading};

const MORE_FILES: &str = "(and earlier ones, for which there is no room)";
const MORE_TEXT: &str = " […]";

/// The first line of a carried entry. `range` names the revisions that it comes from.
pub(super) fn title(kind: SummaryKind, range: &str) -> String {
    match kind {
        SummaryKind::Request => {
            format!("The request that was in progress at the end of {range}:\n")
        }
        SummaryKind::Names => {
            format!("Names no longer shown, from {range} and trimmed messages:\n")
        }
        _ => format!("Files modified in {range}:\n"),
    }
}

/// What the carried entries are made from.
pub(super) struct Carry {
    /// For each slot, a line for each file that it modifies.
    modified: Vec<Vec<String>>,
    pub names: Names,
    /// The most that a title weighs, and the most that a summary's heading does.
    pub title_tokens: u64,
    pub heading_tokens: u64,
}

/// The place of the entry of this kind that an earlier compaction carried, and its text below the title.
fn earlier<'a>(scene: &Scene<'a>, kind: SummaryKind) -> Option<(usize, &'a str)> {
    let index = scene.slots.iter().position(|it| it.summary().is_some_and(|it| it.kind == kind))?;
    Some((index, scene.entries[index].text().split_once('\n')?.1))
}

impl Carry {
    /// `longest_range` is as long as any range of this session can be.
    pub(super) fn of(
        scene: &Scene<'_>,
        state: &SessionState,
        content: &dyn Content,
        longest_range: &str,
        with_names: bool,
    ) -> Result<Self> {
        let modified = |index: usize| {
            // A trim may have taken the lines of a patch that name its files.
            let (slot, entry) = (&scene.slots[index], &scene.entries[index]);
            let is_trimmed_call = slot.rewritten().is_some() && !entry.calls().is_empty();
            let json = if is_trimmed_call { content.first_part(slot.revision())? } else { None };
            let whole = json.map(|json| message::parse(&json, entry.dialect())).transpose()?;
            let calls = whole.as_ref().map_or(entry.calls(), |it| &it.calls);
            let line = |path: String| format!("- {}", path.replace('\n', "\\n"));
            Ok(calls.iter().flat_map(modified_paths).map(line).collect())
        };
        // The last list may hold names from what has been erased or taken back since.
        let names = earlier(scene, SummaryKind::Names).filter(|(index, _)| {
            scene.slots[*index].revision() > state.erased.max(state.standing.branched)
        });
        let names = names.into_iter().flat_map(|(_, text)| text.lines());
        let titles = [SummaryKind::Files, SummaryKind::Request, SummaryKind::Names]
            .map(|kind| scene.counter.text(&title(kind, longest_range)));
        Ok(Self {
            modified: (0..scene.slots.len()).map(modified).collect::<Result<_>>()?,
            names: match with_names {
                true => Names::count(state, content, scene.slots, names)?,
                false => Names::default(),
            },
            title_tokens: titles.into_iter().try_fold(0, |most, it| it.map(|it| it.max(most)))?,
            heading_tokens: scene.counter.text(&heading::line(longest_range))?,
        })
    }

    /// The files modified before `cut`, one a line and the newest last, in at most `tokens`.
    pub(super) fn files(&self, scene: &Scene<'_>, cut: usize, tokens: u64) -> Option<String> {
        let earlier = earlier(scene, SummaryKind::Files).into_iter().flat_map(|it| it.1.lines());
        let newer = self.modified[..cut].iter().flatten().map(String::as_str);
        let mut left = tokens.checked_sub(estimate(MORE_FILES))?;
        let (mut seen, mut lines, mut is_short) = (HashSet::new(), Vec::new(), false);
        for line in earlier.chain(newer).rev().filter(|line| seen.insert(*line)) {
            match left.checked_sub(estimate(line) + 1).filter(|_| line.starts_with("- ")) {
                Some(rest) => {
                    left = rest;
                    lines.push(line);
                }
                None => is_short = true,
            }
        }
        lines.reverse();
        lines.extend(is_short.then_some(MORE_FILES));
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}

/// The user's request in at most `tokens`, if `cut` falls inside its turn.
pub(super) fn request(scene: &Scene<'_>, cut: usize, tokens: u64) -> Option<String> {
    let mut input = scene.slots[cut..].iter().take_while(|slot| !slot.has_role(Role::Assistant));
    if input.any(|slot| slot.has_role(Role::User)) {
        return None;
    }
    let text = match scene.slots[..cut].iter().rposition(|slot| slot.has_role(Role::User)) {
        Some(user) => scene.entries[user].text().trim(),
        None => earlier(scene, SummaryKind::Request)?.1,
    };
    match estimate(text) <= tokens {
        true => Some(text.to_owned()).filter(|text| !text.is_empty()),
        false => {
            Some(clip(text, tokens.checked_sub(estimate(MORE_TEXT) + 1)?).to_owned() + MORE_TEXT)
        }
    }
}
