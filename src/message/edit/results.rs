//! Cuts the content of a message down: tool results, and input that is too large.

use std::borrow::Cow;

use crate::error::Result;
use crate::message::build::{ai_sdk_output, is_ai_sdk_error, not_blank};
use crate::message::exchange::Exchange;
use crate::message::json::{Document, Node, Patch, quote};
use crate::message::{Dialect, Role, langchain, pi_shape};

/// Replaces the content of each result (or the shell output) by the text at its index in
/// `texts`, if there is one, and drops bulk that the model does not read, such as pi's `details`.
pub(crate) fn replace_results(
    json: &str,
    dialect: Dialect,
    texts: &[Option<String>],
) -> Result<String> {
    let document = Document::parse(json)?;
    let message = document.root();
    let mut patch = Patch::default();
    for (result, text) in results(message, dialect).into_iter().zip(texts) {
        let Some(text) = text else { continue };
        match dialect {
            Dialect::Pi => {
                patch.set(result, "content", pi_shape::text_content(text));
                patch.drop_fields(result, |key, _| key == "details");
            }
            Dialect::OpenaiChat => patch.set(result, "content", quote(text)),
            Dialect::OpenaiResponses => replace_answer(&mut patch, result, text),
            Dialect::Anthropic => patch.set(result, "content", quote(not_blank(text))),
            Dialect::AiSdk => {
                let is_error = is_ai_sdk_error(&result.get("output").kind());
                patch.set(result, "output", ai_sdk_output(&quote(not_blank(text)), is_error));
            }
            Dialect::Langchain => {
                patch.set(result, "content", quote(not_blank(text)));
                patch.drop_fields(result, |key, _| key == "artifact");
            }
        }
    }
    let is_shell = dialect == Dialect::Pi && message.get("role").text() == "bashExecution";
    if let Some(Some(text)) = texts.first().filter(|_| is_shell) {
        patch.set(message, "output", quote(text));
    }
    Ok(patch.apply(json).into_owned())
}

/// A message without its results, which is the input that it holds. `None` if it holds none.
pub(crate) fn input_of(json: &str, dialect: Dialect) -> Result<Option<Cow<'_, str>>> {
    let document = Document::parse(json)?;
    let message = document.root();
    // Its message can hold approvals and no result.
    if dialect == Dialect::AiSdk && message.get("role").text() == "tool" {
        return Ok(None);
    }
    if results(message, dialect).is_empty() {
        return Ok(Some(json.into()));
    }
    let mut patch = Patch::default();
    let kept = patch.drop_items(message.get("content"), |block| block.kind() == "tool_result");
    Ok((dialect == Dialect::Anthropic && kept > 0).then(|| patch.apply(json)))
}

/// Replaces all the input in a message, or all of a reply, by `text`. `None` if it has no field for text.
pub(crate) fn replace_input(json: &str, dialect: Dialect, text: &str) -> Result<Option<String>> {
    let document = Document::parse(json)?;
    let (results, message) = (results(document.root(), dialect), dialect.body(document.root()));
    let Some(key) = ["content", "summary"].into_iter().find(|key| message.get(key).is_set()) else {
        return Ok(None);
    };
    let is_output =
        dialect == Dialect::OpenaiResponses && message.get("role").text() == "assistant";
    let is_list = !results.is_empty()
        || ((matches!(dialect, Dialect::Pi | Dialect::Langchain) || is_output)
            && message.get(key).is_array());
    let block = match is_output {
        true => format!(r#"{{"type":"output_text","text":{},"annotations":[]}}"#, quote(text)),
        false => pi_shape::text_block(text),
    };
    let blocks = results.iter().map(|it| it.raw().to_owned()).chain([block]);
    let mut patch = Patch::default();
    patch.set(message, key, if is_list { pi_shape::list(blocks) } else { quote(text) });
    patch.drop_fields(message, |key, _| key == "details");
    Ok(Some(patch.apply(json).into_owned()))
}

/// A pi message with the JSON `content` in place of its own.
pub(crate) fn replace_pi_content(json: &str, content: &str) -> Result<String> {
    let document = Document::parse(json)?;
    let (message, mut patch) = (document.root(), Patch::default());
    match &*message.get("role").text() {
        // These two roles take only a list.
        "assistant" | "toolResult" if content.starts_with('"') => {
            patch.set(message, "content", format!(r#"[{{"type":"text","text":{content}}}]"#));
        }
        "user" | "assistant" | "toolResult" | "custom" => {
            patch.set(message, "content", content.to_owned());
        }
        _ => {}
    }
    Ok(patch.apply(json).into_owned())
}

/// The object of each result in [`Parsed::results`](crate::message::Parsed::results).
pub(in crate::message) fn results(message: Node<'_>, dialect: Dialect) -> Vec<Node<'_>> {
    match (dialect, &*message.get("role").text()) {
        (Dialect::Pi, "toolResult") | (Dialect::OpenaiChat, "tool" | "function") => vec![message],
        (Dialect::OpenaiResponses, _) if Exchange::answered_by(message).is_some() => vec![message],
        (Dialect::Anthropic, "user") => {
            message.get("content").items().filter(|block| block.kind() == "tool_result").collect()
        }
        (Dialect::AiSdk, "tool") => {
            message.get("content").items().filter(|part| part.kind() == "tool-result").collect()
        }
        (Dialect::Langchain, _) if langchain::role(message) == Some(Role::ToolResult) => {
            vec![message.get("data")]
        }
        _ => Vec::new(),
    }
}

fn replace_answer(patch: &mut Patch, item: Node, text: &str) {
    // An approval that was granted has no content, and takes no reason.
    let Some(exchange) = Exchange::answered_by(item).filter(|_| !item.get("approve").is_true())
    else {
        return;
    };
    // Several commands become one, which ends as the first that failed did.
    let mut outcomes = item.get("output").items().map(|run| run.get("outcome"));
    let failure = outcomes.find(|&outcome| Exchange::is_failure(outcome));
    let outcome = failure.map_or(r#"{"type":"exit","exit_code":0}"#, Node::raw);
    let (key, content) = exchange.content(text, outcome);
    patch.set(item, key, content);
    // The Agents SDK can keep a second copy of a shell's output.
    patch.drop_fields(item, |key, _| key == "shell_output");
}
