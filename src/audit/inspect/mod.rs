//! Searching and reporting.

#[cfg(feature = "report")]
mod report;
mod search;

#[cfg(feature = "report")]
pub use self::report::{Report, report};
pub use self::search::{Hit, Hits, Search, search};
