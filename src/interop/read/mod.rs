//! Reading transcripts, from files and from SQLite. Nothing here knows of a store.

pub(super) mod entry;
pub(super) mod file;
mod foreign;
pub(super) mod row;
#[cfg(feature = "sqlite")]
pub(super) mod sqlite;
pub(super) mod transcript;
pub(super) mod tree;
