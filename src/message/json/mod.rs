//! JSON read in place, as JavaScript reads it.
//!
//! `serde_json` checks the syntax, but its values will not do for messages: they refuse lone
//! surrogates and huge numbers, copy image data, and forget where each value stood. A [`Document`]
//! is only a list of positions in the text, so reading copies nothing and an edit can leave every
//! other byte alone.

mod compact;
mod patch;
mod string;

use std::borrow::Cow;
use std::ops::Range;

use serde::de::IgnoredAny;

pub(super) use patch::Patch;
pub(super) use string::quote;
pub(crate) use string::well_formed;

use crate::error::{Error, ErrorCode, Result};
use crate::limits::MAX_JSON_DEPTH;

#[cfg(test)]
thread_local! {
    /// How many bytes this thread has read as documents.
    pub(crate) static BYTES_READ: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

/// Where a key or a value stands in the text.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
    /// The index of the first span that is not inside this one.
    after: u32,
}

/// Valid JSON text, with the position of each key and value in the order they were written.
pub(crate) struct Document<'a> {
    text: &'a str,
    spans: Vec<Span>,
    depth: usize,
    /// Almost never true, which lets a lookup compare keys as they are written.
    has_escaped_key: bool,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        Self::parse_within(text, usize::MAX)
    }

    /// Refuses one with more than `most` keys and values inside it.
    pub fn parse_within(text: &'a str, most: usize) -> Result<Self> {
        serde_json::from_str::<IgnoredAny>(text)
            .map_err(|cause| Error::bad_request(format!("not valid JSON: {cause}")))?;
        Self::unchecked(text, most)
    }

    /// For a message from the log, whose syntax was checked when it was appended. Any other text
    /// gives a document that means nothing.
    pub fn stored(text: &'a str) -> Result<Self> {
        Self::unchecked(text, usize::MAX)
    }

    fn unchecked(text: &'a str, most: usize) -> Result<Self> {
        if u32::try_from(text.len()).is_err() {
            return Err(Error::new(ErrorCode::TooLarge, "the JSON is longer than 4 GiB"));
        }
        #[cfg(test)]
        BYTES_READ.set(BYTES_READ.get() + text.len());
        let mut document =
            Self { text, spans: Vec::with_capacity(64), depth: 0, has_escaped_key: false };
        document.index(most)?;
        Ok(document)
    }

    fn index(&mut self, most: usize) -> Result<()> {
        let bytes = self.text.as_bytes();
        let mut open = Vec::with_capacity(8);
        let mut at = 0;
        while let Some(&byte) = bytes.get(at) {
            let start = at;
            at += 1;
            match byte {
                b' ' | b'\t' | b'\n' | b'\r' | b',' => continue,
                b':' => {
                    let key = self.node(self.spans.len().wrapping_sub(1)).raw();
                    self.has_escaped_key |= key.bytes().any(|byte| byte == b'\\');
                    continue;
                }
                b'}' | b']' => {
                    let after = self.spans.len() as u32;
                    if let Some(index) = open.pop() {
                        let span: &mut Span = &mut self.spans[index];
                        (span.end, span.after) = (at as u32, after);
                    }
                    continue;
                }
                b'{' | b'[' => {
                    open.push(self.spans.len());
                    self.depth = self.depth.max(open.len());
                    if self.depth > MAX_JSON_DEPTH {
                        let cause = format!(
                            "the JSON nests more than {MAX_JSON_DEPTH} deep at byte {start}"
                        );
                        return Err(Error::new(ErrorCode::TooLarge, cause));
                    }
                }
                b'"' => at = string::end(bytes, at),
                _ => {
                    let in_word = |byte: &&u8| **byte > b' ' && !b",]}".contains(byte);
                    at += bytes[at..].iter().take_while(in_word).count();
                }
            }
            if self.spans.len() > most {
                let cause = format!("the JSON holds more than the limit of {most} keys and values");
                return Err(Error::new(ErrorCode::TooLarge, cause));
            }
            let after = self.spans.len() as u32 + 1;
            self.spans.push(Span { start: start as u32, end: at as u32, after });
        }
        Ok(())
    }

    pub fn root(&self) -> Node<'_> {
        self.node(0)
    }

    /// How deep its arrays and objects nest.
    pub fn depth(&self) -> usize {
        self.depth
    }

    fn node(&self, index: usize) -> Node<'_> {
        Node { document: self, index }
    }
}

