//! One session's export, read in batches and given out line by line.

use std::collections::VecDeque;
use std::fmt;

use super::entries::{Entries, Sources};
use crate::error::{Error, ErrorCode, Result};
use crate::ids::{Revision, SessionId};
use crate::store::SessionView;

/// One read takes about this much memory.
const BATCH_BYTES: usize = 1 << 20;

/// An iterator over the lines of an [`export`], each with its line feed.
///
/// It covers the session as it was when the first line was asked for. After an error it gives
/// nothing more.
pub struct Export {
    view: SessionView,
    /// The session and the revision that it had at the first read.
    of: Option<(SessionId, Revision)>,
    next: Revision,
    sources: Sources,
    lines: VecDeque<String>,
    failed: bool,
}

/// Exports a session as JSON Lines, in version 3 of the transcript format that pi and OpenClaw
/// read.
///
/// The export has every public message, converted to pi's dialect, with the session's compactions,
/// resets and branches. It leaves out flushes, the owner and the labels, so use
/// [`backup`](crate::audit::backup) to move a store. The same session always gives the same bytes.
pub fn export(session: &SessionView) -> Export {
    Export::starting_at(session, Revision(0))
}

impl Export {
    /// The lines from the revision `next` on. Revision 0 is the header.
    pub(super) fn starting_at(session: &SessionView, next: Revision) -> Self {
        let (sources, lines) = Default::default();
        Self { view: session.clone(), of: None, next, sources, lines, failed: false }
    }

    fn fill(&mut self) -> Result<()> {
        let Self { view, of, next, sources, lines, .. } = self;
        view.read(|stored, revision| {
            let (id, last) = *of.get_or_insert((stored.state.id, revision));
            if id != stored.state.id {
                let cause = format!("{:?} was pruned during the export", view.key().as_str());
                return Err(Error::new(ErrorCode::NoSuchSession, cause));
            }
            let mut bytes = 0;
            while bytes < BATCH_BYTES && *next <= last {
                let mut entries = Entries { stored, sources, last, lines: Vec::new() };
                *next = entries.write(*next)?;
                bytes += entries.lines.iter().map(String::len).sum::<usize>();
                lines.extend(entries.lines);
            }
            Ok(())
        })
    }
}

impl Iterator for Export {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        let is_done = self.failed || self.of.is_some_and(|(_, last)| self.next > last);
        if self.lines.is_empty()
            && !is_done
            && let Err(error) = self.fill()
        {
            (self.failed, self.lines) = (true, VecDeque::new());
            return Some(Err(error));
        }
        self.lines.pop_front().map(Ok)
    }
}

impl fmt::Debug for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Export").field("session", &self.view).finish_non_exhaustive()
    }
}
