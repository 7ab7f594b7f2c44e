//! Naming the formats that are not read, so that a refusal says what the file is.

use crate::error::{Error, ErrorCode};
use crate::interop::fields::Fields;
use crate::lines;

/// How an SQLite database starts.
pub(super) const SQLITE: &[u8] = b"SQLite format 3\0";
const SAVE_AS_UTF8: &str = "UTF-16 or UTF-32 text (save it as UTF-8)";

fn refuse(what: &str) -> Error {
    let message = format!("it is {what}, not an agent's transcript");
    Error::new(ErrorCode::UnsupportedFormat, message)
}

/// A refusal, if the first bytes of a file show that it is of another format.
pub(super) fn by_start(start: &[u8]) -> Option<Error> {
    Some(refuse(match start {
        [0xff, 0xfe, b'{' | b'\r' | b'\n' | 0, 0, ..]
        | [0xfe, 0xff, 0, ..]
        | [0, 0, 0xfe, 0xff, ..]
        | [b'{', 0, b'"', 0, ..]
        | [0, b'{', 0, b'"', ..] => SAVE_AS_UTF8,
        [0x1f, 0x8b, ..] => "a gzip file (unpack it first)",
        [b'P', b'K', 3, 4, ..] => "a zip file (unpack it first)",
        [b'B', b'Z', b'h', ..] => "a bzip2 file (unpack it first)",
        [0xfd, b'7', b'z', b'X', b'Z', ..] => "an xz file (unpack it first)",
        _ if start.get(257..262) == Some(b"ustar") => "a tar file (unpack it first)",
        _ if start.starts_with(SQLITE) => "an SQLite database",
        _ if start.starts_with(b"%PDF") => "a PDF file",
        _ => return None,
    }))
}

/// The refusal for a file in whose first lines no header or message was found.
pub(super) fn refusal<'a>(opening: impl Iterator<Item = &'a [u8]>) -> Error {
    let opening: Vec<_> = opening.collect();
    let Some(first) = opening.first() else { return refuse("an empty or unreadable file") };
    let objects = opening.iter().filter_map(|line| Fields::parse(lines::text(line).ok()?).ok());
    let objects: Vec<_> = objects.collect();
    let any = |names: &[&str]| objects.iter().any(|fields| fields.has(names));
    refuse(if any(&["op"]) {
        "a file of requests (give it to `exec`)"
    } else if any(&["role"]) {
        "a list of bare messages (give them to `append`)"
    } else if first.contains(&b'\r') && first.starts_with(b"{") {
        "text whose lines end in a carriage return alone (save it with line feeds)"
    } else if objects.len() > 1 {
        "JSON Lines of another kind"
    } else if first.starts_with(b"{") || first.starts_with(b"[") {
        "a plain JSON document"
    } else if opening.iter().all(|line| lines::text(line).is_ok()) {
        "plain text"
    } else {
        "binary data"
    })
}
