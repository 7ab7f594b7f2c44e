//! Taking erased and pruned content out of the files, while commits and reads go on. The intent is
//! already in the log; each segment that it affects is sealed and rewritten, and that is recorded.
//!
//! Every step can be run again. After a failure the store goes on, with the content hidden, and
//! the next removal or opening finishes the work.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::Local;
use super::index::{Index, run};
use super::open_log::OpenLog;
use super::publisher::warn_of;
use super::reserve::Reserve;
use crate::error::Result;
use crate::event::codec::{self, Record};
use crate::event::fact::{Erasure, StoreFact};
use crate::event::snapshot::PartRef;
use crate::ids::{Revision, Sequence, SessionId};
use crate::log::frame::{Frame, Payload};
use crate::log::rewrite::{self, Editor, Fate, Rewriter};
use crate::projection::store::Intents;

const UNFINISHED: &str = "erased or pruned content is hidden, but stays in the log until a later \
                          erase, prune or opening can remove it";

impl Local {
    /// Fails if the log has damage that would stop the removal, and else makes room for it.
    pub(super) fn prepare(&self, intents: &Intents) -> Result<()> {
        self.with(|log| {
            let (doomed, end) = (Doomed::find(log, intents)?, log.end()?.next);
            let check = |segment: &Sequence| rewrite::check(&log.segments, *segment, end, &doomed);
            doomed.segments.iter().try_for_each(check)
        })?;
        self.release_for(intents);
        Ok(())
    }

    /// An erasure leaves alone the part of the reserve that grows with the sessions.
    fn release_for(&self, intents: &Intents) {
        match intents.to_erase.is_empty() || !intents.to_prune.is_empty() {
            true => self.reserve.release(),
            false => self.reserve.release_for_rewriting(),
        }
    }

    pub(super) fn carry_out_intents(&self) -> Result<()> {
        let mut is_unfinished = self.is_unfinished.lock();
        let done = self.with(|log| {
            let intents = log.index()?.store.intents.clone();
            if !intents.is_empty() {
                // If the intent is not durable, the caller must not be told that it is on record.
                log.writer()?.sync()?;
                self.reserve.aim_for(Reserve::wanted(&*log.index()?));
                // The published index may be known by an event that is about to go, and readers would
                // then fold the whole log. A newer one may not take the room for the rewrite, though.
                if !intents.to_prune.is_empty()
                    && self.must_be_working().is_ok()
                    && self.reserve.restore()
                {
                    warn_of(log.publisher()?.publish(&log.index));
                }
                self.release_for(&intents);
                log.cache.forget(&intents);
                let rewritten = log.rewrite(&intents, &self.reserve, &mut is_unfinished);
                log.writer()?.set_sparing(false);
                rewritten.map_err(|cause| cause.at(UNFINISHED))?;
                // Again, for what reads that began before the intent have added since.
                log.cache.forget(&intents);
                log.record(StoreFact::Rewritten)?;
            }
            *is_unfinished = false;
            if !intents.to_prune.is_empty() && !log.index()?.shelf.can_publish() {
                // The index is in memory, but an older one may have been left behind.
                Index::discard(self.options.index_disk(&self.folder));
            }
            log.update_index(!intents.is_empty())
        });
        self.reserve.restore();
        done
    }
}

impl OpenLog {
    fn rewrite(
        &self,
        intents: &Intents,
        reserve: &Reserve,
        is_unfinished: &mut bool,
    ) -> Result<()> {
        let (segments, log) = (&*self.segments, self.writer()?);
        let make_room = || {
            reserve.release();
            let _commits_wait = self.index.lock();
            log.set_sparing(true);
            log.trim()
        };
        if std::mem::replace(is_unfinished, true) {
            rewrite::settle(segments, &make_room)?;
        }
        let doomed = Doomed::find(self, intents)?;
        doomed.segments.last().map_or(Ok(()), |last| self.seal(*last))?;
        let rewriter = Rewriter {
            segments,
            editor: &doomed,
            installed: &|header, offsets| self.index.lock().add_offsets(header, offsets),
            make_room: &make_room,
            most_bytes: self.options.tuning.segment_bytes,
        };
        rewriter.rewrite(&doomed.segments)
    }

