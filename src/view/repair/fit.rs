//! The third pass: what depends on the order of the whole list, such as ids, citations and the
//! count of cache marks.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt};

use super::draft::{Draft, Made};
use super::state::Repair;
use crate::message::form::{Kind, Source};
use crate::view::ties::PartAt;

/// What can be cited so far, with the slot that holds it.
#[derive(Default)]
struct Sources {
    numbered: HashMap<&'static str, Vec<(String, usize)>>,
    newest: HashMap<Source, usize>,
}

impl Sources {
    fn add(&mut self, source: &Source, slot: usize) {
        self.numbered.entry(source.0).or_default().push((source.1.clone(), slot));
        self.newest.insert(source.clone(), slot);
    }

    /// The first slot that a citation depends on. One by number depends on all before it.
    fn find(&self, source: &Source, number: Option<usize>, is_displaced: bool) -> Option<usize> {
        let Some(number) = number else { return self.newest.get(source).copied() };
        let all = self.numbered.get(source.0)?;
        let (name, _) = all.get(number)?;
        // A document need not have a title. Its number then holds only while nothing has changed.
        let is_untitled = name.is_empty() || source.1.is_empty();
        (if is_untitled { !is_displaced } else { *name == source.1 }).then_some(all[0].1)
    }
}

impl Repair<'_> {
    pub(super) fn fit(&mut self, drafts: &mut [Draft]) {
        let mut sent: Vec<(usize, PartAt)> = Vec::with_capacity(2 * drafts.len());
        for (index, &Draft { slot, made, .. }) in drafts.iter().enumerate() {
            let mut send = |part| sent.push((index, (slot, part)));
            match made {
                Made::Stored(portion) => self.kept(slot, portion).for_each(send),
                // What it attaches can still be cited.
                Made::Told { part, .. } => send(part),
                _ => {}
            }
        }
        let stored: Vec<_> =
            sent.iter().map(|it| it.1).filter(|at| !self.dropped.contains(at)).collect();
        self.name_calls(&stored);
        self.limit_cache_marks(&stored);
        let (mut sources, mut hosts) = (Sources::default(), HashMap::default());
        for (draft, at) in sent {
            let (part, leans_on) = (self.ties.part(at), &mut drafts[draft].leans_on);
            let mut lost = Vec::new();
            for (index, (source, number)) in part.citations.iter().enumerate() {
                match sources.find(source, *number, self.displaced.contains(&at.0)) {
                    Some(slot) => *leans_on = (*leans_on).min(slot),
                    None => lost.push(index),
                }
            }
            part.sources.iter().for_each(|source| sources.add(source, at.0));
            let hosted = match &part.kind {
                Kind::HostedCall(id) => hosts.insert(id, at.0).and(None),
                Kind::HostedResult(id) => Some(id),
                _ => None,
            };
            if part.host.as_ref().is_some_and(|host| !hosts.contains_key(host)) {
                self.mend(at).loses_host = true;
            }
            let hosts =
                hosted.into_iter().chain(&part.host).filter_map(|id| hosts.get(id).copied());
            *leans_on =
                hosts.chain(self.ties.answer(at).map(|it| it.call.0)).fold(*leans_on, usize::min);
            if !lost.is_empty() {
                self.mend(at).lost_citations = lost;
            }
        }
    }

    /// Gives each call an id that the provider takes, and each result its call's id and label.
    fn name_calls(&mut self, sent: &[PartAt]) {
        // With the slot that last used each.
        let (mut used, ties) =
            (HashMap::<Cow<str>, usize>::with_capacity(sent.len() / 2), self.ties);
        for &at in sent {
            match (&ties.part(at).kind, ties.shapes[at.0].grammar().call_ids) {
                (Kind::Call(call), Some(rules)) if !call.is_by_name => {
                    let is_taken = |id: &str| {
                        used.get(id).is_some_and(|slot| rules.are_unique || *slot == at.0)
                    };
                    let salt = || format!("_{}_{}", self.slots[at.0].revision(), at.1);
                    let id = rules.fit(&call.id, salt, is_taken);
                    if id != call.id {
                        self.mend(at).call_id = Some(id.to_string());
                    }
                    used.insert(id, at.0);
                }
                (Kind::Result(outcome), _) => {
                    let Some(call) = self.ties.answer(at).map(|it| it.call) else { continue };
                    let label = ties.part(call).call().map(|it| &it.label);
                    // Nearly all are empty, and to compare two of those is slow on some processors.
                    let are_empty = label.is_some_and(String::is_empty) && outcome.label.is_empty();
                    if !are_empty && label != Some(&outcome.label) {
                        self.mend(at).label = label.cloned();
                    }
                    if let Some(id) = self.new_id(call) {
                        self.mend(at).call_id = Some(id);
                    }
                }
                _ => {}
            }
        }
    }

    /// The newest marks stay, since each covers all before it.
    fn limit_cache_marks(&mut self, sent: &[PartAt]) {
        let mut left = self.settings.cache_marks;
        for &at in sent.iter().rev() {
            match left.checked_sub(self.ties.part(at).cache_marks as u64) {
                Some(rest) => left = rest,
                None => self.mend(at).loses_cache_marks = true,
            }
        }
    }
}
