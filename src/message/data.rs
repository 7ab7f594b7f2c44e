//! A tool's own data among blocks of content, such as a row or the hit of a search. No provider has
//! a block for it, so it is read and converted as JSON text.

use super::json::Node;
use super::langchain;

/// The words in the `type` of a block that holds a file or a document.
const FILE_WORDS: [&str; 9] =
    ["text", "image", "file", "audio", "video", "document", "screenshot", "media", "upload"];
/// The fields in which such a block has its content, or says where that is.
const FILE_KEYS: [&str; 15] = [
    "source",
    "source_type",
    "url",
    "image_url",
    "file_url",
    "base64",
    "data",
    "file_data",
    "image",
    "file",
    "input_audio",
    "file_id",
    "fileId",
    "file_uri",
    "text",
];
/// Shorter strings cost too little to matter, whatever they are.
const LEAST_ENCODED_BYTES: usize = 1000;

/// The JSON text that a block stands for, if it is data.
pub(super) fn text_of(block: Node) -> Option<String> {
    let is_wrapped = block.kind() == "json" && block.fields().count() == 2;
    is_data(block).then(|| if is_wrapped { block.get("json").or(block) } else { block }.compact())
}

pub(super) fn is_data(block: Node) -> bool {
    let is_known = match &*block.kind() {
        "tool_reference" | "refusal" => true,
        "custom" => block.get("providerOptions").is_set(),
        "search_result" => block.get("content").is_array(),
        "custom_tool_call_output" => block.get("output").is_set(),
        kind => {
            kind.split(['_', '-']).any(|word| FILE_WORDS.contains(&word))
                && FILE_KEYS.iter().any(|key| block.get(key).is_set())
        }
    };
    block.is_object() && !is_known && langchain::text_of(block).is_none() && !holds_file(block)
}

/// Whether a file is encoded in it. The document's depth limit bounds the recursion.
fn holds_file(value: Node) -> bool {
    let is_encoded = |key: Node, it: Node| {
        matches!(&*key.text(), "base64" | "blob" | "bytes" | "data")
            && it.is_string()
            && it.raw().len() >= LEAST_ENCODED_BYTES
            && !it.raw().contains([' ', '{'])
    };
    value.fields().any(|(key, it)| is_encoded(key, it) || holds_file(it))
        || value.items().any(holds_file)
}
