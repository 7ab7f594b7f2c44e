//! Entries.

pub(crate) mod calls;
pub(crate) mod trim;
