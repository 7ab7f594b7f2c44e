//! Appending messages: their turns, their dispositions, and the flush that they may interrupt.

use serde::Serialize;

use super::counter::{Counter, bounded};
use super::decision::Decision;
use super::flush;
use crate::error::{Error, ErrorCode, Result};
use crate::event::Event;
use crate::event::fact::{Fact, MessageFacts, PrivateFact, PublicFact, Turn};
use crate::event::flush::{EndedBy, FlushPhase};
use crate::ids::{FlushId, Revision};
use crate::limits::MAX_REQUEST_BYTES;
use crate::message::{self, Dialect, Parsed, Role};
use crate::silence::{self, Disposition, Expects, Shown};

/// How messages are appended. The default is public messages in the pi shape.
#[derive(Clone, Debug, Default)]
pub struct Append {
    pub(crate) dialect: Dialect,
    pub(crate) expects: Option<Expects>,
    pub(crate) background: bool,
    pub(crate) usage_tokens: Option<u64>,
    pub(crate) tokens: Option<Vec<u64>>,
    pub(crate) flush: Option<FlushId>,
    /// The usage inside the messages was reported for another context.
    pub(crate) replayed: bool,
}

impl Append {
    setters! {
        /// The shape of the messages.
        dialect: Dialect,
        /// What the turn that they start expects of its final reply.
        expects: Expects,
        /// The user sees nothing of the turn that they start but a visible final reply.
        background: bool,
        /// The provider's report (input, cache reads, cache writes and output) for the last
        /// assistant message, when the message does not carry it.
        usage_tokens: u64,
        /// Your own token count for each message, in place of the estimate.
        tokens: Vec<u64>,
        /// Append them privately, to this open flush.
        flush: FlushId,
    }
}

/// What an append did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Appended {
    /// That of the last message.
    pub revision: Revision,
    /// For each assistant message, what it amounts to.
    pub dispositions: Vec<Option<Disposition>>,
    /// For each assistant message, the text that the user sees.
    pub texts: Vec<Option<String>>,
    /// Whether the last reply ended its turn without what the turn expects.
    pub missing_reply: bool,
}

/// A message that has been read, which is done before any lock is taken.
pub(crate) struct Incoming<'a> {
    pub json: &'a str,
    text: String,
    /// A user message, or results with the user's text beside them.
    is_from_user: bool,
    /// Complete but for the turn.
    facts: MessageFacts,
}

impl<'a> Incoming<'a> {
    pub(crate) fn read(json: &'a str, dialect: Dialect, counter: &Counter) -> Result<Self> {
        let parsed = message::parse(json, dialect)?;
        let tokens = counter.message(&parsed);
        let Parsed { role, text, calls, results, failure, excluded, hollow, .. } = parsed;
        let is_reply = role == Role::Assistant;
        let call_ids: Vec<_> = match role {
            Role::Assistant => calls.into_iter().map(|call| call.id).collect(),
            Role::ToolResult => results.into_iter().map(|result| result.call_id).collect(),
            _ => Vec::new(),
        };
        let facts = MessageFacts {
            dialect,
            role,
            tokens,
            bytes: json.len() as u64,
            reported_tokens: parsed.reported_tokens,
            reply: is_reply.then(|| silence::classify(&text, failure.is_some())),
            turn: Turn::default(),
            starts_turn: false,
            ends_turn: is_reply && call_ids.is_empty(),
            call_ids,
            excluded,
            hollow,
        };
        Ok(Self { json, text, is_from_user: role == Role::User || parsed.interjects, facts })
    }

    fn same_response(&self, next: &Self) -> bool {
        self.facts.dialect.splits_responses()
            && self.facts.reply.is_some()
            && next.facts.reply.is_some()
    }
}

