//! A tool result as a user's message, for when it has no call to stand with.

use super::results::results;
use crate::message::json::{Document, Node};
use crate::message::neutral::{self, Piece};
use crate::message::{Dialect, build, pi_shape};

/// A user's message that says `text`, and holds the attachments of the result at `position`. One
/// that a user's message cannot hold is named.
pub(crate) fn with_attachments(
    json: &str,
    dialect: Dialect,
    position: usize,
    text: &str,
) -> String {
    const HELD: [&str; 7] =
        ["image", "document", "search_result", "input_image", "input_file", "image_url", "file"];
    let text_block = |text: &str| build::text_block(dialect, text);
    let held = |block: Node| match &*block.kind() {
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
        kind => Some(text_block(&format!("[{kind}]"))),
    };
    let document = Document::parse(json).ok();
    let result =
        document.as_ref().and_then(|it| results(it.root(), dialect).get(position).copied());
    // The AI SDK's results have parts that its user messages do not.
    if let (Dialect::AiSdk, Some(result)) = (dialect, result) {
        let mut pieces = neutral::attachments(result, dialect);
        pieces.insert(0, Piece::Text(text.to_owned()));
        return neutral::user(dialect, &pieces, 0);
    }
    let content = result.map(|it| it.get("content").or(it.get("output")));
    let attachments: Vec<_> =
        content.into_iter().flat_map(|it| it.items().chain([it])).filter_map(held).collect();
    if attachments.is_empty() {
        return build::user(dialect, text);
    }
    let content = pi_shape::list([text_block(text)].into_iter().chain(attachments));
    build::input_with(dialect, "user", &content, 0)
}
