//! From a message's JSON to [`Parsed`], with one reader for each dialect.

mod ai_sdk;
mod anthropic;
mod chat;
mod foreign;
mod langchain;
mod pi;
mod responses;
mod unseen;

use std::borrow::Cow;

use super::json::{Document, Node, quote};
use super::usage::model_of;
use super::{Dialect, Parsed, Role, Spent, ToolCall, ToolResult, Usage, clip};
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

fn role_of(message: Node<'_>) -> Result<Cow<'_, str>> {
    let role = message.get("role");
    if !role.is_string() {
        return Err(Error::bad_request("a message must have a `role` that is a string"));
    }
    Ok(role.text())
}

fn unknown_role(role: &str, known: &str) -> Error {
    Error::bad_request(format!(
        "the role {:?} is not one of this dialect's: {known}",
        clip(role, 16)
    ))
}

/// A call whose arguments are a JSON value in the message.
fn call(id: Node, name: &str, arguments: Node) -> ToolCall {
    let arguments = if arguments.is_set() { arguments.compact() } else { "{}".to_owned() };
    ToolCall::new(id.text(), name, arguments)
}

/// OpenAI's function call: a `name`, and `arguments` that are JSON inside a string. When the
/// model wrote something that is not JSON, that string stands for it.
fn call_with_encoded_arguments(id: Node, function: Node) -> ToolCall {
    decoded_call(id, &function.get("name").text(), function.get("arguments"))
}

/// A call whose arguments are a JSON value, or JSON inside a string.
fn decoded_call(id: Node, name: &str, encoded: Node) -> ToolCall {
    let text = encoded.text();
    if encoded.is_string() && text.trim().is_empty() {
        return ToolCall::new(id.text(), name, "{}");
    }
    let decoded = Document::parse(&text);
    call(id, name, decoded.as_ref().map_or(encoded, Document::root))
}

/// OpenAI's custom tool call: a `name`, and an `input` that is any text.
fn call_with_free_text(id: Node, custom: Node) -> ToolCall {
    let arguments = format!(r#"{{"input":{}}}"#, quote(&custom.get("input").text()));
    ToolCall::new(id.text(), custom.get("name").text(), arguments)
}

fn push_openai_part(parsed: &mut Parsed, part: Node) {
    match &*part.kind() {
        "text" | "input_text" | "output_text" => parsed.push_text(part.get("text")),
        "refusal" => parsed.push_refusal(part.get("refusal")),
        _ => parsed.push_other(part),
    }
}

impl Parsed {
    fn of(role: Role) -> Self {
        let name = match role {
            Role::User => "user",
            Role::Assistant => "assistant",
            Role::ToolResult => "toolResult",
            Role::System => "system",
            Role::Other => "custom",
        };
        Self { role, role_name: name.into(), ..Self::default() }
    }

    /// Adds a text block, if `text` is a string.
    fn push_text(&mut self, text: Node) {
        if !text.is_string() {
            return;
        }
        self.block_starts.push(self.text.len());
        if self.text.is_empty() {
            self.text = text.text().into_owned();
        } else {
            self.text.push_str(&text.text());
        }
    }

    /// Adds a text block that is no string in the message.
    fn push_str(&mut self, text: &str) {
        self.block_starts.push(self.text.len());
        self.text.push_str(text);
    }

    /// Adds the words with which a model refused, if there are any. They are text like any other.
    fn push_refusal(&mut self, text: Node) {
        self.push_text(text);
        if !text.text().is_empty() {
            self.failure = Some(String::new());
        }
    }

    /// Adds thinking. Once it is signed or encrypted, its text may be only a digest, or nothing.
    fn push_thinking(&mut self, text: &str, seal: Node) {
        let is_sealed = !matches!(seal.raw(), "" | "null" | "\"\"");
        self.thinking.push_str(text);
        self.reasons |= is_sealed || !text.is_empty();
        self.is_opaque |= is_sealed;
    }

    /// Reads `content` that is a string or a list of blocks.
    fn push_content(&mut self, content: Node, push_block: fn(&mut Self, Node)) {
        self.push_text(content);
        for block in content.items() {
            push_block(self, block);
        }
    }

    /// Adds what is neither a text block nor a call, of a kind that may not exist yet: the strings
    /// in it that the model would read, and each attachment as an image, since the length of its
    /// encoding says little of its cost. The document's depth limit bounds the recursion.
    fn push_other(&mut self, value: Node) {
        const ATTACHMENTS: [&str; 9] = [
            "image",
            "image_url",
            "input_image",
            "computer_screenshot",
            "file",
            "input_file",
            "input_audio",
            "audio",
            "input_video",
        ];
        const UNREAD: [&str; 8] = [
            "type",
            "id",
            "call_id",
            "tool_use_id",
            "status",
            "signature",
            "cache_control",
            "provider_data",
        ];
        let kind = value.kind();
        let is_pdf =
            kind == "document" && matches!(&*value.get("source").kind(), "base64" | "url" | "file");
        if is_pdf || ATTACHMENTS.contains(&&*kind) {
            self.images += 1;
            // An image has a largest cost, but a file can have any number of pages.
            self.is_opaque |= !kind.contains("image") && kind != "computer_screenshot";
            return;
        }
        self.is_opaque |=
            value.get("encrypted_content").or(value.get("encryptedContent")).is_string();
        self.other_content.push_str(&value.text());
        let fields = value.fields().filter(|(key, _)| !UNREAD.contains(&&*key.text()));
        for inner in fields.map(|(_, inner)| inner).chain(value.items()) {
            self.push_other(inner);
        }
    }

    /// Adds a result, whose text is the text blocks from the one numbered `first_block` on.
    fn push_result(&mut self, first_block: usize, call_id: Node, tool: Node, is_error: bool) {
        let starts = &self.block_starts[first_block..];
        let ends = starts.iter().copied().skip(1).chain([self.text.len()]);
        let blocks: Vec<_> =
            starts.iter().zip(ends).map(|(&at, end)| &self.text[at..end]).collect();
        self.results.push(ToolResult {
            call_id: call_id.text().into_owned(),
            tool: tool.is_string().then(|| tool.text().into_owned()),
            text: blocks.join("\n"),
            is_error,
            loads_tools: false,
        });
    }

    fn last_result_loads_tools(&mut self) {
        self.loads_tools = true;
        if let Some(result) = self.results.last_mut() {
            result.loads_tools = true;
        }
    }

    /// Whether this is an assistant message in whose `content` there is nothing at all.
    fn lacks_content(&self, content: Node) -> bool {
        self.role == Role::Assistant
            && self.text.is_empty()
            && self.calls.is_empty()
            && content.items().all(|block| matches!(&*block.kind(), "" | "text" | "output_text"))
    }
}
