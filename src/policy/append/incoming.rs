//! Reading the messages of an append, which is done before any lock is taken.

use super::options::Append;
use crate::error::{Error, ErrorCode, Result};
use crate::event::fact::{MessageFacts, Turn};
use crate::event::load::Extra;
use crate::limits::{MAX_REQUEST_BYTES, MAX_REQUEST_MESSAGES};
use crate::message::{self, Dialect, Parsed, Role, Spent, Tokens, Usage};
use crate::policy::counter::{Counter, bounded};
use crate::silence::{self, Disposition, Shown};

const UNREADABLE_USAGE: &str =
    "no count of input tokens was found in it, so the estimate stands in for it";

/// A message that has been read.
pub(crate) struct Incoming<'a> {
    pub json: &'a str,
    pub(super) text: String,
    /// A user message, or results with the user's text beside them.
    pub(super) is_from_user: bool,
    /// Complete but for the turn.
    pub(super) facts: MessageFacts,
    usage: Usage,
    /// The model that it names.
    model: Option<String>,
    /// It has a text block, even an empty one.
    speaks: bool,
    goes_on: bool,
    reasons: bool,
    ran_tools: bool,
    /// What it looks like, if its dialect cannot see all of it.
    looks_like: Option<&'static str>,
    pub(super) voice: Voice,
    /// What the program that it is imported from kept beside it, as JSON.
    pub beside: &'a [String],
}

/// How an imported message came to be in its conversation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Voice {
    #[default]
    Usual,
    /// The runtime wrote it in the user's role. It starts no turn.
    Injected,
    /// A compaction wrote it for the model alone.
    Restated,
    /// The runtime showed it to the user alone.
    Notice,
}

/// The messages of one append.
pub(crate) struct Batch<'a> {
    pub messages: Vec<Incoming<'a>>,
    /// Stands for the usage that was given beside them, when a retry is recognised.
    pub usage_mark: Option<u64>,
    pub warnings: Vec<String>,
}

impl<'a> Incoming<'a> {
    /// A message that is a whole response, if it is one at all.
    pub(crate) fn read(json: &'a str, dialect: Dialect, counter: &Counter) -> Result<Self> {
        let mut message = Self::read_item(json, dialect, counter, None)?;
        take_report(std::slice::from_mut(&mut message));
        settle_spent(std::slice::from_mut(&mut message), None);
        Ok(message)
    }

    fn read_item(
        json: &'a str,
        dialect: Dialect,
        counter: &Counter,
        blocks: Option<&mut usize>,
    ) -> Result<Self> {
        let (parsed, looks_like) = message::parse_new(json, dialect, blocks)?;
        let (tokens, extra) = counter.message(&parsed)?;
        let speaks = !parsed.block_starts.is_empty();
        let Parsed { role, text, calls, results, failure, excluded, hollow, .. } = parsed;
        let Parsed { usage, spent, model, goes_on, reasons, ran_tools, .. } = parsed;
        let interjects = parsed.interjection.is_some();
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
            reported_tokens: 0,
            reply: is_reply.then(|| silence::classify(&text, failure.is_some())),
            turn: Turn::default(),
            starts_turn: false,
            ends_turn: is_reply && call_ids.is_empty() && !goes_on,
            call_ids,
            excluded,
            hollow,
            extra,
            spent,
        };
        let is_from_user = role == Role::User || interjects;
        Ok(Self {
            json,
            text,
            is_from_user,
            facts,
            usage,
            model,
            speaks,
            goes_on,
            reasons,
            ran_tools,
            looks_like,
            voice: Voice::Usual,
            beside: &[],
        })
    }

    pub(crate) fn speak_as(&mut self, voice: Voice) {
        self.voice = voice;
        match voice {
            Voice::Notice => {
                let facts = &mut self.facts;
                (facts.excluded, facts.tokens, facts.extra) = (true, 0, Extra::default());
            }
            Voice::Restated => self.facts.ends_turn = false,
            Voice::Usual | Voice::Injected => {}
        }
    }

    /// Takes off its cost what an earlier, shorter copy of it has put on record.
    pub(crate) fn deduct(&mut self, paid: &Tokens) {
        self.facts.spent.iter_mut().take(1).for_each(|it| it.tokens.subtract(paid));
    }

    fn same_response(&self, next: &Self) -> bool {
        self.facts.dialect.splits_responses()
            && self.facts.reply.is_some()
            && next.facts.reply.is_some()
    }
}

