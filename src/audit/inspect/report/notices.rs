//! The events that are not messages, in words.

use super::block::{Block, Fold, Part};
use super::change::{Weights, part_id, summary_title};
use super::fates::Fates;
use super::messages::trimmed_text;
use super::words::{count, name, number, range};
use crate::event::Event;
use crate::event::fact::{Compacted, CompactionTrigger, Edited};
use crate::event::flush::{EndedBy, FlushOutcome, FlushPhase, FlushTrigger};
use crate::event::session::{Described, ForkPoint};
use crate::event::snapshot::{Item, PartRef};
use crate::ids::{Revision, Stretch};
use crate::message::json::Document;
use crate::view::records::Flush;

/// The class of an imported entry.
pub(super) const ENTRY: &str = "entry";

pub(super) type Parts = [Option<String>];

pub(super) fn part(parts: &Parts, index: usize) -> Option<&str> {
    parts.get(index)?.as_deref()
}

pub(super) fn outcome(flush: &Flush) -> (&'static str, String) {
    match flush.outcome {
        Some(FlushOutcome::Completed) => ("good", name(flush.outcome)),
        Some(FlushOutcome::Failed) => ("bad", name(flush.outcome)),
        Some(_) => ("warn", name(flush.outcome)),
        None => ("warn", "open".to_owned()),
    }
}

/// It is given facts alone, so no private content can reach a public page through it.
pub(super) fn flush(event: &Event, flush: &Flush, private: bool) -> Block {
    let mut block = Block::new(event, "card flush", "Memory flush");
    let (class, text) = outcome(flush);
    block.tag(class, text);
    let when = match flush.phase {
        FlushPhase::Preflight => "before a reply",
        FlushPhase::PostReply => "after a reply",
    };
    let why = match flush.trigger {
        FlushTrigger::Tokens => "the flush threshold was reached",
        FlushTrigger::Bytes => "the byte guard was reached",
        FlushTrigger::Compaction => "a compaction was due",
        FlushTrigger::Forced => "it was asked for",
    };
    block.say(format!("Began {when} at {}: {why}. ", count(flush.projected_tokens, "token")));
    if flush.notes > 0 {
        let path = flush.path.as_ref().map(|path| format!(" for {path}")).unwrap_or_default();
        let withheld =
            if private { "" } else { ", withheld from this report; --private shows notes" };
        block.say(format!("{}{path}{withheld}. ", count(flush.notes, "note")));
    }
    block.say(match flush.ended_by {
        Some(EndedBy::UserMessage) => "A user's message ended it. ",
        Some(EndedBy::Branch) => "A reset or a rewind ended it. ",
        Some(EndedBy::Deadline) => "Its deadline passed. ",
        Some(EndedBy::Crash) => "The writer died while it was open. ",
        Some(EndedBy::Runtime) | None => "",
    });
    if let Some(model) = &flush.model {
        block.say(format!("Model: {model}."));
    }
    block
}

pub(super) fn compaction(
    event: &Event,
    it: &Compacted,
    parts: &Parts,
    weights: &Weights,
    fates: &Fates,
) -> Block {
    let mut block = Block::new(event, "card compaction", "Compaction");
    if it.last_resort {
        block.tag("warn", "last resort");
    }
    let why = match it.trigger {
        CompactionTrigger::Manual => "it was asked for",
        CompactionTrigger::Threshold => "the compaction threshold was reached",
        CompactionTrigger::Overflow => "the context was overflowing",
        CompactionTrigger::Imported => "another program made it",
    };
    let (before, after) = (number(it.tokens_before), it.snapshot.standing.load.total());
    block.say(format!("From {before} to {}: {why}. ", count(after, "token")));

    if it.overhead > 0 {
        block.say("The overhead stays, but is not counted until the provider's next report. ");
    }

    let is_own = |part: PartRef| part.revision == event.common.revision;
    let (mut trims, mut has_summary) = (Vec::new(), false);
    for item in &it.snapshot.items {
        match item {
            Item::Summary(summary) if is_own(summary.piece.part) => {
                let (id, title) = (part_id(summary.piece.part), summary_title(summary));
                let text = part(parts, summary.piece.part.index);
                block.parts.push(Part::stored(&title, text, Fold::Always).at(id));
                has_summary = true;
            }
            Item::Trimmed(result, trim) if is_own(trim.piece.part) => {
                trims.push(stand_in(*result, trim.piece.part, parts, weights));
            }
            _ => {}
        }
    }
    if has_summary {
        block.say(format!("Summariser: {}. ", it.author));
    }
    block.parts.extend(trims);
    match (it.flush, it.flush_skipped) {
        (Some(flush), _) => {
            block.say("It followed ");
            block.says.link(format!("flush #{flush}"), fates.link(flush.revision()));
            block.say(".");
        }
        (None, Some(why)) => block.say(format!("No flush came first: {why}.")),
        (None, None) => {}
    }
    block
}

