//! A stored time as callers see it.

use chrono::{DateTime, Utc};

pub(crate) fn time(ms: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(ms).unwrap_or_default()
}
