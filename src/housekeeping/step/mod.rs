//! The housekeeper as a step function: the order of flush and compaction, for every language.
//!
//! It calls no model and never waits for one. What it must know for its next step is in the log
//! and in a [`Ticket`], so a driver only has to call the model, keep time and cancel.

mod answer;
mod call;
mod flush;
mod summaries;

use serde::{Deserialize, Serialize};

pub use self::answer::Answer;
pub use self::call::{ModelCall, ToolRun};
use self::flush::Flushing;
pub(super) use self::flush::{interrupt, remember};
use self::summaries::Summarising;
pub(super) use self::summaries::{Planned, Writer};
use crate::error::{Error, ErrorCode, Result};
use crate::ids::{FlushId, SessionId};
use crate::message::{Dialect, Spent};
use crate::policy::check::Check;
use crate::policy::flush::begin::DEFAULT_WORKSPACE;
use crate::policy::verdict::Verdict;
use crate::projection::context::Context;
use crate::projection::events;
use crate::store::Session;
use crate::view::entries::Select;
use crate::view::entry::Entry;
use crate::view::records::{self, Compaction, Flush, FlushNotes};

/// The occasion for housekeeping.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum When {
    /// Before each model call. If a compaction is due, the cycle is flushed and then compacted.
    BeforeCall,
    /// After a turn's final reply. A flush runs if one is due.
    AfterReply,
    /// The provider has refused the context as too long. The cycle is flushed, and enough is freed
    /// to go on.
    Overflow,
    /// The user has asked for a compaction. The cycle is flushed and compacted, due or not.
    Manual,
    /// The conversation is about to be reset. The cycle is flushed, due or not.
    BeforeReset,
}

impl When {
    fn compacts(self) -> bool {
        !matches!(self, Self::AfterReply | Self::BeforeReset)
    }
}

/// Housekeeping for one occasion, on any thread and with any model.
///
/// [`Housekeep::run`] takes all the steps, and calls your model for you. To take them yourself, use
/// [`Housekeep::start`] and [`Housekeep::next`].
///
/// ```
/// use turnstore::housekeeping::{Answer, Housekeep, When};
/// use turnstore::{Check, Store};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # fn call_model(_: Vec<String>) -> String { r#"{"role":"assistant","content":"Hi"}"#.into() }
/// let store = Store::open(&folder)?;
/// let session = store.session("chat")?;
/// session.append(&[r#"{"role":"user","content":"Hello"}"#])?;
///
/// let before = Housekeep::new(When::BeforeCall, Check::new(32_768));
/// let done = before.run(&session, |call| Answer::json(call_model(call.messages())))?;
/// assert_eq!(done.context.len(), 1);
/// # Ok::<(), turnstore::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Housekeep {
    pub(crate) when: When,
    pub(crate) check: Check,
    pub(crate) dialect: Option<Dialect>,
    pub(crate) model_dialect: Option<Dialect>,
    pub(crate) by_rule: bool,
    pub(crate) model: Option<String>,
    pub(crate) flush_window: Option<u64>,
    pub(crate) summary_window: Option<u64>,
    pub(crate) workspace: String,
    pub(crate) share_cache: bool,
    pub(crate) tools: Option<Vec<String>>,
    pub(crate) context: bool,
    /// If it is set, the idempotency keys of all writes start with it, so any step can be repeated.
    pub(crate) run: Option<String>,
    /// Whether the flush's model calls tools, where the driver knows better than the settings.
    pub(super) calls_tools: Option<bool>,
    /// The driver has a [`Model`](super::Model), which takes any dialect and a system prompt, and a
    /// [`MemoryProvider`](super::MemoryProvider), which runs `remember` too.
    pub(super) has_traits: bool,
}

