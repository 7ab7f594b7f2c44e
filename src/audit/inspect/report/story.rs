//! One pass over a session's events, which sorts them into cycles.

use std::collections::{BTreeMap, HashMap};

use super::block::{Block, Fold};
use super::change::{Change, Weights};
use super::chart::Series;
use super::contexts::Contexts;
use super::erasures::Erasures;
use super::fates::Fates;
use super::files::Files;
use super::messages::{Messages, is_restated};
use super::notices::{self, Parts, part};
use super::words::{count, moment, number, opening};
use crate::error::Result;
use crate::event::Event;
use crate::event::fact::{Fact, MessageFacts, PrivateFact, PublicFact};
use crate::ids::{Cycle, FlushId, Revision, joined};
use crate::message::{self, Role};
use crate::projection::session::SessionState;
use crate::projection::{Expected, History};
use crate::store::storage::StoredSession;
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

pub(super) enum Passage {
    /// A public event, or a flush with what is shown of its private events.
    Event(Box<Block>, Vec<Block>),
    /// Imported entries that are no part of the conversation.
    Entries(Vec<Block>),
}

pub(super) struct Story {
    pub chapters: Vec<Chapter>,
    pub series: Series,
    pub state: SessionState,
    pub times: Option<(i64, i64)>,
    pub messages: u64,
    pub flushes: u64,
    pub fates: Fates,
    pub erasures: Erasures,
    pub files: Files,
    pub contexts: Contexts,
    reader: Messages,
    /// The chapter and the passage of the latest flush.
    open: Option<(FlushId, usize, usize)>,
    /// The first and the last item of the latest response.
    response: (Revision, Revision),
}

/// What can only be known once all of the events have been read.
struct Hindsight<'a> {
    weights: Weights<'a>,
    flushes: HashMap<FlushId, Flush>,
    /// The last revision that comes from the source of a fork, or 0.
    inherited: Revision,
}

