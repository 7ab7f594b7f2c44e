//! Carrying out requests, on any back end. `write` has the path that every command takes.

pub(crate) mod compacting;
mod describing;
pub(crate) mod erasing;
mod flushing;
pub(crate) mod following;
mod forgetting;
mod forking;
mod lifetime;
pub(crate) mod listing;
mod locks;
mod note_locks;
mod notes;
pub(crate) mod pruning;
mod recalling;
mod remembered;
mod removing;
mod repeats;
mod retry;
mod seeking;
pub(crate) mod selection;
pub(crate) mod shapes;
mod shares;
mod state;
mod target;
mod write;

pub(crate) use self::lifetime::Shared;
use self::state::Commands;
pub(crate) use self::target::Target;
pub(crate) use self::write::Committed;
