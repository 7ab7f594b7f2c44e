//! The form through which a message goes from one dialect to another. It holds only what all
//! providers have in common. [`read`] gives it for any dialect, and [`Neutral::write`] writes it in any.

mod attachment;
mod read;
mod said;
mod write;

pub(crate) use self::read::read;
pub(super) use self::read::{attachments, piece};
pub(crate) use self::said::{Neutral, Piece};
pub(super) use self::write::user;
