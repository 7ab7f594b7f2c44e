//! The reading handle of a session.

use std::fmt;

use chrono::{DateTime, Utc};

use super::Events;
use crate::error::Result;
use crate::event::Event;
use crate::ids::{FlushId, Revision, SessionKey};
use crate::message::ToolCall;
use crate::policy::check::Check;
use crate::policy::decision::{Decision, Origin};
use crate::policy::settings::Settings;
use crate::policy::verdict::Verdict;
use crate::policy::{compaction, flush};
use crate::projection::branches::left_behind;
use crate::projection::context::{Context, MessageRef};
use crate::projection::transcript;
use crate::projection::{History, Landmark, events, landmarks};
use crate::recall::reply::Recalled;
use crate::recall::request::Recall;
use crate::recall::tool::RecallLimits;
use crate::store::command::following::Cursor;
use crate::store::command::{Shared, Target};
use crate::store::storage::StoredSession;
use crate::store::storage::changes::Watch;
use crate::store::{Erase, Erased, Options};
use crate::view::branch::Branch;
use crate::view::entries::{self, Select};
use crate::view::entry::Entry;
use crate::view::records::{self, Compaction, Flush, FlushNotes};
use crate::view::repair::{self, Loaded};
use crate::view::row::{self, Row};
use crate::view::usage::{Sum, UsageTotal};

/// A read-only handle for one session, as it is now or [as it was](SessionView::at).
///
/// Get one from [`Reader::session`](crate::Reader::session); a [`Session`](crate::Session) is one
/// too. It is cheap to clone. Reads fail with [`NoSuchSession`](crate::ErrorCode::NoSuchSession)
/// until the session has its first event.
#[derive(Clone)]
pub struct SessionView {
    pub(super) commands: Shared,
    pub(super) target: Target,
    pub(super) at: Option<Revision>,
}

impl fmt::Debug for SessionView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionView")
            .field("key", self.key())
            .field("at", &self.at)
            .finish_non_exhaustive()
    }
}

impl SessionView {
    pub(super) fn new(commands: Shared, key: SessionKey) -> Self {
        Self { commands, target: Target::new(key), at: None }
    }

    /// Returns the session's key.
    pub fn key(&self) -> &SessionKey {
        &self.target.key
    }

    /// Returns a handle that reads the session as it was just after the event at `revision`.
    #[must_use]
    pub fn at(&self, revision: Revision) -> Self {
        Self { at: Some(revision), ..self.clone() }
    }

    /// Returns the revision of the last event that had happened by `time`, or 0 if none had. An
    /// imported or simulated event counts at its recorded time.
    pub fn revision_at(&self, time: DateTime<Utc>) -> Result<Revision> {
        self.read(|stored, revision| {
            let is_later = |event: &Result<Event>| {
                event.as_ref().is_ok_and(|it| it.time_ms() > time.timestamp_millis())
            };
            let last = events(stored, Revision(1), revision)
                .rev()
                .find(|event| !is_later(event))
                .transpose()?;
            Ok(last.map_or(Revision(0), |event| event.common.revision))
        })
    }

    pub(crate) fn options(&self) -> &Options {
        &self.commands.options
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.options().settings
    }

    pub(crate) fn now_ms(&self) -> i64 {
        self.commands.now_ms(&self.target)
    }

    /// The rows of the session's forks, and those of its sub-agents.
    #[cfg(feature = "report")]
    pub(crate) fn relatives(&self) -> Result<(Vec<Row>, Vec<Row>)> {
        self.commands.relatives(self.key())
    }

    /// Tells of commits to this session.
    pub(crate) fn watch(&self) -> Watch {
        self.commands.storage.changes(Some(self.key()))
    }

