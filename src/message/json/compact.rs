//! A value as `JSON.stringify` writes it, so that its weight does not depend on who serialised it.

use std::collections::BTreeSet;

use memchr::memchr;

use super::{Node, string};

impl Node<'_> {
    /// As long as JavaScript's text, and the same but for the order of keys (which stay as
    /// written) and for lone surrogates (which become the escape of U+FFFD).
    pub fn compact(self) -> String {
        let mut out = String::with_capacity(self.raw().len());
        write_value(self, &mut out);
        out
    }
}

/// The document's depth limit bounds the recursion.
fn write_value(value: Node, out: &mut String) {
    if value.is_string() {
        write_string(value.raw(), out);
    } else if value.is_array() {
        out.push('[');
        for (index, item) in value.items().enumerate() {
            out.push_str(if index > 0 { "," } else { "" });
            write_value(item, out);
        }
        out.push(']');
    } else if value.is_object() {
        write_object(value, out);
    } else if let Some(number) = value.number() {
        write_number(number, out);
    } else {
        out.push_str(value.raw());
    }
}

fn write_object(object: Node, out: &mut String) {
    let mut last_first: Vec<_> = object.fields().collect();
    last_first.reverse();
    let mut seen = BTreeSet::new();
    last_first.retain(|(key, _)| seen.insert(key.text()));
    out.push('{');
    for (index, (key, value)) in last_first.into_iter().rev().enumerate() {
        out.push_str(if index > 0 { "," } else { "" });
        write_string(key.raw(), out);
        out.push(':');
        write_value(value, out);
    }
    out.push('}');
}

fn write_string(written: &str, out: &mut String) {
    let (mut copied, mut searched) = (0, 0);
    while let Some(offset) = memchr(b'\\', &written.as_bytes()[searched..]) {
        let at = searched + offset;
        let (character, length) = string::escape(&written[at..]);
        searched = at + length;
        if length == 2 && character != Some('/') {
            continue;
        }
        out.push_str(&written[copied..at]);
        copied = searched;
        match character {
            Some(needs_escape @ ('\0'..'\x20' | '"' | '\\')) => {
                let quoted = string::quote(needs_escape.encode_utf8(&mut [0; 4]));
                out.push_str(&quoted[1..quoted.len() - 1]);
            }
            Some(plain) => out.push(plain),
            None => out.push_str("\\ufffd"),
        }
    }
    out.push_str(&written[copied..]);
}

/// Both languages print the shortest digits that read back; they differ in when to use an exponent.
fn write_number(number: f64, out: &mut String) {
    match number.abs() {
        0.0 => out.push('0'),
        f64::INFINITY => out.push_str("null"),
        1e21.. => out.push_str(&format!("{number:e}").replace('e', "e+")),
        1e-6.. => out.push_str(&number.to_string()),
        _ => out.push_str(&format!("{number:e}")),
    }
}
