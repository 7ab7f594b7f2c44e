//! Sorting a log's frames into sound commits and losses. A commit stands or falls as a whole.

use std::collections::HashSet;

use super::forks;
use super::history::{History, Sound};
use super::losses::{self, Loss};
use super::report::{Finding, FindingKind, LogPlace, Stage, Watcher};
use super::source::Source;
use super::trail::Trail;
use super::walk::{End, Step};
use crate::error::{Error, ErrorCode, Result};
use crate::event::codec::{self, Record};
use crate::event::fact::{Fact, PrunedSession, StoreFact};
use crate::event::{Event, Hash, content};
use crate::ids::{Revision, Sequence, SessionId};
use crate::log::Position;
use crate::log::frame::{Fault, Frame};
use crate::log::recovery::Reach;

/// How often to start again because a live writer has erased or pruned.
pub(super) const ATTEMPTS: usize = 8;

pub(super) struct Examined {
    pub history: History,
    /// Damage that costs no event.
    pub flaws: Vec<Finding>,
    /// `next` follows the last sound commit or loss.
    pub end: End,
}

struct Examiner<'a> {
    history: History,
    flaws: Vec<Finding>,
    /// The commit in hand, while it is sound.
    commit: Vec<Sound>,
    /// The rest of the commit in hand is lost.
    is_skipping: bool,
    /// It grows until a sound commit ends it.
    loss: Option<Loss>,
    /// After the last sound commit.
    next: Sequence,
    /// The forks that an earlier pass has found not to fit their sources.
    misfits: &'a HashSet<SessionId>,
    observe: &'a mut dyn FnMut(&Trail),
}

/// `observe` is shown a session after each of its sound events.
pub(super) fn examine(
    source: &dyn Source,
    reach: Reach,
    watcher: Watcher<'_>,
    observe: &mut dyn FnMut(&Trail),
) -> Result<Examined> {
    // A removal on a full disk cuts segments short, which looks like damage to whoever is reading.
    let mut attempts = 1;
    loop {
        let lengths = source.sealed_lengths()?;
        let mut examined = examine_once(source, reach, &HashSet::new(), watcher, observe)?;
        let misfits = forks::misfits(&examined.history.forks, source, reach, watcher)?;
        if !misfits.is_empty() {
            examined = examine_once(source, reach, &misfits, watcher, observe)?;
        }
        let is_sound = examined.flaws.is_empty() && examined.history.losses.is_empty();
        if is_sound || attempts == ATTEMPTS || source.sealed_lengths()?.starts_with(&lengths) {
            return Ok(examined);
        }
        attempts += 1;
    }
}

fn examine_once(
    source: &dyn Source,
    reach: Reach,
    misfits: &HashSet<SessionId>,
    watcher: Watcher<'_>,
    observe: &mut dyn FnMut(&Trail),
) -> Result<Examined> {
    let mut unsealed = Vec::new();
    let mut examiner = Examiner {
        history: History::default(),
        flaws: Vec::new(),
        commit: Vec::new(),
        is_skipping: false,
        loss: None,
        next: Position::START.next,
        misfits,
        observe,
    };
    let mut end = source.walk(reach, &mut Stage::Checking.told_to(watcher), &mut |step| {
        match step {
            Step::Frame(frame, body, place) => examiner.frame(frame, body, place)?,
            Step::Break(cause) => examiner.lose(cause),
            Step::Flaw(flaw) => examiner.flaws.push(flaw),
            Step::Unsealed(flaw) => unsealed.push(flaw),
        }
        Ok(())
    })?;
    if let Some(loss) = &mut examiner.loss {
        loss.is_open_ended = end.is_lost;
        let least = Sequence(loss.first.0 + u64::from(end.is_lost));
        let written_ms = examiner.history.store.written_ms;
        examiner.end_loss(end.next.max(least), written_ms);
    }
    // A removal that was interrupted may have left that, and puts it right when it is finished.
    if examiner.history.store.intents.is_empty() {
        examiner.flaws.append(&mut unsealed);
    }
    if let Some((_, count)) = examiner.history.fillers.take_if(|_| source.skips_numbers()) {
        examiner.history.skipped = count;
    }
    end.next = examiner.next;
    Ok(Examined { history: examiner.history, flaws: examiner.flaws, end })
}

