//! The store, in three layers. Each calls only the one below it.
//!
//! | layer | its job |
//! |---|---|
//! | `api` | the public handles, which do no I/O of their own |
//! | `command` | carrying out a request on any back end: load, recognise a retry, decide, commit |
//! | `storage` | the trait that a back end implements, with `local` for a folder and `postgres` for a database |

mod api;
pub(crate) mod command;
pub(crate) mod location;
mod memory_file;
mod options;
pub(crate) mod storage;

pub(crate) use self::api::unblocked;
pub use self::api::{
    AsyncSession, AsyncStore, Events, Popped, Reader, Session, SessionView, Store,
};
pub use self::command::erasing::{Erased, ErasedElsewhere};
pub use self::command::listing::Listed;
pub use self::command::pruning::Pruned;
pub use self::command::selection::{Erase, Prune};
pub use self::options::{Durability, Options};
