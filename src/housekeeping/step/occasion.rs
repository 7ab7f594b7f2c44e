//! What housekeeping is asked to do, and on what terms. Every step reads these, and none changes them.

use serde::{Deserialize, Serialize};

use crate::message::Dialect;
use crate::policy::check::Check;
use crate::projection::context::Context;
use crate::store::Session;

/// The occasion on which housekeeping is asked for, which decides what it does. A cycle has only
/// one flush, so no occasion flushes it a second time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum When {
    /// Before each model call. If a compaction is due, a flush runs and then the compaction.
    BeforeCall,
    /// After a turn's final reply. A flush runs if one is due.
    AfterReply,
    /// The provider has refused the context as too long. A flush runs, and then a compaction that
    /// frees enough to go on.
    Overflow,
    /// The user has asked for a compaction. A flush and a compaction run, whether or not they are
    /// due.
    Manual,
    /// The conversation is about to be reset. A flush runs, whether or not it is due.
    BeforeReset,
}

impl When {
    pub(super) fn compacts(self) -> bool {
        !matches!(self, Self::AfterReply | Self::BeforeReset)
    }
}

/// Runs the flush and the compaction that one occasion calls for. It needs no async runtime, and
/// leaves each model call to you. On tokio, a [`Housekeeper`](crate::housekeeping::Housekeeper) can
/// make those calls too.
///
/// [`Housekeep::run`] takes all the steps, and calls a closure for each model call. To take the
/// steps yourself, use [`Housekeep::start`] and [`Housekeep::next`].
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
    pub(in crate::housekeeping) calls_tools: Option<bool>,
    /// The driver has a [`Model`](crate::housekeeping::Model), which takes any dialect and a system prompt, and a
    /// [`MemoryProvider`](crate::housekeeping::MemoryProvider), which runs `remember` too.
    pub(in crate::housekeeping) has_traits: bool,
}

impl Housekeep {
    pub(crate) fn has_context(&self) -> bool {
        self.context && self.when.compacts()
    }

    /// The handle for one write. The caller's own key and expected revision do not apply to it.
    pub(super) fn writing(&self, session: &Session, what: impl std::fmt::Display) -> Session {
        let session = session.unguarded();
        self.run.as_ref().map_or(session.clone(), |run| session.keyed(&format!("\0{what}\0{run}")))
    }

    pub(super) fn spoken(&self, context: &Context) -> Dialect {
        self.model_dialect.or(self.dialect).unwrap_or_else(|| context.dialect())
    }

    /// Whether a call's instructions go in a message of their own, and not in the user's.
    pub(super) fn has_system_message(&self, dialect: Dialect) -> bool {
        self.has_traits
            || matches!(
                dialect,
                Dialect::OpenaiChat | Dialect::OpenaiResponses | Dialect::Langchain
            )
    }
}
