//! Images, files and audio, as each dialect writes them.

use crate::message::json::{Node, quote};
use crate::message::{Dialect, clip, pi_shape};

/// The types that both Anthropic and OpenAI take. `image` alone is one whose type is not known.
const IMAGES: [&str; 5] = ["image/png", "image/jpeg", "image/gif", "image/webp", "image"];
const PDF: &str = "application/pdf";

#[derive(Clone, Debug)]
pub(crate) struct Attachment {
    /// The `type` of the block that it came in.
    kind: String,
    media_type: String,
    name: String,
    place: Place,
}

#[derive(Clone, Debug)]
enum Place {
    Base64(String),
    Address(String),
    /// The id of a file that was uploaded to OpenAI.
    Openai(String),
    /// Somewhere that no other dialect can point at, with its id if it has one.
    Elsewhere(String),
}

impl Attachment {
    /// Reads a block of any dialect that is not text. One that is not known can only be named.
    pub(super) fn of(block: Node) -> Self {
        let kind = block.kind();
        // Anthropic and OpenAI's chat nest what the others have in the block itself.
        let nested = ["source", "file", "input_audio", "image_url", "data"].map(|it| block.get(it));
        let inner = nested.into_iter().find(|it| it.is_object()).unwrap_or(block);
        let find = |keys: &[&str]| {
            let values = keys.iter().flat_map(|key| [inner.get(key), block.get(key)]);
            values.map(Node::text).find(|text| !text.is_empty()).unwrap_or_default().into_owned()
        };
        let mut media_type = find(&["media_type", "mediaType", "mime_type", "mimeType"]);
        let address = find(&["url", "image_url", "file_url"]);
        let is_data = address.is_empty();
        let given = if is_data { find(&["base64", "data", "file_data", "image"]) } else { address };
        let id = find(&["file_id", "fileId"]);
        let is_openai = kind.starts_with("input_") || block.get("file").is_object();
        let place = match given.strip_prefix("data:").and_then(|it| it.split_once(";base64,")) {
            Some((stated, data)) => {
                stated.split(';').next().unwrap_or_default().clone_into(&mut media_type);
                Place::Base64(data.to_owned())
            }
            None if given.starts_with("https://") || given.starts_with("http://") => {
                Place::Address(given)
            }
            None if given.is_empty() && is_openai && !id.is_empty() => Place::Openai(id),
            None if given.is_empty() => Place::Elsewhere(id),
            None if is_data && !given.contains(':') => Place::Base64(given),
            None => Place::Elsewhere(given),
        };
        let name = find(&["filename", "title", "tool_name"]);
        let is_image = kind.contains("image")
            || kind.contains("screenshot")
            || media_type.starts_with("image");
        if matches!(&*media_type, "" | "image" | "image/*") {
            let is_pdf = kind == "document"
                || name.ends_with(".pdf")
                || matches!(&place, Place::Address(url) if url.ends_with(".pdf"));
            let data = if let Place::Base64(data) = &place { data } else { "" };
            media_type = match sniffed(data) {
                Some(known) => known.to_owned(),
                _ if kind == "input_audio" => format!("audio/{}", find(&["format"])),
                _ if is_image => "image".to_owned(),
                _ if is_pdf => PDF.to_owned(),
                _ => String::new(),
            };
        }
        Self { kind: kind.into_owned(), media_type, name, place }
    }

    /// The text that stands for it where it cannot go.
    pub(super) fn note(&self) -> String {
        let place = match &self.place {
            Place::Base64(_) if self.media_type.contains('/') => &self.media_type,
            Place::Base64(_) => "",
            Place::Address(it) | Place::Openai(it) | Place::Elsewhere(it) => it,
        };
        let kind = if self.kind.is_empty() { "item" } else { &self.kind };
        let words = [kind, &self.name, place].map(|it| clip(it, 500));
        let words: Vec<_> = words.into_iter().filter(|it| !it.is_empty()).collect();
        format!("[{}]", words.join(" "))
    }

    /// Its block in a user's message or, where the dialect allows one, in a result. The frameworks
    /// get only what both Anthropic and OpenAI take from them.
    pub(super) fn block(&self, dialect: Dialect) -> Option<String> {
        let is_image = IMAGES.contains(&&*self.media_type);
        let is_usual = match &self.place {
            Place::Base64(_) if self.media_type == "image" => false,
            _ => is_image || self.media_type == PDF,
        };
        match (dialect, &self.place) {
            (_, Place::Elsewhere(_)) => None,
            (Dialect::Pi, Place::Base64(data)) if self.media_type.starts_with("image/") => {
                Some(pi_shape::image_block(&self.media_type, data))
            }
            (Dialect::Pi, _) => None,
            (Dialect::OpenaiChat, _) => self.for_chat(is_image, is_usual),
            (Dialect::OpenaiResponses, _) => self.for_responses(is_image, is_usual),
            _ if !is_usual => None,
            (Dialect::Anthropic, _) => self.for_anthropic(is_image),
            (Dialect::AiSdk, _) => self.for_ai_sdk(false),
            (Dialect::Langchain, _) => self.for_langchain(is_image),
        }
    }

