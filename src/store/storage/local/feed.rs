//! Reading the events of all sessions, in the order of the log.

use std::collections::{HashMap, hash_map};
use std::ops::ControlFlow;

use super::decoding::{decode, unpack};
use super::index::Offsets;
use super::open_log::OpenLog;
use crate::error::Result;
use crate::event::fact::Fact;
use crate::ids::Sequence;
use crate::log::scan::Scan;
use crate::projection::store::Intents;
use crate::view::event::EventRecord;

/// Far less than for a whole segment, since a page of events may be short.
const READ_AHEAD: usize = 16 << 10;

pub(super) fn read(
    log: &OpenLog,
    next: &mut Sequence,
    private: bool,
    take: &mut dyn FnMut(EventRecord) -> ControlFlow<()>,
) -> Result<()> {
    // The erasures come first, since the files that are opened here may outlive them.
    let (end, to_erase) = log.index().map(|it| (it.position, it.store.intents.to_erase.clone()))?;
    let intents = Intents { to_erase, ..Intents::default() };
    let segments = &*log.segments;
    log.wait(end.last())?;
    if *next >= end.next {
        return Ok(());
    }
    let start = Offsets::start(&log.index, segments, (*next).max(Sequence(1)))?;
    let mut scan = Scan::reading_ahead(segments, start, end.next, READ_AHEAD)?;
    let (mut sessions, mut flow) = (HashMap::new(), ControlFlow::Continue(()));
    while flow.is_continue()
        && let Some(frame) = scan.next()?
    {
        if frame.stamp.sequence >= *next && (private || !frame.envelope.private) {
            let event = decode(segments, &frame)?;
            let (id, revision) = (event.common.session, event.common.revision);
            let (key, erasures) = match sessions.entry(id) {
                hash_map::Entry::Occupied(known) => known.into_mut(),
                hash_map::Entry::Vacant(new) => {
                    let key = log.index()?.by_id(id)?.map(|row| row.state.key.clone());
                    new.insert((key, intents.erasures_of(id)))
                }
            };
            // An event with no session is the store's own, or else has been pruned.
            if key.is_some() || matches!(event.fact, Fact::Store(_)) {
                let content = unpack(segments, (&frame, scan.window()), revision, erasures)?;
                flow = take(EventRecord::new(event, key.clone(), content));
            }
        }
        *next = frame.end().next.max(*next);
    }
    Ok(())
}
