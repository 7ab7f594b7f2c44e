//! From a message of any dialect to the neutral form.

use super::attachment::Attachment;
use super::said::{Answer, Neutral, Piece};
use crate::error::Result;
use crate::message::build::SUMMARY_HEADING;
use crate::message::edit::results;
use crate::message::exchange::{BLANK_SCREENSHOT, Exchange};
use crate::message::json::{Document, Node};
use crate::message::{Dialect, Parsed, Role, data, langchain, read as reading};

/// What a message says that another provider can take: nothing, one thing, or several results and
/// then the user's own words. `role` is the one that it was appended with.
pub(crate) fn read(json: &str, dialect: Dialect, role: Role) -> Result<Vec<Neutral>> {
    let document = Document::stored(json)?;
    let message = document.root();
    if dialect == Dialect::OpenaiResponses {
        // The provider runs what is approved there, and such items are only about its own state.
        let exchange = Exchange::asked_by(message).or_else(|| Exchange::answered_by(message));
        if exchange == Some(Exchange::Approval) || role == Role::Other {
            return Ok(Vec::new());
        }
    }
    let mut parsed = reading::read(message, dialect)?;
    if parsed.role == Role::Assistant {
        // They are void: see `form::pi_parts`.
        if dialect == Dialect::Pi && parsed.failure.is_some() {
            parsed.calls.clear();
        }
        parsed.text = in_paragraphs(&parsed.text, dialect.body(message).get("content"));
        for more in made_beside_text(dialect.body(message)) {
            let gap = if parsed.text.is_empty() { "" } else { "\n\n" };
            parsed.text.extend([gap, &more]);
        }
    }
    Ok(of_parsed(message, dialect, parsed))
}

/// A reply's `text`, with a blank line where its `content` has something else between two blocks of
/// it. Neighbouring blocks stay joined, since a citation parts them in the middle of a sentence.
fn in_paragraphs(mut text: &str, content: Node) -> String {
    let (mut parted, mut is_apart) = (String::with_capacity(text.len()), false);
    for block in content.items().map(langchain::unwrapped) {
        let Some(own) = langchain::text_of(block).map(Node::text) else {
            is_apart = !parted.is_empty();
            continue;
        };
        let Some(rest) = text.strip_prefix(&*own).filter(|_| !own.is_empty()) else { continue };
        let has_gap = parted.ends_with('\n') || own.starts_with('\n');
        parted.extend([if is_apart && !has_gap { "\n\n" } else { "" }, &own]);
        (text, is_apart) = (rest, false);
    }
    parted + text
}

fn of_parsed(message: Node, dialect: Dialect, parsed: Parsed) -> Vec<Neutral> {
    let Parsed { role, role_name, text, calls, shell, .. } = parsed;
    let content = dialect.body(message).get("content");
    let words = |text| vec![Neutral::Input(vec![Piece::Text(text)])];
    match (role, shell) {
        (_, Some(shell)) => words(format!("$ {}\n{}", shell.command, shell.output)),
        (Role::Other, _) if role_name.ends_with("Summary") => {
            words(format!("{SUMMARY_HEADING}{text}"))
        }
        (Role::User | Role::Other, _) => vec![Neutral::Input(pieces(content))],
        (Role::System, _) => {
            let texts: Vec<_> = content.items().filter_map(langchain::text_of).collect();
            let joined = texts.into_iter().map(Node::text).collect::<Vec<_>>().join("\n");
            vec![Neutral::System(if content.is_array() { joined } else { text })]
        }
        (Role::Assistant, _) => vec![Neutral::Reply { text, calls }],
        (Role::ToolResult, _) => {
            let both = results(message, dialect).into_iter().zip(parsed.results);
            let answers = both.map(|(object, result)| {
                Neutral::Result(Answer {
                    call_id: result.call_id,
                    tool: result.tool,
                    text: result.text,
                    attached: attachments(object, dialect),
                    is_error: result.is_error,
                    is_interim: object.get("status").text() == "running",
                })
            });
            let beside = (dialect == Dialect::Anthropic).then(|| pieces(content));
            answers.chain(beside.filter(|it| !it.is_empty()).map(Neutral::Input)).collect()
        }
    }
}

/// What a result holds beside its text.
pub(in crate::message) fn attachments(result: Node, dialect: Dialect) -> Vec<Piece> {
    let output = result.get("output");
    let content = match dialect {
        Dialect::AiSdk if output.kind() == "content" => output.get("value"),
        Dialect::AiSdk => return Vec::new(),
        // Its list is all in its text.
        _ if Exchange::answered_by(result) == Some(Exchange::Shell) => return Vec::new(),
        _ => result.get("content").or(output),
    };
    let is_attached = |block: &Node| {
        block.is_object()
            && langchain::text_of(*block).is_none()
            && block.get("image_url").text() != BLANK_SCREENSHOT
            // LangChain's data is in the result's text.
            && !(dialect == Dialect::Langchain && data::is_data(*block))
    };
    let blocks = content.items().chain([content]).map(langchain::unwrapped);
    blocks.filter(is_attached).map(piece).collect()
}

/// A user's content, apart from tool results.
fn pieces(content: Node) -> Vec<Piece> {
    let blocks = content.items().filter(|block| block.kind() != "tool_result");
    blocks.chain(content.is_string().then_some(content)).map(piece).collect()
}

pub(in crate::message) fn piece(block: Node) -> Piece {
    let block = langchain::unwrapped(block);
    if let Some(text) = langchain::text_of(block) {
        return Piece::Text(text.text().into_owned());
    }
    if let Some(json) = data::text_of(block) {
        return Piece::Text(json);
    }
    match text_inside(block) {
        Some(text) => Piece::Text(format!("{}\n{text}", heading(block))),
        None => Piece::Attachment(Attachment::of(block)),
    }
}

fn heading(block: Node) -> String {
    let words = ["type", "title", "filename", "source"].map(|key| block.get(key).text());
    format!("[{}]", words.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" "))
}

/// The text of a document or a search result that is nothing but text.
fn text_inside(block: Node) -> Option<String> {
    let inner = block.get("source").or(block.get("data"));
    let plain = match &*inner.kind() {
        "text" => inner.get("text").or(inner.get("data")),
        "content" => inner.get("content"),
        _ => block.get("text").or(block.get("content")).or(block.get("output")),
    };
    let line = |it: Node| match langchain::text_of(it) {
        Some(text) => text.text().into_owned(),
        None => data::text_of(it).unwrap_or_else(|| Attachment::of(it).note()),
    };
    let lines: Vec<_> = plain.items().chain(plain.is_string().then_some(plain)).map(line).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// What a reply holds beside text and calls: the names of the files that the model made, what it
/// said aloud, and the provider's own summary of what came before.
fn made_beside_text(reply: Node) -> Vec<String> {
    let blocks = reply.get("content").items().map(langchain::unwrapped).chain([reply]);
    let made = blocks.filter_map(|block| match &*block.kind() {
        "image" | "image_url" | "file" | "audio" | "video" | "image_generation_call" => {
            Some(Attachment::of(block).note())
        }
        "compaction" if block.get("content").is_string() => {
            Some(format!("{SUMMARY_HEADING}{}", block.get("content").text()))
        }
        _ => None,
    });
    made.chain(reply.get("audio").is_set().then(|| "[audio]".to_owned())).collect()
}
