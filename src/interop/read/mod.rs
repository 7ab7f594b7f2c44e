//! Reading transcripts, from files and from SQLite. Nothing here knows of a store.
//!
//! A `source` gives lines, the reader of a format turns them into entries, and `tree` says which
//! entry follows which.

mod claude;
mod codex;
pub(super) mod entry;
pub(super) mod file;
mod foreign;
mod items;
pub(super) mod output;
mod pi;
pub(super) mod row;
pub(super) mod source;
#[cfg(feature = "sqlite")]
pub(super) mod sqlite;
pub(super) mod titles;
pub(super) mod transcript;
pub(super) mod tree;
