//! Writing sessions as JSON Lines, in version 3 of pi's transcript format.

mod entries;
mod lines;
mod mirror;
pub(super) mod name;
mod response;

pub use self::lines::{Export, export};
pub use self::mirror::{Mirror, Mirrored};
