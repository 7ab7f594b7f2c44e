//! The housekeeper for tokio: what it works with, and the calls that a runtime makes.

use std::fmt;
use std::sync::Arc;

use super::memory::{FileMemory, MemoryProvider};
use super::model::{BoxFuture, Model};
use super::models::Models;
use super::step::{Done, Flushed, Housekeep, When};
use super::summarizer::Summarizer;
use crate::error::{Error, Result};
use crate::policy::Tool;
use crate::policy::check::Check;
use crate::policy::compaction::plan::CompactionPlan;
use crate::policy::flush::begin::DEFAULT_WORKSPACE;
use crate::policy::verdict::Verdict;
use crate::store::{AsyncSession, Session};
use crate::view::entry::Entry;
use crate::view::records::Compaction;

type Hook = dyn for<'a> Fn(&'a AsyncSession, &'a CompactionPlan) -> BoxFuture<'a, ()> + Send + Sync;

/// Runs flushes and compactions when they are due, on tokio. One housekeeper serves any number of
/// sessions.
///
/// With no model, notes and summaries are extracted from the text. Dropping any of its futures is
/// safe: an open flush is interrupted, and a compaction is committed whole or not at all.
///
/// ```
/// use turnstore::{AsyncStore, Check, housekeeping::Housekeeper};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> turnstore::Result<()> {
/// # let folder = tempfile::tempdir().unwrap();
/// # async fn call_model(_: &[turnstore::Entry]) -> &'static str { r#"{"role":"assistant","content":"Hi"}"# }
/// let store = AsyncStore::open(folder.path()).await?;
/// let (session, housekeeper, check) = (store.session("chat")?, Housekeeper::default(), Check::new(32_768));
///
/// session.append([r#"{"role":"user","content":"Hello"}"#]).await?;
/// let prepared = housekeeper.before_model_call(&session, &check).await?;
/// session.append([call_model(&prepared.context).await]).await?;
/// housekeeper.after_reply(&session, &check).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Housekeeper {
    pub(super) models: Models,
    pub(super) memory: Arc<dyn MemoryProvider>,
    pub(super) summarizer: Option<Arc<dyn Summarizer>>,
    pub(super) hook: Option<Arc<Hook>>,
    pub(super) workspace: String,
    pub(super) shared: Option<Arc<Prefix>>,
}

/// What the runtime's own model calls start with.
pub(super) struct Prefix {
    pub system_prompt: String,
    pub tools: Vec<Tool>,
}

/// The context for a model call, and what the [`Housekeeper`] did to make it fit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prepared {
    /// The messages to send to the model.
    pub context: Vec<Entry>,
    /// What was due before any housekeeping ran.
    pub verdict: Verdict,
    /// The flush that ran, or `None` if none did.
    pub flushed: Option<Flushed>,
    /// The compaction that ran, or `None` if none did.
    pub compaction: Option<Compaction>,
    /// If a compaction was called for but did not run, the reason. The turn can still go on.
    pub no_progress: Option<Error>,
}

impl Default for Housekeeper {
    fn default() -> Self {
        Self {
            models: Models::default(),
            memory: Arc::new(FileMemory),
            summarizer: None,
            hook: None,
            workspace: DEFAULT_WORKSPACE.to_owned(),
            shared: None,
        }
    }
}

impl fmt::Debug for Housekeeper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Housekeeper").field("workspace", &self.workspace).finish_non_exhaustive()
    }
}

impl Housekeeper {
    /// Sets the session's model, which writes notes and summaries. Each further call adds a
    /// fallback, and they are tried in order. None of them is called for a flush when the setting
    /// `memoryFlush.model` names another.
    #[must_use]
    pub fn model(mut self, model: Arc<dyn Model>) -> Self {
        self.models.session.push(model);
        self
    }

    /// Adds a model that is called only when the settings or a memory provider's plan name it. If
    /// they name a model that was not added, it is looked up among the settings' providers.
    #[must_use]
    pub fn named_model(mut self, model: Arc<dyn Model>) -> Self {
        self.models.others.push(model);
        self
    }

    setters! {
        /// Sets the memory provider, which plans each flush and runs its tool calls. The default is
        /// [`FileMemory`].
        memory: Arc<dyn MemoryProvider>,
        /// Sets what writes the summaries, in place of the model.
        summarizer: Arc<dyn Summarizer>,
        /// Sets the name of the workspace that holds the memory files. See
        /// [`Options::named_workspace`](crate::Options::named_workspace). Without this, the default
        /// workspace is used.
        workspace: into String,
    }

