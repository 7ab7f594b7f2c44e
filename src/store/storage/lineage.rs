//! A session's whole history: its own events, and before them those of the sessions that it was
//! forked from. A back end knows only of the first.

use super::session::{Ancestor, StoredSession};
use crate::error::Result;
use crate::event::Event;
use crate::event::session::ForkPoint;
use crate::ids::{Revision, SessionKey, Stretch};
use crate::policy::decision::no_such_session;
use crate::projection::context::standing_at;
use crate::projection::inheritance::{content_passes_on, inherit};
use crate::projection::missed::Unflushed;
use crate::projection::session::SessionState;
use crate::projection::transcript::Tip;
use crate::projection::{Expected, History, Landmark};
use crate::view::{Content, Parts};

impl Ancestor<'_> {
    fn event(&self, revision: Revision) -> Result<Option<Event>> {
        let event = self.session.as_ref().map_or(Ok(None), |it| it.own_event(revision))?;
        Ok(event.filter(|event| event.sequence < self.heir))
    }
}

impl<'a> StoredSession<'a> {
    /// Loads the sources as far back as the one that holds `revision`.
    fn trace_back(&self, revision: Revision) -> Result<()> {
        let mut known = self.lineage.borrow_mut();
        loop {
            let (heir, until) = match known.last() {
                Some(Ancestor { session: Some(it), after, .. }) => (&it.state, *after),
                Some(_) => return Ok(()),
                None => (&self.state, self.state.inherited()),
            };
            let Some(source) = heir.source().filter(|_| revision <= until) else { return Ok(()) };
            let (session, heir) = (self.storage.session_by_id(source)?, heir.id);
            // A source is pruned only together with its forks.
            if session.is_none() && self.storage.session_by_id(self.state.id)?.is_none() {
                return Err(no_such_session(&self.state.key));
            }
            let after = session.as_ref().map_or(Revision(0), |it| it.state.inherited().min(until));
            known.push(Ancestor { session, after, until, heir });
        }
    }

    /// Shows `read` the source that holds an inherited revision.
    fn of_holder<T: Default>(
        &self,
        revision: Revision,
        read: impl FnOnce(&Ancestor<'a>, &StoredSession<'a>) -> Result<T>,
    ) -> Result<T> {
        self.trace_back(revision)?;
        let known = self.lineage.borrow();
        let holder = known.get(known.partition_point(|it| it.after >= revision));
        let Some((holder, session)) = holder.and_then(|it| Some((it, it.session.as_ref()?))) else {
            return Ok(T::default());
        };
        session.keeps_events.set(self.keeps_events.get());
        read(holder, session)
    }

    /// The event as its own session has it, whether or not a fork gets it, and that session.
    pub(crate) fn original(&self, revision: Revision) -> Result<Option<(SessionState, Event)>> {
        if !self.state.inherits(revision) {
            return Ok(self.own_event(revision)?.map(|event| (self.state.clone(), event)));
        }
        self.of_holder(revision, |holder, session| {
            Ok(holder.event(revision)?.map(|event| (session.state.clone(), event)))
        })
    }

    /// Where a fork from `revision` starts. It names the session that holds that event, so the fork
    /// needs none of those in between. Where there is no such event, it names this one.
    pub(crate) fn fork_point(&self, revision: Revision) -> Result<ForkPoint> {
        let found = self.original(revision)?.map(|(holder, event)| (holder, event.chain));
        let (holder, chain) = found.unwrap_or_else(|| (self.state.clone(), Default::default()));
        Ok(ForkPoint { id: holder.id, key: holder.key, revision, chain })
    }

    pub(crate) fn tip(&self, revision: Revision) -> Result<Tip> {
        let standing = if revision == self.state.revision {
            self.state.standing
        } else {
            standing_at(self, revision)?
        };
        Ok(Tip { revision, branched: standing.branched })
    }

    /// What no flush has seen. Until a fork has completed one, that is what its source had left.
    pub(crate) fn unflushed(&self) -> Result<Unflushed> {
        let (mut found, mut last) =
            (Unflushed::of(self, self.state.tip())?, self.state.inherited());
        while found.is_none() && last > Revision(0) {
            (found, last) = self.of_holder(last, |holder, session| {
                Ok((Unflushed::of(session, session.tip(last)?)?, holder.after))
            })?;
        }
        Ok(found.unwrap_or(Unflushed::ALL))
    }

    /// Each source, nearest first, with the last revision that comes from it.
    pub(crate) fn sources(&self) -> Result<Vec<(SessionKey, Revision)>> {
        self.trace_back(Revision(1))?;
        let known = self.lineage.borrow();
        Ok(known
            .iter()
            .filter_map(|it| Some((it.session.as_ref()?.state.key.clone(), it.until)))
            .collect())
    }
}

/// The part of some sorted stretches that lies after one revision, and up to another.
pub(super) fn within(all: &[Stretch], after: Revision, until: Revision) -> Vec<Stretch> {
    let later = &all[all.partition_point(|(_, last)| *last <= after)..];
    let cut = later.iter().map(|&(first, last)| (first.max(after.next()), last.min(until)));
    cut.take_while(|(first, last)| first <= last).collect()
}

impl History for StoredSession<'_> {
    fn event(&self, revision: Revision) -> Result<Option<Event>> {
        if !self.state.inherits(revision) {
            return self.own_event(revision);
        }
        self.of_holder(revision, |holder, _| Ok(holder.event(revision)?.and_then(inherit)))
    }

    fn expect(&self, expected: &Expected) -> Result<()> {
        self.events.expect(expected)?;
        match expected {
            Expected::SinceSnapshot(revision) if self.state.inherits(*revision) => {
                self.of_holder(*revision, |_, session| session.events.expect(expected))
            }
            &Expected::Stretches { ref all, content }
                if all.first().is_some_and(|it| self.state.inherits(it.0)) =>
            {
                self.trace_back(all[0].0)?;
                self.lineage.borrow().iter().try_for_each(|it| {
                    let Some(session) = &it.session else { return Ok(()) };
                    let all = within(all, it.after, it.until);
                    session.events.expect(&Expected::Stretches { all, content })
                })
            }
            _ => Ok(()),
        }
    }

    fn milestone(&self, revision: Revision) -> Result<Option<SessionState>> {
        if !self.state.inherits(revision) {
            return self.own_milestone(revision);
        }
        self.of_holder(revision, |holder, session| {
            Ok(session.own_milestone(revision)?.filter(|state| state.sequence < holder.heir))
        })
    }

    fn landmarks(&self, kind: Landmark) -> Result<Vec<Revision>> {
        let mut all = Vec::new();
        if kind != Landmark::Flush {
            self.trace_back(Revision(1))?;
            for Ancestor { session, until, .. } in self.lineage.borrow().iter().rev() {
                let own = session.as_ref().map_or(Ok(Vec::new()), |it| it.own_landmarks(kind))?;
                all.extend(own.into_iter().take_while(|revision| revision <= until));
            }
        }
        all.extend(self.own_landmarks(kind)?);
        Ok(all)
    }
}

impl Content for StoredSession<'_> {
    fn parts(&self, revision: Revision) -> Result<Parts> {
        if !self.state.inherits(revision) {
            return self.own_parts(revision);
        }
        self.of_holder(revision, |holder, session| {
            match holder.event(revision)?.filter(|event| content_passes_on(&event.fact)) {
                Some(_) => session.own_parts(revision),
                None => Ok(Parts::default()),
            }
        })
    }
}
