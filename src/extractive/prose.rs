//! From Markdown, with whatever was pasted into it, to plain sentences.

use crate::message::{clip, estimate};
use crate::view::trim::excerpt::{is_unspaced, one_line, shorten};

/// No point is this long, so the rest of a sentence is never looked at.
const SENTENCE_TOKENS: u64 = 200;
/// Of a text with more blocks or sentences than this, the middle is passed over.
const MOST: usize = 400;

/// A paragraph, a list item, or a line that ends with a colon together with its list.
pub(super) struct Block {
    /// The last heading before it.
    pub heading: String,
    pub sentences: Vec<String>,
}

/// The prose of `text`. Code, tables and pasted output are left out.
pub(super) fn blocks(text: &str) -> Vec<Block> {
    let mut drafts: Vec<(String, String)> = Vec::new();
    let mut heading = String::new();
    let (mut fenced, mut wrapped) = (false, false);
    // The indentation from which an item belongs to the last draft.
    let mut list: Option<usize> = None;
    for raw in text.lines() {
        let line = raw.trim().trim_start_matches(['>', '\u{feff}']).trim_start();
        let is_fence =
            (line.starts_with("```") || line.starts_with("~~~")) && !line[3..].contains("```");
        fenced ^= is_fence;
        let follows_wrap = std::mem::take(&mut wrapped);
        if fenced || is_fence {
            list = None;
            continue;
        }
        if let Some(title) = title(line) {
            heading = plain(clip(title, 20));
            list = None;
            continue;
        }
        let item = item(line);
        let text = plain(item.unwrap_or(line));
        // An item may be no more than a path or a name.
        let is_written =
            if item.is_some() { text.contains(char::is_alphanumeric) } else { is_prose(&text) };
        if !is_written {
            continue;
        }
        let indent = raw.len() - raw.trim_start().len();
        wrapped = text.len() > 60 && !text.ends_with(is_stop);
        match drafts.last_mut() {
            Some((_, draft)) if item.is_some() && list.is_some_and(|from| indent >= from) => {
                if !draft.ends_with(|c| is_stop(c) || is_colon(c)) {
                    draft.push(';');
                }
                // A later "the second" or "option 2" refers to the number.
                if let Some((number, _)) =
                    line.split_once(['.', ')']).filter(|(n, _)| n.parse::<u8>().is_ok())
                {
                    append(draft, &format!("({number})"));
                }
                append(draft, &text);
            }
            Some((_, draft))
                if item.is_none() && follows_wrap && text.starts_with(char::is_lowercase) =>
            {
                append(draft, &text);
            }
            _ => {
                list =
                    text.ends_with(is_colon).then_some(if item.is_some() { indent + 1 } else { 0 });
                push_bounded(&mut drafts, (heading.clone(), text));
            }
        }
    }
    let block = |(heading, text): (String, String)| Block { heading, sentences: sentences(&text) };
    drafts.into_iter().map(block).collect()
}

/// Splits one line of plain text. A code span or a bracket is never split.
pub(super) fn sentences(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut add = |sentence: &str| {
        if sentence.contains(char::is_alphanumeric) {
            push_bounded(&mut found, shorten(sentence.trim(), SENTENCE_TOKENS));
        }
    };
    let (mut start, mut in_code, mut depth) = (0, false, 0usize);
    for (at, c) in text.char_indices() {
        let end = at + c.len_utf8();
        match c {
            '`' => in_code = !in_code,
            '(' | '「' | '（' => depth += 1,
            ')' | '」' | '）' => depth = depth.saturating_sub(1),
            _ => {}
        }
        // One that is never closed must not swallow the rest.
        let enclosed = (in_code || depth > 0) && at - start < 400;
        let spaced = !c.is_ascii() || text[end..].starts_with(' ');
        if is_stop(c) && spaced && !enclosed && !is_abbreviation(&text[start..end]) {
            add(&text[start..end]);
            (start, in_code, depth) = (end, false, 0);
        }
    }
    add(&text[start..]);
    found
}

/// The sentences as one line.
pub(super) fn join<S: AsRef<str>>(sentences: impl IntoIterator<Item = S>) -> String {
    let mut line = String::new();
    for sentence in sentences {
        if line.ends_with(|c: char| !is_stop(c) && !is_colon(c) && !matches!(c, ',' | ';' | '…'))
        {
            line.push(if line.ends_with(is_unspaced) { '。' } else { '.' });
        }
        append(&mut line, sentence.as_ref());
        if line.len() > 8 * SENTENCE_TOKENS as usize {
            break;
        }
    }
    line
}

