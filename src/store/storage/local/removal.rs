//! Taking erased and pruned content out of the segment files. The intent is already in the log; the
//! segment is sealed, each affected one is rewritten, and that is recorded.
//!
//! Every step can be run again. After a failure the store goes on, with the content hidden, and
//! the next removal or opening finishes the work.

use std::collections::HashMap;

use super::reserve::Reserve;
use super::{Local, Saved};
use crate::error::Result;
use crate::event::codec::{self, Record};
use crate::event::content;
use crate::event::fact::{Erasure, StoreFact};
use crate::event::snapshot::PartRef;
use crate::ids::SessionId;
use crate::log::frame::{Frame, Payload};
use crate::log::rewrite::{Editor, Fate, plan};
use crate::log::segment::Segments;
use crate::projection::store::StoreState;

const UNFINISHED: &str = "erased or pruned content is hidden, but stays in the log until a later \
                          erase, prune or opening can remove it";

impl Local {
    /// Fails if the log has damage that would stop the removal, and else makes room for it.
    pub(super) fn prepare(&self, erasure: Option<(SessionId, &Erasure)>) -> Result<()> {
        let to_erase = Vec::from_iter(erasure.map(|(session, it)| (session, it.clone())));
        let intents = StoreState { to_erase, ..StoreState::default() };
        self.with(|log| {
            let end = log.end()?.next;
            // The headers that we hold may be sound where those on the disk no longer are.
            Segments::open(log.segments.disk().clone())?;
            plan(&log.segments, end, &Intents::of(&intents))
        })?;
        self.reserve.release();
        Ok(())
    }

    pub(super) fn carry_out_intents(&self) -> Result<()> {
        if !self.with(|log| Ok(log.index()?.store.has_intents()))? {
            self.reserve.take();
            return Ok(());
        }
        let mut done = Ok(());
        let replaced = self.replace(|log| {
            // These are sound even when the rest of the index is not.
            let (store, end) = {
                let index = log.index.lock();
                self.reserve.aim_for(Reserve::wanted(&index));
                (index.store.clone(), index.position.next)
            };
            if !store.has_intents() {
                return Ok(log);
            }
            // If the intent is not durable, the caller must not be told that it is on record.
            log.writer()?.sync()?;
            self.reserve.release();
            let intents = Intents::of(&store);
            done = plan(&log.segments, end, &intents).and_then(|plan| {
                log.writer()?.seal()?;
                plan.carry_out(&log.segments, &intents)
            });
            // Before the index is built again, which may leave no room for it.
            self.reserve.take();
            if done.is_err() && !log.segments.are_outdated() {
                return Ok(log);
            }
            // Locations have moved, and the old index holds the keys of pruned sessions.
            let log = self.reindex(log, Saved::Rebuild)?;
            if done.is_ok() {
                log.record(StoreFact::Rewritten)?;
            }
            Ok(log)
        });
        done.map_err(|cause| cause.at(UNFINISHED)).and(replaced)
    }
}

struct Intents<'a> {
    store: &'a StoreState,
    erasures: HashMap<SessionId, Vec<&'a Erasure>>,
}

impl<'a> Intents<'a> {
    fn of(store: &'a StoreState) -> Self {
        let mut erasures: HashMap<_, Vec<_>> = HashMap::new();
        store
            .to_erase
            .iter()
            .for_each(|(session, erasure)| erasures.entry(*session).or_default().push(erasure));
        Self { store, erasures }
    }

    /// The frame's session, and whether each of its parts is to go.
    fn doomed(&self, frame: &Frame) -> Result<(SessionId, impl Fn(usize) -> bool)> {
        let common = codec::decode(frame)?.common;
        let erasures = self.erasures.get(&common.session).map_or(&[][..], Vec::as_slice);
        let revision = common.revision;
        Ok((common.session, move |index| {
            erasures.iter().any(|it| it.covers(PartRef { revision, index }))
        }))
    }
}

impl Editor for Intents<'_> {
    fn fate(&self, frame: &Frame) -> Result<Fate> {
        let (session, is_doomed) = self.doomed(frame)?;
        if self.store.to_prune.contains(&session) {
            return Ok(Fate::Remove);
        }
        let parts = Record::of(frame)?.parts;
        let left = || (0..parts.len()).filter(|index| !parts[*index].is_erased());
        Ok(match (left().any(&is_doomed), left().all(&is_doomed)) {
            (false, _) => Fate::Keep,
            (true, false) => Fate::Edit,
            (true, true) => Fate::Empty,
        })
    }

    fn edit(&self, frame: &Frame, body: &[u8]) -> Result<Payload> {
        let record = Record::of(frame)?;
        let left = content::erase(&record.parts, body, self.doomed(frame)?.1)?;
        Ok(Record { parts: left.parts, ..record }.into_payload(left.body))
    }
}
