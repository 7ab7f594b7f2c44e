//! One session as it stood at one moment, read from the log through the event index.

use std::cell::{Cell, RefCell};

use super::catalog::{Catalog, Indexed};
use super::live::Live;
use super::run::{self, Run};
use crate::error::{Error, Result};
use crate::event::codec::{self, Record};
use crate::event::fact::Erasure;
use crate::event::snapshot::PartRef;
use crate::event::{Event, content};
use crate::ids::{Revision, Sequence, SessionId, SessionKey};
use crate::log::Location;
use crate::log::frame::Frame;
use crate::log::window::Window;
use crate::projection::History;
use crate::projection::session::SessionState;
use crate::view::Content;

pub(crate) struct Stored<'a> {
    live: &'a Live,
    pub state: SessionState,
    /// The last recovery from a crash.
    pub recovered: Sequence,
    newest: Run,
    /// Content that is to be erased is hidden from the moment that the intent is logged.
    erasures: Vec<Erasure>,
    decoded: RefCell<Option<(u64, Vec<Option<Location>>)>>,
    is_durable: Cell<bool>,
}

impl Live {
    /// A session that does not exist has revision 0. Its state may not be durable yet.
    pub(super) fn session(&self, key: &SessionKey) -> Result<Stored<'_>> {
        let catalog = self.catalog()?;
        let new = || Indexed { state: SessionState::new(key.clone()), run: Run::default() };
        Ok(self.stored(&catalog, catalog.by_key(key)?.unwrap_or_else(new)))
    }

    /// Its state may not be durable yet.
    pub(crate) fn session_by_id(&self, id: SessionId) -> Result<Option<Stored<'_>>> {
        let catalog = self.catalog()?;
        Ok(catalog.by_id(id)?.map(|row| self.stored(&catalog, row)))
    }

    fn stored(&self, catalog: &Catalog, Indexed { state, run }: Indexed) -> Stored<'_> {
        Stored {
            live: self,
            recovered: catalog.ledger.recovered,
            erasures: catalog.ledger.erasures_of(state.id),
            state,
            newest: run,
            decoded: RefCell::default(),
            is_durable: Cell::new(false),
        }
    }

    pub(super) fn decode(&self, frame: &Frame) -> Result<Event> {
        codec::decode(frame).map_err(|error| error.at(self.segments.place(frame.location)))
    }

    pub(super) fn unpack(&self, frame: &Frame, window: &mut Window) -> Result<Vec<Option<String>>> {
        let body = self.segments.sound(frame.location, frame.body(window))?;
        let unpacked = Record::of(frame).and_then(|record| content::unpack(&record.parts, body));
        unpacked.map_err(|cause| self.segments.damage(frame.location, cause))
    }
}

impl Stored<'_> {
    /// Returns once all of this state may be shown.
    pub(crate) fn wait(&self) -> Result<()> {
        if !self.is_durable.get() {
            self.live.wait(self.state.sequence)?;
            self.is_durable.set(true);
        }
        Ok(())
    }

    fn frame(&self, revision: Revision) -> Result<Option<(Frame, Window)>> {
        if revision == Revision(0) || revision > self.state.revision {
            return Ok(None);
        }
        self.wait()?;
        let (number, index) = run::place(revision);
        let mut decoded = self.decoded.borrow_mut();
        let locations = match &mut *decoded {
            Some((held, locations)) if *held == number => locations,
            other if number == run::place(self.state.revision).0 => {
                &mut other.insert((number, run::locations(&self.newest.steps))).1
            }
            other => {
                let steps = self.live.catalog()?.run(self.state.id, number)?;
                &mut other.insert((number, run::locations(&steps))).1
            }
        };
        let location = locations
            .get(index)
            .ok_or_else(|| Error::stale_index("a run of the index is short"))?;
        location.map(|location| self.live.segments.frame(location)).transpose()
    }

    pub(super) fn hide_erased(&self, revision: Revision, parts: &mut [Option<String>]) {
        for (index, part) in parts.iter_mut().enumerate() {
            part.take_if(|_| {
                self.erasures.iter().any(|erasure| erasure.covers(PartRef { revision, index }))
            });
        }
    }
}

impl History for Stored<'_> {
    fn event(&self, revision: Revision) -> Result<Option<Event>> {
        let Some((frame, _)) = self.frame(revision)? else { return Ok(None) };
        let mut event = self.live.decode(&frame)?;
        event.is_erased |= self.erasures.iter().any(|it| it.covers(PartRef { revision, index: 0 }));
        if (event.common.session, event.common.revision) != (self.state.id, revision) {
            return Err(Error::stale_index("the index points to another event"));
        }
        Ok(Some(event))
    }
}

impl Content for Stored<'_> {
    fn content(&self, revision: Revision) -> Result<Vec<Option<String>>> {
        let Some((frame, mut window)) = self.frame(revision)? else { return Ok(Vec::new()) };
        let mut parts = self.live.unpack(&frame, &mut window)?;
        self.hide_erased(revision, &mut parts);
        Ok(parts)
    }
}
