//! Messages that turnstore writes itself, as JSON in a dialect. They depend on no clock, so a
//! view is the same whenever it is asked for.

use std::cell::OnceCell;

use super::exchange::Exchange;
use super::json::{Document, quote};
use super::{Dialect, Role, ToolCall, pi_shape};

pub(crate) const SUMMARY_HEADING: &str = "A summary of the earlier conversation:\n\n";
/// The name of a call whose own name is gone.
const ERASED_TOOL: &str = "erased";
pub(super) const UNKNOWN_TOOL: &str = "unknown";

pub(crate) fn user(dialect: Dialect, text: &str) -> String {
    input(dialect, "user", text)
}

pub(crate) fn system(dialect: Dialect, text: &str) -> String {
    input(dialect, "system", text)
}

/// A system message as a user's, for where it may not stand.
pub(crate) fn system_as_user(dialect: Dialect, text: &str) -> String {
    user(dialect, &format!("[system]\n{text}"))
}

/// One model response: a single message, or several items where the dialect splits them.
pub(crate) fn assistant(dialect: Dialect, text: &str, calls: &[ToolCall]) -> Vec<String> {
    let says = !text.is_empty() || calls.is_empty();
    match dialect {
        Dialect::Pi => vec![pi_shape::assistant("", text, calls, 0, 0)],
        Dialect::OpenaiChat if calls.is_empty() => vec![plain("assistant", text)],
        Dialect::OpenaiChat => {
            let calls = calls.iter().map(|call| {
                let (id, function) = (quote(&call.id), function_fields(call));
                format!(r#"{{"id":{id},"type":"function","function":{{{function}}}}}"#)
            });
            let content = if says { quote(text) } else { "null".to_owned() };
            let calls = pi_shape::list(calls);
            vec![format!(r#"{{"role":"assistant","content":{content},"tool_calls":{calls}}}"#)]
        }
        Dialect::OpenaiResponses => {
            let calls = calls.iter().map(|call| {
                let (id, function) = (quote(&call.id), function_fields(call));
                format!(r#"{{"type":"function_call","call_id":{id},{function}}}"#)
            });
            says.then(|| plain("assistant", text)).into_iter().chain(calls).collect()
        }
        Dialect::Anthropic => {
            let text = (!text.trim().is_empty()).then(|| pi_shape::text_block(text));
            let calls = calls.iter().map(|call| pi_shape::call_block("tool_use", "input", call));
            let content = pi_shape::list(text.into_iter().chain(calls));
            vec![format!(r#"{{"role":"assistant","content":{content}}}"#)]
        }
        Dialect::AiSdk => {
            let text = (!text.trim().is_empty()).then(|| pi_shape::text_block(text));
            let calls = calls.iter().map(|call| {
                let (names, input) = (ai_sdk_names(call), pi_shape::as_object(&call.arguments));
                format!(r#"{{"type":"tool-call",{names},"input":{input}}}"#)
            });
            let content = pi_shape::list(text.into_iter().chain(calls));
            vec![format!(r#"{{"role":"assistant","content":{content}}}"#)]
        }
        Dialect::Langchain => {
            let calls = calls.iter().map(|call| pi_shape::call_block("tool_call", "args", call));
            let (text, calls) = (quote(text), pi_shape::list(calls));
            vec![langchain("ai", &format!(r#""content":{text},"tool_calls":{calls}"#))]
        }
    }
}

/// The answer to a function's `call`. A call of another kind needs an [`Asker`].
pub(crate) fn result(dialect: Dialect, call: &ToolCall, text: &str, is_error: bool) -> String {
    Asker::new(dialect, None).result(call, text, is_error)
}

/// The message that made some calls: a dialect with several kinds of call has a kind of result for
/// each. It is parsed only where that matters, and not again for each of its calls.
pub(crate) struct Asker<'a> {
    dialect: Dialect,
    json: Option<&'a str>,
    calls_by_name: OnceCell<bool>,
}

impl<'a> Asker<'a> {
    /// `json` is that of the message, if it is at hand.
    pub(crate) fn new(dialect: Dialect, json: Option<&'a str>) -> Self {
        Self { dialect, json, calls_by_name: OnceCell::new() }
    }

    fn document(&self) -> Option<Document<'a>> {
        Document::parse(self.json?).ok()
    }

    /// Whether it is one of the older function calls, which have no id.
    fn is_by_name(&self, call: &ToolCall) -> bool {
        let has_one = |asked: Document| match self.dialect {
            Dialect::Langchain => {
                let calls = super::langchain::calls(asked.root().get("data"));
                calls.iter().any(|it| it.written.id_key == "name")
            }
            _ => asked.root().get("function_call").is_object(),
        };
        call.id == call.name
            && *self.calls_by_name.get_or_init(|| self.document().is_some_and(has_one))
    }

    /// The answer to one of its calls.
    pub(crate) fn result(&self, call: &ToolCall, text: &str, is_error: bool) -> String {
        let dialect = self.dialect;
        match dialect {
            Dialect::Pi => {
                pi_shape::result(&call.id, &call.name, &pi_shape::text_content(text), is_error, 0)
            }
            Dialect::OpenaiChat => {
                let by_name = self.is_by_name(call);
                let (role, key) =
                    if by_name { ("function", "name") } else { ("tool", "tool_call_id") };
                let (id, text) = (quote(&call.id), quote(text));
                format!(r#"{{"role":"{role}","{key}":{id},"content":{text}}}"#)
            }
            Dialect::OpenaiResponses => {
                // An item makes only one call.
                let exchange = self.document().and_then(|asked| Exchange::asked_by(asked.root()));
                exchange.unwrap_or(Exchange::Function).answer(&call.id, text, is_error)
            }
            Dialect::Anthropic | Dialect::AiSdk => {
                results(dialect, std::slice::from_ref(call), &quote(not_blank(text)), is_error)
            }
            Dialect::Langchain => {
                let fields =
                    format!(r#""content":{},"name":{}"#, quote(not_blank(text)), quote(&call.name));
                if self.is_by_name(call) {
                    return langchain("function", &fields);
                }
                let (id, status) = (quote(&call.id), if is_error { "error" } else { "success" });
                langchain("tool", &format!(r#"{fields},"tool_call_id":{id},"status":"{status}""#))
            }
        }
    }
}

/// The answer to a function's `call` whose `content` is a list of blocks, in Responses, Anthropic's
/// dialect or the AI SDK's.
pub(super) fn result_with(
    dialect: Dialect,
    call: &ToolCall,
    content: &str,
    is_error: bool,
) -> String {
    if dialect != Dialect::OpenaiResponses {
        return results(dialect, std::slice::from_ref(call), content, is_error);
    }
    format!(r#"{{"type":"function_call_output","call_id":{},"output":{content}}}"#, quote(&call.id))
}

/// The text of a result that is an error. OpenAI's results have no flag for that, so it says so.
pub(crate) fn error_text(dialect: Dialect, text: &str) -> String {
    let has_no_flag = matches!(dialect, Dialect::OpenaiChat | Dialect::OpenaiResponses);
    let says_so = text.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("error"));
    if has_no_flag && !says_so { format!("Error: {text}") } else { text.to_owned() }
}

/// pi's `compactionSummary`; elsewhere a user message that says it is a summary. `time_ms` is that
/// of the compaction, by which OpenClaw tells the signatures that it has made stale.
pub(crate) fn summary(dialect: Dialect, text: &str, time_ms: i64) -> String {
    if dialect != Dialect::Pi {
        return user(dialect, &format!("{SUMMARY_HEADING}{text}"));
    }
    let fields = format!(r#""summary":{},"tokensBefore":0"#, quote(text));
    format!(r#"{{"role":"compactionSummary",{fields},"timestamp":{time_ms}}}"#)
}

/// Stands in for a message whose content is gone. It makes the calls or gives the answers
/// with these ids, so that the context stays valid.
pub(crate) fn placeholder(dialect: Dialect, role: Role, ids: &[String], text: &str) -> String {
    let calls: Vec<_> = ids.iter().map(|id| ToolCall::new(id, ERASED_TOOL, "{}")).collect();
    match (role, calls.first()) {
        // Where a response is split, the stand-in for a call is that call and not the text.
        (Role::Assistant, _) => assistant(dialect, text, &calls).pop().unwrap_or_default(),
        (Role::ToolResult, Some(_)) if matches!(dialect, Dialect::Anthropic | Dialect::AiSdk) => {
            results(dialect, &calls, &quote(not_blank(text)), false)
        }
        (Role::ToolResult, Some(call)) => result(dialect, call, text, false),
        (Role::System, _) => system(dialect, text),
        (Role::Other, _) if dialect == Dialect::Pi => pi_shape::custom("turnstore", text, 0),
        _ => user(dialect, text),
    }
}

fn input(dialect: Dialect, role: &str, text: &str) -> String {
    let content = match dialect {
        Dialect::Pi if role != "system" => pi_shape::text_content(text),
        Dialect::Pi | Dialect::OpenaiChat | Dialect::OpenaiResponses => quote(text),
        Dialect::Anthropic | Dialect::AiSdk | Dialect::Langchain => quote(not_blank(text)),
    };
    input_with(dialect, role, &content, 0)
}

/// A user's or a system message, whose `content` is JSON.
pub(super) fn input_with(dialect: Dialect, role: &str, content: &str, time_ms: i64) -> String {
    match dialect {
        Dialect::Pi => pi_shape::input(role, content, time_ms),
        Dialect::Langchain => langchain(
            if role == "user" { "human" } else { role },
            &format!(r#""content":{content}"#),
        ),
        _ => format!(r#"{{"role":"{role}","content":{content}}}"#),
    }
}

/// A block of text in a user's message or in a result.
pub(super) fn text_block(dialect: Dialect, text: &str) -> String {
    match dialect {
        Dialect::OpenaiResponses => format!(r#"{{"type":"input_text","text":{}}}"#, quote(text)),
        _ => pi_shape::text_block(text),
    }
}

fn langchain(kind: &str, fields: &str) -> String {
    format!(r#"{{"type":"{kind}","data":{{{fields}}}}}"#)
}

fn ai_sdk_names(call: &ToolCall) -> String {
    format!(r#""toolCallId":{},"toolName":{}"#, quote(&call.id), quote(&call.name))
}

/// The `output` of the AI SDK's result, for `content` that is a JSON string or a list of parts.
pub(super) fn ai_sdk_output(content: &str, is_error: bool) -> String {
    let kind = match (content.starts_with('['), is_error) {
        (true, _) => "content",
        (false, true) => "error-text",
        (false, false) => "text",
    };
    format!(r#"{{"type":"{kind}","value":{content}}}"#)
}

/// Whether an `output` of this `kind` is an error.
pub(super) fn is_ai_sdk_error(kind: &str) -> bool {
    kind.starts_with("error-") || kind == "execution-denied"
}

fn plain(role: &str, text: &str) -> String {
    format!(r#"{{"role":"{role}","content":{}}}"#, quote(text))
}

fn function_fields(call: &ToolCall) -> String {
    let arguments = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
    format!(r#""name":{},"arguments":{}"#, quote(&call.name), quote(arguments))
}

/// One message that gives each call the same `content`, in Anthropic's dialect or the AI SDK's.
fn results(dialect: Dialect, calls: &[ToolCall], content: &str, is_error: bool) -> String {
    let block = |call: &ToolCall| match dialect {
        Dialect::AiSdk => {
            let (names, output) = (ai_sdk_names(call), ai_sdk_output(content, is_error));
            format!(r#"{{"type":"tool-result",{names},"output":{output}}}"#)
        }
        _ => {
            let fields = format!(r#""tool_use_id":{},"content":{content}"#, quote(&call.id));
            format!(r#"{{"type":"tool_result",{fields},"is_error":{is_error}}}"#)
        }
    };
    let role = if dialect == Dialect::AiSdk { "tool" } else { "user" };
    input_with(dialect, role, &pi_shape::list(calls.iter().map(block)), 0)
}

/// Anthropic refuses blank text.
pub(super) fn not_blank(text: &str) -> &str {
    if text.trim().is_empty() { "(empty)" } else { text }
}