impl Story {
    pub(super) fn of(stored: &StoredSession<'_>, until: Revision, private: bool) -> Result<Self> {
        let (mut all, mut lost) = (Vec::new(), Vec::new());
        if until > Revision(0) {
            stored
                .expect(&Expected::Stretches { all: vec![(Revision(1), until)], content: false })?;
        }
        for revision in (1..=until.0).map(Revision) {
            match stored.event(revision)? {
                Some(event) => all.push(event),
                // A fork does not get every event of its source.
                None => lost
                    .extend(stored.original(revision)?.is_none().then_some((revision, revision))),
            }
        }
        let flushes = records::flushes(all.iter().cloned().map(Ok))?;
        let known = Hindsight {
            weights: Weights::of(&all),
            flushes: flushes.into_iter().map(|flush| (flush.flush, flush)).collect(),
            inherited: stored.state.inherited(),
        };
        let mut story = Self {
            chapters: Vec::new(),
            series: Series::default(),
            state: SessionState::new(stored.state.key.clone()),
            times: None,
            messages: 0,
            flushes: known.flushes.len() as u64,
            fates: Fates::of(&all, joined(lost), private),
            erasures: Erasures::of(stored, &all, until, stored.state.revision)?,
            files: Files::default(),
            contexts: Contexts::default(),
            reader: Messages::default(),
            open: None,
            response: Default::default(),
        };
        let mut gaps = story.fates.gaps.clone().into_iter().peekable();
        for event in &all {
            if let Some(gap) = gaps.next_if(|gap| gap.0 < event.common.revision) {
                story.push(notices::gap(gap));
            }
            let parts = || stored.content(event.common.revision);
            match &event.fact {
                Fact::Public(fact) => story.public(event, fact, &parts()?, &known),
                Fact::Private(id, fact) => {
                    if let (PrivateFact::Began(_), Some(flush)) = (fact, known.flushes.get(id)) {
                        story.begin(event, flush, private);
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
        gaps.for_each(|gap| _ = story.push(notices::gap(gap)));
        story.state.revision = until;
        Ok(story)
    }

    /// Adds a block to the current cycle.
    fn push(&mut self, block: Block) -> &mut Chapter {
        let cycle = self.state.cycle;
        if self.chapters.last().is_none_or(|chapter| chapter.cycle != cycle) {
            self.chapters.push(Chapter { cycle, began: block.time.clone(), ..Chapter::default() });
        }
        let last = self.chapters.len() - 1;
        let passages = &mut self.chapters[last].passages;
        match (block.class == notices::ENTRY, passages.last_mut()) {
            (true, Some(Passage::Entries(run))) => run.push(block),
            (true, _) => passages.push(Passage::Entries(vec![block])),
            (false, _) => passages.push(Passage::Event(block.into(), Vec::new())),
        }
        &mut self.chapters[last]
    }

    fn begin(&mut self, event: &Event, flush: &Flush, private: bool) {
        let (class, outcome) = notices::outcome(flush);
        self.series.flush(flush, &outcome);
        let chapter = self.push(notices::flush(event, flush, private));
        chapter.flush = Some((flush.flush, class, outcome));
        let passage = chapter.passages.len() - 1;
        self.open = Some((flush.flush, self.chapters.len() - 1, passage));
    }

    fn mark(&self, block: &mut Block) {
        block.mark(&self.fates);
        self.erasures.mark(block, &self.fates);
    }

    fn public(&mut self, event: &Event, fact: &PublicFact, parts: &Parts, known: &Hindsight) {
        let mut block = self.public_block(event, fact, parts, known);
        self.mark(&mut block);
        if block.revision <= known.inherited {
            block.tag("plain", "inherited");
        }
        let (revision, cycle, title) = (block.revision, self.state.cycle, block.title.clone());
        if let Some(snapshot) = event.fact.snapshot().filter(|_| event.fact.erasure().is_none()) {
            let is_compacted = matches!(fact, PublicFact::Compacted(_));
            self.contexts.restart(&snapshot.items, revision, parts, is_compacted);
        }
        let said =
            block.parts.first().filter(|_| block.class == "user").map(|it| opening(&it.text));
        let chapter = self.push(block);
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
                self.series.compaction(revision, &title, it);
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

    fn message(&mut self, event: &Event, facts: &MessageFacts, parts: &Parts) -> Block {
        let revision = event.common.revision;
        let parsed = part(parts, 0).and_then(|json| message::parse(json, facts.dialect).ok());
        let mut block = self.reader.block(event, facts, parsed.as_ref());
        parts.iter().skip(1).flatten().for_each(|json| block.beside(json));
        parsed
            .iter()
            .for_each(|it| self.files.add(revision, it, self.fates.is_withdrawn(revision)));
        self.files.unread +=
            u64::from(parsed.is_none() && facts.reply.is_some() && !facts.call_ids.is_empty());
        // What a compaction restates, and a runtime's own notice, came from no call of the model.
        if facts.role == Role::Assistant && !facts.excluded && !is_restated(event, facts) {
            if !facts.dialect.splits_responses()
                || self.response.1 == Revision(0)
                || self.response.1.next() != revision
            {
                self.contexts.reply(revision, self.state.standing.load.total(), &self.fates);
                self.response.0 = revision;
            }
            self.contexts.counted(facts);
            (block.context, self.response.1) = (Some(self.response.0), revision);
        }
        self.contexts.message(&block, facts);
        block
    }

    fn public_block(
        &mut self,
        event: &Event,
        fact: &PublicFact,
        parts: &Parts,
        known: &Hindsight,
    ) -> Block {
        let (notice, fates) = (|title| Block::new(event, "card branch", title), &self.fates);
        match fact {
            PublicFact::Message(facts) => self.message(event, facts, parts),
            PublicFact::Compacted(it) => {
                let change = Change::of(
                    &known.weights,
                    fates,
                    event.common.revision,
                    &self.contexts.items,
                    it,
                );
                let mut block = Block {
                    title: format!("Compaction {}", self.state.compactions + 1),
                    change: Some(change),
                    ..notices::compaction(event, it, parts, &known.weights, fates)
                };
                if fates.has_gap_before(block.revision) {
                    block.tag("bad", "after a gap");
                    block.say(" Earlier events are lost, so its number and its list of what the model had before may be wrong.");
                }
                block
            }
            PublicFact::Reset(snapshot) => {
                let mut block = notice("Reset");
                let kept = count(snapshot.standing.messages, "message");
                block.say(format!("The transcript and the context started again, with {kept}."));
                block
            }
            PublicFact::Rewound(it) => {
                let words = ("The conversation went back to what it was at ", it.target, ".");
                notices::pointing(notice("Rewind"), fates, words)
            }
            PublicFact::Popped(it) => {
                notices::pointing(notice("Pop"), fates, ("Message ", it.target, " was withdrawn."))
            }
            PublicFact::Edited(it) => notices::edit(event, it, parts, &known.weights, fates),
            PublicFact::Erased(it) => self.erasures.block(event, it, parts, fates),
            PublicFact::Described(it) => notices::description(event, it, parts),
            PublicFact::Forked(it) => notices::fork(event, &it.from, fates),
            PublicFact::Opaque => notices::entry(event, parts),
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
            PrivateFact::Message(facts) => {
                let parsed =
                    part(parts, 0).and_then(|json| message::parse(json, facts.dialect).ok());
                let block = self.reader.block(event, facts, parsed.as_ref());
                // No person is there to have written it.
                if facts.role == Role::User {
                    Block { title: "Prompt".into(), ..block }
                } else {
                    block
                }
            }
            PrivateFact::Compacted(it) => {
                notices::compaction(event, it, parts, &known.weights, &self.fates)
            }
            PrivateFact::Note(_) => quoting("Note", Fold::IfVeryLong),
            PrivateFact::Ended(_) if !parts.is_empty() => quoting("Error", Fold::UnlessShort),
            PrivateFact::Ended(_) | PrivateFact::NoteSaved(_) => return,
        };
        self.mark(&mut block);
        let place = self.open.filter(|(open, ..)| *open == flush);
        match place.map(|(_, chapter, passage)| &mut self.chapters[chapter].passages[passage]) {
            Some(Passage::Event(_, private)) => private.push(block),
            // Its beginning was lost to damage.
            _ => {
                block.tag("warn", format!("private to flush #{flush}"));
                self.push(block);
            }
        }
    }
}

/// "3 imported entries: progress (2), system".
pub(super) fn entries_title(run: &[Block]) -> String {
    let mut kinds = BTreeMap::<&str, u64>::new();
    run.iter().for_each(|block| *kinds.entry(&block.title).or_default() += 1);
    let kinds = kinds
        .into_iter()
        .map(|(kind, n)| if n > 1 { format!("{kind} ({n})") } else { kind.into() });
    let noun = if run.len() == 1 { "entry" } else { "entries" };
    opening(&format!("{} imported {noun}: {}", run.len(), Vec::from_iter(kinds).join(", ")))
}
