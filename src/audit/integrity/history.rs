//! The fold over sound commits: a trail for each session, and whatever is missing or removed.
//!
//! A removal is logged after what it removes, so a hole, a filler or an erased part stays
//! unexplained until its record turns up, or a gap that may have taken the record.

use std::collections::{BTreeMap, HashMap};

use super::forks::Forks;
use super::losses::{self, Loss, without};
use super::report::{Affected, LogPlace};
use super::trail::{Blank, Doomed, Trail};
use crate::event::fact::{Fact, Gap, PrunedSession, PublicFact, StoreFact};
use crate::event::snapshot::PartRef;
use crate::event::{Event, Hash};
use crate::ids::{Revision, Sequence, SessionId, SessionKey, Stretch, joined};
use crate::projection::session::SessionState;
use crate::projection::store::StoreState;

/// A sound event.
pub(super) struct Sound {
    pub event: Event,
    pub place: LogPlace,
    /// Whether each of its parts is erased.
    pub erased: Vec<bool>,
    /// After a hole, a hash of the event alone: its chain hash can then be checked against nothing.
    pub alone: Option<Hash>,
}

#[derive(Default)]
pub(super) struct History {
    pub sessions: BTreeMap<SessionId, Trail>,
    pub names: HashMap<SessionKey, SessionId>,
    pub pruned: HashMap<SessionId, PrunedSession>,
    /// The keys that were read in lost commits.
    pub lost_names: HashMap<SessionId, SessionKey>,
    pub store: StoreState,
    pub events: u64,
    pub losses: Vec<Loss>,
    pub gaps: Vec<(LogPlace, Gap)>,
    /// The end of the last gap or loss, or 0.
    pub last_gap: Sequence,
    /// The first filler that no prune has yet accounted for, and how many events all such stand for.
    pub fillers: Option<(LogPlace, u64)>,
    /// In a database, how many numbers went to no event, and are not on record as such.
    pub skipped: u64,
    /// What should be gone, because the removal of it is logged as finished.
    pub overdue: Doomed,
    doomed: Doomed,
    /// The revisions listed as lost since each session's last event.
    pub excused: HashMap<SessionId, Vec<Stretch>>,
    pub forks: Forks,
}

impl History {
    /// The sessions that can be reached by their keys.
    pub(super) fn live(&self) -> impl Iterator<Item = &Trail> {
        self.sessions.values().filter(|trail| !trail.is_displaced)
    }

    /// The key that the session has had so far, if any event has named it.
    pub(super) fn name(&self, id: SessionId) -> Option<&SessionKey> {
        self.sessions.get(&id).filter(|trail| trail.is_named).map(|trail| &trail.state.key)
    }

    pub(super) fn affected(
        &self,
        id: SessionId,
        revisions: impl IntoIterator<Item = Stretch>,
    ) -> Affected {
        let key = self.name(id).or(self.pruned.get(&id).map(|it| &it.key));
        let key = key.or(self.lost_names.get(&id)).cloned();
        let session = key.unwrap_or_else(|| SessionKey::lost(id));
        Affected { session, session_id: id, revisions: joined(revisions) }
    }

    /// [`Self::affected`] for the revisions of many sessions, in any order.
    pub(super) fn all_affected(
        &self,
        revisions: impl IntoIterator<Item = (SessionId, Stretch)>,
    ) -> Vec<Affected> {
        let mut sessions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        revisions.into_iter().for_each(|(id, it)| sessions.entry(id).or_default().push(it));
        sessions.into_iter().map(|(id, stretches)| self.affected(id, stretches)).collect()
    }

    /// The forks of a session that have not been pruned.
    pub(super) fn forks_of(&self, source: SessionId) -> impl Iterator<Item = &Trail> {
        self.forks.of(source).iter().filter_map(|id| self.sessions.get(id))
    }

    /// These revisions, and the same ones in each fork that has inherited them.
    pub(super) fn with_heirs(
        &self,
        revisions: impl IntoIterator<Item = (SessionId, Stretch)>,
    ) -> Vec<(SessionId, Stretch)> {
        let (mut waiting, mut all) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        revisions.into_iter().for_each(|(id, it)| waiting.entry(id).or_default().push(it));
        while let Some((id, stretches)) = waiting.pop_first() {
            for (first, last) in joined(stretches) {
                for Trail { state: fork, .. } in self.forks_of(id) {
                    if fork.inherits(first) {
                        waiting
                            .entry(fork.id)
                            .or_default()
                            .push((first, last.min(fork.inherited())));
                    }
                }
                all.push((id, (first, last)));
            }
        }
        all
    }

    /// Notes a gap that ends at `last`. It may have taken the record of any earlier removal.
    pub(super) fn pass_gap(&mut self, last: Sequence) {
        (self.last_gap, self.fillers) = (self.last_gap.max(last), None);
    }

