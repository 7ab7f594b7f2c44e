//! One pass over a session's events, which sorts them into cycles.

use std::collections::HashMap;

use super::block::{Block, Fold, Part};
use super::branch::Fates;
use super::change::{Change, Weights};
use super::chart::Series;
use super::messages::Messages;
use super::notices::{self, Parts, part};
use super::words::{count, moment, number, opening};
use crate::error::Result;
use crate::event::Event;
use crate::event::fact::{Fact, PrivateFact, PublicFact};
use crate::event::snapshot::{Item, Snapshot};
use crate::ids::{Cycle, FlushId, Revision};
use crate::message::Role;
use crate::projection::events;
use crate::projection::session::SessionState;
use crate::view::Content;
use crate::view::records::{self, Flush};

/// One cycle.
#[derive(Default)]
pub(super) struct Chapter {
    pub cycle: Cycle,
    pub began: String,
    /// The first words of its first user message.
    pub topic: String,
    pub messages: u64,
    /// The id, style and outcome of its last flush.
    pub flush: Option<(FlushId, &'static str, String)>,
    pub ending: Option<(Revision, String)>,
    pub passages: Vec<Passage>,
}

/// A public event, or a flush with what is shown of its private events.
pub(super) struct Passage {
    pub block: Block,
    pub private: Vec<Block>,
}

pub(super) struct Story {
    pub chapters: Vec<Chapter>,
    pub series: Series,
    pub state: SessionState,
    pub times: Option<(i64, i64)>,
    pub messages: u64,
    pub flushes: u64,
    context: Vec<Item>,
    reader: Messages,
    /// The chapter and the passage of the latest flush.
    open: Option<(FlushId, usize, usize)>,
}

/// What takes all of the events to know.
struct Hindsight<'a> {
    fates: Fates,
    weights: Weights<'a>,
    flushes: HashMap<FlushId, Flush>,
    /// The last revision that comes from the source of a fork, or 0.
    inherited: Revision,
}

impl Story {
    pub(super) fn of(
        content: &dyn Content,
        session: &SessionState,
        until: Revision,
        private: bool,
    ) -> Result<Self> {
        let all: Vec<_> = events(content, Revision(1), until).collect::<Result<_>>()?;
        let flushes = records::flushes(all.iter().cloned().map(Ok))?;
        let known = Hindsight {
            fates: Fates::of(&all),
            weights: Weights::of(&all),
            flushes: flushes.into_iter().map(|flush| (flush.flush, flush)).collect(),
            inherited: session.inherited(),
        };
        let mut story = Self {
            chapters: Vec::new(),
            series: Series::default(),
            state: SessionState::new(session.key.clone()),
            times: None,
            messages: 0,
            flushes: known.flushes.len() as u64,
            context: Vec::new(),
            reader: Messages::default(),
            open: None,
        };
        for event in &all {
            let parts = || content.content(event.common.revision);
            match &event.fact {
                Fact::Public(fact) => story.public(event, fact, &parts()?, &known),
                Fact::Private(id, fact) => {
                    if let (PrivateFact::Began(_), Some(flush)) = (fact, known.flushes.get(id)) {
                        story.begin(event, flush);
                    }
                    // Without this, the content of a flush is not even read.
                    if private {
                        story.private(event, *id, fact, &parts()?, &known);
                    }
                    story.state.apply(event);
                }
                Fact::Store(_) => {}
            }
        }
        Ok(story)
    }

    /// Adds a block to the current cycle.
    fn push(&mut self, event: &Event, block: Block) -> &mut Chapter {
        let cycle = self.state.cycle;
        if self.chapters.last().is_none_or(|chapter| chapter.cycle != cycle) {
            self.chapters.push(Chapter {
                cycle,
                began: moment(event.time_ms()),
                ..Chapter::default()
            });
        }
        let last = self.chapters.len() - 1;
        self.chapters[last].passages.push(Passage { block, private: Vec::new() });
        &mut self.chapters[last]
    }

    fn begin(&mut self, event: &Event, flush: &Flush) {
        let (class, outcome) = notices::outcome(flush);
        self.series.flush(flush, &outcome);
        let chapter = self.push(event, notices::flush(event, flush));
        chapter.flush = Some((flush.flush, class, outcome));
        let passage = chapter.passages.len() - 1;
        self.open = Some((flush.flush, self.chapters.len() - 1, passage));
    }

