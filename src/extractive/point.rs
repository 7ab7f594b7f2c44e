//! The unit that summaries and notes are made of.

use super::cues::{Cue, Words};

/// What a point records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// An instruction that outlasts its turn.
    Rule,
    Request,
    Decision,
    /// What the assistant found, or said that it had done.
    Report,
    /// A line of a model's summary, or an input that is not the user's.
    Fact,
    /// An error that was not seen to be fixed.
    Error,
    /// One that did not come again either. The next merge leaves it out.
    Lapsed,
    Fixed,
    Commit,
    Modified,
    /// A check that succeeded the last time it ran.
    Passed,
    /// What was looked at or called.
    Used,
}

const LABELS: [(Kind, &str); 12] = [
    (Kind::Rule, "User rule: "),
    (Kind::Request, "User: "),
    (Kind::Decision, "Decided: "),
    (Kind::Report, "Agent: "),
    (Kind::Fact, "Noted: "),
    (Kind::Error, "Error: "),
    (Kind::Lapsed, "Error (not seen since): "),
    (Kind::Fixed, "Error (fixed): "),
    (Kind::Commit, "Committed: "),
    (Kind::Modified, "Modified: "),
    (Kind::Used, "Used: "),
    (Kind::Passed, "Passed: "),
];

impl Kind {
    pub(super) fn label(self) -> &'static str {
        LABELS.iter().find(|(kind, _)| *kind == self).map_or("", |(_, label)| label)
    }
}

/// Points that weigh less are written only when there is nothing else to say.
pub(super) const NOISE: f64 = 1.0;

/// One line of a summary.
#[derive(Clone, Debug)]
pub(super) struct Point {
    pub kind: Kind,
    pub text: String,
    pub weight: f64,
}

impl Point {
    /// The weight comes from the kind and the text alone, so that a merge finds it again.
    pub(super) fn new(kind: Kind, text: impl Into<String>) -> Self {
        let text = text.into();
        let words = Words::of(&text);
        let bonus = |cue, bonus| if words.has(cue) { bonus } else { 0.0 };
        // From 0 for a bare "ok" to 1 for a full sentence that names something.
        let substance =
            (words.count().min(12) as f64 + if words.is_specific() { 4.0 } else { 0.0 }) / 16.0;
        let weight = match kind {
            Kind::Rule => 10.5 + substance,
            Kind::Request => 3.0 + 5.0 * substance + bonus(Cue::Decision, 3.0),
            Kind::Decision => 4.0 + 2.0 * substance + bonus(Cue::Reason, 2.0),
            Kind::Report | Kind::Fact => {
                1.5 + 4.0 * substance + bonus(Cue::Reason, 1.0) + bonus(Cue::Pending, 1.0)
            }
            Kind::Error => 6.0,
            Kind::Commit => 5.0,
            Kind::Modified | Kind::Fixed | Kind::Passed => 4.0,
            Kind::Lapsed | Kind::Used => 2.0,
        };
        Self { kind, text, weight }
    }

    /// A point to fall back on.
    pub(super) fn noise(kind: Kind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), weight: NOISE / 2.0 }
    }

    /// The kind and text of a line that `choose` wrote.
    pub(super) fn split_label(line: &str) -> Option<(Kind, &str)> {
        LABELS.iter().find_map(|(kind, label)| Some((*kind, line.strip_prefix(label)?)))
    }

    /// What makes it the same as another point. An error is the same whichever command met it.
    pub(super) fn gist(&self) -> &str {
        match self.text.split_once("`: ") {
            Some((_, cause)) if matches!(self.kind, Kind::Error | Kind::Lapsed | Kind::Fixed) => {
                cause
            }
            _ => &self.text,
        }
    }

    pub(super) fn scaled(self, factor: f64) -> Self {
        Self { weight: self.weight * factor, ..self }
    }
}
