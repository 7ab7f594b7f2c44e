//! An event-sourced session store for LLM agent runtimes.
//!
//! Every turn, memory flush and compaction is an event in an embedded, append-only log. The
//! transcript, the model's context, each flush's private view and the session's row are derived
//! from it, as of any revision.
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
//! | title, list, fork and bill them | [`Session::describe`], [`Reader::list`], [`Session::fork`], [`Reader::usage`] |
//! | have flushes and compactions run for you | [`housekeeping::Housekeeper`] |
//! | find what has left the context | [`SessionView::recall`], [`Tool::recall`], [`SessionView::memory`] |
//! | keep `NO_REPLY` out of a stream | [`silence::StreamFilter`] |
//! | read beside the writer | [`Reader`] and [`SessionView`] |
//! | check, search, salvage or back up | [`audit`] |
//! | import and export | [`interop`] |
//! | answer JSON requests | [`protocol`] |

#[cfg(not(unix))]
compile_error!("turnstore relies on Unix file semantics: use Linux, macOS or WSL");

#[macro_use]
mod setters;

// The layers, from the top. A module imports only from the groups below its own.
pub mod protocol;
pub mod simulate;

pub mod audit;
pub mod housekeeping;
pub mod interop;

mod store;

mod extractive;
mod recall;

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
#[doc(hidden)]
pub use store::location::{is_url, without_password};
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
