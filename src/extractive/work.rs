//! The points in what was done: errors and their fixes, checks, commits, files.

use std::collections::{HashMap, HashSet};

use super::point::{Kind, Point};
use super::shell::Command;
use crate::message::Parsed;
use crate::view::calls::{Target, modified_paths, target};
use crate::view::trim::excerpt::short_path;
use crate::view::trim::{describe, is_trimmed, lines};

/// How many files or calls a line lists. The planner carries the whole list of modified files.
const LISTED: usize = 5;

/// A call, for as long as its result is awaited.
#[derive(Default)]
struct Action {
    tool: String,
    target: Option<Target>,
    paths: Vec<String>,
}

/// Follows the calls and results of a stretch of conversation.
#[derive(Default)]
pub(super) struct Work {
    awaited: HashMap<String, Action>,
    /// The places of errors among the points, by what would fix them if it succeeded.
    errors: HashMap<String, Vec<usize>>,
    /// The place of each action's latest outcome, which its next one replaces.
    latest: HashMap<String, usize>,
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
            // Most commands are searches, and tell nothing without what they found.
            if action.paths.is_empty() && action.command().is_none() {
                self.used.push(action.describe());
            } else {
                points.push(Point::noise(Kind::Used, action.describe()));
            }
            self.awaited.insert(call.id.clone(), action);
        }
        for result in &message.results {
            let tool = result.tool.clone().unwrap_or_default();
            let action = self.awaited.remove(&result.call_id);
            let action = action.unwrap_or(Action { tool, ..Action::default() });
            self.settle(&action, &result.text, result.is_error, points);
        }
        if let Some(shell) = &message.shell {
            let target = Some(Target::Command(shell.command.clone()));
            let action = Action { tool: "user's shell".into(), target, paths: Vec::new() };
            self.used.push(action.describe());
            self.settle(&action, &shell.output, shell.failed, points);
        }
    }

    pub(super) fn finish(self, points: &mut Vec<Point>) {
        points.extend(listing(Kind::Used, &self.used));
        points.extend(listing(Kind::Modified, &self.modified));
    }

    fn settle(&mut self, action: &Action, output: &str, is_error: bool, points: &mut Vec<Point>) {
        // A file or a search may well quote an error without being one.
        let reports_failure = || match action.command() {
            Some(command) => !command.only_looks() && lines::reports_failure(output),
            None => output.starts_with("Error: "),
        };
        if is_error || reports_failure() {
            self.failed(action, output, points);
        } else {
            self.succeeded(action, output, points);
        }
    }

    fn failed(&mut self, action: &Action, output: &str, points: &mut Vec<Point>) {
        let command = action.command();
        let text = match lines::cause(output) {
            Some(cause) => format!("{}: {}", action.describe(), without_folders(&cause)),
            None if is_trimmed(output) => format!("{} failed", action.describe()),
            // Such as a search that found nothing.
            None => return,
        };
        // A mistyped path or an edit that did not match matters only until it is tried again.
        let factor = match &command {
            Some(command) if command.only_looks() => 0.2,
            Some(_) => 1.0,
            None if !action.paths.is_empty() => 0.23,
            None => 0.6,
        };
        for key in command.map_or_else(|| vec![action.key()], |command| command.fixed_by()) {
            self.errors.entry(key).or_default().push(points.len());
        }
        self.record(action, Point::new(Kind::Error, text).scaled(factor), points);
    }

    fn succeeded(&mut self, action: &Action, output: &str, points: &mut Vec<Point>) {
        let command = action.command();
        for key in command.as_ref().map_or_else(|| vec![action.key()], Command::fixes) {
            for at in self.errors.remove(&key).unwrap_or_default() {
                if points[at].kind == Kind::Error {
                    points[at].kind = Kind::Fixed;
                    points[at].weight *= 0.7;
                }
            }
        }
        self.modified.extend(action.paths.iter().map(|path| short_path(path, 9)));
        let Some(command) = command else { return };
        if let Some(subject) = command.commit_subject() {
            points.push(Point::new(Kind::Commit, subject));
        } else if command.is_check() {
            let total = lines::total(output).map(|total| format!(": {total}"));
            let text = action.describe() + &total.unwrap_or_default();
            self.record(action, Point::new(Kind::Passed, text), points);
        }
    }

    /// Adds an outcome. An earlier error keeps its line only if it was fixed.
    fn record(&mut self, action: &Action, point: Point, points: &mut Vec<Point>) {
        let earlier = self.latest.insert(action.key(), points.len());
        if let Some(earlier) = earlier.filter(|at| points[*at].kind != Kind::Fixed) {
            points[earlier].weight = 0.0;
        }
        points.push(point);
    }
}

impl Action {
    fn describe(&self) -> String {
        describe(&self.tool, self.target.as_ref(), 9)
    }

    fn command(&self) -> Option<Command<'_>> {
        match &self.target {
            Some(Target::Command(line)) => Some(Command::new(line)),
            _ => None,
        }
    }

    /// The same for another attempt at the same thing. Writing a file retries an edit of it.
    fn key(&self) -> String {
        match (self.command(), self.paths.first()) {
            (Some(command), _) => command.key(),
            (None, Some(path)) => format!("\n{path}"),
            (None, None) => format!("{}\n{:?}", self.tool, self.target),
        }
    }
}

/// Long paths would leave no room for what the error says.
fn without_folders(cause: &str) -> String {
    let is_path = |word: &str| word.contains('/') && !word.contains("://");
    let short = |word| if is_path(word) { short_path(word, 10) } else { word.to_owned() };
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
