//! Beginning and ending a flush, and reading its view. Its notes are in `notes`.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::json;

use super::{Commands, Target, shapes};
use crate::error::{ErrorCode, Result};
use crate::event::Event;
use crate::event::flush::{Briefing, FlushOutcome};
use crate::ids::{FlushId, Revision, Sequence};
use crate::message::{Role, build};
use crate::policy::check::{Check, Persists};
use crate::policy::flush;
use crate::policy::flush::begin::{self, Begin, Begun};
use crate::projection::context::{Context, Slot};
use crate::projection::flush_view::{self, flush_view};
use crate::projection::notes::NoteRef;
use crate::projection::{History, Landmark};
use crate::recall::briefing;
use crate::recall::memory::{self, Memory, gist};
use crate::silence::Disposition;
use crate::store::storage::StoredSession;
use crate::view::entries::{self, Select};
use crate::view::entry::Entry;
use crate::view::repair::{self, Loaded};
use crate::view::{Content, Parts, Text};

impl Commands {
    pub(crate) fn begin_flush(&self, target: &Target, check: &Check, how: &Begin) -> Result<Begun> {
        if check.plan.persists == Persists::File {
            self.workspace(&how.workspace)?;
        }
        let tools = check.plan.tools.as_ref().map(|tools| json!(tools).to_string());
        let committed = self.write(
            target,
            || shapes::begin_flush(check, how, tools.as_deref()),
            |decision, stored| {
                let brief = |room| self.brief(stored, room);
                begin::decide(decision, &self.options.settings, check, how, brief)
            },
        )?;
        Begun::read(&self.read(&target.key)?, FlushId(committed.revision().0))
    }

    fn brief(&self, stored: &StoredSession<'_>, room: u64) -> Result<Briefing> {
        let (rules, tokens) = (self.options.rules(), briefing::note_tokens(room));
        let mut notes = Memory::within(tokens, rules.counter)?;
        // A runtime reads the view of the flush that it runs.
        if rules.settings.flush.runtime_reads_notes {
            match self.newest_notes(stored, stored.state.revision, Sequence(u64::MAX), tokens) {
                Ok(newest) => notes = newest,
                Err(cause) => tracing::warn!("a flush is not shown the earlier notes: {cause}"),
            }
        }
        briefing::choose(stored, &stored.state, &stored.unflushed()?, &rules, &notes, room)
    }

    /// Returns the revision of the end.
    pub(crate) fn end_flush(
        self: &Arc<Self>,
        target: &Target,
        flush: FlushId,
        outcome: FlushOutcome,
        error: Option<&str>,
    ) -> Result<Revision> {
        if outcome == FlushOutcome::Completed
            && let Some((revision, note)) = self.note_in_reply(target, flush)?
        {
            match self.remember(target, flush, &format!("\0{revision}"), &note) {
                // An earlier attempt has logged it, when fewer of its lines were saved already.
                Err(cause) if cause.code() == ErrorCode::KeyConflict => self.save_notes()?,
                Err(cause) if cause.code() != ErrorCode::FlushClosed => return Err(cause),
                _ => {}
            }
        }
        let committed = self.write(
            target,
            || shapes::end_flush(flush, outcome, error),
            |decision, _| flush::end(decision, flush, outcome, error),
        )?;
        Ok(committed.revision())
    }

