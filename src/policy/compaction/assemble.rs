//! From a finished draft to the places in the compacted context.

use super::carry::title;
use super::days::days;
use super::draft::Draft;
use super::material::NewTrim;
use super::segment::Segment;
use super::stay::Stay;
use crate::error::Result;
use crate::event::snapshot::SummaryKind;
use crate::ids::Revision;
use crate::message::{self, Parsed, Role};
use crate::projection::History;
use crate::projection::context::{MessageRef, Slot, span};
use crate::view::heading;

/// Takes the place of a carried entry that has nothing left to say, or no room.
const LEFT_OUT: &str = "(A list is left out.)";

/// One place in the compacted context.
#[derive(Clone, Debug)]
pub(super) enum Step {
    Keep(Slot),
    Trim(MessageRef, NewTrim),
    /// The summary of the segment with this index.
    Summarise(usize),
    Carry(SummaryKind, String, (Revision, Revision)),
}

/// The compacted context, before its summaries are written.
pub(super) struct Assembled {
    pub steps: Vec<Step>,
    pub segments: Vec<Segment>,
    /// The weight of all but those summaries.
    pub settled: u64,
    /// Its estimate, if each summary takes all of its budget.
    pub tokens: u64,
}

impl Draft<'_> {
    pub(super) fn assemble(&self, history: &dyn History) -> Result<Assembled> {
        let (material, layout) = (self.material, &self.layout);
        let (slots, cut) = (material.scene.slots, layout.cut);
        let (told, told_weight) = self.told(history)?;
        let mut shed = slots.to_vec();
        let is_retold = told.iter().any(|it| !matches!(it, Step::Keep(_)));
        let first_trim = self.trims.iter().position(Option::is_some);
        let behind = |it| it + usize::from(material.scene.ties.thinks_before_its_calls(it));
        let changed = is_retold.then_some(0).or(first_trim.map(behind));
        if let Some(changed) =
            changed.filter(|_| material.scene.settings.repair.drop_stale_thinking)
        {
            // The plan does not count on this, since it cannot tell thinking from other extra tokens.
            material.scene.ties.shed_thinking(&mut shed, changed);
        }
        let segments = layout.groups.iter().map(|group| Segment {
            covers: span(group.slots.iter().map(|index| &slots[*index])),
            entries: group.slots.iter().map(|it| material.scene.entries[*it].clone()).collect(),
            target_tokens: group.tokens,
            most_tokens: material.segment_tokens(),
            merges: group.merges,
            spent: Default::default(),
        });
        let message = |index: usize| match (&shed[index], self.trims[index].clone()) {
            (Slot::Message(message), Some(mut trim)) => {
                if message.facts.role == Role::Assistant {
                    trim.extra_tokens = trim.extra_tokens.min(message.extra().tokens);
                }
                Step::Trim(message.clone(), trim)
            }
            (slot, _) => Step::Keep(slot.clone()),
        };
        let places = &material.stays.places;
        let start = slots.iter().position(|slot| slot.summary().is_some());
        let start =
            start.or(places.iter().position(|it| *it != Stay::Front)).unwrap_or(slots.len());
        let is_in_front = |index: &usize| match *index < cut {
            true => places[*index] == Stay::Front,
            false => *index < start,
        };
        let (front, rest): (Vec<_>, Vec<_>) = material.kept(cut).partition(is_in_front);
        let settled = material.weigh(&self.trims, material.kept(cut)) + told_weight;
        let steps = front.into_iter().map(message).chain(told).chain(rest.into_iter().map(message));
        let steps: Vec<_> = steps.collect();
        let estimate = |step: &Step| match step {
            Step::Keep(slot) => Ok(slot.tokens()),
            Step::Trim(_, trim) => Ok(trim.tokens),
            Step::Summarise(index) => Ok(material.weigh_groups(&layout.groups[*index..=*index])),
            Step::Carry(_, text, _) => material.scene.counter.text(text),
        };
        let tokens = steps.iter().map(estimate).sum::<Result<_>>()?;
        Ok(Assembled { steps, segments: segments.collect(), settled, tokens })
    }

    /// The summaries and the carried entries, with the weight of those that need no summariser.
    fn told(&self, history: &dyn History) -> Result<(Vec<Step>, u64)> {
        let (material, layout, scene) = (self.material, &self.layout, &self.material.scene);
        let (mut earlier, mut carried) = (layout.earlier.clone(), Vec::new());
        match !self.frees_anything() && material.weighing.weight <= self.goal {
            true => earlier.extend(material.summaries(&[SummaryKind::Names])),
            false => carried = self.carried(history)?,
        }
        let (mut told, mut weight): (Vec<_>, _) =
            ((0..layout.groups.len()).map(Step::Summarise).collect(), 0);
        // An entry that is written again would count as a change to all that stands behind it.
        carried.retain(|(kind, text, _)| {
            let same =
                material.summaries(&[*kind]).pop().filter(|it| scene.entries[*it].text() == text);
            earlier.extend(same);
            same.is_none()
        });
        // One that just went would leave no sign of the change, and signed thinking would be refused.
        let gone = (0..scene.slots.len()).filter(|index| !earlier.contains(index));
        let gone =
            gone.filter_map(|index| Some((index, scene.slots[index].summary()?))).next_back();
        match gone.filter(|_| told.is_empty() && carried.is_empty()) {
            Some((index, _)) if scene.entries[index].text() == LEFT_OUT => earlier.push(index),
            Some((_, gone)) => carried.push((gone.kind, LEFT_OUT.to_owned(), gone.covers)),
            None => {}
        }
        for (kind, text, covers) in carried {
            weight += scene.counter.text(&text)?;
            told.push(Step::Carry(kind, text, covers));
        }
        told.splice(..0, earlier.iter().map(|index| Step::Keep(scene.slots[*index].clone())));
        told.sort_by_key(|step| match step {
            Step::Keep(Slot::Summary(it)) => place(it.kind),
            Step::Carry(kind, ..) => place(*kind),
            _ => place(SummaryKind::Account),
        });
        Ok((told, weight + material.weigh(&self.trims, earlier)))
    }

    /// The new carried entries, each with its title and its range.
    fn carried(&self, history: &dyn History) -> Result<Vec<(SummaryKind, String, Covers)>> {
        let (material, slots) = (self.material, self.material.scene.slots);
        let replaces = |slot: &&Slot| slot.summary().is_some_and(|it| it.replaces_messages());
        let summarised = material.summarised(self.layout.cut).map(|index| &slots[index]);
        let mut sources: Vec<_> = slots.iter().filter(replaces).chain(summarised).collect();
        if sources.is_empty() {
            let is_trimmed =
                |it: &usize| self.trims[*it].is_some() || slots[*it].rewritten().is_some();
            sources.extend(material.kept(0).filter(is_trimmed).map(|index| &slots[index]));
        }
        let of_silence = material.silence.map(|it| it.covers).filter(|_| sources.is_empty());
        let covers = of_silence.unwrap_or_else(|| span(sources.into_iter()));
        let range = heading::range(covers, days(history, material.scene.settings, covers)?);
        let titled = |(kind, text): &(_, String)| (*kind, title(*kind, &range) + text, covers);
        let mut carried: Vec<_> = self.layout.carried.iter().map(titled).collect();
        let names = self.names(&title(SummaryKind::Names, &range))?;
        carried.extend(names.map(|text| (SummaryKind::Names, text, covers)));
        carried
            .extend(material.silence.map(|it| (SummaryKind::Silence, it.line.clone(), it.covers)));
        Ok(carried)
    }

    /// The best of the names that nothing else in the compacted context holds, under `title`.
    fn names(&self, title: &str) -> Result<Option<String>> {
        let (material, layout) = (self.material, &self.layout);
        let scene = &material.scene;
        let (mut held, mut changed) = (Vec::new(), Vec::new());
        for index in material.kept(layout.cut).chain(layout.earlier.iter().copied()) {
            let entry = &scene.entries[index];
            match &self.trims[index] {
                Some(trim) => changed.push(message::parse(&trim.json, entry.dialect())?),
                None => held.push(entry.parsed()),
            }
        }
        let carried = layout.carried.iter().map(|(_, text)| text.clone());
        changed.extend(carried.map(|text| Parsed { text, ..Parsed::default() }));
        // A list must not eat up what the compaction frees.
        let last = material.weigh(&self.trims, material.summaries(&[SummaryKind::Names]));
        let freed = (material.weighing.weight - last).saturating_sub(layout.tokens - layout.names);
        let mut left =
            layout.names.min(last + freed / 2).saturating_sub(scene.counter.text(title)?);
        let mut lines = Vec::new();
        for line in material.carry.names.missing_from(held.into_iter().chain(&changed)) {
            let Some(rest) = left.checked_sub(scene.counter.text(&format!("{line}\n"))?) else {
                break;
            };
            left = rest;
            lines.push(line);
        }
        Ok((!lines.is_empty()).then(|| format!("{title}{}", lines.join("\n"))))
    }
}

type Covers = (Revision, Revision);

/// The order of the entries that stand for what is gone. The request leads into the kept rounds.
fn place(kind: SummaryKind) -> u8 {
    match kind {
        SummaryKind::Account => 0,
        SummaryKind::Silence => 1,
        SummaryKind::Files => 2,
        SummaryKind::Names => 3,
        SummaryKind::Request => 4,
    }
}
