//! The mark that says that a text was trimmed.

use crate::ids::Revision;

pub(super) const OPENING: &str = "[trimmed: ";

/// Stands for what is missing from the message at `revision`.
pub(crate) fn mark(revision: Revision) -> String {
    format!("{OPENING}see revision {revision}]")
}

/// Whether `text` is a digest or a placeholder.
pub(crate) fn is_trimmed(text: &str) -> bool {
    text.starts_with(OPENING)
}
