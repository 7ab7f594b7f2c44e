//! Making text short and fit for one line, without cutting a word.

use crate::message::{clip, estimate};
use crate::view::calls::Target;

/// `text` on one line: single spaces, and no control characters or terminal colours.
pub(crate) fn one_line(text: &str) -> String {
    let mut line = String::new();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if c == '\u{1b}' && chars.next_if_eq(&'[').is_some() {
            chars.find(|c| !(' '..='?').contains(c));
        } else if !(c.is_whitespace() || c.is_control() || c == '\u{feff}') {
            line.push(c);
        } else if !line.is_empty() && !line.ends_with(' ') {
            line.push(' ');
        }
    }
    line.truncate(line.trim_end().len());
    line
}

/// Whether `c` is of a script that puts no spaces between words.
pub(crate) fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'
        | '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{ff00}'..='\u{ffef}'
        | '\u{20000}'..='\u{3ffff}')
}

/// `text` in at most `tokens`. If it has to be cut, it ends with a whole word and an ellipsis,
/// unless that would cost more than half of it.
pub(crate) fn shorten(text: &str, tokens: u64) -> String {
    if tokens == 0 || clip(text, tokens).len() == text.len() {
        return clip(text, tokens).to_owned();
    }
    // The token held back pays for the ellipsis and a closing backtick.
    let head = clip(text, tokens - 1);
    let late = |at: &usize| *at >= head.len() / 2;
    let end = if text[head.len()..].starts_with(' ') {
        None
    } else {
        (head.rfind([' ', '、', '，', '。']).filter(late))
            .or_else(|| head.rfind(|c: char| !c.is_alphanumeric()).filter(late))
    };
    let head =
        head[..end.unwrap_or(head.len())].trim_end_matches([' ', ',', ';', ':', '-', '(', '…']);
    match (head.matches('`').count() % 2, head.strip_suffix('`')) {
        (0, _) => format!("{head}…"),
        (_, Some(before)) => format!("{}…", before.trim_end()),
        (_, None) => format!("{head}…`"),
    }
}

/// A target in at most `tokens`: the end of a path, the start of anything else.
pub(crate) fn short_target(target: &Target, tokens: u64) -> String {
    match target {
        Target::Path(path) => short_path(path, tokens),
        Target::Command(command) => shorten(&one_line(clip(after_cd(command), 200)), tokens),
        Target::Query(query) => shorten(&one_line(clip(query, 200)), tokens),
    }
}

/// As many of a path's last components as fit in `tokens`.
pub(crate) fn short_path(path: &str, tokens: u64) -> String {
    let path = one_line(path);
    if estimate(&path) <= tokens {
        return path;
    }
    let tails = path.rmatch_indices(['/', '\\']).map(|(at, _)| format!("…{}", &path[at..]));
    let tail = tails.take_while(|tail| estimate(tail) <= tokens).last();
    tail.unwrap_or_else(|| shorten(path.rsplit(['/', '\\']).next().unwrap_or(&path), tokens))
}

/// Agents start most commands with the same change of folder, or with a comment.
pub(crate) fn after_cd(command: &str) -> &str {
    let mut command = command.trim_start();
    while let Some((_, rest)) = command.strip_prefix('#').and_then(|rest| rest.split_once('\n')) {
        command = rest.trim_start();
    }
    let rest = command.strip_prefix("cd ").and_then(|rest| rest.split_once("&&"));
    rest.map_or(command, |(_, rest)| rest)
}
