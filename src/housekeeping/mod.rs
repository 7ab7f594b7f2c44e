//! Running flushes and compactions for a runtime.
//!
//! [`Housekeep`] holds the rules as a step function, and runs on plain threads. The [`Housekeeper`]
//! drives it on tokio, with the models, summarisers and memory providers of this module.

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
