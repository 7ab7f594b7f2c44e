//! Searching a store, reporting on it, checking it for damage or tampering, and recovering it.
//!
//! | to | call |
//! |---|---|
//! | find an exact text anywhere in history | [`search`] |
//! | write sessions as HTML pages (feature `report`) | `report`, `reports` |
//! | check for damage | [`verify`] |
//! | prove later that history was not rewritten | [`anchor`] now, and [`verify`] then |
//! | copy a store, or move it to or from PostgreSQL | [`backup`] |
//! | save what is readable in a damaged store | [`salvage`] |
//! | replace an index that differs from the log | [`rebuild`] |
//!
//! The last five take the store's folder or PostgreSQL URL, so they need no open store, and a
//! callback for their [`Progress`]. Pass `|_| {}` if you do not show progress.
//!
//! `docs/auditing.md` and `docs/recovery.md` in the source say more.

mod inspect;
mod integrity;

pub use self::inspect::*;
pub use self::integrity::*;