/// What the model got in place of a message.
fn stand_in(message: Revision, at: PartRef, parts: &Parts, weights: &Weights) -> Part {
    let json = part(parts, at.index);
    let text = json.map(|json| {
        weights.facts(message).map_or(json.to_owned(), |facts| trimmed_text(json, facts))
    });
    Part::stored(&format!("In place of #{message}"), text.as_deref(), Fold::Always).at(part_id(at))
}

/// A notice that says `before`, names a revision, and says `after`.
pub(super) fn pointing(
    mut block: Block,
    fates: &Fates,
    (before, revision, after): (&str, Revision, &str),
) -> Block {
    block.say(before);
    block.says.revisions(&[revision], fates);
    block.say(after);
    block
}

pub(super) fn edit(
    event: &Event,
    it: &Edited,
    parts: &Parts,
    weights: &Weights,
    fates: &Fates,
) -> Block {
    let done = if it.replacement.is_some() {
        " was replaced in the context."
    } else {
        " was taken out of the context."
    };
    let mut block =
        pointing(Block::new(event, "card branch", "Edit"), fates, ("Message ", it.target, done));
    block
        .parts
        .extend(it.replacement.map(|trim| stand_in(it.target, trim.piece.part, parts, weights)));
    block
}

pub(super) fn gap((first, last): Stretch) -> Block {
    let mut block =
        Block { revision: first, class: "card erasure", title: "Gap".into(), ..Block::default() };
    let lost = count(last.0 - first.0 + 1, "event");
    block.say(format!(
        "Lost to damage: {lost}, {}. What stood here is not known.",
        range(first, last)
    ));
    block
}

/// It is named for its type.
pub(super) fn entry(event: &Event, parts: &Parts) -> Block {
    let document = part(parts, 0).and_then(|json| Document::parse(json).ok());
    let kind = document
        .as_ref()
        .map(|it| it.root().get("payload").get("type").or(it.root().get("type")).text());
    let mut block =
        Block::new(event, ENTRY, kind.as_deref().filter(|it| !it.is_empty()).unwrap_or("entry"));
    block.parts.push(match part(parts, 0) {
        Some(entry) => Part::new("code", "", entry, Fold::IfVeryLong),
        None => Part::stored("", None, Fold::Always),
    });
    block
}

pub(super) fn description(event: &Event, it: &Described, parts: &Parts) -> Block {
    let mut block = Block::new(event, "card branch", "Description");
    match it.has_title {
        Some(true) => block.quote("title", part(parts, 0), Fold::IfVeryLong),
        Some(false) => block.say("The title was taken away. "),
        None => {}
    }
    if let Some(owner) = &it.owner {
        block.say(format!("Owner: {owner}. "));
    }
    if let Some(parent) = &it.parent {
        block.say(format!("A sub-agent of {parent}. "));
    }
    if let Some(labels) = &it.labels {
        let all: Vec<_> = labels.iter().map(|(name, value)| format!("{name}={value}")).collect();
        block.say(format!(
            "Labels: {}.",
            if all.is_empty() { "none".into() } else { all.join(", ") }
        ));
    }
    block
}

pub(super) fn fork(event: &Event, from: &ForkPoint, fates: &Fates) -> Block {
    let after = format!(" of {}. All that stands above is that session's.", from.key);
    let words = ("This session began here, from ", from.revision, &*after);
    pointing(Block::new(event, "card branch", "Fork"), fates, words)
}