pub(crate) fn check_count(messages: usize) -> Result<()> {
    if messages <= MAX_REQUEST_MESSAGES {
        return Ok(());
    }
    let cause =
        format!("there are {messages} messages; the limit is {MAX_REQUEST_MESSAGES} a request");
    Err(Error::new(ErrorCode::TooLarge, cause))
}

pub(crate) fn read<'a>(messages: &[&'a str], how: &Append, counter: &Counter) -> Result<Batch<'a>> {
    check_count(messages.len())?;
    let bytes: usize = messages.iter().map(|json| json.len()).sum();
    if bytes > MAX_REQUEST_BYTES {
        let message =
            format!("the messages have {bytes} bytes; the limit is {MAX_REQUEST_BYTES} a request");
        return Err(Error::new(ErrorCode::TooLarge, message));
    }
    Spent::check_model(how.model.as_deref())?;
    let usage = match &how.usage {
        Some(json) => Some(Usage::parse(json).map_err(|error| error.at("usage"))?),
        None => how.usage_tokens.map(Usage::given),
    };
    let mut blocks = 0;
    let read = |(index, json): (usize, &&'a str)| {
        Incoming::read_item(json, how.dialect, counter, Some(&mut blocks))
            .map_err(|error| error.at(format_args!("messages[{index}]")))
    };
    let mut incoming: Vec<_> = messages.iter().enumerate().map(read).collect::<Result<_>>()?;
    let Some(last) = incoming.len().checked_sub(1) else {
        return Err(Error::bad_request("messages: there are none"));
    };
    if how.replayed {
        incoming.iter_mut().for_each(|it| (it.usage, it.facts.spent) = Default::default());
    }
    let reply = incoming.iter().rposition(|message| message.facts.reply.is_some());
    let reply = &mut incoming[reply.unwrap_or(last)];
    reply.usage = usage.filter(|usage| usage.total > 0).unwrap_or(reply.usage);
    if let Some(json) = &how.usage
        && let spent = Spent::parse(json, None)?
        && !spent.is_empty()
    {
        reply.facts.spent = spent;
    }
    for response in incoming.chunk_by_mut(Incoming::same_response) {
        take_report(response);
        settle_spent(response, how.model.as_deref());
        settle_reply(response);
    }
    if let Some(tokens) = &how.tokens {
        if tokens.len() != incoming.len() {
            let (counts, messages) = (tokens.len(), incoming.len());
            return Err(Error::bad_request(format!(
                "tokens: {counts} counts for {messages} messages"
            )));
        }
        for (Incoming { facts, .. }, count) in incoming.iter_mut().zip(tokens) {
            (facts.tokens, facts.extra) = (bounded(*count), Extra::default());
        }
    }
    let mut warnings = warnings(&incoming, how.dialect);
    if usage.is_some_and(|usage| usage.is_unreadable) {
        warnings.push(format!("usage: {UNREADABLE_USAGE}"));
    }
    Ok(Batch { messages: incoming, usage_mark: usage.map(|usage| usage.retry_mark), warnings })
}