/// What is to be done next.
#[derive(Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "there is one at a time, and callers match on it")]
pub enum Step {
    /// Call your model, and give its reply to [`Housekeep::next`].
    CallModel(Ticket, ModelCall),
    /// Run a memory provider's own tool, and give its result to [`Housekeep::next`].
    RunTool(Ticket, ToolRun),
    /// Nothing is left to do.
    Done(Done),
}

/// How far housekeeping has come. It may hold parts of summaries, so keep it from the user.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ticket {
    session: SessionId,
    when: When,
    stage: Stage,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    Flush(Flushing),
    Summaries(Box<Summarising>),
}

impl Ticket {
    /// The flush that waits for the answer.
    pub(super) fn flush(&self) -> Option<FlushId> {
        match &self.stage {
            Stage::Flush(it) => Some(it.flush),
            Stage::Summaries(_) => None,
        }
    }
}

/// What housekeeping did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Done {
    /// What to send to the model. It is empty after a reply and before a reset.
    pub context: Vec<Entry>,
    /// The flush that ran.
    pub flushed: Option<Flushed>,
    /// The compaction that ran.
    pub compaction: Option<Compaction>,
    /// Why a compaction that was called for did not run. The turn can go on.
    pub no_progress: Option<Error>,
}

/// A flush that the housekeeper ran. It is private: show none of it to the user.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Flushed {
    /// Its facts, with its outcome.
    pub flush: Flush,
    /// What it saved, and why it failed if it did.
    pub saved: FlushNotes,
}

/// A step, or the pause in which a driver may choose what writes a plan's summaries.
#[allow(clippy::large_enum_variant, reason = "there is one at a time")]
pub(super) enum Move {
    Step(Step),
    Planned(Planned),
}

impl Housekeep {
    /// With your model, in the session's dialect and the default workspace.
    pub fn new(when: When, check: Check) -> Self {
        Self {
            when,
            check: Check { flush: None, ..check },
            dialect: None,
            model_dialect: None,
            by_rule: false,
            model: None,
            flush_window: None,
            summary_window: None,
            workspace: DEFAULT_WORKSPACE.to_owned(),
            share_cache: false,
            tools: None,
            context: true,
            run: None,
            calls_tools: None,
            has_traits: false,
        }
    }

    setters! {
        /// Converts the context, and the messages for your model, to this dialect.
        dialect: Dialect,
        /// The dialect of the model that writes notes and summaries, if it is another.
        model_dialect: Dialect,
        /// Chooses notes and summaries by rule, and asks for no model call.
        by_rule: bool,
        /// The name of your model, for the record.
        model: into String,
        /// The window of the model that runs flushes, if it is not the check's.
        flush_window: u64,
        /// The window of the model that writes summaries, if it is not the check's.
        summary_window: u64,
        /// The name of the workspace that holds the memory files.
        workspace: into String,
        /// As [`Begin::share_cache`](crate::Begin::share_cache), where the flush has a cache to
        /// share. [`ModelCall::share_cache`] says whether it has.
        share_cache: bool,
        /// As [`Begin::tools`](crate::Begin::tools).
        tools: Vec<String>,
    }

    /// Returns the first step. Usually nothing is due, and that is [`Step::Done`].
    pub fn start(&self, session: &Session) -> Result<Step> {
        self.without_pause(session, self.begin(session, None)?)
    }

    /// Takes the answer to a step, and returns the next one.
    ///
    /// A failed flush is no error. A failed summary is, and so is a context that cannot be made to
    /// fit ([`ContextOverflow`](ErrorCode::ContextOverflow)).
    pub fn next(&self, session: &Session, ticket: Ticket, answer: Answer) -> Result<Step> {
        self.without_pause(session, self.resume(session, ticket, answer)?)
    }

    /// Gives up. An open flush is interrupted, and nothing of a compaction is committed.
    pub fn cancel(&self, session: &Session, ticket: Ticket) -> Result<()> {
        self.must_have_issued(session, &ticket)?;
        ticket.flush().map_or(Ok(()), |flush| interrupt(session, flush))
    }

