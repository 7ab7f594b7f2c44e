//! The events that are not messages, in words.

use super::block::{Block, Fold, Part, Phrase};
use super::branch::Fates;
use super::change::{Weights, part_id, summary_title};
use super::messages::trimmed_text;
use super::words::{count, name, number};
use crate::event::Event;
use crate::event::fact::{Compacted, CompactionTrigger, Erasure};
use crate::event::flush::{EndedBy, FlushOutcome, FlushPhase, FlushTrigger};
use crate::event::session::{Described, ForkPoint};
use crate::event::snapshot::{Item, PartRef};
use crate::ids::Revision;
use crate::view::records::Flush;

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
pub(super) fn flush(event: &Event, flush: &Flush) -> Block {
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
    if let Some(path) = flush.path.as_ref().filter(|_| flush.notes > 0) {
        block.say(format!("{} for {path}. ", count(flush.notes, "note")));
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

pub(super) fn compaction(event: &Event, it: &Compacted, parts: &Parts, weights: &Weights) -> Block {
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
    let mut trims = Vec::new();
    for item in &it.snapshot.items {
        match item {
            Item::Summary(summary) if is_own(summary.piece.part) => {
                let (id, title) = (part_id(summary.piece.part), summary_title(summary));
                let text = part(parts, summary.piece.part.index);
                block.parts.push(Part { id: Some(id), ..Part::stored(&title, text, Fold::Always) });
            }
            Item::Trimmed(result, trim) if is_own(trim.piece.part) => {
                let stored = part(parts, trim.piece.part.index).zip(weights.facts(*result));
                let text = stored.map(|(json, facts)| trimmed_text(json, facts));
                trims
                    .push(format!("#{result}\n{}", text.as_deref().unwrap_or(crate::view::ERASED)));
            }
            _ => {}
        }
    }
    if !block.parts.is_empty() {
        block.say(format!("Summariser: {}. ", it.author));
    }
    if !trims.is_empty() {
        let label = format!("{} trimmed", count(trims.len() as u64, "message"));
        block.parts.push(Part::new("code", &label, &trims.join("\n\n"), Fold::Always));
    }
    match (it.flush, it.flush_skipped) {
        (Some(flush), _) => {
            block.say("It followed ");
            let link = Some(flush.revision());
            block.says.push(Phrase { text: format!("flush #{flush}"), link });
            block.say(".");
        }
        (None, Some(why)) => block.say(format!("No flush came first: {why}.")),
        (None, None) => {}
    }
    block
}

/// A notice that says `before`, names some revisions, and says `after`.
pub(super) fn pointing(
    mut block: Block,
    fates: &Fates,
    (before, revisions, after): (&str, &[Revision], &str),
) -> Block {
    for (index, revision) in revisions.iter().enumerate() {
        block.say(if index == 0 { before } else { ", " });
        block.says.push(Phrase { text: format!("#{revision}"), link: fates.link(*revision) });
    }
    block.say(after);
    block
}

pub(super) fn erasure(event: &Event, it: &Erasure, parts: &Parts, fates: &Fates) -> Block {
    let words = ("The content of ", &*it.events, " was removed from the store.");
    let mut block = pointing(Block::new(event, "card erasure", "Erasure"), fates, words);
    match parts {
        [] => block.say(" That was asked for in another session, which has the same events."),
        _ => block.quote("reason", part(parts, 0), Fold::IfVeryLong),
    }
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
    let words = ("This session began here, from ", &[from.revision][..], &*after);
    pointing(Block::new(event, "card branch", "Fork"), fates, words)
}
