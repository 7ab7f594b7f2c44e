//! Events: what they say, and how they are stored.
//!
//! An event is *facts*, which are all that a fold needs, and *content*, which no fold reads and
//! which can be erased. The types in [`logged`], [`fact`], [`message`], [`flush`], [`session`],
//! [`snapshot`] and [`load`] are the stored format: bincode writes their fields and variants by
//! position, so changing one needs a new kind version in [`kinds`].

mod bytes;
pub(crate) mod codec;
pub(crate) mod content;
pub(crate) mod fact;
pub(crate) mod flush;
mod hash;
mod kinds;
pub(crate) mod load;
mod logged;
mod message;
pub(crate) mod session;
pub(crate) mod snapshot;
#[cfg(test)]
mod tests;

pub(crate) use self::hash::Hash;
pub(crate) use self::logged::{Common, Event, RequestMark};
