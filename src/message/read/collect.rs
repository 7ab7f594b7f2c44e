//! How a dialect's reader collects text, thinking and results into a [`Parsed`], block by block.

use crate::message::json::Node;
use crate::message::{Parsed, Role, ToolResult};

impl Parsed {
    pub(super) fn of(role: Role) -> Self {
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
    pub(super) fn push_text(&mut self, text: Node) {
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
    pub(super) fn push_str(&mut self, text: &str) {
        self.block_starts.push(self.text.len());
        self.text.push_str(text);
    }

    /// Adds the words with which a model refused, if there are any. They are text like any other.
    pub(super) fn push_refusal(&mut self, text: Node) {
        self.push_text(text);
        if !text.text().is_empty() {
            self.failure = Some(String::new());
        }
    }

    /// Adds thinking. Once it is signed or encrypted, its text may be only a digest, or nothing.
    pub(super) fn push_thinking(&mut self, text: &str, seal: Node) {
        let is_sealed = !matches!(seal.raw(), "" | "null" | "\"\"");
        self.thinking.push_str(text);
        self.reasons |= is_sealed || !text.is_empty();
        self.is_opaque |= is_sealed;
    }

    /// Reads `content` that is a string or a list of blocks.
    pub(super) fn push_content(&mut self, content: Node, push_block: fn(&mut Self, Node)) {
        self.push_text(content);
        for block in content.items() {
            push_block(self, block);
        }
    }

    /// Adds what is neither a text block nor a call, of a kind that may not exist yet: the strings
    /// in it that the model would read, and each attachment as an image, since the length of its
    /// encoding says little of its cost. The document's depth limit bounds the recursion.
    pub(super) fn push_other(&mut self, value: Node) {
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
    pub(super) fn push_result(
        &mut self,
        first_block: usize,
        call_id: Node,
        tool: Node,
        is_error: bool,
    ) {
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

    pub(super) fn last_result_loads_tools(&mut self) {
        self.loads_tools = true;
        if let Some(result) = self.results.last_mut() {
            result.loads_tools = true;
        }
    }

    /// Whether this is an assistant message in whose `content` there is nothing at all.
    pub(super) fn lacks_content(&self, content: Node) -> bool {
        self.role == Role::Assistant
            && self.text.is_empty()
            && self.calls.is_empty()
            && content.items().all(|block| matches!(&*block.kind(), "" | "text" | "output_text"))
    }
}

pub(super) fn push_openai_part(parsed: &mut Parsed, part: Node) {
    match &*part.kind() {
        "text" | "input_text" | "output_text" => parsed.push_text(part.get("text")),
        "refusal" => parsed.push_refusal(part.get("refusal")),
        _ => parsed.push_other(part),
    }
}