    /// If the flush is open and has its note in its last reply: that reply's revision, and the note.
    fn note_in_reply(&self, target: &Target, flush: FlushId) -> Result<Option<(Revision, String)>> {
        let stored = self.storage.session(&target.key)?;
        if stored.state.must_be_open(flush).is_err()
            || !flush_view::beginning(&stored, flush)?.is_some_and(|it| it.form.notes_in_reply)
        {
            return Ok(None);
        }
        let view = flush_view(&stored, flush, stored.state.revision)?;
        let is_reply =
            |it: &&Slot| it.has_role(Role::Assistant) && it.revision() > flush.revision();
        let start = view.slots.len() - view.slots.iter().rev().take_while(is_reply).count();
        let reply = entries::stored(&stored, &view.slots[start..])?;
        // What a model says beside a call is no note.
        if reply.iter().any(|it| !it.calls().is_empty()) {
            return Ok(None);
        }
        let is_sound =
            |it: &&Entry| !it.is_erased() && it.disposition() != Some(Disposition::Failed);
        let text: Vec<_> = reply.iter().filter(is_sound).map(Entry::text).collect();
        let mut recent = self.recent_notes(&stored);
        // A retry must come to the same note.
        recent.retain(|(it, _)| (it.session, it.flush) != (stored.state.id, flush));
        let saved: HashSet<_> =
            recent.iter().flat_map(|(_, text)| text.lines()).map(gist).collect();
        let note = memory::in_reply(&text.join("\n"), |line| saved.contains(line));
        Ok(reply.last().map(Entry::revision).zip(note))
    }

    /// The entries of a flush's view, as of `revision`.
    pub(crate) fn flush_view(
        &self,
        stored: &StoredSession<'_>,
        flush: FlushId,
        revision: Revision,
        select: &Select,
    ) -> Result<Vec<Entry>> {
        let began = flush_view::began(stored, flush, revision)?;
        let view = flush_view(stored, flush, revision)?;
        let briefing = self.briefing(stored, &view, flush, &began.briefing)?;
        let content = &Briefed { stored, flush, briefing };
        let entries = if select.raw {
            entries::raw(content, &view.slots, select)?
        } else {
            // With the same prompt, tools and model, its start is the context byte for byte.
            let is_same = began.form.shares_cache && !began.model_is_exact;
            let (erased, settings) = (stored.state.erased, &self.options.settings.repair);
            let is_apart = !is_same || erased > flush.revision();
            let select = Select { flush: is_apart.then_some(flush), ..*select };
            repair::context(content, &Loaded::of(content, view)?, erased, &select, settings)?
        };
        let mark =
            |it: Entry| if it.revision() == flush.revision() { it.made_by_view() } else { it };
        Ok(entries.into_iter().map(mark).collect())
    }

    /// The message that briefs the flush, if its view has one.
    fn briefing(
        &self,
        stored: &StoredSession<'_>,
        view: &Context,
        flush: FlushId,
        it: &Briefing,
    ) -> Result<Option<Text>> {
        let mut messages = view.slots.iter().filter_map(Slot::message);
        let Some(place) = messages.rfind(|it| it.revision == flush.revision()) else {
            return Ok(None);
        };
        let mut notes = Memory::within(it.note_tokens, &self.options.counter)?;
        for &(session, revision) in &it.notes {
            let read = |of: &StoredSession<'_>| {
                Ok(of.event(revision)?.as_ref().and_then(NoteRef::of).zip(of.first_part(revision)?))
            };
            if let Some((note, text)) = self.unless_pruned(session, read)?.flatten() {
                notes.add(note, &text)?;
            }
        }
        let text = briefing::text(stored, &self.options.rules(), it, &notes)?;
        Ok(Some(build::user(place.facts.dialect, &text).into()))
    }
}

/// A session in which a flush's beginning has its briefing for content.
struct Briefed<'a> {
    stored: &'a dyn Content,
    flush: FlushId,
    briefing: Option<Text>,
}

impl History for Briefed<'_> {
    fn event(&self, revision: Revision) -> Result<Option<Event>> {
        self.stored.event(revision)
    }

    fn landmarks(&self, kind: Landmark) -> Result<Vec<Revision>> {
        self.stored.landmarks(kind)
    }
}

impl Content for Briefed<'_> {
    fn parts(&self, revision: Revision) -> Result<Parts> {
        match revision == self.flush.revision() {
            true => Ok([self.briefing.clone()].into()),
            false => self.stored.parts(revision),
        }
    }
}
