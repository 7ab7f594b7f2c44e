//! Turning changes into events, in as few commits as they allow.

use std::cell::RefCell;

use super::home::Parent;
use super::outline::{Outlines, is_on_branch};
use crate::error::{Error, ErrorCode, Result};
use crate::event::Event;
use crate::event::fact::{Fact, PublicFact};
use crate::event::session::Described;
use crate::ids::{Revision, SessionKey};
use crate::interop::origin;
use crate::interop::read::row::Row;
use crate::policy::append::{self, Append, Incoming};
use crate::policy::compaction::foreign::{self, Foreign};
use crate::policy::decision::{Decision, Origin};
use crate::policy::{branch, describe, edit};
use crate::projection::{History, Landmark, landmarks};
use crate::store::Session;
use crate::store::command::shapes;
use crate::view::Content;

/// Each change is exactly one event, except that `Row` and `About` are none if the session already
/// agrees.
pub(super) enum Change<'a> {
    Message(Incoming<'a>),
    Opaque(&'a str),
    Compaction(Foreign<'a>),
    Reset(Option<Revision>),
    Rewind(Revision),
    /// The entry, the message, and its new content.
    Edit(&'a str, Revision, Option<&'a str>),
    Title(&'a str),
    Row(&'a Row),
    /// The title that is kept outside the transcript, and the parent.
    About(Option<&'a str>, Option<&'a Parent>),
}

/// The changes of the next commit.
pub(super) type Batch<'a> = Vec<(Change<'a>, Origin)>;

pub(super) struct Writer<'s> {
    session: &'s Session,
    /// The last revision that has been committed.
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
        if matches!(
            change,
            Change::Compaction(_) | Change::Reset(_) | Change::Rewind(_) | Change::Edit(..)
        ) {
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

    /// Whether the edit that was only kept at `kept_at` counts on this branch, and has not been made.
    pub fn owes_edit(&self, kept_at: Revision, target: Revision, entry: &str) -> Result<bool> {
        self.session.read(|stored, last| {
            for event in landmarks(stored, &[Landmark::Edit], kept_at, last)? {
                let Event { common, fact, is_erased, .. } = event?;
                if matches!(fact, Fact::Public(PublicFact::Edited(it)) if it.target == target)
                    && (is_erased
                        || common.source.as_deref() != Some(origin::END)
                        || stored.first_part(common.revision)?.as_deref() == Some(entry))
                {
                    return Ok(false);
                }
            }
            let counts = |at| is_on_branch(stored, stored.state.standing.branched, at);
            let is_message = stored.event(target)?.and_then(Event::into_public_message).is_some();
            let is_kept = stored.event(kept_at)?.is_some_and(|it| !it.is_erased);
            Ok(is_message && is_kept && counts(kept_at)? && counts(target)?)
        })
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
        let rules = self.session.options().rules();
        match change {
            Change::Message(message) => {
                append::decide(decision, std::slice::from_ref(message), &Append::default())?;
            }
            Change::Opaque(json) => {
                decision.push(Fact::Public(PublicFact::Opaque), vec![(*json).into()]);
            }
            Change::Compaction(it) => {
                let before = self.outlines.borrow_mut().at(history, decision.state.revision)?;
                let it = Foreign { keep_from: kept(&it.keep_from)?, ..it.clone() };
                foreign::decide(decision, history, &rules, &before, &it)?;
            }
            Change::Edit(entry, target, content) => match kept(&Some(*target))? {
                Some(target) => edit::decide(decision, history, &rules, entry, (target, *content))?,
                None => self.decide(decision, history, &Change::Opaque(entry))?,
            },
            Change::Title(title) => about(decision, Some(title), None),
            Change::About(title, parent) => {
                let known = decision.state.description.clone();
                // A title from anywhere else stands, and so does an erased one.
                let is_outdated = |new: &str, at| {
                    let is_ours = history
                        .event(at)?
                        .is_some_and(|it| it.common.source.as_deref() == Some(origin::END));
                    Ok(is_ours && history.first_part(at)?.is_some_and(|old| old != new))
                };
                let is_new = title
                    .zip(known.title)
                    .map_or(Result::Ok(true), |(new, at)| is_outdated(new, at))?;
                // Where the parent has come in after its sub-agent, it must be named again.
                let parent = parent.filter(|it| {
                    known
                        .parent
                        .as_ref()
                        .is_none_or(|key| *key == it.key && known.parent_named < it.id)
                });
                about(decision, title.filter(|_| is_new), parent.map(|it| it.key.clone()));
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

fn about<'a>(decision: &mut Decision<'a>, title: Option<&'a str>, parent: Option<SessionKey>) {
    if title.is_some() || parent.is_some() {
        let facts = Described { has_title: title.map(|_| true), owner: None, labels: None, parent };
        describe::decide(decision, facts, title);
    }
}
