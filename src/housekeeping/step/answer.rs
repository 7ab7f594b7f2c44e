//! The answer to a step, and what counts as a sound reply.

use crate::error::{Error, ErrorCode, Result};
use crate::housekeeping::model::ModelReply;
use crate::message::{self, Dialect, Parsed, Response, Role, Spent, build};

/// The outcome of the model call or tool call that a [`Step`](super::Step) asked for. Give it to
/// [`Housekeep::next`](super::Housekeep::next), or return it from the closure of
/// [`Housekeep::run`](super::Housekeep::run).
#[derive(Debug)]
pub struct Answer {
    body: Body,
    usage: Option<String>,
    cut_off: bool,
}

#[derive(Debug)]
enum Body {
    Json(String),
    Text(String),
    Reply(ModelReply),
    Mistake(String),
    Failed(Error),
}

impl From<ModelReply> for Answer {
    fn from(reply: ModelReply) -> Self {
        Self { usage: reply.usage.clone(), cut_off: reply.cut_off, body: Body::Reply(reply) }
    }
}

impl Answer {
    /// Answers with JSON in the dialect of the call: the model's message, a list of its messages,
    /// or the provider's whole response.
    pub fn json(json: impl Into<String>) -> Self {
        Self::of(Body::Json(json.into()))
    }

    /// Answers with plain text: a reply that calls no tool, or a tool's result.
    pub fn text(text: impl Into<String>) -> Self {
        Self::of(Body::Text(text.into()))
    }

    /// Reports that the call failed, with the text of its error. If that is a refusal for length,
    /// the call is tried again with less in it. Otherwise a flush is recorded as failed and
    /// housekeeping goes on, while a failed summary fails the compaction.
    pub fn failed(cause: impl std::fmt::Display) -> Self {
        Self::error(model_failed(cause.to_string()))
    }

    setters! {
        /// Adds the JSON of the provider's usage object, for an answer that does not hold it.
        usage: into String,
        /// Says that the reply ran into its limit on tokens, for an answer that does not show it.
        /// Such a reply counts as a failure.
        cut_off: bool,
    }

    pub(in crate::housekeeping) fn error(error: Error) -> Self {
        Self::of(Body::Failed(error))
    }

    /// A tool's error that the model is shown, so that it may try again.
    pub(in crate::housekeeping) fn mistake(error: &Error) -> Self {
        Self::of(Body::Mistake(error.to_string()))
    }

    fn of(body: Body) -> Self {
        Self { body, usage: None, cut_off: false }
    }

    /// The outer error is the caller's, and changes nothing. The inner one is the model's.
    pub(in crate::housekeeping) fn into_reply(self, dialect: Dialect) -> Result<Result<Reply>> {
        let Self { body, mut usage, mut cut_off } = self;
        let mut failure = None;
        let (mut usage_tokens, is_built) = (0, matches!(body, Body::Reply(_)));
        let mut calls = Vec::new();
        let (dialect, messages) = match body {
            Body::Failed(error) => return Ok(Err(error)),
            Body::Text(text) | Body::Mistake(text) => {
                (dialect, build::assistant(dialect, &text, &[]))
            }
            Body::Reply(reply) => {
                (usage_tokens, calls) = (reply.usage_tokens, reply.calls);
                match reply.original {
                    Some(original) => (Dialect::OpenaiChat, vec![original]),
                    None => (dialect, build::assistant(dialect, &reply.text, &calls)),
                }
            }
            Body::Json(json) => {
                let response = Response::read(&json).map_err(|error| error.at("answer"))?;
                (usage, cut_off) = (usage.or(response.usage), cut_off || response.cut_off);
                failure = response.failure;
                (dialect, response.messages)
            }
        };
        let reply = Spent::of_calls(usage.as_slice(), None).and_then(|_| {
            let mut parsed = parse(&messages, dialect, &[Role::User, Role::System])?;
            // A tool gets its arguments as the model wrote them, which some dialects cannot hold.
            for (read, given) in parsed.iter_mut().flat_map(|it| &mut it.calls).zip(calls) {
                *read = given;
            }
            let failure = failure.or_else(|| parsed.iter().find_map(|it| it.failure.clone()));
            Ok(Reply { dialect, messages, parsed, usage, usage_tokens, cut_off, failure })
        });
        if is_built { Ok(reply) } else { reply.map(Ok) }
    }

