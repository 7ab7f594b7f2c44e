//! The procedure that erase and prune share. The intent is already in the log; the segment is
//! sealed, each affected one is rewritten, and that is recorded. Opening finishes what a crash cut
//! short, and every step can be run again.

use std::collections::HashMap;

use super::engine::Engine;
use super::ledger::Ledger;
use super::opening::Index;
use crate::error::Result;
use crate::event::codec::{self, Record};
use crate::event::content;
use crate::event::fact::{Erasure, StoreFact};
use crate::event::snapshot::PartRef;
use crate::ids::SessionId;
use crate::log::frame::{Frame, Payload};
use crate::log::rewrite::{Editor, Fate, rewrite};

impl Engine {
    pub(super) fn carry_out_intents(&self) -> Result<()> {
        if !self.with(|live| Ok(live.catalog()?.ledger.has_intents()))? {
            return Ok(());
        }
        self.replace(|live| {
            // The ledger is sound even when the rest of the catalog is not.
            let ledger = live.catalog.lock().ledger.clone();
            if !ledger.has_intents() {
                return Ok(live);
            }
            live.writer()?.seal()?;
            rewrite(&live.segments, &Intents::of(&ledger))?;
            // Locations have moved, and the old index holds the keys of pruned sessions.
            let live = self.reindex(live, Index::Rebuild)?;
            live.record(StoreFact::Rewritten, None).map(|()| live)
        })
    }
}

struct Intents<'a> {
    ledger: &'a Ledger,
    erasures: HashMap<SessionId, Vec<&'a Erasure>>,
}

impl<'a> Intents<'a> {
    fn of(ledger: &'a Ledger) -> Self {
        let mut erasures: HashMap<_, Vec<_>> = HashMap::new();
        ledger
            .to_erase
            .iter()
            .for_each(|(session, erasure)| erasures.entry(*session).or_default().push(erasure));
        Self { ledger, erasures }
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
        if self.ledger.to_prune.contains(&session) {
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
