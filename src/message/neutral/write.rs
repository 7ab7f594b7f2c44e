//! From the neutral form to the messages of any dialect.

use super::said::{Answer, Neutral, Piece};
use crate::message::form::is_plain;
use crate::message::json::quote;
use crate::message::{Dialect, Role, ToolCall, build, pi_shape};

/// OpenAI's limit on the name of a tool.
const MOST_NAME_CHARACTERS: usize = 64;

/// One message in the new dialect.
pub(crate) struct Written {
    pub json: String,
    pub role: Role,
    /// The ids of the calls that it makes or answers.
    pub call_ids: Vec<String>,
}

impl Neutral {
    /// The messages that say it in `dialect`. There are none if it says nothing. Only pi has
    /// `time_ms` in a message.
    pub(crate) fn write(&self, dialect: Dialect, time_ms: i64) -> Vec<Written> {
        let one = |json, role| vec![Written { json, role, call_ids: Vec::new() }];
        match self {
            Self::Input(pieces) => one(user(dialect, pieces, time_ms), Role::User),
            Self::System(text) if text.trim().is_empty() => Vec::new(),
            Self::System(text) => match dialect {
                Dialect::Pi => one(pi_shape::input("system", &quote(text), time_ms), Role::System),
                // Only some of its models take a system message in the list.
                Dialect::Anthropic => one(build::system_as_user(dialect, text), Role::User),
                _ => one(build::system(dialect, text), Role::System),
            },
            Self::Reply { text, calls } => reply(dialect, text, calls, time_ms),
            Self::Result(answer) => result(dialect, answer, time_ms),
        }
    }
}

pub(in crate::message) fn user(dialect: Dialect, pieces: &[Piece], time_ms: i64) -> String {
    let blocks = match (pieces, dialect) {
        ([Piece::Text(text)], _) if dialect != Dialect::Pi => return build::user(dialect, text),
        _ => blocks(dialect, pieces, false),
    };
    match blocks.is_empty() {
        true => build::user(dialect, build::not_blank("")),
        false => build::input_with(dialect, "user", &pi_shape::list(blocks), time_ms),
    }
}

fn blocks(dialect: Dialect, pieces: &[Piece], is_in_result: bool) -> Vec<String> {
    let block = |piece: &Piece| match piece {
        Piece::Text(text) if text.trim().is_empty() => None,
        _ => Some(piece.block(dialect, is_in_result)),
    };
    pieces.iter().filter_map(block).collect()
}

impl Piece {
    /// An attachment that the dialect cannot hold is named.
    pub(in crate::message) fn block(&self, dialect: Dialect, is_in_result: bool) -> String {
        match self {
            Self::Text(text) => build::text_block(dialect, text),
            Self::Attachment(it) => {
                let block =
                    if is_in_result { it.block_in_result(dialect) } else { it.block(dialect) };
                block.unwrap_or_else(|| build::text_block(dialect, &it.note()))
            }
        }
    }
}

fn reply(dialect: Dialect, text: &str, calls: &[ToolCall], time_ms: i64) -> Vec<Written> {
    let text = if text.trim().is_empty() { "" } else { text };
    if text.is_empty() && calls.is_empty() {
        return Vec::new();
    }
    let named = |call: &ToolCall| ToolCall { name: tool_name(&call.name), ..call.clone() };
    let calls: Vec<_> = calls.iter().map(named).collect();
    let items = match dialect {
        Dialect::Pi => vec![pi_shape::assistant("", text, &calls, 0, time_ms)],
        _ => build::assistant(dialect, text, &calls),
    };
    // Where a response is split, each call is one of the last items.
    let (mut ids, count) = (calls.into_iter().map(|call| call.id), items.len());
    let each = if dialect.splits_responses() { 1 } else { usize::MAX };
    let written = items.into_iter().enumerate().map(|(index, json)| {
        let is_text = dialect.splits_responses() && count - index > ids.len();
        let call_ids = ids.by_ref().take(if is_text { 0 } else { each }).collect();
        Written { json, role: Role::Assistant, call_ids }
    });
    written.collect()
}

fn tool_name(name: &str) -> String {
    let name = if name.is_empty() { build::UNKNOWN_TOOL } else { name };
    name.chars().take(MOST_NAME_CHARACTERS).map(|it| if is_plain(it) { it } else { '_' }).collect()
}

fn result(dialect: Dialect, answer: &Answer, time_ms: i64) -> Vec<Written> {
    let Answer { call_id, tool, text, attached, is_error, .. } = answer;
    let call = ToolCall::new(call_id, tool_name(tool.as_deref().unwrap_or_default()), "{}");
    // OpenAI's chat takes only text in a result, and it may stand behind LangChain. The AI SDK takes
    // only text in an error.
    let only_text = matches!(dialect, Dialect::OpenaiChat | Dialect::Langchain)
        || (dialect == Dialect::AiSdk && *is_error);
    let text = if *is_error { build::error_text(dialect, text) } else { text.to_string() };
    let (mut lines, mut files) = (vec![text], Vec::new());
    for piece in attached {
        match piece {
            Piece::Text(text) => lines.push(text.clone()),
            Piece::Attachment(it) => {
                let crosses = it.block(dialect).is_some();
                lines.extend((only_text || !crosses).then(|| it.note()));
                files.extend(crosses.then(|| piece.clone()));
            }
        }
    }
    lines.retain(|line| !line.is_empty());
    let text = lines.join("\n");
    let json = if dialect == Dialect::Pi {
        let content =
            [pi_shape::text_block(&text)].into_iter().chain(blocks(dialect, &files, true));
        pi_shape::result(call_id, &call.name, &pi_shape::list(content), *is_error, time_ms)
    } else if files.is_empty() || only_text {
        build::result(dialect, &call, &text, *is_error)
    } else {
        files.insert(0, Piece::Text(text));
        let content = pi_shape::list(blocks(dialect, &files, true));
        build::result_with(dialect, &call, &content, *is_error)
    };
    let mut written =
        vec![Written { json, role: Role::ToolResult, call_ids: vec![call_id.clone()] }];
    if only_text && !files.is_empty() {
        let heading = format!("[turnstore: attached to the result of {}]", call.name);
        files.insert(0, Piece::Text(heading));
        written.extend(Neutral::Input(files).write(dialect, time_ms));
    }
    written
}
