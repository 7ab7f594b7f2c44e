//! Housekeeping.

pub(crate) mod extractive;
mod model;
#[cfg(feature = "openai")]
pub mod openai;

pub use model::*;
