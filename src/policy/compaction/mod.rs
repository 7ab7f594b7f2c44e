//! Compaction: planning what to trim and summarise, and deciding on the one event that commits it.
//!
//! A plan is made from a view as it stood at one revision, with no lock held. Its summaries are
//! then written by whoever likes, for as long as it takes, and [`commit`] keeps whatever has
//! arrived in the meantime.

mod assemble;
mod carry;
pub(crate) mod commit;
pub(crate) mod cut;
mod days;
mod draft;
pub(crate) mod foreign;
mod groups;
mod last_resort;
mod layout;
mod material;
mod mode;
mod names;
pub(crate) mod plan;
mod progress;
mod rounds;
mod scene;
pub(crate) mod segment;
mod silence;
mod stay;
mod traffic;
mod trims;
mod views;
mod weigh;

pub use self::mode::Compact;
pub(crate) use self::views::{view, whole_view};
