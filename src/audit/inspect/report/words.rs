//! Numbers, times and stored text, as the page shows them.

use serde::Serialize;

use crate::view::time;

/// With commas between the thousands.
pub(super) fn number(value: u64) -> String {
    match value {
        0..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// "1 token", "2 tokens".
pub(super) fn count(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

/// The name that a value has in JSON, with spaces for underscores.
pub(super) fn name(value: impl Serialize) -> String {
    serde_json::to_string(&value).unwrap_or_default().trim_matches('"').replace('_', " ")
}

pub(super) fn moment(ms: i64) -> String {
    time(ms).format("%Y-%m-%d %H:%M:%S").to_string()
}

pub(super) fn span(first_ms: i64, last_ms: i64) -> String {
    const FULL: &str = "%-d %b %Y, %H:%M";
    let (first, last) = (time(first_ms), time(last_ms));
    if first_ms / 60_000 == last_ms / 60_000 {
        return format!("{} UTC", first.format(FULL));
    }
    let end = if first.date_naive() == last.date_naive() { "%H:%M" } else { FULL };
    format!("{} to {} UTC", first.format(FULL), last.format(end))
}

/// Shows the characters that a browser would hide, or would reorder other text by.
pub(super) fn legible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        match c {
            '\n' | '\t' => shown.push(c),
            // Unicode's control pictures are in the order of the controls.
            '\0'..' ' => shown.extend(char::from_u32(0x2400 + u32::from(c))),
            '\u{7f}'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                shown.extend(c.escape_unicode());
            }
            _ => shown.push(c),
        }
    }
    shown
}

/// The start of `text`, on one line.
pub(super) fn opening(text: &str) -> String {
    const CHARS: usize = 140;
    let end = text.char_indices().nth(CHARS).map_or(text.len(), |(at, _)| at);
    let words: Vec<_> = text[..end].split_whitespace().collect();
    legible(&words.join(" ")) + if end < text.len() { "…" } else { "" }
}
