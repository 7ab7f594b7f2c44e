//! Whether a compaction frees enough to be worth making.

use super::mode::Compact;
use crate::error::{Error, ErrorCode, Result};
use crate::policy::settings::Settings;
use crate::projection::weights::share;

/// Refuses a compaction that is not worth making.
///
/// The weights of messages are compared, before and after. Against a provider's report, which also
/// counts the overhead, every attempt would look like progress, and compaction would loop.
pub(super) fn must_progress(
    settings: &Settings,
    mode: Compact,
    [before, after]: [u64; 2],
    overhead: u64,
    covers_messages: bool,
) -> Result<()> {
    let needed = match mode {
        Compact::Automatic => {
            share(before.saturating_add(overhead), settings.summary.min_progress_percent).max(1)
        }
        _ => u64::from(!covers_messages),
    };
    let message = match before.saturating_sub(after) {
        freed if freed >= needed => return Ok(()),
        0 => format!("there is nothing to trim or summarise in a context of {before} tokens"),
        freed => format!("a compaction would free {freed} tokens, and must free {needed}"),
    };
    Err(Error::new(ErrorCode::NoProgress, message))
}
