//! What is left of a tool result, or of an input, once it is trimmed.

pub(crate) mod excerpt;
pub(crate) mod lines;
mod marks;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet, VecDeque};

use self::excerpt::{one_line, short_target, shorten};
use self::lines::{Class, Line};
use self::marks::OPENING;
pub(crate) use self::marks::{is_trimmed, mark};
use super::calls::{Target, target};
use crate::ids::Revision;
use crate::message::{ToolCall, clip, estimate};

/// Lines held for each class. No digest has room for more, and it bounds the memory used.
const LINES_PER_CLASS: usize = 200;
/// Lines quoted from each end before the outline has its turn.
const END_LINES: usize = 2;

/// A tool's result, and what is said of it when it is trimmed.
pub(crate) struct Output<'a> {
    pub call: Option<&'a ToolCall>,
    pub text: &'a str,
    pub is_error: bool,
    /// The estimate of the whole result, images included.
    pub size: u64,
    /// Where the original is.
    pub revision: Revision,
}

/// Says what a result was and quotes its telling lines, in at most `tokens`.
pub(crate) fn digest(output: &Output<'_>, tokens: u64) -> String {
    let (text, is_error) = (body(output.text), output.is_error);
    let target = output.call.and_then(target);
    let header = header(output, target.as_ref(), (tokens / 8).clamp(6, 30));
    let Some(mut left) = tokens.checked_sub(estimate(&header)) else {
        return shorten(&mark(output.revision), tokens);
    };
    let is_log = |path: &str| [".log", ".out", ".txt"].iter().any(|end| path.ends_with(end));
    let is_source = !is_error && matches!(&target, Some(Target::Path(path)) if !is_log(path));
    let lines = telling(text, is_source);
    let line_tokens = (left / lines.len().max(1) as u64).max(40).min(left.saturating_sub(1));
    let mut quoted = BTreeMap::new();
    for line in &lines {
        let text = format!("\n{}", shorten(&line.text, line_tokens));
        if let Some(rest) = left.checked_sub(estimate(&text)).filter(|_| line_tokens > 2) {
            left = rest;
            quoted.insert(line.number, text);
        }
    }
    std::iter::once(header).chain(quoted.into_values()).collect()
}

/// As much of a result as `tokens` hold, for a model that may still need to read it: its start and
/// its end word for word, and between them the telling lines of the rest.
pub(crate) fn abridged(output: &Output<'_>, tokens: u64) -> String {
    const TELLING_TOKENS: u64 = 200;
    const GAP: &str = "\n[…]\n";
    let text = body(output.text);
    let room = tokens.saturating_sub(TELLING_TOKENS + 2 * estimate(GAP) + 2);
    let (head, middle, tail) = split_ends(text, room);
    let digest = digest(&Output { text: middle, ..*output }, TELLING_TOKENS);
    match digest.split_once('\n') {
        _ if room < TELLING_TOKENS => self::digest(output, tokens),
        _ if middle.is_empty() => format!("{digest}\n{text}"),
        Some((header, telling)) => format!("{header}\n{head}{GAP}{telling}{GAP}{tail}"),
        None => format!("{digest}\n{head}{GAP}{tail}"),
    }
}

/// One short line that says what a result was: tool, target, size, and whether it failed.
pub(crate) fn placeholder(output: &Output<'_>) -> String {
    header(output, output.call.and_then(target).as_ref(), 10)
}

