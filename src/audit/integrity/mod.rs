//! Verifying, anchoring, rebuilding, salvaging and backing up.
//!
//! All but `rebuild` and `backup` rest on one pass. `walk` finds the frames on both sides of any
//! damage, `examine` sorts them into sound commits and `losses`, and `history` folds the sound ones.
//! So what `verify` calls damaged is exactly what `salvage` leaves out.

mod anchor;
mod backup;
#[cfg(feature = "postgres")]
mod database;
#[cfg(feature = "postgres")]
mod database_backup;
mod destination;
mod examine;
mod files;
mod forks;
mod history;
mod losses;
mod new_log;
mod open;
mod proof;
mod rebuild;
mod report;
mod salvage;
mod source;
#[cfg(test)]
mod tests;
mod trail;
mod verify;
mod walk;

pub use self::anchor::Anchor;
pub use self::backup::backup;
pub use self::rebuild::{Rebuilt, rebuild};
pub use self::report::{
    Affected, Finding, FindingKind, FlushLeftOpen, LogPlace, Progress, Stage, Verified,
};
pub use self::salvage::{Salvaged, salvage};
#[cfg(test)]
pub(crate) use self::verify::verify_disk;
pub use self::verify::{anchor, verify};
