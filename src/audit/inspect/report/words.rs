//! Numbers, times and stored text, as the page shows them.

use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory};
use icu_properties::{CodePointMapData, CodePointSetData};
use serde::Serialize;

use crate::ids::Revision;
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

pub(super) fn range(first: Revision, last: Revision) -> String {
    if first == last { format!("#{first}") } else { format!("#{first}–{last}") }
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

fn is_hidden(c: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
    let category = CodePointMapData::<GeneralCategory>::new().get(c);
    matches!(category, Control | Format | LineSeparator | ParagraphSeparator)
        || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
}

/// The ASCII character that a Unicode tag stands for. A model reads it, and a person sees nothing.
fn untagged(c: char) -> Option<char> {
    char::from_u32(u32::from(c).checked_sub(0xe0000)?).filter(|it| matches!(it, ' '..='~'))
}

/// Shows the characters that a browser would hide, or would reorder other text by.
pub(super) fn legible(text: &str) -> String {
    let (mut shown, text) = (String::with_capacity(text.len()), text.replace("\r\n", "\n"));
    let mut rest = text.chars().peekable();
    while let Some(c) = rest.next() {
        // Emoji and some scripts are shaped by these. Only one of each may follow a character.
        let shapes = |before: char| match c {
            '\u{200c}' | '\u{200d}' => {
                !before.is_ascii() && (before == '\u{fe0f}' || !is_hidden(before))
            }
            '\u{fe0e}' | '\u{fe0f}' => !before.is_ascii() && !is_hidden(before),
            _ => false,
        };
        match c {
            '\n' | '\t' | ' '..='~' => shown.push(c),
            // Unicode's control pictures are in the order of the controls.
            '\0'..' ' => shown.extend(char::from_u32(0x2400 + u32::from(c))),
            _ if !is_hidden(c) || shown.chars().next_back().is_some_and(shapes) => shown.push(c),
            _ if untagged(c).is_some() => {
                let more = std::iter::from_fn(|| rest.next_if(|it| untagged(*it).is_some()));
                let said: String = [c].into_iter().chain(more).filter_map(untagged).collect();
                shown += &format!("⟦hidden in Unicode tags from {}: {said}⟧", c.escape_unicode());
            }
            _ => shown.extend(c.escape_unicode()),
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
