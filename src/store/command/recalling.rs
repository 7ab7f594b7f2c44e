//! Recall over one session or many. It writes nothing.

use std::collections::HashSet;
use std::sync::Arc;

use super::Commands;
use crate::error::{Error, ErrorCode, Result};
use crate::event::Event;
use crate::ids::{Revision, SessionId, SessionKey};
use crate::message::ToolCall;
use crate::projection::History;
use crate::projection::edits::Edits;
use crate::projection::listing::List;
use crate::projection::live::Live;
use crate::projection::notes::NoteRef;
use crate::recall::index::Passage;
use crate::recall::memory::gist;
use crate::recall::query::Query;
use crate::recall::rank::{Candidate, Ranking};
use crate::recall::reply::{Found, Recalled, Reply};
use crate::recall::request::{Recall, RecallScope, RecallSource};
use crate::recall::source::{Original, Originals};
use crate::recall::tool::{self, RecallLimits};
use crate::store::storage::StoredSession;

/// What one request may have of one session.
struct Reach<'a, 's> {
    stored: &'a StoredSession<'s>,
    request: &'a Recall,
    live: Live,
    edits: Edits,
    last: Revision,
}

impl<'a, 's> Reach<'a, 's> {
    fn of(stored: &'a StoredSession<'s>, last: Revision, request: &'a Recall) -> Result<Self> {
        let tip = stored.tip(last)?;
        Ok(Self {
            stored,
            request,
            live: Live::at(stored, tip)?,
            edits: Edits::at(stored, tip)?,
            last,
        })
    }

    fn admits(&self, revision: Revision, note: Option<&NoteRef>) -> Result<bool> {
        let (first, last) = self.request.range.unwrap_or((Revision(0), self.last));
        if revision < first || revision > last.min(self.last) {
            return Ok(false);
        }
        let Some(note) = note else {
            let counts = self.live.contains(revision) && !self.edits.has(revision);
            return Ok(self.request.wants(RecallSource::Messages) && counts);
        };
        let owner = self.stored.state.description.owner.as_deref();
        Ok(self.request.wants(RecallSource::Notes)
            && note.counts(self.stored, &self.live, owner)?)
    }

    fn search(&self, ranking: &mut Ranking<'_>) -> Result<()> {
        let admits = |it: &Passage, note: Option<&NoteRef>| self.admits(it.revision, note);
        self.stored.each_block(self.last, |block| ranking.add(self.stored.state.id, block, admits))
    }
}

impl Commands {
    /// `at` is the revision as of which the session is read.
    pub(crate) fn recall(
        &self,
        stored: &StoredSession<'_>,
        at: Revision,
        request: &Recall,
    ) -> Result<Recalled> {
        request.check()?;
        let reach = Reach::of(stored, at, request)?;
        if let Some((from, _)) = request.range {
            stored.state.must_have(from).map_err(|error| error.at("from"))?;
        }
        let Some(query) = request.query.as_deref().map(Query::of) else {
            return self.originals(&reach);
        };
        let mut ranking = Ranking::new(&query);
        reach.search(&mut ranking)?;
        let is_wide = request.scope == RecallScope::Owner && request.range.is_none();
        if let Some(owner) = stored.state.description.owner.as_ref().filter(|_| is_wide) {
            self.search(&List::default().owner(owner), stored.state.id, request, &mut ranking)?;
        }
        self.hits(ranking, &query, request)
    }

    /// Searches every session that the list admits.
    pub(crate) fn recall_among(&self, list: &List, request: &Recall) -> Result<Recalled> {
        request.check()?;
        let Some(query) = request.query.as_deref().filter(|_| request.range.is_none()) else {
            return Err(Error::bad_request(
                "from: a revision belongs to one session, so give `session` too",
            ));
        };
        let query = Query::of(query);
        let mut ranking = Ranking::new(&query);
        self.search(&self.resolved(list)?, SessionId::default(), request, &mut ranking)?;
        self.hits(ranking, &query, request)
    }

    /// The answer to a call that was made in this session.
    pub(crate) fn answer(
        &self,
        stored: &StoredSession<'_>,
        at: Revision,
        call: &ToolCall,
        limits: &RecallLimits,
    ) -> Result<String> {
        let (recall, named) = limits.read(call)?;
        let owner =
            stored.state.description.owner.as_ref().filter(|_| limits.scope == RecallScope::Owner);
        let recalled = match named.filter(|it| *it != stored.state.key) {
            Some(key) => self.recall_in(&key, owner.map(|it| List::default().owner(it)), recall)?,
            None => self.recall(stored, at, &recall)?,
        };
        Ok(tool::answer(&recalled, Some(&stored.state.key), &self.options.settings))
    }

