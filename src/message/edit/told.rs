//! A tool result as a user's message, for when it has no call to stand with.

use super::results::results;
use crate::message::json::{Document, Node};
use crate::message::neutral::{self, Piece};
use crate::message::{Dialect, build, data, langchain, pi_shape, read};

/// For each result of a stored message, a user's message that names its call and tells it.
pub(crate) fn told(json: &str, dialect: Dialect) -> Vec<String> {
    // The writer accepted this JSON, so only a forged log could fail here.
    let Ok(document) = Document::stored(json) else { return Vec::new() };
    let parsed = read::read(document.root(), dialect).unwrap_or_default();
    let both = results(document.root(), dialect).into_iter().zip(parsed.results);
    both.map(|(object, result)| {
        let what = if result.is_error { "an error" } else { "a result" };
        let (id, text) = (&result.call_id, &result.text);
        let text = format!("[turnstore: {what} of the earlier tool call {id}]\n{text}");
        with_attachments(object, dialect, &text)
    })
    .collect()
}

/// A user's message that says `text`, and holds the attachments of `result`. One that a user's
/// message cannot hold is named.
///
/// The dialect stays the same, so the blocks are copied. Going through the neutral form would lose
/// what only this provider knows, such as the id of an uploaded file.
fn with_attachments(result: Node, dialect: Dialect, text: &str) -> String {
    const HELD: [&str; 7] =
        ["image", "document", "search_result", "input_image", "input_file", "image_url", "file"];
    let text_block = |text: &str| build::text_block(dialect, text);
    let held = |block: Node| match &*block.kind() {
        // LangChain's data is in the result's text.
        _ if dialect == Dialect::Langchain && data::is_data(langchain::unwrapped(block)) => None,
        "" | "text" | "input_text" | "output_text" => None,
        "computer_screenshot" if block.get("image_url").is_string() => Some(format!(
            r#"{{"type":"input_image","image_url":{}}}"#,
            block.get("image_url").raw()
        )),
        kind if HELD.contains(&kind) => {
            let fields = block.fields().filter(|(key, _)| key.text() != "cache_control");
            let fields: Vec<_> =
                fields.map(|(key, it)| format!("{}:{}", key.raw(), it.raw())).collect();
            Some(format!("{{{}}}", fields.join(",")))
        }
        kind => Some(text_block(&data::text_of(block).unwrap_or_else(|| format!("[{kind}]")))),
    };
    // The AI SDK's results have parts that its user messages do not.
    if dialect == Dialect::AiSdk {
        let mut pieces = neutral::attachments(result, dialect);
        pieces.insert(0, Piece::Text(text.to_owned()));
        return neutral::user(dialect, &pieces, 0);
    }
    let content = result.get("content").or(result.get("output"));
    let attachments: Vec<_> = content.items().chain([content]).filter_map(held).collect();
    if attachments.is_empty() {
        return build::user(dialect, text);
    }
    let content = pi_shape::list([text_block(text)].into_iter().chain(attachments));
    build::input_with(dialect, "user", &content, 0)
}