/// A value, or the lack of one. Asking for the wrong type gives nothing rather than an error,
/// because in real messages any field may be missing or odd.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    document: &'a Document<'a>,
    index: usize,
}

impl<'a> Node<'a> {
    /// Where it stands in the document's text.
    pub fn range(self) -> Range<usize> {
        let span = self.document.spans.get(self.index);
        span.map_or(0..0, |span| span.start as usize..span.end as usize)
    }

    /// Its JSON as written; empty if it is missing.
    pub fn raw(self) -> &'a str {
        &self.document.text[self.range()]
    }

    /// Whether it is there and is not `null`.
    pub fn is_set(self) -> bool {
        !matches!(self.raw(), "" | "null")
    }

    pub fn is_true(self) -> bool {
        self.raw() == "true"
    }

    fn first_byte(self) -> Option<u8> {
        let span = self.document.spans.get(self.index)?;
        self.document.text.as_bytes().get(span.start as usize).copied()
    }

    pub fn is_object(self) -> bool {
        self.first_byte() == Some(b'{')
    }

    pub fn is_array(self) -> bool {
        self.first_byte() == Some(b'[')
    }

    pub fn is_string(self) -> bool {
        self.first_byte() == Some(b'"')
    }

    /// Itself if it is set, or else `other`.
    pub fn or(self, other: Self) -> Self {
        if self.is_set() { self } else { other }
    }

    /// Infinite if it is too large for a double.
    pub fn number(self) -> Option<f64> {
        self.first_byte().and_then(|_| self.raw().parse().ok())
    }

    /// Whether it is a number other than 0.
    pub fn is_nonzero(self) -> bool {
        self.number().is_some_and(|number| number != 0.0)
    }

    /// A string's text, with U+FFFD for each lone surrogate; empty for any other value.
    pub fn text(self) -> Cow<'a, str> {
        string::unescape(self.between_quotes())
    }

    /// Whether its text is nothing but white space.
    pub fn is_blank(self) -> bool {
        let start = self.between_quotes().trim_start();
        (start.is_empty() || start.starts_with('\\')) && self.text().trim().is_empty()
    }

    fn between_quotes(self) -> &'a str {
        self.raw().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default()
    }

    /// The text of its `type` field.
    pub fn kind(self) -> Cow<'a, str> {
        self.get("type").text()
    }

    /// An object's field. Of several with one key, the last counts.
    pub fn get(self, key: &str) -> Self {
        let Document { text, spans, has_escaped_key, .. } = self.document;
        let is_key = |(name, _): &(Self, Self)| {
            let Span { start, end, .. } = spans[name.index];
            match has_escaped_key {
                true => name.text() == key,
                false => {
                    (end - start) as usize == key.len() + 2
                        && text.as_bytes()[start as usize + 1..end as usize - 1] == *key.as_bytes()
                }
            }
        };
        self.fields()
            .filter(is_key)
            .last()
            .map_or(self.document.node(usize::MAX), |(_, value)| value)
    }

    /// An object's keys and values, repeated keys included.
    pub fn fields(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.children(self.is_object());
        std::iter::from_fn(move || children.next().zip(children.next()))
    }

    /// An array's items.
    pub fn items(self) -> impl Iterator<Item = Self> {
        self.children(self.is_array())
    }

    fn children(self, wanted: bool) -> impl Iterator<Item = Self> {
        let spans = &self.document.spans;
        let (mut next, end) =
            if wanted { (self.index + 1, spans[self.index].after as usize) } else { (0, 0) };
        std::iter::from_fn(move || {
            let child = (next < end).then(|| self.document.node(next))?;
            next = spans[next].after as usize;
            Some(child)
        })
    }
}
