//! Checking, proving, searching, reporting on and recovering a store.
//!
//! `docs/recovery.md` and `docs/auditing.md` say when to use which.

mod inspect;
mod integrity;

pub use self::inspect::*;
pub use self::integrity::*;
