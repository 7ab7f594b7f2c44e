//! Turning changes into events, in as few commits as they allow.

use std::cell::RefCell;

use super::outline::{Outlines, is_on_branch};
use crate::error::{Error, ErrorCode, Result};
use crate::event::fact::{Fact, PublicFact};
use crate::ids::Revision;
use crate::interop::read::row::Row;
use crate::policy::append::{self, Append, Incoming};
use crate::policy::branch;
use crate::policy::compaction::cut;
use crate::policy::decision::{Decision, Origin};
use crate::store::Session;
use crate::store::command::shapes;
use crate::view::Content;

/// Each but `Row` is exactly one event.
pub(super) enum Change<'a> {
    Message(Incoming<'a>),
    Opaque(&'a str),
    /// The system messages that stay, the summary, and the first entry that is kept.
    Compaction(Vec<Revision>, &'a str, Option<Revision>),
    Reset(Option<Revision>),
    Rewind(Revision),
    /// No event if the session already agrees with it.
    Row(&'a Row),
}

/// The changes of the next commit.
pub(super) type Batch<'a> = Vec<(Change<'a>, Origin)>;

pub(super) struct Writer<'s> {
    session: &'s Session,
    /// The last one committed.
    revision: Revision,
    outlines: RefCell<Outlines>,
}

impl<'s> Writer<'s> {
    pub fn new(session: &'s Session, revision: Revision) -> Self {
        Self { session, revision, outlines: RefCell::default() }
    }

    /// Returns the revision that the change will have.
    pub fn add<'a>(
        &mut self,
        batch: &mut Batch<'a>,
        change: Change<'a>,
        origin: Origin,
    ) -> Result<Revision> {
        // These read the history, which holds only what has been committed.
        if matches!(change, Change::Compaction(..) | Change::Reset(_) | Change::Rewind(_)) {
            self.commit(batch)?;
        }
        batch.push((change, origin));
        Ok(Revision(self.revision.0 + batch.len() as u64))
    }

    pub fn commit(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let committed = self.session.write(shapes::unkeyed, |decision, stored| {
            if decision.state.revision != self.revision {
                let cause =
                    format!("{:?} was written to during the import", self.session.key().as_str());
                return Err(Error::new(ErrorCode::RevisionConflict, cause));
            }
            batch.iter().try_for_each(|(change, origin)| {
                decision.origin = origin.clone();
                self.decide(decision, stored, change)
            })
        })?;
        self.revision = committed.revision();
        batch.clear();
        Ok(())
    }

    fn decide<'a>(
        &self,
        decision: &mut Decision<'a>,
        history: &dyn Content,
        change: &Change<'a>,
    ) -> Result<()> {
        // An entry of another branch is as unknown as one that does not exist.
        let branched = decision.state.standing.branched;
        let kept = |first: &Option<Revision>| match *first {
            Some(first) => is_on_branch(history, branched, first).map(|is| is.then_some(first)),
            None => Ok(None),
        };
        match change {
            Change::Message(message) => {
                append::decide(decision, std::slice::from_ref(message), &Append::default())?;
            }
            Change::Opaque(json) => {
                decision.push(Fact::Public(PublicFact::Opaque), vec![(*json).into()]);
            }
            Change::Compaction(system, summary, first) => {
                let before = self.outlines.borrow_mut().at(history, decision.state.revision)?;
                let rules = self.session.options().rules();
                cut::imported(decision, history, &rules, &before, system, summary, kept(first)?)?;
            }
            Change::Reset(first) => branch::reset(decision, history, kept(first)?)?,
            Change::Rewind(to) => {
                let rewound = self.outlines.borrow_mut().rewind(history, *to, decision.next())?;
                decision.push(rewound, Vec::new());
            }
            Change::Row(row) => {
                let (ours, theirs) = (&decision.state, row.state(decision.state.cycle));
                if (ours.cycle, ours.marker, ours.failures_in(ours.cycle))
                    != (theirs.cycle, theirs.marker, theirs.failures)
                {
                    decision.push(Fact::Public(PublicFact::Imported(theirs)), Vec::new());
                }
            }
        }
        Ok(())
    }
}
