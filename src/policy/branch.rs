//! Reset, rewind and pop. Each is an appended event that records the resulting context.

use super::decision::Decision;
use super::flush;
use crate::error::Result;
use crate::event::fact::{Branched, Fact, PublicFact};
use crate::event::flush::EndedBy;
use crate::event::load::Load;
use crate::event::snapshot::{Snapshot, Standing};
use crate::ids::Revision;
use crate::message::Role;
use crate::projection::History;
use crate::projection::context::{Context, Slot, without_last};
use crate::projection::edits::Edits;
use crate::projection::session::SessionState;
use crate::projection::transcript::{self, End};
use crate::view::Content;
use crate::view::ties::Ties;

/// The tail from `keep_from` keeps only user messages, replies, and results that have their call.
/// It is a context too, so it leaves out what is kept from the model.
pub(crate) fn reset(
    decision: &mut Decision<'_>,
    content: &dyn Content,
    keep_from: Option<Revision>,
) -> Result<()> {
    decision.state.must_exist()?;
    let mut tail = Vec::new();
    if let Some(first) = keep_from {
        decision.state.must_have(first.previous())?;
        let messages = transcript::tail(content, decision.state.tip(), first)?.into_iter();
        let edits = Edits::at(content, decision.state.tip())?;
        tail.extend(messages.filter_map(|message| edits.apply(message)).map(Slot::Message));
    }
    let ties = Ties::read(content, &tail)?;
    let is_kept = |(index, slot): &(usize, Slot)| {
        slot.has_role(Role::User)
            || slot.has_role(Role::Assistant)
            || ties.has_paired_result(*index)
    };
    let slots: Vec<_> =
        tail.into_iter().enumerate().filter(is_kept).map(|(_, slot)| slot).collect();

    flush::interrupt(decision, EndedBy::Branch);
    let revision = decision.next();
    let mut standing = Standing {
        messages: slots.len() as u64,
        load: Load::beside(decision.state.standing.load.last_overhead()),
        reports_after: revision,
        dialect: decision.state.standing.dialect,
        branched: revision,
        epoch: revision,
        ..Standing::default()
    };
    if let Some(last) = slots.last().and_then(Slot::message) {
        standing.follow(&last.facts);
    }
    let snapshot = Context { slots, standing, base: revision }.into_snapshot();
    decision.push(Fact::Public(PublicFact::Reset(snapshot.into())), Vec::new());
    Ok(())
}

pub(crate) fn rewind(
    decision: &mut Decision<'_>,
    history: &dyn History,
    to: Revision,
) -> Result<()> {
    decision.state.must_exist()?;
    decision.state.must_have(to)?;
    flush::interrupt(decision, EndedBy::Branch);
    let snapshot = restored(&decision.state, history, to, decision.next())?;
    let rewound = branch(snapshot, to, decision.next());
    decision.push(Fact::Public(PublicFact::Rewound(rewound.into())), Vec::new());
    Ok(())
}

/// The context that the session had at `then`, for the event at `revision` to take up again.
pub(super) fn restored(
    session: &SessionState,
    history: &dyn History,
    then: Revision,
    revision: Revision,
) -> Result<Snapshot> {
    let mut context = Context::at(history, then)?;
    // The reports up to there still describe it, unless they count what has been erased since.
    if session.erased > then {
        context.void_reports(revision);
    }
    Ok(context.into_snapshot())
}

/// When the transcript is empty, only a request with a key leaves an event: a rewind that changes
/// nothing. Without it, a retry would withdraw a later message.
pub(crate) fn pop(
    decision: &mut Decision<'_>,
    history: &dyn History,
    is_keyed: bool,
) -> Result<()> {
    decision.state.must_exist()?;
    let state = &decision.state;
    let End { last, before_last, shortcut } = match state.standing.messages {
        0 => End::default(),
        _ => transcript::end(history, state.tip())?,
    };
    let Some(last) = last.map(|message| message.revision) else {
        if is_keyed {
            let context = Context::at(history, state.revision)?.into_snapshot();
            let unchanged = branch(context, state.revision, decision.next());
            decision.push(Fact::Public(PublicFact::Rewound(unchanged.into())), Vec::new());
        }
        return Ok(());
    };
    let mut snapshot = without_last(history, state, last)?;
    let standing = &mut snapshot.standing;
    standing.messages = standing.messages.saturating_sub(1);
    match before_last {
        Some(before) => standing.follow(&before.facts),
        None => (standing.turn, standing.turn_open) = Default::default(),
    }
    let popped = Branched { shortcut, ..branch(snapshot, last, decision.next()) };
    decision.push(Fact::Public(PublicFact::Popped(popped.into())), Vec::new());
    Ok(())
}

fn branch(mut snapshot: Snapshot, target: Revision, revision: Revision) -> Branched {
    let previous = std::mem::replace(&mut snapshot.standing.branched, revision);
    Branched { snapshot, target, previous, shortcut: None }
}
