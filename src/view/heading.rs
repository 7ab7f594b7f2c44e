//! How a summary names what it stands for, so that a model can ask for the original.

use chrono::NaiveDate;

use crate::event::snapshot::Days;
use crate::ids::Revision;

/// The name on record for whatever turnstore chose by rule.
pub(crate) const EXTRACTIVE: &str = "extractive";

/// Such as "revisions 1 to 40 (2026-03-01 to 2026-03-02)".
pub(crate) fn range((first, last): (Revision, Revision), Days(from, to): Days) -> String {
    let date = |day| NaiveDate::from_epoch_days(day).unwrap_or_default();
    let revisions = match first == last {
        true => format!("revision {first}"),
        false => format!("revisions {first} to {last}"),
    };
    match from == to {
        true => format!("{revisions} ({})", date(from)),
        false => format!("{revisions} ({} to {})", date(from), date(to)),
    }
}

/// The line that opens a summary. One without days has none.
pub(crate) fn heading(covers: (Revision, Revision), days: Option<Days>) -> String {
    days.map(|days| format!("[From {}]\n", range(covers, days))).unwrap_or_default()
}
