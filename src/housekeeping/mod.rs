//! Running flushes and compactions for a runtime: the [`Housekeeper`], and the models,
//! summarisers and memory providers that it works with.

mod chat;
mod housekeeper;
mod memory;
mod model;
mod models;
#[cfg(feature = "openai")]
pub mod openai;
mod silent_turn;
mod summarizer;

pub use self::chat::chat_messages;
pub use self::housekeeper::{Flushed, Housekeeper, Prepared};
pub use self::memory::{FileMemory, MemoryProvider, ToolContext};
pub use self::model::{BoxFuture, ChatMessage, Model, ModelReply, ModelRequest};
pub use self::summarizer::{ExtractiveSummarizer, ModelSummarizer, Summarizer};
pub use crate::policy::thresholds::HostValues;