    fn public(&mut self, event: &Event, fact: &PublicFact, parts: &Parts, known: &Hindsight) {
        let mut block = self.public_block(event, fact, parts, known);
        known.fates.mark(&mut block);
        if block.revision <= known.inherited {
            block.tag("plain", "inherited");
        }
        let (revision, cycle, title) = (block.revision, self.state.cycle, block.title.clone());
        let said =
            block.parts.first().filter(|_| block.class == "user").map(|it| opening(&it.text));
        let chapter = self.push(event, block);
        if let PublicFact::Message(facts) = fact {
            // An imported file's header can be dated later than its messages.
            if chapter.messages == 0 {
                chapter.began = moment(event.time_ms());
            }
            chapter.messages += 1;
            if chapter.topic.is_empty() && facts.role == Role::User {
                chapter.topic = said.unwrap_or_default();
            }
            self.messages += 1;
            let time = event.time_ms();
            let (first, last) = self.times.unwrap_or((time, time));
            self.times = Some((first.min(time), last.max(time)));
        }

        self.state.apply(event);
        let tokens = self.state.standing.load.total();
        let ending = match fact {
            PublicFact::Compacted(it) => {
                self.series.compaction(revision, it);
                format!("{title}: {} → {}", number(it.tokens_before), number(tokens))
            }
            PublicFact::Reset(_) | PublicFact::Rewound(_) => {
                self.series.branch(revision, tokens, &title);
                title
            }
            _ => title,
        };
        self.series.point(revision, tokens);
        if let Some(chapter) = self.chapters.last_mut().filter(|_| self.state.cycle != cycle) {
            chapter.ending = Some((revision, ending));
        }
    }

    fn public_block(
        &mut self,
        event: &Event,
        fact: &PublicFact,
        parts: &Parts,
        known: &Hindsight,
    ) -> Block {
        let revision = event.common.revision;
        let notice = |title| Block::new(event, "card branch", title);
        let mut restart = |snapshot: &Snapshot| self.context.clone_from(&snapshot.items);
        match fact {
            PublicFact::Message(facts) => {
                self.context
                    .extend((!facts.excluded).then_some(Item::Messages(revision, revision)));
                self.reader.block(event, facts, part(parts, 0))
            }
            PublicFact::Compacted(it) => {
                let before = std::mem::replace(&mut self.context, it.snapshot.items.clone());
                let sides = [&*before, &*self.context];
                let change = Change::of(&known.weights, revision, sides, it);
                Block {
                    change: Some(change),
                    ..notices::compaction(event, it, parts, &known.weights)
                }
            }
            PublicFact::Reset(snapshot) => {
                restart(snapshot);
                let mut block = notice("Reset");
                let kept = count(snapshot.standing.messages, "message");
                block.say(format!("The transcript and the context started again, with {kept}."));
                block
            }
            PublicFact::Rewound(it) => {
                restart(&it.snapshot);
                let words =
                    ("The conversation went back to what it was at ", &[it.target][..], ".");
                notices::pointing(notice("Rewind"), &known.fates, words)
            }
            PublicFact::Popped(it) => {
                restart(&it.snapshot);
                let words = ("Message ", &[it.target][..], " was withdrawn.");
                notices::pointing(notice("Pop"), &known.fates, words)
            }
            PublicFact::Erased(it) => notices::erasure(event, it, parts, &known.fates),
            PublicFact::Described(it) => notices::description(event, it, parts),
            PublicFact::Forked(it) => {
                restart(&it.snapshot);
                notices::fork(event, &it.from, &known.fates)
            }
            PublicFact::Opaque | PublicFact::Edited(_) => {
                let mut block = Block::new(event, "tool", "Imported entry");
                block.parts.push(match part(parts, 0) {
                    Some(entry) => Part::new("code", "", entry, Fold::Always),
                    None => Part::stored("", None, Fold::Always),
                });
                block
            }
            PublicFact::Imported(it) => {
                let mut block = notice("Imported state");
                block.say(format!("The other program had reached cycle {}.", it.cycle));
                block
            }
        }
    }

    fn private(
        &mut self,
        event: &Event,
        flush: FlushId,
        fact: &PrivateFact,
        parts: &Parts,
        known: &Hindsight,
    ) {
        let quoting = |title, fold| {
            let mut block = Block::new(event, "other", title);
            block.quote("", part(parts, 0), fold);
            block
        };
        let mut block = match fact {
            PrivateFact::Began(_) => {
                let mut block = Block::new(event, "instructions", "Instructions");
                for (index, label) in ["prompt", "system prompt", "tools"].into_iter().enumerate() {
                    block.quote(label, part(parts, index), Fold::Always);
                }
                block
            }
            // No person is there to have written it.
            PrivateFact::Message(facts) if facts.role == Role::User => {
                Block { title: "Prompt".into(), ..self.reader.block(event, facts, part(parts, 0)) }
            }
            PrivateFact::Message(facts) => self.reader.block(event, facts, part(parts, 0)),
            PrivateFact::Compacted(it) => notices::compaction(event, it, parts, &known.weights),
            PrivateFact::Note(_) => quoting("Note", Fold::IfVeryLong),
            PrivateFact::Ended(_) if !parts.is_empty() => quoting("Error", Fold::UnlessShort),
            PrivateFact::Ended(_) | PrivateFact::NoteSaved(_) => return,
        };
        known.fates.mark(&mut block);
        match self.open.filter(|(open, ..)| *open == flush) {
            Some((_, chapter, passage)) => {
                self.chapters[chapter].passages[passage].private.push(block);
            }
            // Its beginning was lost to damage.
            None => {
                block.tag("warn", format!("private to flush #{flush}"));
                self.push(event, block);
            }
        }
    }
}
