//! Putting values into words for people. Stored text never reaches a terminal as it is.

use serde::Serialize;

fn escape(text: &str, keep: impl Fn(char) -> bool) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        // The second group reorders the text around it.
        if (c.is_control() && !keep(c))
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// `text` on one line, with nothing that a terminal would act on.
pub fn harmless(text: &str) -> String {
    escape(text, |_| false)
}

/// Like [`harmless`], but it keeps line feeds and tabs.
pub fn harmless_lines(text: &str) -> String {
    escape(text, |c| matches!(c, '\n' | '\t'))
}

/// The start of `text`, harmless and on one line.
pub fn preview(text: &str, most: usize) -> String {
    let mut words =
        text.split_whitespace().flat_map(|word| [" ", word]).skip(1).flat_map(str::chars);
    let start: String = words.by_ref().take(most).collect();
    harmless(&start) + if words.next().is_some() { "…" } else { "" }
}

/// `text` as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-./:@=+,".contains(c);
    match harmless(text) {
        word if !word.is_empty() && word.chars().all(is_plain) => word,
        word => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// `value` with commas between the thousands.
pub fn number(value: u64) -> String {
    indicatif::HumanCount(value).to_string()
}

/// "1 flush", "2 flushes".
pub fn count(value: u64, one: &str, many: &str) -> String {
    format!("{} {}", number(value), if value == 1 { one } else { many })
}

/// The name that a value has in JSON, with spaces for underscores. Empty for `None`.
pub fn word(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().replace('_', " ")
}
