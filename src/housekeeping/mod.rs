//! Running flushes and compactions for a runtime.
//!
//! A flush is a hidden turn in which the model saves notes. A compaction then shortens the context,
//! with trims and summaries. This module runs both when they are due, and in that order.
//!
//! - On tokio, use a [`Housekeeper`]. It calls a [`Model`] for you, and can be given a
//!   [`Summarizer`] and a [`MemoryProvider`] of your own.
//! - On plain threads, or to make each model call yourself, use [`Housekeep`].
//!
//! Both follow the same rules, and both also work with no model at all.

mod chat;
mod driver;
mod housekeeper;
mod memory;
mod model;
mod models;
#[cfg(feature = "openai")]
pub mod openai;
mod reduction;
mod step;
mod summarizer;
mod too_long;

pub use self::chat::chat_messages;
pub use self::housekeeper::{Housekeeper, Prepared};
pub use self::memory::{FileMemory, MemoryProvider, ToolContext};
pub use self::model::{BoxFuture, ChatMessage, Model, ModelReply, ModelRequest};
pub use self::step::{Answer, Done, Flushed, Housekeep, ModelCall, Step, Ticket, ToolRun, When};
pub use self::summarizer::{ExtractiveSummarizer, ModelSummarizer, Summarizer};
pub use self::too_long::TooLong;
pub use crate::policy::thresholds::HostValues;
