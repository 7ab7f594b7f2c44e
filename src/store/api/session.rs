//! The writing handle of a session.

use std::ops::Deref;
use std::sync::Arc;

use super::SessionView;
use crate::error::Result;
use crate::event::fact::{Fact, PublicFact};
use crate::event::flush::FlushOutcome;
use crate::ids::{FlushId, Revision, SessionKey};
use crate::policy::append::{self, Append, Appended};
use crate::policy::branch;
use crate::policy::check::Check;
use crate::policy::compaction::Compact;
use crate::policy::compaction::cut::Cut;
use crate::policy::compaction::plan::CompactionPlan;
use crate::policy::compaction::segment::SegmentText;
use crate::policy::decision::Decision;
use crate::policy::describe::Describe;
use crate::policy::flush::begin::{Begin, Begun};
use crate::policy::verdict::Verdict;
use crate::projection::History;
use crate::projection::context::MessageRef;
use crate::store::command::compacting::{Returned, Ticket};
use crate::store::command::shapes::{self, Identity};
use crate::store::command::{Committed, Target};
use crate::store::storage::StoredSession;
use crate::store::{Erase, Erased};
use crate::view::entries::transcript_entry;
use crate::view::entry::Entry;
use crate::view::records::Compaction;
use crate::view::row::Row;

/// Writes to one session, and reads it as a [`SessionView`]. It is cheap to clone, and holds no
/// lock. Each write is durable when it returns, and commits whole or not at all.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// let store = turnstore::Store::open(&folder)?;
/// let session = store.session("chat")?;
/// let hello = [r#"{"role":"user","content":"Hello"}"#];
///
/// // Sent twice under one key, it is written once.
/// let first = session.keyed("request-1").append(&hello)?;
/// assert_eq!(session.keyed("request-1").append(&hello)?, first);
/// assert_eq!(session.row()?.messages, 1);
/// # Ok::<(), turnstore::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Session {
    view: SessionView,
}

/// What a pop did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Popped {
    /// That of the session afterwards.
    pub revision: Revision,
    /// The message that was withdrawn.
    pub entry: Option<Entry>,
}

impl Deref for Session {
    type Target = SessionView;

    fn deref(&self) -> &SessionView {
        &self.view
    }
}

impl Session {
    pub(super) fn new(view: SessionView) -> Self {
        Self { view }
    }

    fn with(&self, target: Target) -> Self {
        Self::new(SessionView { target, ..self.view.clone() })
    }

    /// A handle whose writes fail with [`RevisionConflict`](crate::ErrorCode::RevisionConflict) if
    /// the conversation has changed since `revision`. A flush is no change. 0 expects a new session.
    #[must_use]
    pub fn expecting(&self, revision: Revision) -> Self {
        self.with(Target { expected: Some(revision), ..self.target.clone() })
    }

    /// A handle for one write under an idempotency key. The same key and write again, even after a
    /// restart, return the first result; another write is a
    /// [`KeyConflict`](crate::ErrorCode::KeyConflict). Each session has its own keys.
    #[must_use]
    pub fn keyed(&self, key: &str) -> Self {
        self.with(Target { request: Some(key.as_bytes().into()), ..self.target.clone() })
    }

    /// A handle with no expected revision and no key.
    pub(crate) fn unguarded(&self) -> Self {
        self.with(self.target.unguarded())
    }

    /// A handle for which it is `time_ms`, to replay a recording.
    pub(crate) fn recorded_at(&self, time_ms: i64) -> Self {
        self.with(Target { recorded_ms: Some(time_ms), ..self.target.clone() })
    }

