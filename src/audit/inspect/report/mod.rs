//! One session as a self-contained HTML page, and many of them with an index.
//!
//! A page has no script and loads nothing. Stored text reaches it only through the templates,
//! which escape it.

mod block;
mod change;
mod chart;
mod contexts;
mod erasures;
mod fates;
mod files;
mod finding;
mod messages;
mod notices;
mod options;
mod page;
mod says;
mod site;
mod story;
mod trust;
mod words;

pub use self::options::Report;
pub use self::page::report;
pub use self::site::{ReportFile, Reports, reports};