    /// A tool's text, and whether that is an error. The two errors are as for a reply.
    pub(super) fn into_result(self, dialect: Dialect) -> Result<Result<(String, bool)>> {
        Ok(Ok(match self.body {
            Body::Failed(error) => return Ok(Err(error)),
            Body::Text(text) | Body::Reply(ModelReply { text, .. }) => (text, false),
            Body::Mistake(text) => (text, true),
            Body::Json(json) => {
                let response = Response::read(&json).map_err(|error| error.at("answer"))?;
                let parsed = parse(&response.messages, dialect, &[]).unwrap_or_default();
                let mut results = parsed.into_iter().flat_map(|it| it.results);
                let (Some(result), None) = (results.next(), results.next()) else {
                    let cause = "answer: it must be the tool's text, or a message with its result";
                    return Err(Error::bad_request(cause));
                };
                (result.text, result.is_error)
            }
        }))
    }
}

fn parse(messages: &[String], dialect: Dialect, refused: &[Role]) -> Result<Vec<Parsed>> {
    let read = |json: &str| match message::parse_new(json, dialect, None)? {
        (_, Some(shape)) => Err(Error::bad_request(format!(
            "it looks like {shape}, but the call was in the dialect {}",
            dialect.name()
        ))),
        (parsed, _) if refused.contains(&parsed.role) => Err(Error::bad_request(format!(
            "it has the role {}, and is not the model's",
            parsed.role_name
        ))),
        (parsed, _) => Ok(parsed),
    };
    let placed = |(index, json): (usize, &String)| {
        read(json).map_err(|error| error.at(format_args!("answer[{index}]")))
    };
    messages.iter().enumerate().map(placed).collect()
}

/// A model's reply. A framework may have put its own results for some of the calls beside it.
pub(in crate::housekeeping) struct Reply {
    pub dialect: Dialect,
    pub messages: Vec<String>,
    pub parsed: Vec<Parsed>,
    pub usage: Option<String>,
    pub usage_tokens: u64,
    cut_off: bool,
    failure: Option<String>,
}

impl Reply {
    /// Nothing of a reply that was cut off or refused may be kept as a note or a summary.
    pub fn must_be_whole(&self, model: &str) -> Result<()> {
        if let Some(failure) = &self.failure {
            let cause = format!("the reply of {model} is an error or a refusal. {failure}");
            return Err(model_failed(cause.trim_end()));
        }
        match self.cut_off {
            true => Err(model_failed(format!("the reply of {model} was cut off before its end"))),
            false => Ok(()),
        }
    }

    /// What it said, without any thinking aloud.
    pub fn text(&self) -> String {
        let replies = self.parsed.iter().filter(|it| it.role == Role::Assistant);
        let texts: Vec<_> = replies.map(|it| it.text.as_str()).collect();
        message::without_thinking(&texts.join("\n")).trim().to_owned()
    }

    /// The usage that was given beside its messages, or else their own.
    pub fn spent(&self, model: Option<&str>) -> Result<Vec<Spent>> {
        let total = || format!(r#"{{"total":{}}}"#, self.usage_tokens);
        let mut spent = match self.usage.clone().or_else(|| (self.usage_tokens > 0).then(total)) {
            Some(usage) => Spent::parse(&usage, None)?,
            None => self.parsed.iter().flat_map(|it| it.spent.clone()).collect(),
        };
        let own = self.parsed.iter().find_map(|it| it.model.as_deref());
        Spent::name(&mut spent, model.or(own));
        Ok(spent)
    }
}

pub(super) fn model_failed(cause: impl Into<String>) -> Error {
    Error::new(ErrorCode::ModelFailed, cause)
}