    pub(super) fn filler(&mut self, place: LogPlace, until: Sequence) {
        // A rewrite joins a gap's own filler to those beside it.
        let count = until.0.saturating_sub(place.sequence.0.max(self.last_gap.0.saturating_add(1)));
        if count > 0 {
            self.fillers.get_or_insert((place, 0)).1 += count;
        }
    }

    pub(super) fn apply(&mut self, sound: Sound) {
        self.events += 1;
        self.store.apply(&sound.event);
        match sound.event.fact {
            Fact::Store(StoreFact::Gap(gap)) => self.gap(sound.place, gap),
            Fact::Store(StoreFact::Pruned(records)) => {
                records.into_iter().for_each(|record| self.prune(record));
            }
            Fact::Store(StoreFact::Rewritten) => {
                let Doomed { sessions, events, parts } = std::mem::take(&mut self.doomed);
                self.overdue.sessions.extend(sessions);
                self.overdue.events.extend(events);
                self.overdue.parts.extend(parts);
            }
            Fact::Store(StoreFact::Skipped { count }) => self.account_for(count),
            Fact::Store(_) => {}
            _ => self.extend(sound),
        }
    }

    fn gap(&mut self, place: LogPlace, gap: Gap) {
        self.pass_gap(gap.last.max(place.sequence));
        for lost in &gap.lost {
            let stretch = (lost.first, lost.last);
            self.excused.entry(lost.session).or_default().push(stretch);
            if let Some(trail) = self.sessions.get_mut(&lost.session) {
                let left = |(hole, place): (Stretch, LogPlace)| {
                    without(hole, &[stretch]).into_iter().map(move |hole| (hole, place.clone()))
                };
                trail.unexplained = trail.unexplained.drain(..).flat_map(left).collect();
            }
        }
        self.gaps.push((place, gap));
    }

    fn prune(&mut self, record: PrunedSession) {
        let trail = self.sessions.remove(&record.id);
        if self.names.get(&record.key) == Some(&record.id) {
            self.names.remove(&record.key);
        }
        self.doomed.sessions.extend(trail.is_some().then_some(record.id));
        let own = record.revision.0.saturating_sub(record.inherited.0);
        self.account_for(own.saturating_sub(trail.map_or(0, |trail| trail.events)));
        self.pruned.insert(record.id, record);
    }

    fn account_for(&mut self, gone: u64) {
        self.fillers.take_if(|(_, count)| {
            *count = count.saturating_sub(gone);
            *count == 0
        });
    }

    fn extend(&mut self, Sound { event, place, erased, alone }: Sound) {
        let (id, revision) = (event.common.session, event.common.revision);
        if let Some(key) = &event.common.key
            && let Some(earlier) = self.names.insert(key.clone(), id).filter(|it| *it != id)
            && let Some(trail) = self.sessions.get_mut(&earlier)
        {
            trail.is_displaced = true;
        }
        let inherited_pin = event
            .fact
            .forked()
            .and_then(|it| self.forks.link(id, &it.from, self.sessions.get(&it.from.id)));
        let trail = self.sessions.entry(id).or_insert_with(|| Trail {
            state: SessionState::new(SessionKey::lost(id)),
            pins: inherited_pin.map(|pin| (Revision(0), pin)).into_iter().collect(),
            is_displaced: false,
            blanks: BTreeMap::new(),
            unexplained: Vec::new(),
            is_named: false,
            events: 0,
        });
        let excused = self.excused.remove(&id);
        if let Some(alone) = alone {
            let hole = (trail.state.revision.next(), revision.previous());
            let sides =
                [trail.pin_at(hole.0).unwrap_or_default(), trail.state.chain, alone, event.chain];
            trail.pins.push((hole.0, blake3::hash(sides.as_flattened()).into()));
            let since = trail.state.sequence.max(id);
            let first_since = self.losses.partition_point(|loss| loss.until <= since);
            for hole in without(hole, &joined(excused.unwrap_or_default())) {
                let left = losses::blame(&mut self.losses[first_since..], id, hole);
                trail.unexplained.extend(left.map(|hole| (hole, place.clone())));
            }
        }
        let is_whole_event = !erased.contains(&false);
        for (index, _) in erased.iter().enumerate().filter(|(_, is_erased)| **is_erased) {
            let blank = Blank { unrecorded: Some(place.clone()), is_whole_event };
            trail.blanks.insert(PartRef { revision, index }, blank);
        }
        if let Fact::Public(PublicFact::Erased(erasure)) = &event.fact {
            trail.record(id, erasure, &mut self.doomed);
        }
        trail.is_named |= event.common.key.is_some();
        trail.events += 1;
        trail.state.apply(&event);
    }
}
