//! The context as references: the last snapshot, then the messages after it.

mod fold;
mod outline;
mod slot;

pub(crate) use self::fold::Context;
pub(super) use self::fold::expand;
pub(crate) use self::outline::{standing_at, without_last};
pub(crate) use self::slot::{ERASED, MessageRef, Slot, span};