    /// Runs flushes with the system prompt and the tools of your own model calls, so that the
    /// provider's prompt cache holds. If [`Tool::remember`] is not among the tools, the model gives
    /// its notes as the text of its reply. A call of any of your own tools is refused, and never
    /// run.
    ///
    /// A flush keeps its own prompt and tools when it has no cache to share: when
    /// `memoryFlush.model` is set, or when its memory provider saves through tools that are not
    /// among these.
    #[must_use]
    pub fn share_cache(mut self, system_prompt: impl Into<String>, tools: Vec<Tool>) -> Self {
        self.shared = Some(Prefix { system_prompt: system_prompt.into(), tools }.into());
        self
    }

    /// Sets a hook that is given the plan of each compaction of the context. It runs after any
    /// flush, and before the summaries are written.
    #[must_use]
    pub fn before_compaction(
        mut self,
        hook: impl for<'a> Fn(&'a AsyncSession, &'a CompactionPlan) -> BoxFuture<'a, ()>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        self.hook = Some(Arc::new(hook));
        self
    }

    /// Returns the context for a model call. Call it before every one, also between the rounds of a
    /// turn. It makes the user wait only when a compaction is due: then it flushes, unless the
    /// cycle has had its flush, and compacts.
    ///
    /// A failed flush is not an error. A failed summary is, and so is a context that cannot be made
    /// to fit ([`ContextOverflow`](crate::ErrorCode::ContextOverflow)).
    pub async fn before_model_call(
        &self,
        session: &AsyncSession,
        check: &Check,
    ) -> Result<Prepared> {
        self.prepare(session, check, When::BeforeCall).await
    }

    /// Runs a flush if one is due, and returns it, or `None` if none ran. Call it after a turn's
    /// final reply, once the user has that. It returns as soon as a new user message interrupts the
    /// flush.
    pub async fn after_reply(
        &self,
        session: &AsyncSession,
        check: &Check,
    ) -> Result<Option<Flushed>> {
        self.flush(session, check, When::AfterReply).await
    }

    /// Runs this cycle's flush whether or not it is due, as you would before a reset. Returns
    /// `None` if none ran, such as when the cycle has already had its flush.
    pub async fn flush_now(
        &self,
        session: &AsyncSession,
        check: &Check,
    ) -> Result<Option<Flushed>> {
        self.flush(session, check, When::BeforeReset).await
    }

    /// Flushes, unless the cycle has had its flush, and then compacts, whether or not either is
    /// due. Call it when the user asks for a compaction.
    pub async fn compact_now(&self, session: &AsyncSession, check: &Check) -> Result<Prepared> {
        self.prepare(session, check, When::Manual).await
    }

    /// Call this when the provider has refused the context as too long, and send the context that
    /// it returns. It flushes unless the cycle has had its flush, and frees enough to go on,
    /// whatever turnstore's own count says. If the provider's error gives a count, pass that in
    /// [`Check::refused_tokens`].
    ///
    /// If the context is refused again, call it again. It fails with
    /// [`ContextOverflow`](crate::ErrorCode::ContextOverflow) once there is nothing left to free.
    pub async fn after_overflow(&self, session: &AsyncSession, check: &Check) -> Result<Prepared> {
        self.prepare(session, check, When::Overflow).await
    }

    async fn flush(
        &self,
        session: &AsyncSession,
        check: &Check,
        when: When,
    ) -> Result<Option<Flushed>> {
        let begin = |how: &Housekeep, session: &Session| Ok(((), how.begin(session, None)?));
        Ok(self.drive(session, check, when, begin).await?.1.flushed)
    }

    async fn prepare(&self, session: &AsyncSession, check: &Check, when: When) -> Result<Prepared> {
        let begin = |how: &Housekeep, session: &Session| {
            let verdict = session.check(&how.check)?;
            how.begin(session, Some(&verdict)).map(|next| (verdict, next))
        };
        let (verdict, Done { context, flushed, compaction, no_progress }) =
            self.drive(session, check, when, begin).await?;
        Ok(Prepared { context, verdict, flushed, compaction, no_progress })
    }
}
