//! From a message's JSON to [`Parsed`], with one reader for each dialect.

mod ai_sdk;
mod anthropic;
mod calls;
mod chat;
mod collect;
mod foreign;
mod langchain;
mod pi;
mod responses;
mod role;
mod unseen;

use super::dialect::Dialect;
use super::json::{Document, Node};
use super::parsed::{Parsed, Role, ToolCall};
use super::usage::model_of;
use super::{Spent, Usage};
use crate::error::{Error, ErrorCode, Result};
use crate::limits::{MAX_MESSAGE_BYTES, MAX_REQUEST_BLOCKS};

/// Reads one message. Refuses what is past a limit (`TooLarge`), or is not a JSON object of the
/// dialect (`BadRequest`).
pub(crate) fn parse(json: &str, dialect: Dialect) -> Result<Parsed> {
    read(within_limit(json)?.root(), dialect)
}

/// Reads a message that is being appended. If its dialect cannot see all of it, this also says
/// what it looks like. `blocks` counts those of the request that it is in, if it is in one.
pub(crate) fn parse_new(
    json: &str,
    dialect: Dialect,
    blocks: Option<&mut usize>,
) -> Result<(Parsed, Option<&'static str>)> {
    let document = within_limit(json)?;
    let message = document.root();
    blocks.map_or(Ok(()), |blocks| count_blocks(dialect.body(message), blocks))?;
    if dialect == Dialect::OpenaiResponses
        && message.get("object").text() == "response"
        && message.get("output").is_array()
    {
        return Err(Error::bad_request("it is a whole response; append the items of its `output`"));
    }
    let mut parsed = read(message, dialect)
        .map_err(|error| unseen::refusal(message, dialect).unwrap_or(error))?;
    if parsed.role == Role::Assistant {
        parsed.spent = Spent::of(usage_of(message, dialect));
        parsed.model = match dialect {
            Dialect::Langchain => langchain::model(message),
            _ => model_of(message),
        };
    }
    let looks_like = unseen::looks_like(message, &parsed, dialect);
    Ok((parsed, looks_like))
}

/// Reads one call by itself. Each dialect has its own `type` for it.
pub(crate) fn parse_call(json: &str) -> Result<(Dialect, ToolCall)> {
    let reply = |list: &str| format!(r#"{{"role":"assistant","{list}":[{json}]}}"#);
    let document = within_limit(json)?;
    let (dialect, message) = match &*document.root().kind() {
        "toolCall" => (Dialect::Pi, reply("content")),
        "tool_use" => (Dialect::Anthropic, reply("content")),
        "function" => (Dialect::OpenaiChat, reply("tool_calls")),
        "function_call" => (Dialect::OpenaiResponses, json.to_owned()),
        "tool-call" => (Dialect::AiSdk, reply("content")),
        // LangChain's own types leave it optional.
        kind if kind == "tool_call"
            || (kind.is_empty() && document.root().get("args").is_set()) =>
        {
            let data = format!(r#"{{"content":"","tool_calls":[{json}]}}"#);
            (Dialect::Langchain, format!(r#"{{"type":"ai","data":{data}}}"#))
        }
        _ => {
            let known = "tool_use, function, function_call, toolCall, tool-call or tool_call";
            return Err(Error::bad_request(format!(
                "it must be one call, whose `type` is {known}"
            )));
        }
    };
    let call = parse(&message, dialect)?.calls.pop().filter(|call| !call.id.is_empty());
    Ok((dialect, call.ok_or_else(|| Error::bad_request("it has no id"))?))
}

/// A block of three bytes takes hundreds of them in every later read of the context.
fn count_blocks(message: Node, blocks: &mut usize) -> Result<()> {
    let lists = ["content", "tool_calls", "invalid_tool_calls"];
    *blocks += lists.into_iter().flat_map(|key| message.get(key).items()).count();
    if *blocks <= MAX_REQUEST_BLOCKS {
        return Ok(());
    }
    let cause = format!(
        "with this message there are {blocks} content blocks and tool calls; the limit is \
         {MAX_REQUEST_BLOCKS} a request"
    );
    Err(Error::new(ErrorCode::TooLarge, cause))
}

fn within_limit(json: &str) -> Result<Document<'_>> {
    if json.len() > MAX_MESSAGE_BYTES {
        let (bytes, limit) = (json.len(), MAX_MESSAGE_BYTES >> 20);
        let cause = format!("the message has {bytes} bytes, and the limit is {limit} MiB");
        return Err(Error::new(ErrorCode::TooLarge, cause));
    }
    Document::parse(json)
}

pub(super) fn read(message: Node, dialect: Dialect) -> Result<Parsed> {
    if !message.is_object() {
        return Err(Error::bad_request("a message must be a JSON object"));
    }
    foreign::refuse(message, dialect)?;
    let mut parsed = match dialect {
        Dialect::Pi => pi::read(message)?,
        Dialect::OpenaiChat => chat::read(message)?,
        Dialect::OpenaiResponses => responses::read(message)?,
        Dialect::Anthropic => anthropic::read(message)?,
        Dialect::AiSdk => ai_sdk::read(message)?,
        Dialect::Langchain => langchain::read(message)?,
    };
    if parsed.role == Role::Assistant {
        parsed.usage = Usage::of(usage_of(message, dialect));
    }
    parsed.tokens = parsed.estimated_tokens();
    Ok(parsed)
}

fn usage_of(message: Node<'_>, dialect: Dialect) -> Node<'_> {
    match dialect {
        Dialect::Langchain => langchain::usage(message),
        _ => message.get("usage"),
    }
}
