//! Pure folds over facts: the row, and the transcript, context and flush view as references.
//!
//! Nothing here reads content. The folds accept any sequence of events, since salvage can leave
//! holes anywhere; it is for `verify` to say that a hole should not be there.

pub(crate) mod branches;
pub(crate) mod clock;
pub(crate) mod context;
pub(crate) mod edits;
pub(crate) mod flush_view;
mod history;
pub(crate) mod inheritance;
pub(crate) mod listing;
pub(crate) mod live;
pub(crate) mod missed;
pub(crate) mod notes;
pub(crate) mod session;
pub(crate) mod store;
mod tip;
pub(crate) mod transcript;
pub(crate) mod usage;
pub(crate) mod weights;

pub(crate) use self::history::{Expected, History, Landmark, events, is_milestone, landmarks};

/// Raised whenever a fold would give another result or the index would hold something else, so that
/// saved indexes are rebuilt.
pub(crate) const VERSION: u32 = 8;
