//! The points in what was done: errors and their fixes, commits, files.

use std::collections::{HashMap, HashSet};

use super::cues::{Cue, Words};
use super::point::{Kind, Point};
use super::prose;
use crate::message::{Parsed, clip};
use crate::view::calls::{Target, modified_paths, target};
use crate::view::trim::excerpt::{one_line, short_path, shorten};
use crate::view::trim::{describe, is_trimmed, lines};

/// How many files or calls a line lists. The planner carries the whole list of modified files.
const LISTED: usize = 6;

/// A call, for as long as its result is awaited.
struct Action {
    tool: String,
    target: Option<Target>,
    paths: Vec<String>,
}

/// Follows the calls and results of a stretch of conversation.
#[derive(Default)]
pub(super) struct Work {
    awaited: HashMap<String, Action>,
    /// Where the errors stand among the points, by what would show them to be fixed.
    open: HashMap<String, Vec<usize>>,
    /// The errors of failed edits, which a retry makes not worth a line.
    slips: HashSet<usize>,
    modified: Vec<String>,
    used: Vec<String>,
}

impl Work {
    pub(super) fn read(&mut self, message: &Parsed, points: &mut Vec<Point>) {
        for call in &message.calls {
            let action = Action {
                tool: call.name.clone(),
                target: target(call),
                paths: modified_paths(call),
            };
            if action.paths.is_empty() {
                self.used.push(describe(&action.tool, action.target.as_ref(), 8));
            } else {
                points.push(Point::noise(Kind::Used, action.describe()));
            }
            self.awaited.insert(call.id.clone(), action);
        }
        for result in &message.results {
            let action = self.awaited.remove(&result.call_id).unwrap_or_else(|| Action {
                tool: result.tool.clone().unwrap_or_default(),
                target: None,
                paths: Vec::new(),
            });
            self.settle(action, &result.text, result.is_error, points);
        }
        if let Some(shell) = &message.shell {
            let target = Some(Target::Command(shell.command.clone()));
            let action = Action { tool: "user's shell".into(), target, paths: Vec::new() };
            self.used.push(action.describe());
            self.settle(action, &shell.output, shell.failed, points);
        }
    }

    /// `unfinished` is the last assistant message, if it made calls.
    pub(super) fn finish(self, unfinished: Option<&Parsed>, points: &mut Vec<Point>) {
        points.extend(listing(Kind::Used, &self.used));
        points.extend(listing(Kind::Modified, &self.modified));
        let Some((message, call)) = unfinished.and_then(|m| Some((m, m.calls.last()?))) else {
            return;
        };
        let mut step = describe(&call.name, target(call).as_ref(), 10);
        // Here alone narration is of use: it says what the call was for.
        let mut said = prose::blocks(&message.text).into_iter().flat_map(|block| block.sentences);
        let is_telling = |words: Words| words.count() > 5 && !words.has(Cue::Courtesy);
        if let Some(sentence) = said.find(|sentence| is_telling(Words::of(sentence))) {
            step = format!(
                "{step} ({})",
                shorten(sentence.trim_end_matches([':', '.', '：', '。']), 24)
            );
        }
        points.push(Point::new(Kind::LastStep, step));
    }

