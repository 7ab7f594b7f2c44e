//! The public handles, with each type's methods in its own file.

mod asynchronous;
mod events;
mod reader;
mod session;
mod session_view;
mod store;

pub(crate) use self::asynchronous::unblocked;
pub use self::asynchronous::{AsyncSession, AsyncStore};
pub use self::events::Events;
pub use self::reader::Reader;
pub use self::session::{Popped, Session};
pub use self::session_view::SessionView;
pub use self::store::Store;
