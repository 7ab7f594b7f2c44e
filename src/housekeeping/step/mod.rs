//! The housekeeper as a step function: the order of flush and compaction, for every language.
//!
//! It calls no model and never waits for one. What it must know for its next step is in the log
//! and in a [`Ticket`], so a driver only has to call the model, keep time and cancel.

mod answer;
mod call;
mod flush;
mod housekeep;
mod moves;
mod occasion;
mod summaries;
mod ticket;

pub use self::answer::Answer;
pub use self::call::{ModelCall, ToolRun};
pub(super) use self::flush::{Unfinished, remember};
pub use self::moves::{Done, Flushed, Step};
pub(super) use self::moves::{Move, Planned, Writer};
pub use self::occasion::{Housekeep, When};
pub use self::ticket::Ticket;