/// What is left of an input that is too large: the two ends of its text in about `tokens`, and a
/// mark that says what is missing. `None` if nothing would be.
pub(crate) fn ends(
    text: &str,
    attachments: u32,
    revision: Revision,
    tokens: u64,
) -> Option<String> {
    const MARK_TOKENS: u64 = 36;
    let (head, middle, tail) = split_ends(text, tokens.saturating_sub(MARK_TOKENS));
    let missing = [
        (estimate(middle), "tokens of text"),
        (attachments.into(), if attachments == 1 { "attachment" } else { "attachments" }),
    ];
    let missing: Vec<_> = missing
        .iter()
        .filter(|it| it.0 > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    let lacks = missing.join(" and ");
    let mark = format!(
        "{OPENING}this message was too large, and lacks {lacks} here; see revision {revision}]"
    );
    (!missing.is_empty()).then(|| format!("{head}\n{mark}\n{tail}").trim().to_owned())
}

/// The start, the middle and the end of `text`. The start and the end have about `tokens`.
pub(crate) fn split_ends(text: &str, tokens: u64) -> (&str, &str, &str) {
    let head = clip(text, if estimate(text) <= tokens { tokens } else { tokens - tokens / 3 });
    let rest = &text[head.len()..];
    let middle = clip(rest, estimate(rest).saturating_sub(tokens / 3));
    (head, middle, &rest[middle.len()..])
}

/// A result without the first line that an earlier trim gave it.
fn body(text: &str) -> &str {
    if is_trimmed(text) { text.split_once('\n').map_or("", |(_, rest)| rest) } else { text }
}

/// A call in a few words: its tool, then at most `target_tokens` of its target.
pub(crate) fn describe(tool: &str, target: Option<&Target>, target_tokens: u64) -> String {
    let tool = shorten(&one_line(clip(tool, 50)), 6);
    let tool = if tool.is_empty() { "tool" } else { &tool };
    match target {
        Some(target) => {
            format!("{tool} `{}`", short_target(target, target_tokens).replace('`', "'"))
        }
        None => tool.to_owned(),
    }
}

fn header(output: &Output<'_>, target: Option<&Target>, target_tokens: u64) -> String {
    let Output { call, is_error, size, revision, .. } = *output;
    let what = describe(call.map_or("tool result", |call| &call.name), target, target_tokens);
    let failed = if is_error { ", failed" } else { "" };
    let unit = if size == 1 { "token" } else { "tokens" };
    format!("{OPENING}{what}{failed}, {size} {unit}, revision {revision}]")
}

/// The lines worth quoting, best first, and no two of one shape.
fn telling(text: &str, is_source: bool) -> Vec<Line> {
    let mut classes: BTreeMap<Class, Vec<Line>> = BTreeMap::new();
    let mut shapes = HashSet::new();
    let (mut first, mut last) = (Vec::new(), VecDeque::new());
    for mut line in lines::read(text) {
        if first.len() < END_LINES {
            first.push(line.number);
        }
        if last.len() == END_LINES {
            last.pop_front();
        }
        last.push_back(line.clone());
        let class = line.class(is_source);
        match class {
            Class::Outline | Class::Member => line.abridge(),
            // A stray `else` or `import` would only use up the last tokens.
            Class::Plain if is_source && line.text.len() < 20 => continue,
            _ => {}
        }
        let held = classes.entry(class).or_default();
        // Totals differ only in their numbers, and those are the point.
        let shape = if class == Class::Total { line.text.clone() } else { line.shape() };
        if held.len() < LINES_PER_CLASS && shapes.insert(shape) {
            held.push(line);
        }
    }
    let mut ranked = Vec::new();
    for (class, mut held) in classes {
        if class == Class::Total {
            held.reverse();
        }
        for (nth, line) in held.into_iter().enumerate() {
            let end = first.iter().position(|number| *number == line.number);
            ranked.push((end.map_or(usize::MAX, end_rank).min(rank(class, nth)), line));
        }
    }
    // The very last line of a file may say that there is more to read; the others say little.
    let ends = last.into_iter().rev().take(if is_source { 1 } else { END_LINES });
    ranked.extend(ends.enumerate().map(|(nth, line)| (end_rank(nth), line)));
    ranked.sort_by_key(|(rank, line)| (*rank, line.number));
    let mut seen = HashSet::new();
    ranked.into_iter().map(|(_, line)| line).filter(|line| seen.insert(line.number)).collect()
}

/// When the `nth` line of a class has its turn. The classes interleave, so that a hundred errors
/// do not crowd out the total.
fn rank(class: Class, nth: usize) -> usize {
    let (start, step) = match class {
        Class::Diagnosis => (0, 4),
        Class::Total => (1, 5),
        Class::Failure => (3, 6),
        Class::Warning => (8, 10),
        Class::Outline => (10, 1),
        Class::Member => (30, 1),
        Class::Plain => (300, 1),
    };
    start + step * nth
}

fn end_rank(nth: usize) -> usize {
    2 + 20 * nth
}
