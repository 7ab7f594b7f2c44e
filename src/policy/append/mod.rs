//! Appending messages: their turns, their dispositions, and the flush that they may interrupt.

mod incoming;
mod options;

use serde::Serialize;

pub(crate) use self::incoming::{Batch, Incoming, Voice, check_count, read};
pub use self::options::Append;
use super::decision::Decision;
use super::flush;
use crate::error::Result;
use crate::event::Event;
use crate::event::fact::{Fact, MessageFacts, PrivateFact, PublicFact, Turn};
use crate::event::flush::{EndedBy, FlushPhase};
use crate::ids::Revision;
use crate::message::Role;
use crate::silence::{Disposition, Expects, Shown};

/// The result of appending messages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Appended {
    /// The revision of the last message appended.
    pub revision: Revision,
    /// One item for each message appended: whether an assistant message is visible, silent, empty
    /// or failed, and `None` for any other role.
    pub dispositions: Vec<Option<Disposition>>,
    /// One item for each message appended: the text of an assistant message that the user should
    /// see, which may be empty, and `None` for any other role.
    pub texts: Vec<Option<String>>,
    /// Whether the last reply ended its turn without the answer that the turn expects, as an empty
    /// or failed reply to a waiting user does.
    pub missing_reply: bool,
    /// Warnings about anything that was stored but could not be understood, such as a message in
    /// another framework's shape.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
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
            _ if message.voice != Voice::Usual => false,
            Role::User => true,
            // Runtimes put reminders there too, so only the caller can say that it is a new turn.
            Role::ToolResult if message.is_from_user => is_given,
            // A reply with no input before it is a retry, unless the caller says otherwise.
            Role::Assistant | Role::ToolResult => is_given && index == 0 && !standing.turn_open,
            Role::System | Role::Other => is_given || !standing.turn_open,
        };
        let mut turn = if starts_turn { given } else { standing.turn };
        turn.background |= message.voice == Voice::Restated;
        let facts = MessageFacts { turn, starts_turn, ..message.facts.clone() };
        let parts = std::iter::once(message.json).chain(message.beside.iter().map(String::as_str));
        decision.push(Fact::Public(PublicFact::Message(facts)), parts.map(Into::into).collect());
    }
    Ok(())
}

/// The reply is made from the events, so a retried request gets the same one.
pub(crate) fn reply(batch: &Batch<'_>, events: &[Event]) -> Appended {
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
        .filter(|(_, it)| it.ends_turn)
        .peekable();
    let misses = |(_, it): (usize, &MessageFacts)| {
        it.disposition().is_some_and(|reply| it.turn.expects.is_missed_by(reply))
    };
    Appended {
        revision,
        dispositions: recorded.iter().map(|(facts, _)| facts.disposition()).collect(),
        texts: batch.messages.iter().zip(&recorded).map(text).collect(),
        missing_reply: last_response.peek().is_some() && last_response.all(misses),
        warnings: batch.warnings.clone(),
    }
}
