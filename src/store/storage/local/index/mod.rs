//! All that is derived from the log: rows, the places of events, and idempotency keys.
//!
//! Changes gather in memory. A writer publishes them in batches, together with the point in the log
//! that they cover. In a reader they simply stay in memory, over the tables that it has found.

mod checkpoint;
mod fold;
mod keys;
mod layers;
mod list_keys;
mod lists;
mod offsets;
mod open_run;
mod resume;
pub(super) mod run;
mod scans;
mod shelf;
mod table;
#[cfg(test)]
mod tests;

pub(super) use self::fold::{Index, Indexed};
pub(super) use self::offsets::Offsets;
pub(super) use self::shelf::Shelf;