    /// Runs one command on this session, on the terms of this handle.
    pub(crate) fn write<'a>(
        &self,
        identity: impl FnOnce() -> Identity<'a>,
        decide: impl Fn(&mut Decision<'a>, &StoredSession<'_>) -> Result<()>,
    ) -> Result<Committed> {
        self.commands.write(&self.target, identity, decide)
    }

    /// Appends messages, each the JSON of one message in the pi shape. The first creates the session.
    pub fn append(&self, messages: &[impl AsRef<str>]) -> Result<Appended> {
        self.append_with(messages, &Append::default())
    }

    /// Appends messages of any dialect, to the conversation or to a flush.
    pub fn append_with(&self, messages: &[impl AsRef<str>], how: &Append) -> Result<Appended> {
        let messages: Vec<&str> = messages.iter().map(AsRef::as_ref).collect();
        let batch = append::read(&messages, how, &self.options().counter)?;
        let committed = self.write(
            || shapes::append(&batch, how),
            |decision, _| append::decide(decision, &batch.messages, how),
        )?;
        Ok(append::reply(&batch, &committed.events))
    }

    /// Sets the title, the owner, the labels or the parent, and creates the session if need be. That
    /// is no change to the conversation.
    pub fn describe(&self, it: &Describe) -> Result<Row> {
        self.at(self.commands.describe(&self.target, it)?).row()
    }

    /// Starts the new session `to` from this one as it was at a revision, or as it is now, and returns
    /// its row. It has the same conversation and owner, and goes on with the same revision numbers.
    /// No message is copied.
    ///
    /// ```
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = turnstore::Store::open(&folder)?;
    /// let session = store.session("chat")?;
    /// let first = session.append(&[r#"{"role":"user","content":"Hello"}"#])?.revision;
    /// session.append(&[r#"{"role":"assistant","content":"Hello."}"#])?;
    ///
    /// assert_eq!(session.fork("again", Some(first))?.messages, 1);
    /// assert_eq!(store.session("again")?.transcript()?[0].text(), "Hello");
    /// # Ok::<(), turnstore::Error>(())
    /// ```
    pub fn fork(&self, to: impl AsRef<str>, at: Option<Revision>) -> Result<Row> {
        let to = SessionKey::new(to.as_ref()).map_err(|error| error.at("to"))?;
        let first = self.commands.fork(&self.target, &to, at)?;
        SessionView::new(self.commands.clone(), to).at(first).row()
    }

    /// Starts an empty transcript and context, or keeps the tail from the revision `keep_from`.
    /// Nothing is deleted, and a rewind undoes it. Returns the revision of the reset.
    pub fn reset(&self, keep_from: Option<Revision>) -> Result<Revision> {
        let committed = self.write(
            || shapes::reset(keep_from),
            |decision, stored| branch::reset(decision, stored, keep_from),
        )?;
        Ok(committed.revision())
    }

    /// Makes the conversation what it was at the revision `to`. Nothing is deleted, and another
    /// rewind undoes it. Returns the revision of the rewind.
    pub fn rewind(&self, to: Revision) -> Result<Revision> {
        let committed = self.write(
            || shapes::rewind(to),
            |decision, stored| branch::rewind(decision, stored, to),
        )?;
        Ok(committed.revision())
    }

    /// Withdraws the last message of the transcript, and nothing else.
    pub fn pop(&self) -> Result<Popped> {
        let committed = self.write(shapes::pop, |decision, stored| {
            branch::pop(decision, stored, self.target.request.is_some())
        })?;
        let entry = match committed.events.last().map(|event| &event.fact) {
            Some(Fact::Public(PublicFact::Popped(popped))) => self.read(|stored, _| {
                let message = stored.event(popped.target)?.and_then(MessageRef::public);
                message.map(|message| transcript_entry(stored, &message)).transpose()
            })?,
            _ => None,
        };
        Ok(Popped { revision: committed.revision(), entry })
    }

    /// Says whether a flush or a compaction is due. A flush that a crash left open, or that is past
    /// its deadline, is first recorded as failed.
    pub fn check(&self, check: &Check) -> Result<Verdict> {
        match self.commands.settle(&self.target)?.state.filter(|_| check.flush.is_none()) {
            Some(state) => Ok(Verdict::of_session(&state, self.settings(), check, self.now_ms())),
            None => self.explain(check),
        }
    }

    /// Claims this cycle's flush. Of racing callers one wins, and the others get
    /// [`FlushOpen`](crate::ErrorCode::FlushOpen) or
    /// [`AlreadyFlushed`](crate::ErrorCode::AlreadyFlushed).
    pub fn begin_flush(&self, check: &Check, how: &Begin) -> Result<Begun> {
        self.commands.begin_flush(&self.target, check, how)
    }

    /// Adds a note to an open flush's memory file, and returns that file's path within the
    /// workspace. However often it is sent, under any key, it is in the file once.
    ///
    /// If another program keeps the file locked for two seconds, this returns with the note safe in
    /// the log. It is added to the file once the lock is free.
    pub fn remember(&self, flush: FlushId, key: &str, text: &str) -> Result<String> {
        self.commands.remember(&self.target, flush, key, text)
    }

    /// Ends an open flush. `error` is kept with it, privately. If it is completed and
    /// [its notes come as text](Begun::notes_in_reply), its last reply is saved first.
    pub fn end_flush(
        &self,
        flush: FlushId,
        outcome: FlushOutcome,
        error: Option<&str>,
    ) -> Result<Row> {
        self.at(self.commands.end_flush(&self.target, flush, outcome, error)?).row()
    }

    /// Plans a compaction, writes its summaries by rule, and commits it. It runs no flush.
    pub fn compact(&self, check: &Check, mode: Compact) -> Result<Compaction> {
        self.commands.compact(&self.target, check, mode)
    }

    /// Works out what to trim and what to summarise. It holds no lock, and changes no view.
    pub fn plan_compaction(&self, check: &Check, mode: Compact) -> Result<CompactionPlan> {
        self.commands.plan(&self.target, check, mode)
    }

    /// Commits a plan with one summary for each of its segments. `author` names what wrote them.
    /// Messages that have arrived since the plan are kept; any other change to the context makes
    /// it a [`StalePlan`](crate::ErrorCode::StalePlan).
    pub fn commit_compaction(
        &self,
        plan: &CompactionPlan,
        summaries: &[impl AsRef<str>],
        author: &str,
    ) -> Result<Compaction> {
        let summaries: Vec<&str> = summaries.iter().map(AsRef::as_ref).collect();
        self.commands.commit_plan(&self.target, plan, &summaries, author)
    }

    /// The same for a caller who kept only the plan's ticket.
    pub(crate) fn redeem(
        &self,
        returned: &Returned,
        summaries: &[&str],
        author: &str,
    ) -> Result<Compaction> {
        self.commands.redeem(&self.target, returned, summaries, author)
    }

    /// Makes the plan that a ticket names.
    pub(crate) fn plan_again(
        &self,
        ticket: Ticket,
        check: &Check,
        mode: Compact,
    ) -> Result<CompactionPlan> {
        self.commands.plan_again(&self.target, ticket, check, mode)
    }

    /// The texts of that plan's segments.
    pub(crate) fn segment_texts(
        &self,
        ticket: Ticket,
        check: &Check,
        mode: Compact,
    ) -> Result<Arc<[SegmentText]>> {
        self.commands.segment_texts(&self.target, ticket, check, mode)
    }

    /// Fails if the context has been reshaped since that plan.
    pub(crate) fn still_planned(&self, ticket: Ticket) -> Result<()> {
        self.commands.still_planned(&self.target, ticket)
    }

    /// The compaction that was committed under this handle's key.
    pub(crate) fn compaction_under_key(&self) -> Result<Option<Compaction>> {
        self.commands.compaction_under_key(&self.target)
    }

    /// Compacts with your own summary and cut.
    pub fn cut(&self, cut: &Cut) -> Result<Compaction> {
        self.commands.cut(&self.target, cut)
    }

    /// Removes the content of these events, and of their trimmed copies, from every file of the
    /// store, and records why. Facts and hashes stay, so chains and anchors still verify. It
    /// reaches every fork that has them, and from a fork the session that they came from.
    ///
    /// It returns once the bytes are gone; other calls go on meanwhile. If it fails once the content
    /// is hidden, the next erase, prune or opening finishes it. A note is also taken out of its
    /// memory file. Exports and backups are not reached.
    pub fn erase(&self, revisions: &[Revision], reason: &str) -> Result<Erased> {
        self.erase_with(&Erase::revisions(revisions), reason)
    }

    /// The same for a text, or for events together with their copies. Any session that shares
    /// something that is found is searched too. If nothing is found, nothing is written.
    pub fn erase_with(&self, what: &Erase, reason: &str) -> Result<Erased> {
        self.commands.erase(&self.target, what, reason)
    }
}
