//! What later became of each message.

use std::collections::HashMap;

use super::block::{Block, Tag};
use crate::event::Event;
use crate::event::fact::{Fact, PublicFact};
use crate::event::snapshot::Item;
use crate::ids::Revision;

#[derive(Default)]
pub(super) struct Fates {
    /// The rewind that left it off the final branch.
    rewound: HashMap<Revision, Revision>,
    popped: HashMap<Revision, Revision>,
    /// The first compaction on the final branch that cut it down.
    trimmed: HashMap<Revision, Revision>,
    erased: HashMap<Revision, Revision>,
    /// The events that every page shows, newest first.
    public: Vec<Revision>,
}

impl Fates {
    pub(super) fn of(events: &[Event]) -> Self {
        let mut fates = Self::default();
        // Going back from the end, a rewind skips all that follows its target.
        let mut skipping: Option<(Revision, Revision)> = None;
        for event in events.iter().rev() {
            let revision = event.common.revision;
            let Fact::Public(fact) = &event.fact else { continue };
            fates.public.push(revision);
            skipping = skipping.filter(|(target, _)| revision > *target);
            match (fact, skipping) {
                (PublicFact::Erased(it), _) => {
                    fates.erased.extend(it.events.iter().map(|erased| (*erased, revision)));
                }
                (
                    PublicFact::Opaque
                    | PublicFact::Imported(_)
                    | PublicFact::Described(_)
                    | PublicFact::Forked(_),
                    _,
                ) => {}
                (_, Some((_, rewind))) => drop(fates.rewound.insert(revision, rewind)),
                (PublicFact::Rewound(it), None) => skipping = Some((it.target, revision)),
                (PublicFact::Popped(it), None) => drop(fates.popped.insert(it.target, revision)),
                (PublicFact::Compacted(it), None) => {
                    for item in &it.snapshot.items {
                        if let Item::Trimmed(result, _) = item {
                            fates.trimmed.insert(*result, revision);
                        }
                    }
                }
                _ => {}
            }
        }
        fates
    }

    /// Where a mention of `revision` leads: nowhere if the event is private or lost.
    pub(super) fn link(&self, revision: Revision) -> Option<Revision> {
        self.public.binary_search_by(|it| revision.cmp(it)).ok().map(|_| revision)
    }

    pub(super) fn mark(&self, block: &mut Block) {
        for (class, text, fates) in [
            ("plain", "trimmed later", &self.trimmed),
            ("warn", "rewound", &self.rewound),
            ("warn", "popped", &self.popped),
            ("bad", "erased", &self.erased),
        ] {
            if let Some(by) = fates.get(&block.revision) {
                block.tags.push(Tag { class, text: text.into(), link: Some(*by) });
            }
        }
        block.withdrawn =
            [&self.rewound, &self.popped].iter().any(|it| it.contains_key(&block.revision));
    }
}
