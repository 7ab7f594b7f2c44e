//! The points in what was said.

use std::collections::HashSet;

use super::cues::{Cue, Words};
use super::point::{Kind, Point};
use super::statements::{PASSAGE_TOKENS, is_filler, passage, statements};
use super::work::Work;
use super::{earlier, prose, rules};
use crate::message::build::SUMMARY_HEADING;
use crate::message::{Parsed, Role, estimate};
use crate::silence::NO_REPLY;
use crate::view::entry::BACKGROUND;
use crate::view::trim::excerpt::{one_line, shorten};

/// How `build::summary` opens a summary in the dialects that have no role for one.
const SUMMARY_OPENING: &str = SUMMARY_HEADING.trim_ascii_end();

/// The points of `messages`, in order. Empty only if they hold no words and no calls.
pub(super) fn points<'a>(messages: impl Iterator<Item = &'a Parsed>) -> Vec<Point> {
    let mut points = Vec::new();
    let mut work = Work::default();
    for message in messages.filter(|message| !message.excluded) {
        work.read(message, &mut points);
        let text = message.text.as_str();
        let before = points.len();
        match message.role {
            _ if is_compaction(message) || message.role_name == "branchSummary" => {
                points.extend(earlier::points(text.trim_start_matches(SUMMARY_OPENING)));
            }
            // It is the runtime's word, and will come again.
            _ if message.role_name == BACKGROUND => {}
            Role::User => user(text, &mut points),
            Role::ToolResult => {
                user(message.interjection.as_deref().unwrap_or_default(), &mut points)
            }
            Role::Assistant if message.calls.is_empty() => reply(spoken(text), &mut points),
            Role::Assistant => aside(spoken(text), &mut points),
            Role::Other | Role::System if message.shell.is_none() => {
                let sentences = prose::blocks(text).into_iter().flat_map(|block| block.sentences);
                points.extend(passage(Kind::Fact, sentences));
            }
            _ => {}
        }
        if points.len() == before {
            points.extend(bare_words(message));
        }
    }
    work.finish(&mut points);
    points
}

pub(super) fn is_compaction(message: &Parsed) -> bool {
    message.role_name == "compactionSummary" || message.text.starts_with(SUMMARY_OPENING)
}

fn spoken(text: &str) -> &str {
    text.trim_start().strip_prefix(NO_REPLY).filter(|rest| !rest.starts_with(' ')).unwrap_or(text)
}

/// The rules by themselves, and the rest as one request.
fn user(text: &str, points: &mut Vec<Point>) {
    // A prompt that allows for silence is a scheduler's, and will come again unchanged.
    let is_scheduled = text.contains(NO_REPLY);
    let lasting = if is_scheduled { HashSet::new() } else { rules::rules(text) };
    let (mut request, mut rules) = (Vec::new(), Vec::new());
    for sentence in prose::blocks(text).into_iter().flat_map(|block| block.sentences) {
        if lasting.contains(&sentence) {
            rules.push(Point::new(Kind::Rule, sentence));
        } else if !is_filler(&Words::of(&sentence), 1) && !is_slash_command(&sentence) {
            request.push(sentence);
        }
    }
    let mut seen = HashSet::new();
    request.retain(|sentence| seen.insert(sentence.clone()));
    // After a long paste, the question comes last.
    if request.len() > 4 && request.iter().map(|s| estimate(s)).sum::<u64>() > PASSAGE_TOKENS {
        request.drain(2..request.len() - 2);
    }
    let factor = if is_scheduled { 0.2 } else { 1.0 };
    points.extend(passage(Kind::Request, request).map(|point| point.scaled(factor)));
    points.append(&mut rules);
}

/// A final reply leads with its outcome, so later paragraphs count for less.
fn reply(text: &str, points: &mut Vec<Point>) {
    let mut nth = 0.0;
    for block in prose::blocks(text) {
        let mut said = Vec::new();
        let mut close = |said: &mut Vec<String>, points: &mut Vec<Point>| {
            if let Some(point) = passage(Kind::Report, said.drain(..)) {
                let is_pending = Words::of(&point.text).has(Cue::Pending);
                points.push(point.scaled(if is_pending { 1.2 } else { 1.2 / (1.0 + 0.5 * nth) }));
                nth += 1.0;
            }
        };
        for (sentence, words) in statements(block) {
            if words.is_decision() {
                close(&mut said, points);
                points.push(Point::new(Kind::Decision, sentence));
            } else if !words.has(Cue::Narration) || words.has(Cue::Reason) {
                said.push(sentence);
            }
        }
        close(&mut said, points);
    }
}

/// Words beside a call mostly announce it. Decisions and findings are the exceptions.
fn aside(text: &str, points: &mut Vec<Point>) {
    for (sentence, words) in prose::blocks(text).into_iter().flat_map(statements) {
        if words.is_decision() {
            points.push(Point::new(Kind::Decision, sentence));
        } else if (words.has(Cue::Reason) || words.has(Cue::Plan)) && words.count() > 4 {
            points.push(Point::new(Kind::Report, sentence).scaled(0.7));
        } else if !words.has(Cue::Narration) && !sentence.starts_with("Now ") && words.count() > 7 {
            points.push(Point::new(Kind::Report, sentence).scaled(0.35));
        }
    }
}

fn is_slash_command(sentence: &str) -> bool {
    sentence.strip_prefix('/').is_some_and(|name| name.chars().all(char::is_alphabetic))
}

/// The start of whatever words a message holds, for when no message has anything better.
fn bare_words(message: &Parsed) -> Option<Point> {
    let results = message.results.iter().map(|result| &result.text);
    let shell = message.shell.iter().flat_map(|shell| [&shell.command, &shell.output]);
    let mut texts = std::iter::once(&message.text).chain(results).chain(shell);
    let kind = match message.role {
        Role::User => Kind::Request,
        Role::Assistant => Kind::Report,
        _ => Kind::Fact,
    };
    let start = texts.find_map(|text| text.get(text.find(char::is_alphanumeric)?..))?;
    Some(Point::noise(kind, one_line(&shorten(start, PASSAGE_TOKENS))))
}