    /// Takes pruned sessions out of the index's files, and tells readers of the new offsets.
    fn update_index(&self, has_rewritten: bool) -> Result<()> {
        let (publisher, mut index) = (self.publisher()?, self.index()?);
        if !index.holds_pruned() {
            has_rewritten.then(|| publisher.start(&mut index));
            return Ok(());
        }
        let shelf = index.shelf.clone();
        drop(index);
        publisher.publish(&self.index).or_else(|cause| {
            tracing::warn!("{cause}; deleting the index, since it knows of pruned sessions");
            shelf.withdraw()
        })
    }
}

/// The events that some intents take content from.
struct Doomed<'a> {
    intents: &'a Intents,
    erased: HashMap<Sequence, (Revision, Vec<&'a Erasure>)>,
    /// The segments that hold those events.
    segments: BTreeSet<Sequence>,
}

impl<'a> Doomed<'a> {
    /// It asks only the index, and holds its lock for one run at a time.
    fn find(log: &OpenLog, intents: &'a Intents) -> Result<Self> {
        let mut doomed = Self { intents, erased: HashMap::default(), segments: BTreeSet::new() };
        let mut to_erase: BTreeMap<(SessionId, u64), Vec<_>> = BTreeMap::new();
        for (session, erasure) in &intents.to_erase {
            for &revision in
                erasure.events.iter().chain(erasure.parts.iter().map(|it| &it.revision))
            {
                let (number, index) = run::place(revision.0);
                to_erase.entry((*session, number)).or_default().push((index, revision, erasure));
            }
        }
        for ((session, number), events) in to_erase {
            let Some(row) = log.index()?.even_if_hidden(session)? else { continue };
            if !row.runs().contains(&number) {
                continue;
            }
            let run = log.index()?.run(&row, number)?;
            for (index, revision, erasure) in events {
                let Some(sequence) = run.get(index).copied().flatten().map(Sequence) else {
                    continue;
                };
                doomed.erased.entry(sequence).or_insert((revision, Vec::new())).1.push(erasure);
                doomed.segments.insert(log.segments.holding(sequence));
            }
        }
        for &session in &intents.to_prune {
            let Some(row) = log.index()?.even_if_hidden(session)? else { continue };
            for number in row.runs() {
                let run = log.index()?.run(&row, number)?.into_iter().flatten();
                doomed.segments.extend(run.map(|it| log.segments.holding(Sequence(it))));
            }
        }
        Ok(doomed)
    }

    /// Whether each part of the frame is to go. `None` if no erasure names its event.
    fn parts(&self, frame: &Frame) -> Option<impl Fn(usize) -> bool> {
        let (revision, erasures) = self.erased.get(&frame.stamp.sequence)?;
        Some(|index| erasures.iter().any(|it| it.covers(PartRef { revision: *revision, index })))
    }
}

impl Editor for Doomed<'_> {
    fn fate(&self, frame: &Frame) -> Result<Fate> {
        let pruned = &self.intents.to_prune;
        if !pruned.is_empty() && pruned.contains(&codec::decode(frame)?.common.session) {
            return Ok(Fate::Remove);
        }
        let Some(is_doomed) = self.parts(frame) else { return Ok(Fate::Keep) };
        let parts = Record::of(frame)?.parts;
        let left = || (0..parts.len()).filter(|index| !parts[*index].is_erased());
        Ok(match (left().any(&is_doomed), left().all(&is_doomed)) {
            (false, _) => Fate::Keep,
            (true, false) => Fate::Edit,
            (true, true) => Fate::Empty,
        })
    }

    fn edit(&self, frame: &Frame, body: &[u8]) -> Result<Payload> {
        let (record, is_doomed) = (Record::of(frame)?, self.parts(frame));
        record.without(body, |index| is_doomed.as_ref().is_some_and(|it| it(index)))
    }

    /// Only erasures share a commit across sessions. A copy is durable whole, so they need not.
    fn sets_alone(&self, frame: &Frame) -> bool {
        codec::is_erasure(frame)
    }
}