fn must(holds: bool, cause: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::damaged(cause)) }
}

fn altered(cause: impl std::fmt::Display, place: &LogPlace) -> Finding {
    Finding::new(FindingKind::Altered, cause).at(place.clone())
}

impl Examiner<'_> {
    fn frame(&mut self, frame: &Frame, body: Result<&[u8], Fault>, place: LogPlace) -> Result<()> {
        let starts = frame.stamp.starts_commit || frame.is_filler();
        if !self.is_skipping && starts != self.commit.is_empty() {
            self.lose(altered("a commit lacks its start or its end", &place));
        }
        self.is_skipping &= !starts;
        if let Err(fault) = body {
            self.lose(Finding::new(FindingKind::Damaged, fault).at(place.clone()));
        }
        if frame.is_filler() {
            // Straight after a loss, it may be that of a gap event which went with the loss.
            if self.loss.is_none() {
                self.next = frame.end().next;
                self.history.filler(place, self.next);
            }
            return Ok(());
        }
        let event = match codec::decode(frame) {
            Ok(event) => event,
            Err(error) if error.code() == ErrorCode::UnsupportedFormat => {
                return Err(error.at(format_args!("byte {} of {}", place.byte, place.file)));
            }
            Err(_) => {
                self.lose(altered("the event cannot be decoded", &place));
                return Ok(());
            }
        };
        if let (Ok(body), false) = (body, self.is_skipping) {
            let record = Record::of(frame)?;
            match check_content(&record, body).and_then(|()| self.check_order(&event, &record)) {
                Ok(alone) => {
                    let erased = record.parts.iter().map(|part| part.is_erased()).collect();
                    self.keep(Sound { event, place, erased, alone });
                    return Ok(());
                }
                Err(cause) => self.lose(altered(cause, &place)),
            }
        }
        self.drop_event(&event);
        Ok(())
    }

    /// Whether the event can follow those before it. After a hole, gives [`Sound::alone`].
    fn check_order(&self, event: &Event, record: &Record<'_>) -> Result<Option<Hash>> {
        let (history, common) = (&self.history, &event.common);
        let before = self.commit.last().map(|sound| &sound.event);
        let own = before.filter(|before| before.common.session == common.session);
        let state = history.sessions.get(&common.session).map(|trail| &trail.state);
        let (revision, chain) = own
            .map(|before| (before.common.revision, before.chain))
            .or(state.map(|state| (state.revision, state.chain)))
            .or(event.fact.forked().map(|it| (it.from.revision, Hash::default())))
            .unwrap_or_default();
        // Such a commit has each session once: in the order of their ids, but for the last.
        let is_shared_erasure = |before: &Event| {
            let is_other = |it: &Sound| it.event.common.session != common.session;
            before.fact.erasure().and(event.fact.erasure()).is_some()
                && (before.common.session < common.session
                    || (event.ends_commit && self.commit.iter().all(is_other)))
        };
        must(own.is_some() || before.is_none_or(is_shared_erasure), "a commit spans two sessions")?;
        must(
            !self.misfits.contains(&event.sequence),
            "the fork does not fit its source's hash chain",
        )?;
        let follows_hole = common.revision > revision.next();
        must(
            follows_hole || record.chain_after(&chain) == event.chain,
            "the event does not fit its session's hash chain",
        )?;
        let written_ms = before.map_or(history.store.written_ms, |it| it.common.written_ms);
        // The record that the clock was set back may be among what is lost.
        let may_go_back = before.is_none()
            && (self.loss.is_some()
                || matches!(
                    event.fact,
                    Fact::Store(StoreFact::ClockSetBack { .. } | StoreFact::Gap(_))
                ));
        must(common.written_ms >= written_ms || may_go_back, "the event's write time goes back")?;
        match &event.fact {
            Fact::Store(StoreFact::Pruned(records)) => {
                return self.check_prune(records).map(|()| None);
            }
            Fact::Store(_) => return Ok(None),
            _ => {}
        }
        must(common.revision > revision, "the event's revision goes back")?;
        must(
            (common.revision == Revision(1) || event.fact.forked().is_some())
                == (common.session == event.sequence),
            "the session's id is not its first event",
        )?;
        must(!history.pruned.contains_key(&common.session), "its session has been pruned")?;
        if let Some(key) = &common.key {
            must(history.name(common.session).is_none_or(|it| it == key), "the key changes")?;
            let holder = history.names.get(key).filter(|id| **id != common.session);
            must(
                holder
                    .and_then(|id| history.sessions.get(id))
                    .is_none_or(|it| self.may_be_pruned(it)),
                "the event gives its session the key of another",
            )?;
        }
        Ok(follows_hole.then(|| record.chain_after(&Hash::default())))
    }

    fn check_prune(&self, records: &[PrunedSession]) -> Result<()> {
        let pruned: HashSet<_> = records.iter().map(|record| record.id).collect();
        for record in records {
            let fits =
                self.history.sessions.get(&record.id).is_none_or(|Trail { state, .. }| {
                    state.revision < record.revision
                        || (state.revision, state.chain) == (record.revision, record.chain)
                });
            must(fits, "the record of a prune does not fit its session")?;
            let goes_too =
                |fork: &Trail| pruned.contains(&fork.state.id) || self.may_be_pruned(fork);
            must(self.history.forks_of(record.id).all(goes_too), "a prune takes a fork's source")?;
        }
        Ok(())
    }

    /// Whether the record of its prune may be among what is lost.
    fn may_be_pruned(&self, session: &Trail) -> bool {
        self.loss.is_some() || session.state.sequence < self.history.last_gap
    }

    fn keep(&mut self, sound: Sound) {
        let Event { sequence, ends_commit, .. } = sound.event;
        self.commit.push(sound);
        if !ends_commit {
            return;
        }
        let first = &self.commit[0].event;
        self.end_loss(first.sequence, first.common.written_ms);
        self.next = Sequence(sequence.0 + 1);
        for sound in self.commit.drain(..) {
            let session = sound.event.common.session;
            self.history.apply(sound);
            if let Some(trail) = self.history.sessions.get(&session) {
                (self.observe)(trail);
            }
        }
    }

    fn lose(&mut self, cause: Finding) {
        self.loss.get_or_insert_with(|| Loss::new(cause, self.next));
        self.is_skipping = true;
        for sound in std::mem::take(&mut self.commit) {
            self.drop_event(&sound.event);
        }
    }

    /// The facts of a lost event can still say whose it was.
    fn drop_event(&mut self, event: &Event) {
        let Some(loss) = &mut self.loss else { return };
        let (session, revision) = (event.common.session, event.common.revision);
        if matches!(event.fact, Fact::Store(_)) {
            loss.identified += 1;
            return;
        }
        let first = event.fact.forked().map_or(revision, |_| Revision(1));
        match first == revision {
            true => loss.add(session, (revision, revision)),
            false => loss.add_inherited(session, revision),
        }
        losses::push(self.history.excused.entry(session).or_default(), (first, revision));
        self.history.lost_names.extend(event.common.key.clone().map(|key| (session, key)));
    }

    fn end_loss(&mut self, until: Sequence, written_ms: i64) {
        match self.loss.take() {
            Some(loss) if loss.first < until => {
                let loss = Loss { until, written_ms, ..loss };
                self.next = until;
                self.history.pass_gap(loss.last());
                self.history.losses.push(loss);
            }
            // Bytes that do not belong stood between two commits.
            Some(loss) => self.flaws.push(loss.cause),
            None => {}
        }
    }
}

fn check_content(record: &Record<'_>, body: &[u8]) -> Result<()> {
    for (part, stored) in content::split(&record.parts, body)? {
        if !part.matches(stored)? {
            return Err(Error::damaged("the event's content does not match its hash"));
        }
    }
    Ok(())
}
