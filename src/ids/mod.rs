//! The numbers and names that identify things.

mod numbers;
mod session_key;

pub use self::numbers::{Cycle, FlushId, Revision, Sequence};
pub(crate) use self::numbers::{SessionId, Stretch, joined};
pub use self::session_key::SessionKey;
