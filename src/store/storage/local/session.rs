//! Reading one session's events from the log, at the places that the index gives.

use std::cell::RefCell;
use std::sync::Arc;

use super::Local;
use super::index::{Indexed, run};
use super::open_log::OpenLog;
use crate::error::{Error, ErrorCode, Result};
use crate::event::codec::{self, Record};
use crate::event::fact::Erasure;
use crate::event::snapshot::PartRef;
use crate::event::{Event, content};
use crate::ids::{Revision, SessionKey};
use crate::log::Location;
use crate::log::frame::Frame;
use crate::log::segment::Segments;
use crate::log::window::Window;
use crate::policy::decision::no_such_session;
use crate::projection::session::SessionState;
use crate::projection::{History, Landmark};
use crate::store::storage::StoredSession;
use crate::store::storage::session::SessionEvents;
use crate::view::Content;

/// It holds no lock. If the log is rewritten under it, it looks its places up again.
struct Events<'a> {
    local: &'a Local,
    places: RefCell<Places>,
}

/// Where a session's events are, in one state of the segment files.
struct Places {
    segments: Arc<Segments>,
    row: Arc<Indexed>,
    /// Content that is to be erased is hidden from the moment that the intent is logged.
    erasures: Vec<Erasure>,
    /// The run that was last used, by its number.
    run: Option<(u64, Vec<Option<Location>>)>,
}

pub(super) fn load<'a>(
    local: &'a Local,
    log: &OpenLog,
    key: &SessionKey,
) -> Result<StoredSession<'a>> {
    let index = log.index()?;
    let row = index.by_key(key)?;
    // A session may be missing only by a prune that is not yet durable.
    let mark = local.mark(row.as_ref().map_or(index.pruned, |row| row.state.sequence));
    let row = row.unwrap_or_else(|| Indexed::new(key.clone()).into());
    let (erasures, recovered) = (index.store.erasures_of(row.state.id), index.store.recovered);
    drop(index);
    let state = row.state.clone();
    let places = Places { segments: log.segments.clone(), row, erasures, run: None }.into();
    Ok(StoredSession::new(local, state, recovered, mark, Box::new(Events { local, places })))
}

pub(super) fn decode(segments: &Segments, frame: &Frame) -> Result<Event> {
    codec::decode(frame).map_err(|error| error.at(segments.place(frame.location)))
}

/// The content of the event in `frame`, which has `revision`, less what `erasures` cover.
pub(super) fn unpack(
    segments: &Segments,
    (frame, window): (&Frame, &mut Window),
    revision: Revision,
    erasures: &[Erasure],
) -> Result<Vec<Option<String>>> {
    let body = segments.sound(frame.location, frame.body(window))?;
    let unpacked = Record::of(frame).and_then(|record| content::unpack(&record.parts, body));
    let mut parts = unpacked.map_err(|cause| segments.damage(frame.location, cause))?;
    for (index, part) in parts.iter_mut().enumerate() {
        part.take_if(|_| erasures.iter().any(|it| it.covers(PartRef { revision, index })));
    }
    Ok(parts)
}

impl Places {
    /// Makes these the places in `log`, if they are of an earlier one.
    fn follow(&mut self, log: &OpenLog) -> Result<()> {
        if Arc::ptr_eq(&self.segments, &log.segments) {
            return Ok(());
        }
        let (old, index) = (&self.row.state, log.index()?);
        let row = index.by_id(old.id)?.ok_or_else(|| no_such_session(&old.key))?;
        let erasures = index.store.erasures_of(old.id);
        drop(index);
        if row.state.revision < old.revision {
            return Err(Error::new(ErrorCode::MustReopen, "the log was cut back during the read"));
        }
        log.wait(row.state.sequence)?;
        *self = Self { segments: log.segments.clone(), row, erasures, run: None };
        Ok(())
    }

    /// `None` if the event was lost.
    fn locate(&mut self, local: &Local, revision: Revision) -> Result<Option<Location>> {
        let (number, index) = run::place(revision);
        if self.run.as_ref().is_none_or(|(held, _)| *held != number) {
            let locations = match number == run::place(self.row.state.revision).0 {
                true => run::locations(&self.row.run.steps),
                false => run::locations(&local.with(|log| {
                    self.follow(log)?;
                    log.index()?.run(self.row.state.id, number)
                })?),
            };
            self.run = Some((number, locations));
        }
        let location = self.run.as_ref().and_then(|(_, locations)| locations.get(index));
        location.copied().ok_or_else(|| Error::stale_index("a run of the index is short"))
    }
}

impl Events<'_> {
    /// The default stands for an event that was lost.
    fn read<T: Default>(
        &self,
        revision: Revision,
        read: impl Fn(&Places, &Frame, &mut Window) -> Result<T>,
    ) -> Result<T> {
        let (mut places, mut attempts) = (self.places.borrow_mut(), 0);
        loop {
            let done = places.locate(self.local, revision).and_then(|location| {
                let Some(location) = location else { return Ok(T::default()) };
                let (frame, mut window) = places.segments.frame(location)?;
                read(&places, &frame, &mut window)
            });
            let Err(cause) = done else { return done };
            self.local.cure(cause, &places.segments, &mut attempts)?;
            self.local.with(|log| places.follow(log))?;
        }
    }
}

impl History for Events<'_> {
    fn event(&self, revision: Revision) -> Result<Option<Event>> {
        self.read(revision, |Places { segments, row, erasures, .. }, frame, _| {
            let mut event = decode(segments, frame)?;
            event.is_erased |= erasures.iter().any(|it| it.covers(PartRef { revision, index: 0 }));
            if (event.common.session, event.common.revision) != (row.state.id, revision) {
                return Err(Error::stale_index("the index points to another event"));
            }
            Ok(Some(event))
        })
    }

    fn milestone(&self, revision: Revision) -> Result<Option<SessionState>> {
        let id = self.places.borrow().row.state.id;
        self.local.with(|log| log.index()?.milestone(id, revision))
    }
}

impl Content for Events<'_> {
    fn content(&self, revision: Revision) -> Result<Vec<Option<String>>> {
        self.read(revision, |places, frame, window| {
            unpack(&places.segments, (frame, window), revision, &places.erasures)
        })
    }
}

impl SessionEvents for Events<'_> {
    fn landmarks(&self, kind: Landmark) -> Result<Vec<Revision>> {
        let mut places = self.places.borrow_mut();
        self.local.with(|log| {
            places.follow(log)?;
            let landmarks = log.index()?.landmarks(places.row.state.id, kind);
            landmarks.read()
        })
    }
}