    fn settle(&mut self, action: Action, output: &str, is_error: bool, points: &mut Vec<Point>) {
        let command = match &action.target {
            Some(Target::Command(command)) => Some(clip(command, 1000)),
            _ => None,
        };
        let steps = command.map(steps).unwrap_or_default();
        // A file or a search may well quote an error without being one.
        let only_looks = steps.last().is_some_and(|words| is_viewer(words[0]));
        let failed = is_error
            || if command.is_some() {
                !only_looks && lines::reports_failure(output)
            } else {
                output.starts_with("Error: ")
            };
        let own_key = format!(
            "{:?}",
            action.target.as_ref().filter(|_| command.is_none()).ok_or(&action.tool)
        );
        let own_key = format!("{} {own_key}", action.paths.is_empty());
        if failed {
            let text = match lines::cause(output) {
                Some(cause) => format!("{}: {}", action.describe(), without_folders(&cause)),
                None if is_trimmed(output) && !only_looks => {
                    format!("{} failed", action.describe())
                }
                None => return,
            };
            // `pytest` passing also answers for `pytest tests/one.py`.
            let keys = match steps.last() {
                Some(words) => (1..=words.len())
                    .map(|n| words[..n].join(" "))
                    .chain(command.and_then(quoted))
                    .collect(),
                None => vec![own_key],
            };
            if let Some(earlier) = keys.last().and_then(|key| self.open.get(key)?.last()) {
                points[*earlier].weight *= 0.5;
            }
            for key in keys {
                self.open.entry(key).or_default().push(points.len());
            }
            if command.is_none() || only_looks {
                self.slips.insert(points.len());
            }
            points.push(Point::new(Kind::Error, text).scaled(if only_looks { 0.3 } else { 1.0 }));
            return;
        }
        let keys = steps.iter().map(|words| words.join(" ")).chain(command.and_then(quoted));
        for key in keys.chain(command.is_none().then_some(own_key)) {
            for at in self.open.remove(&key).unwrap_or_default() {
                if points[at].kind == Kind::Error {
                    points[at].kind = Kind::Fixed;
                    points[at].weight *= if self.slips.contains(&at) { 0.1 } else { 0.7 };
                }
            }
        }
        points.extend(
            command.and_then(commit_subject).map(|subject| Point::new(Kind::Commit, subject)),
        );
        self.modified.extend(action.paths.iter().map(|path| short_path(path, 9)));
    }
}

impl Action {
    fn describe(&self) -> String {
        describe(&self.tool, self.target.as_ref(), 9)
    }
}

/// The leading words of each command in a chain, without flags, pipes and redirections: what
/// stays the same when an agent runs it again.
fn steps(command: &str) -> Vec<Vec<&str>> {
    fn words(step: &str) -> Vec<&str> {
        let words = step.split(['|', '"', '\'', '\n']).next().unwrap_or(step).split_whitespace();
        words
            .filter(|word| !word.starts_with('-') && !word.contains(['>', '<', '=']))
            .take(4)
            .collect()
    }
    let steps = command.split("&&").map(words);
    steps.filter(|words| !matches!(words.first(), None | Some(&"cd" | &"echo"))).collect()
}

/// A query or script that is passed in quotes marks a retry, even if the options were mended.
fn quoted(command: &str) -> Option<String> {
    let (_, rest) = command.split_once('"')?;
    (rest.len() > 30).then(|| format!("\"{rest}"))
}

fn is_viewer(program: &str) -> bool {
    ["grep", "rg", "cat", "ls", "find", "head", "tail", "sed", "which"].contains(&program)
}

fn commit_subject(command: &str) -> Option<String> {
    let (_, options) = command.split_once("git commit")?;
    let (_, message) = options.split_once(" -m ").or_else(|| options.split_once(" -am "))?;
    let quote = message.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    // A here-document puts the subject on the next line.
    let subject = message[1..].lines().find(|line| !line.starts_with("$("))?.split(quote).next()?;
    Some(shorten(&one_line(subject), 30)).filter(|subject| !subject.is_empty())
}

/// Long paths would leave no room for what the error says.
fn without_folders(cause: &str) -> String {
    let short = |word: &str| {
        if word.contains("://") || !word.contains('/') {
            word.to_owned()
        } else {
            short_path(word, 10)
        }
    };
    cause.split(' ').map(short).collect::<Vec<_>>().join(" ")
}

/// The latest few of `names`, each once.
fn listing(kind: Kind, names: &[String]) -> Option<Point> {
    let mut seen = HashSet::new();
    let mut names: Vec<&str> =
        names.iter().rev().map(String::as_str).filter(|name| seen.insert(*name)).collect();
    let more = names.len().saturating_sub(LISTED);
    names.truncate(LISTED);
    names.reverse();
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    (!names.is_empty()).then(|| Point::new(kind, names.join(", ") + &more))
}