pub(crate) fn read<'a>(
    messages: &[&'a str],
    how: &Append,
    counter: &Counter,
) -> Result<Vec<Incoming<'a>>> {
    let bytes: usize = messages.iter().map(|json| json.len()).sum();
    if bytes > MAX_REQUEST_BYTES {
        let message =
            format!("the messages have {bytes} bytes; the limit is {MAX_REQUEST_BYTES} a request");
        return Err(Error::new(ErrorCode::TooLarge, message));
    }
    let read = |(index, json): (usize, &&'a str)| {
        Incoming::read(json, how.dialect, counter)
            .map_err(|error| error.at(format_args!("messages[{index}]")))
    };
    let mut incoming: Vec<_> = messages.iter().enumerate().map(read).collect::<Result<_>>()?;
    let Some(last) = incoming.len().checked_sub(1) else {
        return Err(Error::bad_request("messages: there are none"));
    };
    if let Some(tokens) = &how.tokens {
        if tokens.len() != incoming.len() {
            let (counts, messages) = (tokens.len(), incoming.len());
            return Err(Error::bad_request(format!(
                "tokens: {counts} counts for {messages} messages"
            )));
        }
        incoming
            .iter_mut()
            .zip(tokens)
            .for_each(|(message, count)| message.facts.tokens = bounded(*count));
    }
    if how.replayed {
        incoming.iter_mut().for_each(|message| message.facts.reported_tokens = 0);
    }
    if let Some(usage) = how.usage_tokens.filter(|usage| *usage > 0) {
        let reply = incoming.iter().rposition(|message| message.facts.reply.is_some());
        incoming[reply.unwrap_or(last)].facts.reported_tokens = usage;
    }
    for response in incoming.chunk_by_mut(Incoming::same_response) {
        let is_final = response.iter().all(|item| item.facts.ends_turn);
        let has = |wanted| response.iter().any(|item| item.facts.disposition() == Some(wanted));
        let is_silent = has(Disposition::Silent) && !has(Disposition::Visible);
        for MessageFacts { ends_turn, reply, .. } in response.iter_mut().map(|it| &mut it.facts) {
            *ends_turn = is_final;
            if is_silent && matches!(reply, Some((Disposition::Empty, _))) {
                *reply = Some((Disposition::Silent, Shown::Nothing));
            }
        }
    }
    Ok(incoming)
}

pub(crate) fn decide<'a>(
    decision: &mut Decision<'a>,
    messages: &[Incoming<'a>],
    how: &Append,
) -> Result<()> {
    if let Some(id) = how.flush {
        decision.state.must_be_open(id)?;
        for message in messages {
            let turn = Turn { expects: Expects::Optional, background: false };
            let starts_turn = message.facts.role == Role::User;
            let facts = MessageFacts { turn, starts_turn, ..message.facts.clone() };
            decision
                .push(Fact::Private(id, PrivateFact::Message(facts)), vec![message.json.into()]);
        }
        return Ok(());
    }
    let is_post_reply =
        decision.state.open_flush.is_some_and(|open| open.phase == FlushPhase::PostReply);
    if is_post_reply && messages.iter().any(|message| message.is_from_user) {
        flush::interrupt(decision, EndedBy::UserMessage);
    }
    let usual = if how.background { Expects::Optional } else { Expects::Required };
    let given = Turn { expects: how.expects.unwrap_or(usual), background: how.background };
    let is_given = how.expects.is_some() || how.background;
    for (index, message) in messages.iter().enumerate() {
        let standing = &decision.state.standing;
        let starts_turn = match message.facts.role {
            Role::User => true,
            // Runtimes put reminders there too, so only the caller can say that it is a new turn.
            Role::ToolResult if message.is_from_user => is_given,
            // A reply with no input before it is a retry, unless the caller says otherwise.
            Role::Assistant | Role::ToolResult => is_given && index == 0 && !standing.turn_open,
            Role::System | Role::Other => is_given || !standing.turn_open,
        };
        let turn = if starts_turn { given } else { standing.turn };
        let facts = MessageFacts { turn, starts_turn, ..message.facts.clone() };
        decision.push(Fact::Public(PublicFact::Message(facts)), vec![message.json.into()]);
    }
    Ok(())
}

/// The reply is made from the events, so a retried request gets the same one.
pub(crate) fn reply(messages: &[Incoming<'_>], events: &[Event]) -> Appended {
    let revision = events.last().map_or(Revision(0), |event| event.common.revision);
    let recorded: Vec<(&MessageFacts, Shown)> = events
        .iter()
        .filter_map(|event| match &event.fact {
            Fact::Public(PublicFact::Message(facts)) => Some((facts, facts.shown())),
            Fact::Private(_, PrivateFact::Message(facts)) => Some((facts, Shown::Nothing)),
            _ => None,
        })
        .collect();
    let text = |(message, (facts, shown)): (&Incoming, &(&MessageFacts, Shown))| {
        facts.reply.map(|_| shown.of(&message.text).to_owned())
    };
    let newest_first =
        recorded.iter().rev().map(|(facts, _)| *facts).skip_while(|it| it.reply.is_none());
    let mut last_response = newest_first
        .enumerate()
        .take_while(|(index, it)| {
            *index == 0 || (it.reply.is_some() && it.dialect.splits_responses())
        })
        .peekable();
    let misses = |(_, it): (usize, &MessageFacts)| {
        it.ends_turn && it.disposition().is_some_and(|reply| it.turn.expects.is_missed_by(reply))
    };
    Appended {
        revision,
        dispositions: recorded.iter().map(|(facts, _)| facts.disposition()).collect(),
        texts: messages.iter().zip(&recorded).map(text).collect(),
        missing_reply: last_response.peek().is_some() && last_response.all(misses),
    }
}
