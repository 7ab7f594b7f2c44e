//! What can be known of a context without reading all of its messages.

use super::{Context, MessageRef, expand};
use crate::error::Result;
use crate::event::snapshot::{Item, Snapshot, Standing};
use crate::ids::Revision;
use crate::message::Role;
use crate::projection::History;
use crate::projection::history::milestone;
use crate::projection::session::SessionState;

/// The standing at `revision`, from the nearest snapshot or milestone.
pub(crate) fn standing_at(history: &dyn History, revision: Revision) -> Result<Standing> {
    let (mut standing, mut later) = (Standing::default(), Vec::new());
    for at in (1..=revision.0).rev().map(Revision) {
        if let Some(state) = milestone(history, at)? {
            standing = state.standing;
            break;
        }
        let Some(event) = history.event(at)? else { continue };
        if let Some(snapshot) = event.fact.snapshot() {
            standing = snapshot.standing;
            break;
        }
        later.extend(MessageRef::public(event));
    }
    later.iter().rev().for_each(|message| standing.add(message.revision, &message.facts));
    Ok(standing)
}

/// The context at `revision` as a snapshot. It costs about what that snapshot does, however many
/// messages its items stand for.
fn snapshot_at(history: &dyn History, revision: Revision) -> Result<Snapshot> {
    let (mut snapshot, mut later, mut at) = (Snapshot::default(), Vec::new(), revision);
    while at > Revision(0) {
        let mut first = milestone(history, at)?.map_or(at, |state| state.unbroken_after).next();
        if first > at
            && let Some(event) = history.event(at)?
        {
            if let Some(found) = event.fact.snapshot() {
                snapshot = found.clone();
                break;
            }
            first = event.into_public_message().filter(|it| !it.excluded).map_or(first, |_| at);
        }
        match later.last_mut() {
            _ if first > at => {}
            Some(Item::Messages(next, _)) if *next == at.next() => *next = first,
            _ => later.push(Item::Messages(first, at)),
        }
        at = first.min(at).previous();
    }
    snapshot.items.extend(later.into_iter().rev());
    Ok(Snapshot { standing: standing_at(history, revision)?, ..snapshot })
}

/// The session's context without `last`, the last message of its transcript.
pub(crate) fn without_last(
    history: &dyn History,
    state: &SessionState,
    last: Revision,
) -> Result<Snapshot> {
    // If nothing has changed the earlier messages since, it is what it was before that one came.
    if state.standing.epoch.max(state.standing.reports_after) < last {
        let mut then = snapshot_at(history, last.previous())?;
        let Standing { load, waiting_from, .. } = then.standing;
        then.standing = Standing { load, waiting_from, ..state.standing };
        return Ok(then);
    }
    if let Some(snapshot) = subtract(history, snapshot_at(history, state.revision)?, last)? {
        return Ok(snapshot);
    }
    let mut context = Context::at(history, state.revision)?;
    context.slots.retain(|slot| slot.message().is_none_or(|message| message.revision != last));
    Ok(context.into_snapshot())
}

/// Takes `last` off the end of a snapshot whose load is a plain sum. `None` if it is not at the end,
/// or if the load depends on more than that.
fn subtract(
    history: &dyn History,
    mut snapshot: Snapshot,
    last: Revision,
) -> Result<Option<Snapshot>> {
    let newest = expand(history, &snapshot, last, MessageRef::public).next_back().transpose()?;
    let is_plain = snapshot.standing.load.reported == 0;
    let Some(slot) = newest.filter(|it| is_plain && it.revision() == last && !it.extra().is_opaque)
    else {
        return Ok(None);
    };
    match snapshot.items.pop() {
        Some(Item::Messages(first, end)) if end == last => {
            snapshot.items.extend((first < last).then(|| Item::Messages(first, last.previous())));
        }
        Some(Item::Trimmed(revision, _)) if revision == last => {}
        _ => return Ok(None),
    }
    snapshot.measured.retain(|(revision, _)| *revision != last);
    snapshot.standing.load.take_unreported(slot.tokens(), slot.extra().tokens, slot.bytes());
    snapshot.standing.waiting_from = match slot.has_role(Role::Assistant) {
        true => waiting_from(history, &snapshot, last)?,
        false => snapshot.standing.waiting_from.filter(|first| *first != last),
    };
    Ok(Some(snapshot))
}

/// It reads back no further than the last reply.
fn waiting_from(
    history: &dyn History,
    snapshot: &Snapshot,
    newest: Revision,
) -> Result<Option<Revision>> {
    let mut first = None;
    for slot in expand(history, snapshot, newest, MessageRef::public).rev() {
        match slot?.message() {
            Some(message) if message.facts.answers() => break,
            Some(message) if message.facts.role == Role::User => first = Some(message.revision),
            _ => {}
        }
    }
    Ok(first)
}
