//! What later became of each message, and where a link to an event leads.

use std::collections::HashMap;

use crate::event::Event;
use crate::event::fact::{Fact, PrivateFact, PublicFact};
use crate::event::snapshot::Item;
use crate::ids::{Revision, Stretch};

#[derive(Default)]
pub(super) struct Fates {
    /// For each event that is not on the final branch, the rewind that left it behind.
    rewound: HashMap<Revision, Revision>,
    popped: HashMap<Revision, Revision>,
    /// For each trimmed message, the first compaction on the final branch that trimmed it.
    trimmed: HashMap<Revision, Revision>,
    edited: HashMap<Revision, Revision>,
    /// The events that the page shows, newest first.
    shown: Vec<Revision>,
    /// The stretches that were lost to damage. Sorted.
    pub gaps: Vec<Stretch>,
}

impl Fates {
    pub(super) fn of(events: &[Event], gaps: Vec<Stretch>, private: bool) -> Self {
        let mut fates = Self { gaps, ..Self::default() };
        // Going back from the end, a rewind skips all that follows its target.
        let mut skipping: Option<(Revision, Revision)> = None;
        for event in events.iter().rev() {
            let revision = event.common.revision;
            let is_shown = match &event.fact {
                Fact::Public(_) | Fact::Private(_, PrivateFact::Began(_)) => true,
                Fact::Private(_, PrivateFact::Ended(_) | PrivateFact::NoteSaved(_)) => false,
                _ => private,
            };
            fates.shown.extend(is_shown.then_some(revision));
            let Fact::Public(fact) = &event.fact else { continue };
            skipping = skipping.filter(|(target, _)| revision > *target);
            match (fact, skipping) {
                (
                    PublicFact::Opaque
                    | PublicFact::Erased(_)
                    | PublicFact::Imported(_)
                    | PublicFact::Described(_)
                    | PublicFact::Forked(_),
                    _,
                ) => {}
                (_, Some((_, rewind))) => drop(fates.rewound.insert(revision, rewind)),
                (PublicFact::Rewound(it), None) => skipping = Some((it.target, revision)),
                (PublicFact::Popped(it), None) => drop(fates.popped.insert(it.target, revision)),
                (PublicFact::Edited(it), None) => drop(fates.edited.insert(it.target, revision)),
                (PublicFact::Compacted(it), None) => {
                    for item in &it.snapshot.items {
                        if let Item::Trimmed(result, trim) = item
                            && trim.piece.part.revision == revision
                        {
                            fates.trimmed.insert(*result, revision);
                        }
                    }
                }
                _ => {}
            }
        }
        fates
    }

    /// Where a mention of `revision` leads: to its gap if it is lost, and nowhere if it is not shown.
    pub(super) fn link(&self, revision: Revision) -> Option<Revision> {
        let gap = self.gaps.get(self.gaps.partition_point(|gap| gap.1 < revision));
        let shown = || self.shown.binary_search_by(|it| revision.cmp(it)).ok().map(|_| revision);
        gap.map(|gap| gap.0).filter(|first| *first <= revision).or_else(shown)
    }

    pub(super) fn has_gap_before(&self, revision: Revision) -> bool {
        self.gaps.first().is_some_and(|gap| gap.0 < revision)
    }

    /// Whether a gap starts at `revision`.
    pub(super) fn is_lost(&self, revision: Revision) -> bool {
        self.gaps.binary_search_by_key(&revision, |gap| gap.0).is_ok()
    }

    pub(super) fn is_withdrawn(&self, revision: Revision) -> bool {
        self.rewound.contains_key(&revision) || self.popped.contains_key(&revision)
    }

    /// What later happened to an event: the class and text of a tag, and the event that did it.
    pub(super) fn later(
        &self,
        revision: Revision,
    ) -> impl Iterator<Item = (&'static str, &'static str, Revision)> {
        let all = [
            ("plain", "trimmed later", &self.trimmed),
            ("warn", "rewound", &self.rewound),
            ("warn", "popped", &self.popped),
            ("warn", "edited later", &self.edited),
        ];
        all.into_iter()
            .filter_map(move |(class, text, by)| Some((class, text, *by.get(&revision)?)))
    }
}