    fn without_pause(&self, session: &Session, mut next: Move) -> Result<Step> {
        loop {
            next = match next {
                Move::Step(step) => return Ok(step),
                Move::Planned(planned) => self.write(session, planned, self.writer(session))?,
            };
        }
    }

    /// `known` is the verdict, if the driver has just asked for it.
    pub(super) fn begin(&self, session: &Session, known: Option<&Verdict>) -> Result<Move> {
        Spent::check_model(self.model.as_deref())?;
        let is_due = || match known {
            Some(verdict) => Ok(verdict.compact),
            None => session.check(&self.check).map(|verdict| verdict.compact),
        };
        if self.when == When::BeforeCall && !is_due()? {
            return self.done(session, None, Done::default());
        }
        self.begin_flush(session)
    }

    pub(super) fn resume(&self, session: &Session, ticket: Ticket, answer: Answer) -> Result<Move> {
        Spent::check_model(self.model.as_deref())?;
        self.must_have_issued(session, &ticket)?;
        match ticket.stage {
            Stage::Flush(flushing) => self.resume_flush(session, flushing, answer),
            Stage::Summaries(summarising) => self.resume_summaries(session, *summarising, answer),
        }
    }

    fn after_flush(&self, session: &Session, flush: Option<FlushId>) -> Result<Move> {
        match self.when.compacts() {
            true => self.begin_compaction(session, flush),
            false => self.done(session, flush, Done::default()),
        }
    }

    fn done(&self, session: &Session, flush: Option<FlushId>, mut done: Done) -> Result<Move> {
        if let Some(flush) = flush {
            done.flushed = flushed(session, flush)?;
        }
        if self.has_context() {
            done.context =
                session.context_with(&Select { dialect: self.dialect, ..Select::default() })?;
        }
        Ok(Move::Step(Step::Done(done)))
    }

    pub(crate) fn has_context(&self) -> bool {
        self.context && self.when.compacts()
    }

    fn ticket(&self, session: &Session, stage: Stage) -> Result<Ticket> {
        Ok(Ticket { session: id_of(session)?, when: self.when, stage })
    }

    fn must_have_issued(&self, session: &Session, ticket: &Ticket) -> Result<()> {
        if ticket.session != id_of(session)? {
            return Err(Error::bad_request("ticket: it was issued for another session"));
        }
        if ticket.when != self.when {
            return Err(Error::bad_request("when: the ticket was issued for another occasion"));
        }
        Ok(())
    }

    /// The handle for one write. The caller's own key and expected revision do not apply to it.
    fn writing(&self, session: &Session, what: impl std::fmt::Display) -> Session {
        let session = session.unguarded();
        self.run.as_ref().map_or(session.clone(), |run| session.keyed(&format!("\0{what}\0{run}")))
    }

    fn spoken(&self, context: &Context) -> Dialect {
        self.model_dialect.or(self.dialect).unwrap_or_else(|| context.dialect())
    }

    /// Whether a call's instructions go in a message of their own, and not in the user's.
    fn has_system_message(&self, dialect: Dialect) -> bool {
        self.has_traits
            || matches!(
                dialect,
                Dialect::OpenaiChat | Dialect::OpenaiResponses | Dialect::Langchain
            )
    }
}

fn id_of(session: &Session) -> Result<SessionId> {
    session.read(|stored, _| Ok(stored.state.id))
}

fn flushed(session: &Session, id: FlushId) -> Result<Option<Flushed>> {
    session.read(|stored, revision| {
        let flush = records::flushes(events(stored, id.revision(), revision))?.into_iter().next();
        flush
            .map(|flush| Ok(Flushed { flush, saved: records::notes(stored, id, revision)? }))
            .transpose()
    })
}

fn model_failed(cause: impl Into<String>) -> Error {
    Error::new(ErrorCode::ModelFailed, cause)
}
