//! Another program's edit of the context. The transcript keeps the original.

use super::compaction::plan::Rules;
use super::decision::Decision;
use crate::error::Result;
use crate::event::Event;
use crate::event::fact::{Edited, Fact, PublicFact};
use crate::event::snapshot::{PartRef, Piece, Trim};
use crate::ids::Revision;
use crate::message::{self, Dialect, edit};
use crate::projection::context::{Context, MessageRef, Slot};
use crate::projection::edits::Edits;
use crate::view::Content;

/// Gives the pi message at `target` the JSON `content`, or with none takes it out. `entry` is the
/// other program's own record of that, which is all that is kept if `target` is no message.
pub(crate) fn decide<'a>(
    decision: &mut Decision<'a>,
    history: &dyn Content,
    rules: &Rules<'_>,
    entry: &'a str,
    (target, content): (Revision, Option<&str>),
) -> Result<()> {
    let mut parts = vec![entry.into()];
    let is_message = |it: &Event| matches!(it.fact, Fact::Public(PublicFact::Message(_)));
    let Some(message) = history.event(target)?.filter(is_message).and_then(MessageRef::public)
    else {
        decision.push(Fact::Public(PublicFact::Opaque), parts);
        return Ok(());
    };
    let revision = decision.next();
    let (mut replacement, mut extra) = (None, None);
    if let Some(content) = content {
        let original = history.first_part(target)?.unwrap_or_else(|| message.placeholder());
        let json = edit::replace_pi_content(&original, content)?;
        let (tokens, beyond) = rules.counter.message(&message::parse(&json, Dialect::Pi)?)?;
        let piece =
            Piece { part: PartRef { revision, index: 1 }, tokens, bytes: json.len() as u64 };
        (replacement, extra) = (Some(Trim { piece, emptied: false }), Some(beyond.tokens));
        parts.push(json.into());
    }
    let mut context = Context::at(history, decision.state.revision)?;
    context.void_reports(revision);
    let is_target = |slot: &Slot| slot.message().is_some_and(|it| it.revision == target);
    let mut place = context.slots.iter().position(is_target);
    // A message that an earlier edit took out comes back with a later one.
    let summarised = context.slots.iter().filter_map(Slot::summary).map(|it| it.covers.1).max();
    if place.is_none()
        && replacement.is_some()
        && summarised.unwrap_or(context.standing.epoch) < target
        && Edits::at(history, decision.state.tip())?.has(target)
    {
        let is_later = |slot: &Slot| slot.message().is_some_and(|it| it.revision > target);
        place = context.slots.iter().position(is_later).or(Some(context.slots.len()));
    }
    context.slots.retain(|slot| !is_target(slot));
    if let Some(place) = place.filter(|_| replacement.is_some() && !message.facts.excluded) {
        let edited = MessageRef { trim: replacement, measured: extra, ..message };
        context.slots.insert(place, Slot::Message(edited));
    }
    let edited = Edited { snapshot: context.into_snapshot(), target, replacement };
    decision.push(Fact::Public(PublicFact::Edited(edited.into())), parts);
    Ok(())
}
