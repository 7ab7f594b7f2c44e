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

/// A handle that writes to one session. It also has all the reading methods of [`SessionView`].
///
/// Get one from [`Store::session`](crate::Store::session). It is cheap to clone, and holds no lock.
/// Each write commits whole or not at all, and by default is durable when it returns.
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

/// The result of [`Session::pop`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Popped {
    /// The session's revision after the pop.
    pub revision: Revision,
    /// The message that was withdrawn, or `None` if the transcript was empty.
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

    /// Returns a handle whose writes fail with
    /// [`RevisionConflict`](crate::ErrorCode::RevisionConflict) if the conversation has changed
    /// since `revision`. A compaction counts as a change, so read the revision after housekeeping.
    /// A flush or a description does not. Revision 0 expects a session that has no conversation
    /// yet.
    #[must_use]
    pub fn expecting(&self, revision: Revision) -> Self {
        self.with(Target { expected: Some(revision), ..self.target.clone() })
    }

    /// Returns a handle for one write under an idempotency key, which makes that write safe to
    /// retry.
    ///
    /// The same write with the same key, even after a restart, writes nothing and returns the first
    /// result. A different write with that key fails with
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

    /// Appends messages to the conversation, in one commit. Each is the JSON of one message in the
    /// pi dialect. The first append creates the session.
    pub fn append(&self, messages: &[impl AsRef<str>]) -> Result<Appended> {
        self.append_with(messages, &Append::default())
    }

    /// Like [`Session::append`], with options such as another dialect, the provider's usage, or an
    /// open flush to append to.
    pub fn append_with(&self, messages: &[impl AsRef<str>], how: &Append) -> Result<Appended> {
        let messages: Vec<&str> = messages.iter().map(AsRef::as_ref).collect();
        let batch = append::read(&messages, how, &self.options().counter)?;
        let committed = self.write(
            || shapes::append(&batch, how),
            |decision, _| append::decide(decision, &batch.messages, how),
        )?;
        Ok(append::reply(&batch, &committed.events))
    }

    /// Sets the session's title, owner, labels or parent, and returns its row. It creates the
    /// session if there is none, and does not count as a change to the conversation.
    pub fn describe(&self, it: &Describe) -> Result<Row> {
        self.at(self.commands.describe(&self.target, it)?).row()
    }

    /// Creates a new session with the key `to` as a fork of this one, and returns the fork's row.
    /// The fork starts from the revision `at`, or with `None` from the latest.
    ///
    /// It has the same conversation and owner, and continues the same revision numbers. No message
    /// is copied.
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

    /// Starts a new conversation in the session, and returns the revision of the reset. With
    /// `None`, the transcript and the context start empty; otherwise they keep the messages from
    /// the revision `keep_from` on. Nothing is deleted, and a rewind undoes it.
    pub fn reset(&self, keep_from: Option<Revision>) -> Result<Revision> {
        let committed = self.write(
            || shapes::reset(keep_from),
            |decision, stored| branch::reset(decision, stored, keep_from),
        )?;
        Ok(committed.revision())
    }

    /// Takes the conversation back to what it was at the revision `to`, and returns the revision of
    /// the rewind. Nothing is deleted, and another rewind undoes it.
    pub fn rewind(&self, to: Revision) -> Result<Revision> {
        let committed = self.write(
            || shapes::rewind(to),
            |decision, stored| branch::rewind(decision, stored, to),
        )?;
        Ok(committed.revision())
    }

    /// Withdraws the last message of the transcript, and nothing else. The message stays in the
    /// log.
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

    /// Returns whether a flush or a compaction is due. If a crash has left a flush open, or one is
    /// past its deadline, that flush is first recorded as failed. To write nothing, use
    /// [`SessionView::explain`].
    pub fn check(&self, check: &Check) -> Result<Verdict> {
        match self.commands.settle(&self.target)?.state.filter(|_| check.flush.is_none()) {
            Some(state) => Ok(Verdict::of_session(&state, self.settings(), check, self.now_ms())),
            None => self.explain(check),
        }
    }

    /// Begins this cycle's flush, and returns the prompts and tools with which to run it.
    ///
    /// It fails with [`NotDue`](crate::ErrorCode::NotDue) if no flush is due. If several callers
    /// race, one wins, and the others get [`FlushOpen`](crate::ErrorCode::FlushOpen) or
    /// [`AlreadyFlushed`](crate::ErrorCode::AlreadyFlushed).
    pub fn begin_flush(&self, check: &Check, how: &Begin) -> Result<Begun> {
        self.commands.begin_flush(&self.target, check, how)
    }

    /// Saves a note to an open flush's memory file, and returns that file's path within the
    /// workspace. `key` is an idempotency key within the flush, such as the id of the model's tool
    /// call. However often a note is sent, under any key, it is in the file once.
    ///
    /// If another program keeps the file locked for two seconds, this returns with the note safe in
    /// the log. It is added to the file once the lock is free.
    pub fn remember(&self, flush: FlushId, key: &str, text: &str) -> Result<String> {
        self.commands.remember(&self.target, flush, key, text)
    }

    /// Ends an open flush with this outcome, and returns the session's row. `error` says what went
    /// wrong, and is stored privately with the flush.
    ///
    /// If the flush is completed and [its notes come as text](Begun::notes_in_reply), its last
    /// reply is first saved as a note.
    pub fn end_flush(
        &self,
        flush: FlushId,
        outcome: FlushOutcome,
        error: Option<&str>,
    ) -> Result<Row> {
        self.at(self.commands.end_flush(&self.target, flush, outcome, error)?).row()
    }

    /// Compacts the context in one call, with summaries that are extracted from the text, without a
    /// model. It runs no flush.
    pub fn compact(&self, check: &Check, mode: Compact) -> Result<Compaction> {
        self.commands.compact(&self.target, check, mode)
    }

    /// Works out what a compaction would trim and what it would summarise. Write the summaries, and
    /// then call [`Session::commit_compaction`]. The plan holds no lock, and changes neither the
    /// transcript nor the context.
    pub fn plan_compaction(&self, check: &Check, mode: Compact) -> Result<CompactionPlan> {
        self.commands.plan(&self.target, check, mode)
    }

    /// Commits a plan, with one summary for each of its segments. `author` is recorded as the name
    /// of what wrote them.
    ///
    /// Messages that have arrived since the plan was made are kept. After any other change to the
    /// context, this fails with [`StalePlan`](crate::ErrorCode::StalePlan).
    pub fn commit_compaction(
        &self,
        plan: &CompactionPlan,
        summaries: &[impl AsRef<str>],
        author: &str,
    ) -> Result<Compaction> {
        let summaries: Vec<&str> = summaries.iter().map(AsRef::as_ref).collect();
        self.commands.commit_plan(&self.target, plan, &summaries, author)
    }

    /// Commits a plan for a caller who has kept only its ticket.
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

    /// Compacts the context at a point that you choose, and puts your own summary in place of the
    /// messages before it.
    pub fn cut(&self, cut: &Cut) -> Result<Compaction> {
        self.commands.cut(&self.target, cut)
    }

    /// Removes the content of the events at these revisions from every file of the store, together
    /// with their trimmed copies, and records `reason` in the log. Their facts and hashes stay, so
    /// chains and anchors still verify.
    ///
    /// It reaches every fork that has those events, and from a fork the session that they came
    /// from. An erased note is also taken out of its memory file. Exports and backups are not
    /// reached.
    ///
    /// It returns once the bytes are gone, and other calls go on meanwhile. If it fails after the
    /// content has been hidden, the next erase, prune or opening finishes it.
    pub fn erase(&self, revisions: &[Revision], reason: &str) -> Result<Erased> {
        self.erase_with(&Erase::revisions(revisions), reason)
    }

    /// Like [`Session::erase`], but it can also find what to erase: a text, or the copies of some
    /// events. Any other session that shares something that is found is searched too. If nothing is
    /// found, nothing is written.
    pub fn erase_with(&self, what: &Erase, reason: &str) -> Result<Erased> {
        self.commands.erase(&self.target, what, reason)
    }
}
