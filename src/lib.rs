//! An event-sourced session store for LLM agent runtimes.
//!
//! turnstore keeps every message of a conversation in an append-only log, and derives two lists from
//! it. The *transcript* is what the user sees. The *context* is what the model is sent, and has to
//! fit the model's window. When the context grows too large, a *compaction* replaces its oldest
//! messages with summaries. Before that, a *flush* gives the model a hidden turn in which to save
//! notes. Nothing is deleted, so the model can *recall* what has left its context.
//!
//! Each event in a session has a number, its [`Revision`], and a session can be read as it was at any
//! revision. `docs/concepts.md` in the repository explains these ideas with a picture.
//!
//! ```
//! use turnstore::{Check, Store};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! let store = Store::open(&folder)?;
//! let session = store.session("chat")?;
//! session.append(&[r#"{"role":"user","content":"Anything new?"}"#])?;
//! session.append(&[r#"{"role":"assistant","content":"NO_REPLY"}"#])?;
//!
//! assert_eq!(session.context()?.len(), 2); // what the model gets
//! assert_eq!(session.transcript()?.len(), 1); // what the user sees
//! assert!(!session.check(&Check::new(32_768))?.compact);
//! # Ok::<(), turnstore::Error>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | write sessions | [`Store`] and [`Session`], or [`AsyncStore`] on tokio |
//! | title, list and fork them, and total their tokens | [`Session::describe`], [`Reader::list`], [`Session::fork`], [`Reader::usage`] |
//! | have flushes and compactions run for you | [`housekeeping::Housekeeper`] |
//! | find what has left the context | [`SessionView::recall`], [`Tool::recall`], [`SessionView::memory`] |
//! | hide a model's `NO_REPLY`, which means that it has nothing to say, from a stream | [`silence::StreamFilter`] |
//! | read a store while another process writes it | [`Reader`] and [`SessionView`] |
//! | check, search, salvage or back up | [`audit`] |
//! | import and export other agents' session files | [`interop`] |
//! | answer JSON requests | [`protocol`] |

#[cfg(not(unix))]
compile_error!("turnstore relies on Unix file semantics: use Linux, macOS or WSL");

#[macro_use]
mod setters;

// The layers, from the top. A module imports only from the groups below its own.
#[doc(hidden)]
pub mod private;

pub mod protocol;
pub mod simulate;

pub mod audit;
pub mod housekeeping;
pub mod interop;

mod store;

mod recall;

mod extractive;

mod policy;

mod view;

mod projection;

mod event;

mod log;
mod message;
pub mod silence;

mod error;
mod ids;
pub mod limits;
mod lines;

pub use error::{Error, ErrorCode, Result};
pub use event::fact::CompactionTrigger;
pub use event::flush::{
    EndedBy, FlushMarker, FlushOutcome, FlushPhase, FlushSkip, FlushTrigger, MarkerOutcome,
};
pub use ids::{Cycle, FlushId, Revision, Sequence, SessionKey};
pub use message::{Dialect, ToolCall};
pub use policy::Tool;
pub use policy::append::{Append, Appended};
pub use policy::check::{Backend, Check, FlushPlan, Persists, WorkspaceAccess};
pub use policy::compaction::Compact;
pub use policy::compaction::cut::Cut;
pub use policy::compaction::plan::CompactionPlan;
pub use policy::compaction::segment::Segment;
pub use policy::describe::Describe;
pub use policy::erasure::{Copies, MemoryFileName};
pub use policy::flush::begin::{Begin, Begun};
pub use policy::settings::Settings;
pub use policy::verdict::Verdict;
pub use projection::listing::{List, Order};
pub use projection::usage::Purpose;
pub use recall::reply::{RecallHit, RecallNext, Recalled};
pub use recall::request::{Recall, RecallScope, RecallSource};
pub use recall::tool::RecallLimits;
pub use silence::{Disposition, Expects};
pub use store::{
    AsyncSession, AsyncStore, Durability, Erase, Erased, ErasedElsewhere, Events, Listed, Options,
    Popped, Prune, Pruned, Reader, Session, SessionView, Store,
};
pub use view::branch::Branch;
pub use view::entries::Select;
pub use view::entry::{Entry, EntryKind};
pub use view::event::EventRecord;
pub use view::records::{Compaction, Flush, FlushNotes};
pub use view::row::{ForkedFrom, Row};
pub use view::usage::UsageTotal;

/// Compiles the Rust examples in the manual.
#[cfg(all(doctest, feature = "openai"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/integrating.md")]
struct Manual;