    /// The answer to a call that was made outside the store.
    pub(crate) fn answer_among(
        &self,
        list: &List,
        call: &ToolCall,
        limits: &RecallLimits,
    ) -> Result<String> {
        let recalled = match limits.read(call)? {
            (recall, Some(key)) => self.recall_in(&key, Some(self.resolved(list)?), recall)?,
            (recall, None) => self.recall_among(list, &recall)?,
        };
        Ok(tool::answer(&recalled, None, &self.options.settings))
    }

    /// In the session that a model has named, if that is among those that it may read. The refusal
    /// is the same whether or not another owner has a session with that key.
    fn recall_in(
        &self,
        key: &SessionKey,
        allowed: Option<List>,
        recall: Recall,
    ) -> Result<Recalled> {
        let stored = self.storage.session(key)?;
        stored.wait()?;
        let state = &stored.state;
        if state.revision == Revision(0) || !allowed.is_some_and(|it| it.admits(state)) {
            return Err(Error::bad_request(format!(
                "session: you have none named {:?}",
                key.as_str()
            )));
        }
        self.recall(&stored, state.revision, &recall.scope(RecallScope::Session))
    }

    fn search(
        &self,
        list: &List,
        but: SessionId,
        request: &Recall,
        ranking: &mut Ranking<'_>,
    ) -> Result<()> {
        let mut ids = Vec::new();
        self.each_listed(list, |state| ids.extend(Some(state.id).filter(|id| *id != but)))?;
        for id in ids {
            self.unless_pruned(id, |stored| match list.admits(&stored.state) {
                true => Reach::of(stored, stored.state.revision, request)?.search(ranking),
                false => Ok(()),
            })?;
        }
        Ok(())
    }

    /// Reads a session that was listed a moment ago. Any other error names it.
    pub(super) fn unless_pruned<T>(
        &self,
        id: SessionId,
        read: impl FnOnce(&StoredSession<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(stored) = self.storage.session_by_id(id)? else { return Ok(None) };
        match stored.wait().and_then(|()| read(&stored)) {
            Err(cause) if cause.code() == ErrorCode::NoSuchSession => Ok(None),
            Err(cause) => Err(cause.at(format_args!("{:?}", stored.state.key.as_str()))),
            Ok(it) => Ok(Some(it)),
        }
    }

    /// One hit for an event, however many passages and forks have it, and one for the same note.
    fn hits(&self, ranking: Ranking<'_>, query: &Query, request: &Recall) -> Result<Recalled> {
        let mut reply = Reply::to(request, &self.options.counter);
        let (mut events, mut notes, mut skipped) = (HashSet::new(), HashSet::new(), 0);
        for Candidate { session, passage, .. } in ranking.finish(&self.options.settings) {
            if !events.insert(passage.sequence) {
                continue;
            }
            if skipped < request.skip && !passage.is_note {
                skipped += 1;
                continue;
            }
            let read =
                |it: &StoredSession<'_>| find(it, passage.revision, |event| it.hit_text(event));
            let Some(found) = self.unless_pruned(session, read)?.flatten() else { continue };
            if passage.is_note && !notes.insert(gist(&found.original.text)) {
                continue;
            }
            if skipped < request.skip {
                skipped += 1;
            } else if !reply.add_passage(
                &found,
                query,
                passage.start as usize..passage.end as usize,
            )? {
                break;
            }
        }
        Ok(reply.finish())
    }

    fn originals(&self, reach: &Reach<'_, '_>) -> Result<Recalled> {
        let Reach { stored, request, last, .. } = *reach;
        let (from, to) = request.range.unwrap_or_default();
        let mut reply = Reply::to(request, &self.options.counter);
        let mut originals = Originals::of(stored);
        for revision in (from.0..=to.min(last).0).map(Revision) {
            let note = stored.event(revision)?.as_ref().and_then(NoteRef::of);
            if !reach.admits(revision, note.as_ref())? {
                continue;
            }
            let read = |event: &Event| Ok(originals.read(event)?.map(Arc::new));
            let Some(found) = find(stored, revision, read)? else { continue };
            let offset = if revision == from { request.offset } else { 0 };
            if !reply.add_original(&found, offset, to)? {
                break;
            }
        }
        Ok(reply.finish())
    }
}

fn find(
    stored: &StoredSession<'_>,
    revision: Revision,
    read: impl FnOnce(&Event) -> Result<Option<Arc<Original>>>,
) -> Result<Option<Found>> {
    let Some(event) = stored.event(revision)? else { return Ok(None) };
    let (original, session) = (read(&event)?, stored.state.key.clone());
    Ok(original.map(|original| Found { session, event, original }))
}
