//! What a shell command is for, and when two are attempts at the same thing.
//!
//! This is no parser: a command that it misreads only gets a less fitting line in a summary.

use crate::message::clip;
use crate::view::trim::excerpt::{one_line, shorten};

const VIEWERS: &[&str] =
    &["grep", "rg", "cat", "ls", "find", "head", "tail", "sed", "awk", "which"];
const CHECKS: &[&str] =
    &["test", "check", "build", "lint", "clippy", "vet", "pytest", "jest", "vitest", "tsc", "mypy"];

pub(super) struct Command<'a> {
    line: &'a str,
    /// The leading words of each command in a chain, without flags, pipes and redirections: what
    /// stays the same when an agent runs it again.
    steps: Vec<Vec<&'a str>>,
}

impl<'a> Command<'a> {
    pub(super) fn new(line: &'a str) -> Self {
        let line = clip(line, 1000);
        let words = |step: &'a str| -> Vec<&'a str> {
            let lead = step.trim_start().split(['|', '"', '\'', '\n']).next().unwrap_or(step);
            let is_plain = |word: &&str| !word.starts_with('-') && !word.contains(['>', '<', '=']);
            lead.split_whitespace().filter(is_plain).take(4).collect()
        };
        let steps = line.split("&&").map(words);
        let steps = steps.filter(|words| !matches!(words.first(), None | Some(&"cd" | &"echo")));
        Self { line, steps: steps.collect() }
    }

    /// The last command of the chain, which the others only prepare for.
    fn main(&self) -> &[&'a str] {
        self.steps.last().map_or(&[], Vec::as_slice)
    }

    pub(super) fn key(&self) -> String {
        self.quoted().unwrap_or_else(|| self.main().join(" "))
    }

    /// The keys whose success shows a failure of this command to be fixed. `pytest` passing
    /// answers for `pytest tests/one.py`, but a bare `psql` or `python` answers for nothing.
    pub(super) fn fixed_by(&self) -> Vec<String> {
        let main = self.main();
        let wider = (1..main.len()).filter(|n| CHECKS.contains(&main[n - 1]));
        wider.map(|n| main[..n].join(" ")).chain([self.key()]).collect()
    }

    /// The keys that this command's success answers for.
    pub(super) fn fixes(&self) -> Vec<String> {
        self.steps.iter().map(|words| words.join(" ")).chain([self.key()]).collect()
    }

    /// A query or script in quotes marks a retry, even if the options before it were mended.
    fn quoted(&self) -> Option<String> {
        let (before, rest) = self.line.split_once('"')?;
        (rest.len() > 30 && !before.contains('|') && self.commit_subject().is_none())
            .then(|| format!("\"{rest}"))
    }

    pub(super) fn only_looks(&self) -> bool {
        self.main().first().is_some_and(|program| VIEWERS.contains(program))
    }

    /// Whether it builds or tests, and shows enough of the outcome to vouch for it.
    pub(super) fn is_check(&self) -> bool {
        !self.only_looks()
            && !self.line.contains('|')
            && self.main().iter().any(|word| CHECKS.contains(word))
    }

    pub(super) fn commit_subject(&self) -> Option<String> {
        let (_, options) = self.line.split_once("git commit")?;
        let (_, message) = options.split_once(" -m ").or_else(|| options.split_once(" -am "))?;
        let quote = message.chars().next().filter(|c| matches!(c, '"' | '\''))?;
        // A here-document puts the subject on the next line.
        let line = message[1..].lines().find(|line| !line.starts_with("$("))?;
        Some(shorten(&one_line(line.split(quote).next()?), 30))
            .filter(|subject| !subject.is_empty())
    }
}
