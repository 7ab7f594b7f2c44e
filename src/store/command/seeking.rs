//! Finding what an erasure is to take: a text wherever it stands, or the copies of some events.
//!
//! Most of the reading is done before any lock is taken. What has been appended since is read while
//! the erasure is decided, so no summary slips in between.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Commands;
use super::selection::Erase;
use super::shares::Shares;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::ids::{Revision, Sequence, SessionId, SessionKey};
use crate::policy::erasure::Taken;
use crate::policy::flush::check_text;
use crate::projection::listing::List;
use crate::projection::session::SessionState;
use crate::projection::{Expected, History};
use crate::store::storage::StoredSession;
use crate::view::Content;
use crate::view::event::EventRecord;
use crate::view::search::{Hit, Needle, Originals, Sought};

/// How many events are asked of the back end at once.
const STRIDE: u64 = 128;

pub(super) struct Seeker {
    sought: Option<Sought>,
    /// How far each session has been read.
    read_to: HashMap<SessionId, Revision>,
    found: BTreeMap<SessionId, (SessionKey, BTreeSet<Taken>)>,
    /// A named event whose copies cannot be recognised, since it is erased.
    blank: Option<Revision>,
    /// Kept only for a dry run.
    hits: Option<BTreeMap<Sequence, Hit>>,
}

fn record(stored: &StoredSession<'_>, event: Event) -> Result<EventRecord> {
    let content = stored.content(event.common.revision)?;
    Ok(EventRecord::new(event, Some(stored.state.key.clone()), content))
}

impl Seeker {
    pub fn first_session(&self) -> Option<SessionKey> {
        self.found.values().next().map(|it| it.0.clone())
    }

    pub fn hits(self) -> Vec<Hit> {
        self.hits.unwrap_or_default().into_values().collect()
    }

    /// Reads the events that are named, to list them or to seek their copies.
    fn read_named(&mut self, stored: &StoredSession<'_>, what: &Erase) -> Result<()> {
        let mut originals = Originals::default();
        for revision in &what.revisions {
            let Some(event) = stored.event(*revision)? else { continue };
            let record = record(stored, event)?;
            if let Some(hits) = &mut self.hits {
                hits.extend(Hit::opening(&record).map(|hit| (record.sequence, hit)));
            }
            if what.copies {
                let is_blank =
                    record.message.is_none() && record.content.iter().all(Option::is_none);
                if is_blank && !record.content.is_empty() {
                    self.blank.get_or_insert(*revision);
                }
                originals.add(record);
            }
        }
        if what.copies {
            self.sought = Some(Sought::Copies(originals.into()));
        }
        Ok(())
    }

    /// Reads what it has not yet, from `first` on. Returns whether it found anything.
    fn read(&mut self, stored: &StoredSession<'_>, first: Revision) -> Result<bool> {
        let (Some(sought), SessionState { id, key, revision: last, .. }) =
            (&mut self.sought, &stored.state)
        else {
            return Ok(false);
        };
        let first = self.read_to.get(id).map_or(first, |it| it.next());
        let mut is_found = false;
        for revision in (first.0..=last.0).map(Revision) {
            if (revision.0 - first.0).is_multiple_of(STRIDE) {
                let all = vec![(revision, Revision(revision.0 + STRIDE - 1).min(*last))];
                stored.expect(&Expected::Stretches { all, content: true })?;
            }
            let Some(event) = stored.uncached(|| stored.event(revision))? else { continue };
            // Its other summaries stay, since the context may have no other account of their time.
            let goes_in_parts = event.fact.compacted().is_some();
            let record = stored.uncached(|| record(stored, event))?;
            let Some(hit) = sought.hit(&record) else { continue };
            let taken =
                &mut self.found.entry(*id).or_insert_with(|| (key.clone(), BTreeSet::new())).1;
            match goes_in_parts {
                true => taken
                    .extend(sought.parts(&record).into_iter().map(|index| (revision, Some(index)))),
                false => taken.extend([(revision, None)]),
            }
            if let Some(hits) = &mut self.hits {
                hits.entry(record.sequence).or_insert(hit);
            }
            is_found = true;
        }
        self.read_to.insert(*id, *last);
        Ok(is_found)
    }
}

impl Commands {
    /// Searches one session, or all. With no reason it is a dry run.
    pub(super) fn seeker(
        &self,
        key: Option<&SessionKey>,
        what: &Erase,
        reason: Option<&str>,
    ) -> Result<Seeker> {
        let (sought, read_to, found, blank) = Default::default();
        let mut seeker =
            Seeker { sought, read_to, found, blank, hits: reason.is_none().then(BTreeMap::new) };
        if let Some(text) = &what.text {
            let mut needle = Needle::new(text).map_err(|error| error.at("text"))?;
            if let Some(reason) = reason {
                check_text("reason", reason)?;
                if needle.excerpt(reason).is_some() {
                    return Err(Error::bad_request("reason: it holds the text, and would be kept"));
                }
            }
            seeker.sought = Some(Sought::Text(needle.into()));
        }
        match key {
            Some(key) if what.seeks() || reason.is_none() => {
                let stored = self.read(key)?;
                seeker.read_named(&stored, what)?;
                seeker.read(&stored, Revision(1))?;
            }
            Some(_) => {}
            None if what.text.is_none() => {
                return Err(Error::bad_request(
                    "revisions: they belong to one session, so give `session` too",
                ));
            }
            None => {
                let mut ids = Vec::new();
                self.each_listed(&List::default(), |state| ids.push(state.id))?;
                for id in ids {
                    self.unless_pruned(id, |it| seeker.read(it, it.state.inherited().next()))?;
                }
            }
        }
        Ok(seeker)
    }

    /// All that is to go. Each session that has any of it is searched too, since a fork has summaries
    /// of its own.
    pub(super) fn sought_shares(
        &self,
        stored: &StoredSession<'_>,
        what: &Erase,
        seeker: &mut Seeker,
    ) -> Result<Shares> {
        if let Some(revision) = seeker.blank {
            return Err(Error::bad_request(format!(
                "copies: revision {revision} is erased, so they cannot be recognised; erase by `text`"
            )));
        }
        let mut shares = Shares::new();
        self.share_with_repeats(
            &mut shares,
            stored,
            &what.revisions.iter().map(|it| (*it, None)).collect(),
        )?;
        seeker.read(stored, Revision(1))?;
        let mut waiting = Vec::from_iter(seeker.found.keys().copied());
        while what.seeks() {
            for id in waiting.drain(..) {
                self.unless_pruned(id, |it| {
                    self.share_with_repeats(&mut shares, it, &seeker.found[&id].1)
                })?;
            }
            for &id in shares.keys().filter(|id| **id != stored.state.id) {
                let is_found =
                    self.unless_pruned(id, |it| seeker.read(it, it.state.inherited().next()))?;
                waiting.extend(is_found.filter(|it| *it).and(Some(id)));
            }
            if waiting.is_empty() {
                break;
            }
        }
        Ok(shares)
    }
}