    /// Gives `work` the durable session, and the revision that this view is of.
    pub(crate) fn read<T>(
        &self,
        work: impl FnOnce(&StoredSession<'_>, Revision) -> Result<T>,
    ) -> Result<T> {
        let stored = self.commands.read(self.key())?;
        let revision = self.at.unwrap_or(stored.state.revision);
        stored.state.must_have(revision).map_err(|error| error.at("at"))?;
        work(&stored, revision)
    }

    /// Returns the session's row: its revision, its counts of messages and tokens, its title and so
    /// on.
    pub fn row(&self) -> Result<Row> {
        self.read(|stored, revision| {
            let state = stored.state.as_of(stored, revision)?;
            Ok(Row::of(&state, row::title(&state, stored)?))
        })
    }

    /// Returns the tokens that the session has used, with one total for each purpose and model. It
    /// includes branches that were rewound. For a fork, it leaves out what its source had used.
    pub fn usage(&self) -> Result<Vec<UsageTotal>> {
        self.read(|stored, revision| {
            let mut sum = Sum::default();
            sum.add(&stored.state.as_of(stored, revision)?.usage);
            Ok(sum.finish())
        })
    }

    /// Returns the versions of the conversation that rewinds have left behind, oldest first.
    pub fn branches(&self) -> Result<Vec<Branch>> {
        self.read(|stored, revision| {
            Ok(left_behind(stored, revision)?.into_iter().map(Branch::from).collect())
        })
    }

    /// Returns the conversation to show to the user, oldest first: the messages on the current
    /// branch since the last reset. Compaction does not shorten it. It includes system messages and
    /// tool results, so choose by role what to show.
    pub fn transcript(&self) -> Result<Vec<Entry>> {
        self.transcript_with(&Select::default())
    }

    /// Like [`SessionView::transcript`], for one page of it, or with its silent messages too.
    pub fn transcript_with(&self, select: &Select) -> Result<Vec<Entry>> {
        self.read(|stored, revision| {
            let page = page(stored, revision, select, |message| message)?;
            page.iter().map(|message| entries::transcript_entry(stored, message)).collect()
        })
    }

    /// Gives `take` the transcript an entry at a time, and holds only a few bytes for each of the
    /// others.
    pub(crate) fn each_of_transcript(
        &self,
        select: &Select,
        take: &mut dyn FnMut(Entry) -> Result<()>,
    ) -> Result<()> {
        self.read(|stored, revision| {
            for revision in page(stored, revision, select, |message| message.revision)? {
                if let Some(message) = stored.event(revision)?.and_then(MessageRef::public) {
                    take(entries::transcript_entry(stored, &message)?)?;
                }
            }
            Ok(())
        })
    }

    /// Returns the messages to send to the model: any summaries, and then the messages that
    /// compactions have kept. The list is repaired where necessary, so that the provider accepts
    /// it.
    pub fn context(&self) -> Result<Vec<Entry>> {
        self.context_with(&Select::default())
    }

    /// Like [`SessionView::context`], for one page of it, another dialect, the unrepaired messages,
    /// or a flush's private view.
    pub fn context_with(&self, select: &Select) -> Result<Vec<Entry>> {
        self.read(|stored, revision| {
            let (erased, settings) = (stored.state.erased, &self.settings().repair);
            let repair =
                |loaded: &Loaded| repair::context(stored, loaded, erased, select, settings);
            let context = match select.flush {
                Some(flush) => return self.commands.flush_view(stored, flush, revision, select),
                None if revision == stored.state.revision && !select.raw => {
                    return stored.with_context(repair);
                }
                None => Context::at(stored, revision)?,
            };
            if select.raw {
                return entries::raw(stored, &context.slots, select);
            }
            repair(&Loaded::of(stored, context)?)
        })
    }

    /// Searches the session's whole history and its notes, or reads the original messages at some
    /// revisions. It finds what compactions and resets have taken out of the context, but nothing
    /// that was erased, rewound or popped.
    ///
    /// ```
    /// use turnstore::Recall;
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = turnstore::Store::open(&folder)?;
    /// let session = store.session("chat")?;
    /// session.append(&[r#"{"role":"user","content":"I painted the gate green."}"#])?;
    /// session.reset(None)?;
    ///
    /// let found = session.recall(&Recall::query("Who was painting gates?"))?;
    /// assert_eq!(found.hits[0].text, "I painted the gate green.");
    /// # Ok::<(), turnstore::Error>(())
    /// ```
    pub fn recall(&self, recall: &Recall) -> Result<Recalled> {
        self.read(|stored, revision| self.commands.recall(stored, revision, recall))
    }

    /// Runs a model's call of [`Tool::recall`](crate::Tool::recall), and returns the text to send
    /// back as the tool's result. A mistake in the call is a
    /// [`BadRequest`](crate::ErrorCode::BadRequest), whose message is meant for the model.
    pub fn answer_recall(&self, call: &ToolCall, limits: &RecallLimits) -> Result<String> {
        self.read(|stored, revision| self.commands.answer(stored, revision, call, limits))
    }

    /// Returns the newest notes as text for a system prompt, in at most `max_tokens` tokens. They
    /// are the notes of all its owner's sessions, or with no owner the session's own. The text is
    /// empty if there are none.
    ///
    /// New notes join it only at the session's next compaction or reset, so that the provider's
    /// prompt cache holds. A note that is erased, pruned or rewound leaves it at once.
    pub fn memory(&self, max_tokens: u64) -> Result<String> {
        self.read(|stored, revision| self.commands.memory(stored, revision, max_tokens))
    }

    /// Returns the record of each of the session's flushes, oldest first.
    pub fn flushes(&self) -> Result<Vec<Flush>> {
        self.read(|stored, revision| {
            records::flushes(landmarks(stored, &[Landmark::Flush], Revision(1), revision)?)
        })
    }

    /// Returns the notes that a flush saved, and its error if it failed. These are private, so do
    /// not show them to the user.
    pub fn notes(&self, flush: FlushId) -> Result<FlushNotes> {
        self.read(|stored, revision| records::notes(stored, flush, revision))
    }

    /// Returns the record of each compaction of the context, oldest first. Those within a flush's
    /// private view are left out.
    pub fn compactions(&self) -> Result<Vec<Compaction>> {
        self.read(|stored, revision| {
            let events = landmarks(stored, &[Landmark::Compaction], Revision(1), revision)?;
            events.filter_map(|event| event.map(|it| Compaction::of(&it)).transpose()).collect()
        })
    }

    /// Returns what [`Session::erase_with`](crate::Session::erase_with) would erase, and changes
    /// nothing. It looks at the session as it is now, whatever revision this view is at.
    pub fn erasable(&self, what: &Erase) -> Result<Erased> {
        self.commands.erasable(Some(self.key()), what)
    }

    /// Returns the session's public events, starting at the revision `from`. Those of a fork start
    /// with the event that created it.
    pub fn events(&self, from: Revision) -> Events {
        let cursor = Cursor::of_session(self.key().clone(), from, self.at);
        Events::new(&self.commands, cursor, self.watch())
    }

    /// Returns whether a flush or a compaction is due, and why, and writes nothing. On a view of an
    /// earlier revision, it judges as at the time of that event.
    pub fn explain(&self, check: &Check) -> Result<Verdict> {
        self.read(|stored, revision| {
            let state = stored.state.as_of(stored, revision)?;
            let then = self.at.map(|revision| stored.event(revision)).transpose()?.flatten();
            let now_ms = then.map_or_else(|| self.now_ms(), |event| event.time_ms());
            let mut settled = Decision::new(state, now_ms, Origin::default());
            if self.at.is_none() {
                flush::settle(&mut settled, stored.recovered);
            }
            if check.flush.is_none() {
                return Ok(Verdict::of_session(&settled.state, self.settings(), check, now_ms));
            }
            let view = compaction::whole_view(&settled.state, stored, check.flush)?;
            Ok(Verdict::of_flush_view(view.standing.load, self.settings(), check))
        })
    }
}

/// What `keep` makes of each message on a page of the transcript.
fn page<T>(
    stored: &StoredSession<'_>,
    revision: Revision,
    select: &Select,
    keep: impl Fn(MessageRef) -> T,
) -> Result<Vec<T>> {
    let wanted = |it: MessageRef| (select.silent || !it.facts.is_silent()).then(|| keep(it));
    let limit = select.limit.unwrap_or(usize::MAX);
    transcript::page(stored, stored.tip(revision)?, select.before, limit, wanted)
}