/// Turns the usage of a response into a report of the size that the context has after it.
fn take_report(response: &mut [Incoming<'_>]) {
    let ran_tools = response.iter().any(|item| item.ran_tools);
    let reasons = response.iter().any(|item| item.reasons);
    let is_empty = |it: &Incoming| it.text.trim().is_empty() && it.facts.call_ids.is_empty();
    let only_reasons =
        reasons && !ran_tools && response.iter().all(|it| is_empty(it) && !it.goes_on);
    let mut output = None;
    for Incoming { usage, facts, .. } in response.iter_mut().filter(|item| item.usage.total > 0) {
        // A provider that runs tools itself calls the model several times, and adds the calls up.
        if usage.is_last_call || !(usage.ran_tools || ran_tools) {
            // Reasoning takes room only if it is sent again, which it is not if it led to nothing.
            let unsent = match (reasons, only_reasons) {
                (_, true) => usage.output,
                (true, false) => 0,
                (false, false) => usage.reasoning,
            };
            facts.reported_tokens = usage.total.saturating_sub(unsent);
            output = Some(usage.output.saturating_sub(unsent));
        }
    }
    // The output shows how large hidden thinking is, so no other growth is put down to it.
    let Some(output) = output.filter(|_| !ran_tools) else { return };
    let known: u64 = response.iter().map(|it| it.facts.tokens + it.facts.extra.tokens).sum();
    let mut hidden = output.saturating_sub(known);
    for item in response.iter_mut().filter(|item| item.reasons && item.facts.extra.is_opaque) {
        let tokens = item.facts.extra.tokens + std::mem::take(&mut hidden);
        item.facts.extra = Extra { tokens, is_opaque: false };
    }
}

/// Puts what a response cost down to its model, once.
fn settle_spent(response: &mut [Incoming<'_>], given_model: Option<&str>) {
    let mut counted = Vec::new();
    for Incoming { facts, model, .. } in response {
        let model = given_model.or(model.as_deref());
        if facts.spent.is_empty() && facts.reported_tokens > 0 && model.is_some() {
            facts.spent.push(Spent { model: None, tokens: Tokens::unsplit(facts.reported_tokens) });
        }
        Spent::name(&mut facts.spent, model);
        if facts.spent.is_empty() {
            continue;
        }
        // Each item can carry the usage of the whole response. An entry of zeros says that it did.
        match facts.spent == counted {
            true => facts.spent = vec![Spent::default()],
            false => counted.clone_from(&facts.spent),
        }
    }
}

/// Whether an item is part of a final reply, or of a silent one, depends on the others beside it.
fn settle_reply(response: &mut [Incoming<'_>]) {
    let is_final = response.iter().all(|item| item.facts.call_ids.is_empty())
        && response.iter().rfind(|item| item.goes_on || item.speaks).is_none_or(|it| !it.goes_on);
    let has = |wanted| {
        response.iter().any(|item| !item.goes_on && item.facts.disposition() == Some(wanted))
    };
    let is_silent = has(Disposition::Silent) && !has(Disposition::Visible);
    for MessageFacts { ends_turn, reply, .. } in response.iter_mut().map(|it| &mut it.facts) {
        *ends_turn &= is_final;
        if is_silent && matches!(reply, Some((Disposition::Empty, _))) {
            *reply = Some((Disposition::Silent, Shown::Nothing));
        }
    }
}

/// One warning for each kind of trouble, which names the first message that has it.
fn warnings(messages: &[Incoming<'_>], dialect: Dialect) -> Vec<String> {
    let mut found: Vec<(Option<&str>, usize, usize)> = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let troubles = [message.looks_like.map(Some), message.usage.is_unreadable.then_some(None)];
        for trouble in troubles.into_iter().flatten() {
            match found.iter_mut().find(|(known, ..)| *known == trouble) {
                Some((.., more)) => *more += 1,
                None => found.push((trouble, index, 0)),
            }
        }
    }
    let warn = |(looks_like, index, more): (Option<&str>, usize, usize)| {
        let others = if more > 0 { format!(" and {more} more") } else { String::new() };
        match looks_like {
            Some(shape) => format!(
                "messages[{index}]{others}: it looks like {shape}. It is stored, but the dialect \
                 `{}` cannot see its text, calls or results, so a context or a summary may lack them",
                dialect.name()
            ),
            None => format!("messages[{index}].usage{others}: {UNREADABLE_USAGE}"),
        }
    };
    found.into_iter().map(warn).collect()
}
