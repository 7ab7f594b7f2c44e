//! Pure: finding again what has left the context.
//!
//! The text of each message and note ([`source`]) is cut into [`passages`], and those into
//! [`words`]. An [`index`] lists the passages that hold each word. A query is scored against it
//! ([`rank`]), and the best passages are read from the log into a [`reply`] of a bounded size.
//!
//! The index is only ever in memory, so that an erasure has no second copy to reach.
//!
//! Notes are also read back without a query: as [`memory`] for a system prompt, and in the
//! [`briefing`] of a flush.

pub(crate) mod briefing;
mod english;
pub(crate) mod index;
pub(crate) mod memory;
mod own;
mod passages;
pub(crate) mod query;
pub(crate) mod rank;
pub(crate) mod reply;
pub(crate) mod request;
pub(crate) mod source;
#[cfg(test)]
mod tests;
pub(crate) mod tool;
mod words;
