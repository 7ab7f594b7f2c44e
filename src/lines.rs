//! Reading JSON Lines as people save them, in bounded memory.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use crate::error::{Error, ErrorCode, Result};
use crate::limits::MAX_REQUEST_BYTES;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(crate) struct Lines<R> {
    input: R,
    buffer: Vec<u8>,
    /// The number of the last line read, counting from 1.
    number: u64,
}

pub(crate) struct Line<'a> {
    pub number: u64,
    /// Without a byte-order mark or surrounding white space. An error if the line is too long.
    pub bytes: Result<&'a [u8]>,
}

pub(crate) fn trim(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes).trim_ascii()
}

pub(crate) fn text(bytes: &[u8]) -> Result<&str> {
    std::str::from_utf8(bytes)
        .map_err(|cause| Error::bad_request(format!("it is not UTF-8 text: {cause}")))
}

/// JSON, or the inside of one of its strings, with U+2028 and U+2029 escaped. JSON allows them, but
/// some programs that read lines take them for line ends.
pub(crate) fn without_separators(json: &str) -> Cow<'_, str> {
    let is_separator = |at: usize| json[at..].starts_with(['\u{2028}', '\u{2029}']);
    match memchr::memchr_iter(0xe2, json.as_bytes()).any(is_separator) {
        true => json.replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029").into(),
        false => json.into(),
    }
}

pub(crate) fn too_long() -> Error {
    Error::new(
        ErrorCode::TooLarge,
        format!("it is longer than the limit of {MAX_REQUEST_BYTES} bytes"),
    )
}

impl<R: BufRead> Lines<R> {
    pub(crate) fn new(input: R) -> Self {
        Self { input, buffer: Vec::new(), number: 0 }
    }

    /// The next line that is not blank.
    pub(crate) fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        let limit = MAX_REQUEST_BYTES + BYTE_ORDER_MARK.len() + b"\r\n".len();
        loop {
            self.buffer.clear();
            self.buffer.shrink_to(1 << 20);
            if (&mut self.input).take(limit as u64).read_until(b'\n', &mut self.buffer)? == 0 {
                return Ok(None);
            }
            self.number += 1;
            if self.buffer.len() == limit && !self.buffer.ends_with(b"\n") {
                self.input.skip_until(b'\n')?;
                return Ok(Some(Line { number: self.number, bytes: Err(too_long()) }));
            }
            if !trim(&self.buffer).is_empty() {
                return Ok(Some(Line { number: self.number, bytes: Ok(trim(&self.buffer)) }));
            }
        }
    }
}
