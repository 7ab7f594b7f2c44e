//! How a summary names what it stands for, so that a model can ask for the original.

use chrono::NaiveDate;

use crate::event::snapshot::Days;
use crate::ids::Revision;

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

/// The line that opens a summary, given its [`range`].
pub(crate) fn line(range: &str) -> String {
    format!("[From {range}]\n")
}