/// `text` in at most `tokens`: its leading sentences or list items, or its leading words if those
/// say too little.
pub(super) fn fit(text: &str, tokens: u64) -> String {
    if clip(text, tokens).len() == text.len() {
        return text.to_owned();
    }
    // The token held back pays for an ellipsis.
    let head = clip(text, tokens.saturating_sub(1));
    let mut whole = sentences(head);
    whole.pop();
    let mut kept = join(whole);
    let item_end = head.rfind("; ").filter(|at| *at > kept.len().max(head.len() / 2));
    if let Some(items) = item_end.map(|at| &head[..at]).filter(|s| s.matches('`').count() % 2 == 0)
    {
        kept = format!("{items}; …");
    } else if text.strip_prefix(&kept).is_some_and(|rest| rest.starts_with(" (")) {
        // Half of a numbered list must not pass for all of it.
        kept.push_str(" …");
    }
    let says_enough = (tokens.div_ceil(3).max(1)..=tokens).contains(&estimate(&kept));
    if says_enough { kept } else { shorten(text, tokens) }
}

pub(super) fn is_question(sentence: &str) -> bool {
    sentence.ends_with(['?', '？', '؟'])
}

pub(super) fn is_colon(c: char) -> bool {
    matches!(c, ':' | '：')
}

fn is_stop(c: char) -> bool {
    matches!(c, '.' | '!' | '?' | '。' | '！' | '？' | '।' | '؟' | '۔' | '։' | '።' | '။')
}

fn is_abbreviation(sentence: &str) -> bool {
    ["e.g.", "i.e.", " etc.", " vs.", " cf.", "z.B.", ".."]
        .iter()
        .any(|end| sentence.ends_with(end))
}

fn append(line: &mut String, more: &str) {
    if !line.is_empty() && !line.ends_with(is_unspaced) {
        line.push(' ');
    }
    line.push_str(more);
}

/// Keeps the start and the end, which is where people say what they want.
fn push_bounded<T>(list: &mut Vec<T>, value: T) {
    if list.len() == MOST {
        list.drain(MOST / 2..MOST * 3 / 4);
    }
    list.push(value);
}

fn title(line: &str) -> Option<&str> {
    let hashed =
        line.strip_prefix('#').and_then(|rest| rest.trim_start_matches('#').strip_prefix(' '));
    let bold = line.strip_prefix("**").and_then(|rest| rest.strip_suffix("**"));
    hashed.or(bold
        .filter(|bold| bold.len() < 40 && !bold.contains("**") && !bold.ends_with([':', '.', '!'])))
}

fn item(line: &str) -> Option<&str> {
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = if unnumbered.len() < line.len() {
        unnumbered.strip_prefix(['.', ')'])?
    } else {
        line.strip_prefix(['-', '*', '+', '•'])?
    };
    let rest = rest.strip_prefix(' ')?;
    Some(rest.strip_prefix("[x] ").unwrap_or(rest))
}

/// Without emphasis, ticks and link targets. Code spans stay as they are.
fn plain(line: &str) -> String {
    let mut text = String::new();
    for (nth, part) in line.split('`').enumerate() {
        if nth > 0 {
            text.push('`');
        }
        if nth % 2 == 1 {
            text.push_str(part);
            continue;
        }
        // Two stars beside a slash are a glob.
        let part = if part.contains("**/") || part.contains("/**") {
            part.into()
        } else {
            part.replace("**", "")
        };
        let part = part.replace(['✅', '✓', '✨', '🎉', '\u{fe0f}'], "");
        let mut rest = part.as_str();
        while let Some((before, after)) = rest.split_once("](")
            && let Some((lead, label)) = before.rsplit_once('[')
            && let Some((_, after)) = after.split_once(')')
        {
            text.extend([lead, label]);
            rest = after;
        }
        text.push_str(rest);
    }
    one_line(&text)
}

/// Tells writing from code, tables, stack traces and terminal output.
fn is_prose(line: &str) -> bool {
    let line = clip(line, SENTENCE_TOKENS);
    let pasted = line.starts_with(['|', '{', '}', '<', '$', '➜', '│', '├', '└', '─'])
        || line.ends_with(['{', '}'])
        || line.ends_with(");")
        || line.starts_with("//")
        || line.starts_with("at ") && line.contains(':');
    let outside_code = || line.split('`').step_by(2).flat_map(str::chars);
    let symbols = outside_code().filter(|c| "{}[]<>=|\\\"$^;:".contains(*c)).count();
    // `node:fs:443` and `path: '/a/b'` have hardly a word in them.
    let is_word =
        |word: &&str| !word.trim_end_matches([':', '.']).contains(['/', ':', '(', '.', '\'']);
    let is_fragment = line.contains(['/', ':'])
        && !line.contains(|c| c == '`' || is_unspaced(c))
        && !line.ends_with(is_colon)
        && !line.contains("://")
        && line.split(' ').filter(is_word).count() < 2;
    !pasted
        && !is_fragment
        && line.contains(char::is_alphanumeric)
        && symbols <= 2 + outside_code().count() / 12
}
