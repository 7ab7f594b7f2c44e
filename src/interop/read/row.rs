//! OpenClaw's row for a session key, from `sessions.json` or from SQLite.

use std::path::Path;

use crate::error::{Error, IoContext, Result};
use crate::event::fact::ImportedState;
use crate::event::flush::{FlushMarker, MarkerOutcome};
use crate::ids::Cycle;
use crate::interop::fields::Fields;
use crate::interop::origin;
use crate::lines;

/// OpenClaw stops trying after this many failed flushes.
const ATTEMPTS: u32 = 3;

#[derive(Clone, Debug, Default)]
pub(in crate::interop) struct Row {
    /// The key's current transcript.
    pub id: Option<String>,
    pub previous_id: Option<String>,
    compactions: u32,
    /// What `compactions` was at the last flush.
    flushed_at: Option<u32>,
    failures: u32,
}

impl Row {
    pub fn read(fields: &Fields<'_>) -> Self {
        let count = |fields: &Fields<'_>, name| u32::try_from(fields.count(name)?).ok();
        let (flushed_at, failures) = match fields.object("memoryFlush") {
            Some(flush) => (count(&flush, "compactionCount"), count(&flush, "failureCount")),
            None => (
                count(fields, "memoryFlushCompactionCount"),
                count(fields, "memoryFlushFailureCount"),
            ),
        };
        Self {
            id: origin::id(fields, "sessionId"),
            previous_id: origin::id(fields, "previousSessionId"),
            compactions: count(fields, "compactionCount").unwrap_or(0),
            flushed_at,
            failures: failures.unwrap_or(0),
        }
    }

    /// Our cycle also counts resets and rewinds, so it can be ahead of OpenClaw's count. The marker
    /// is put as far behind the one as it was behind the other.
    pub fn state(&self, ours: Cycle) -> ImportedState {
        let cycle = ours.max(Cycle(self.compactions.into()));
        let behind = self.flushed_at.and_then(|then| self.compactions.checked_sub(then));
        let marker = behind.map(|behind| FlushMarker {
            cycle: Cycle(cycle.0 - u64::from(behind)),
            outcome: match behind == 0 && self.failures >= ATTEMPTS {
                true => MarkerOutcome::Exhausted,
                false => MarkerOutcome::Completed,
            },
        });
        ImportedState { cycle, marker, failures: self.failures }
    }
}

/// Each key of a `sessions.json`, with its row.
pub(in crate::interop) fn read_index(path: &Path) -> Result<Vec<(String, Row)>> {
    let bytes = std::fs::read(path).or_cannot("read", path)?;
    let unread = |cause: &dyn std::fmt::Display| {
        Error::bad_request(format!(
            "{}: its keys and markers are not read: {cause}",
            path.display()
        ))
    };
    let json = lines::text(lines::trim(&bytes)).map_err(|cause| unread(&cause))?;
    let rows = Fields::parse(json).map_err(|cause| unread(&cause))?;
    let read = |(key, row)| Some((key?, Row::read(&Fields::parse(row).ok()?)));
    Ok(rows.all().filter_map(read).collect())
}
