//! An event-sourced session store for LLM agent runtimes.
#![allow(dead_code)]

mod error;
pub mod housekeeping;
mod ids;
pub mod limits;
mod message;
mod policy;
pub mod silence;
mod view;

pub use error::{Error, ErrorCode, Result};
pub use message::{Dialect, ToolCall};
pub use policy::Tool;
