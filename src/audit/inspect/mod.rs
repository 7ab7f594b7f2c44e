//! Searching and reporting.

#[cfg(feature = "report")]
mod report;
mod search;

#[cfg(feature = "report")]
pub use self::report::{Report, ReportFile, Reports, report, reports};
pub use self::search::{Hits, Search, search};
pub use crate::view::search::Hit;
