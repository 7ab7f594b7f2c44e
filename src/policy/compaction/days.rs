//! The days that a summary's heading names.

use crate::error::Result;
use crate::event::snapshot::Days;
use crate::ids::Revision;
use crate::policy::settings::Settings;
use crate::projection::History;

/// The days of a range's first and last event. If damage took one of them, the other speaks for both.
pub(super) fn days(
    history: &dyn History,
    settings: &Settings,
    covers: (Revision, Revision),
) -> Result<Days> {
    let day = |revision| -> Result<_> {
        let event = history.event(revision)?;
        Ok(event.map(|it| settings.local(it.time_ms()).date_naive().to_epoch_days()))
    };
    let (first, last) = (day(covers.0)?, day(covers.1)?);
    Ok(Days(first.or(last).unwrap_or(0), last.or(first).unwrap_or(0)))
}
