//! Reading a provider's usage object: the [`size`] of the context, and what was [`spent`].

mod size;
mod spellings;
mod spent;

pub(crate) use self::size::Usage;
pub(super) use self::spent::model_of;
pub(crate) use self::spent::{Spent, Tokens};