    pub(super) fn block_in_result(&self, dialect: Dialect) -> Option<String> {
        let block = self.block(dialect)?;
        if dialect == Dialect::AiSdk { self.for_ai_sdk(true) } else { Some(block) }
    }

    /// Its address, which may hold its data, as JSON.
    fn url(&self) -> Option<String> {
        match &self.place {
            Place::Base64(data) => Some(quote(&format!("data:{};base64,{data}", self.media_type))),
            Place::Address(url) => Some(quote(url)),
            Place::Openai(_) | Place::Elsewhere(_) => None,
        }
    }

    /// OpenAI refuses a file without one.
    fn file_name(&self) -> String {
        quote(if self.name.is_empty() { "file.pdf" } else { &self.name })
    }

    /// The fields of a file, in both of OpenAI's APIs.
    fn openai_file(&self, is_usual: bool) -> Option<String> {
        match &self.place {
            Place::Openai(id) => Some(format!(r#""file_id":{}"#, quote(id))),
            Place::Base64(_) if is_usual => {
                Some(format!(r#""filename":{},"file_data":{}"#, self.file_name(), self.url()?))
            }
            _ => None,
        }
    }

    fn for_chat(&self, is_image: bool, is_usual: bool) -> Option<String> {
        let format = match &*self.media_type {
            "audio/wav" | "audio/x-wav" => Some("wav"),
            "audio/mp3" | "audio/mpeg" => Some("mp3"),
            _ => None,
        };
        Some(if let (Some(format), Place::Base64(data)) = (format, &self.place) {
            let audio = format!(r#"{{"data":{},"format":"{format}"}}"#, quote(data));
            format!(r#"{{"type":"input_audio","input_audio":{audio}}}"#)
        } else if is_image {
            let url = self.url().filter(|_| is_usual)?;
            format!(r#"{{"type":"image_url","image_url":{{"url":{url}}}}}"#)
        } else {
            format!(r#"{{"type":"file","file":{{{}}}}}"#, self.openai_file(is_usual)?)
        })
    }

    fn for_responses(&self, is_image: bool, is_usual: bool) -> Option<String> {
        Some(if is_image {
            let url = self.url().filter(|_| is_usual)?;
            format!(r#"{{"type":"input_image","image_url":{url},"detail":"auto"}}"#)
        } else if let (Place::Address(url), true) = (&self.place, is_usual) {
            format!(r#"{{"type":"input_file","file_url":{}}}"#, quote(url))
        } else {
            format!(r#"{{"type":"input_file",{}}}"#, self.openai_file(is_usual)?)
        })
    }

    fn for_anthropic(&self, is_image: bool) -> Option<String> {
        let source = match &self.place {
            Place::Base64(data) => {
                let (media_type, data) = (quote(&self.media_type), quote(data));
                format!(r#"{{"type":"base64","media_type":{media_type},"data":{data}}}"#)
            }
            _ => format!(r#"{{"type":"url","url":{}}}"#, self.url()?),
        };
        Some(match (is_image, self.name.is_empty()) {
            (true, _) => format!(r#"{{"type":"image","source":{source}}}"#),
            (false, true) => format!(r#"{{"type":"document","source":{source}}}"#),
            (false, false) => {
                format!(r#"{{"type":"document","source":{source},"title":{}}}"#, quote(&self.name))
            }
        })
    }

    fn for_ai_sdk(&self, is_in_result: bool) -> Option<String> {
        let (kind, key, value) = match (&self.place, is_in_result) {
            (Place::Base64(data), false) => ("file", "data", quote(data)),
            (Place::Base64(data), true) => {
                ("file", "data", format!(r#"{{"type":"data","data":{}}}"#, quote(data)))
            }
            (_, false) => ("file", "data", self.url()?),
            // The newer form wants a `URL` object, which JSON cannot hold.
            (_, true) => ("file-url", "url", self.url()?),
        };
        let name = match self.name.is_empty() {
            true => String::new(),
            false => format!(r#","filename":{}"#, quote(&self.name)),
        };
        let media_type = quote(&self.media_type);
        Some(format!(r#"{{"type":"{kind}","{key}":{value},"mediaType":{media_type}{name}}}"#))
    }

    fn for_langchain(&self, is_image: bool) -> Option<String> {
        let inline = |data| format!(r#""base64":{data},"mime_type":{}"#, quote(&self.media_type));
        Some(match (&self.place, is_image) {
            (Place::Base64(data), true) => format!(r#"{{"type":"image",{}}}"#, inline(quote(data))),
            (_, true) => format!(r#"{{"type":"image","url":{}}}"#, self.url()?),
            (Place::Base64(data), false) => {
                let (data, name) = (inline(quote(data)), self.file_name());
                format!(r#"{{"type":"file",{data},"filename":{name}}}"#)
            }
            _ => return None,
        })
    }
}

/// The type that a file's first bytes show, in base64.
fn sniffed(data: &str) -> Option<&'static str> {
    let starts =
        [("iVBORw", "image/png"), ("/9j/", "image/jpeg"), ("R0lGOD", "image/gif"), ("JVBERi", PDF)];
    let is_webp = data.starts_with("UklGR") && data.get(12..16) == Some("RUJQ");
    let known = starts.into_iter().find(|(start, _)| data.starts_with(start)).map(|it| it.1);
    known.or(is_webp.then_some("image/webp"))
}
