//! Pure: settings, thresholds, which events a command yields, and compaction plans.

pub(crate) mod append;
pub(crate) mod branch;
pub(crate) mod check;
pub(crate) mod compaction;
pub(crate) mod counter;
pub(crate) mod decision;
pub(crate) mod describe;
pub(crate) mod edit;
pub(crate) mod erasure;
pub(crate) mod flush;
pub(crate) mod fork;
mod gauge;
pub(crate) mod prompts;
pub(crate) mod settings;
pub(crate) mod thresholds;
mod tool;
pub(crate) mod verdict;

pub use tool::Tool;
