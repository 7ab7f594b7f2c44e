//! JSON strings and their escapes.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::{memchr, memchr_iter, memmem};

static ESCAPE: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new(b"\\u"));

/// `text` as a JSON string.
pub(in crate::message) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// The position after the closing quote of the string whose text starts at `from`.
pub(super) fn end(json: &[u8], from: usize) -> usize {
    let mut quotes = memchr_iter(b'"', &json[from..]).map(|offset| from + offset);
    quotes.find(|&at| !is_escaped(json, at)).map_or(json.len(), |at| at + 1)
}

fn is_escaped(json: &[u8], at: usize) -> bool {
    json[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

/// The text of what stands between the quotes of a valid JSON string.
pub(super) fn unescape(mut written: &str) -> Cow<'_, str> {
    let mut text = String::new();
    while let Some(at) = memchr(b'\\', written.as_bytes()) {
        text.reserve(written.len());
        text.push_str(&written[..at]);
        let (character, length) = escape(&written[at..]);
        text.push(character.unwrap_or(char::REPLACEMENT_CHARACTER));
        written = written.get(at + length..).unwrap_or_default();
    }
    if text.is_empty() { Cow::Borrowed(written) } else { Cow::Owned(text + written) }
}

/// The character for which the escape at the start of `written` stands (`None` for a lone
/// surrogate), and the escape's length.
pub(super) fn escape(written: &str) -> (Option<char>, usize) {
    let short = match written.as_bytes().get(1) {
        Some(b'n') => '\n',
        Some(b't') => '\t',
        Some(b'r') => '\r',
        Some(b'b') => '\u{8}',
        Some(b'f') => '\u{c}',
        Some(b'u') => {
            let units = [0, 6].into_iter().map_while(|at| code_unit(written.get(at..at + 6)?));
            let character = char::decode_utf16(units).next().and_then(Result::ok);
            return (character, 6 * character.map_or(1, char::len_utf16));
        }
        other => other.map_or('\\', |&byte| char::from(byte)),
    };
    (Some(short), 2)
}

fn code_unit(escape: &str) -> Option<u16> {
    u16::from_str_radix(escape.strip_prefix("\\u")?, 16).ok()
}

/// Replaces each escape of a lone surrogate by that of U+FFFD, and changes nothing else.
pub(crate) fn well_formed(json: &str) -> Cow<'_, str> {
    let mut mended = Cow::Borrowed(json);
    let mut read_to = 0;
    for at in ESCAPE.find_iter(json.as_bytes()) {
        let is_escape = || json.get(at..at + 6).and_then(code_unit).is_some();
        if at < read_to || is_escaped(json.as_bytes(), at) || !is_escape() {
            continue;
        }
        let (character, length) = escape(&json[at..]);
        read_to = at + length;
        if character.is_none() {
            mended.to_mut().replace_range(at..read_to, "\\ufffd");
        }
    }
    mended
}
