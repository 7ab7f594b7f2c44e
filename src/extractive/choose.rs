//! Choosing the points that fit a budget, and writing them out.

use std::collections::{BTreeMap, BTreeSet};

use super::cues::Words;
use super::point::{Kind, NOISE, Point};
use super::prose;
use crate::message::estimate;
use crate::view::trim::excerpt::shorten;

/// Each candidate is compared with the chosen ones, so their number is bounded.
const MOST_LINES: usize = 500;
/// How many lines are written when there is only noise to choose from.
const MOST_NOISE: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Summary,
    Merge,
    Notes,
}

impl Purpose {
    /// What a point is worth here, for its weight. `age` runs from 0, the newest, to 1.
    fn factor(self, kind: Kind, age: f64) -> f64 {
        match (self, kind) {
            (Self::Notes, Kind::Passed | Kind::Used) => 0.1,
            (Self::Notes, Kind::Request | Kind::Error) => 0.6,
            (Self::Merge, Kind::Modified | Kind::Used) => 0.4,
            // When rules alone overfill the budget, the first and the latest are the ones to keep.
            (_, Kind::Rule) => 1.0 + 0.2 * (age - 0.5).abs(),
            (Self::Merge, Kind::Decision) => 1.0 - 0.1 * age,
            (Self::Merge, Kind::Fixed) => 0.8 - 0.7 * age,
            (Self::Merge, Kind::Commit) => 1.0 - 0.3 * age,
            (Self::Merge, Kind::Request) => 1.0 - 0.7 * age,
            (Self::Merge, _) => 1.1 - 0.7 * age,
            (_, _) => 1.0 - 0.2 * age,
        }
    }
}

/// The part of the budget at which a kind's next point counts half, so that none crowds out the
/// others.
fn share(kind: Kind) -> f64 {
    match kind {
        Kind::Rule => 1.0,
        Kind::Request | Kind::Report | Kind::Fact | Kind::Decision => 0.35,
        Kind::Commit => 0.25,
        _ => 0.15,
    }
}

/// The best of `points` in at most `tokens`, in their order. `None` if there are none.
pub(super) fn write(points: Vec<Point>, purpose: Purpose, tokens: u64) -> Option<String> {
    let tokens = tokens.max(1);
    let bullet = if purpose == Purpose::Notes { "- " } else { "" };
    let ranked = rank(points, purpose, tokens);
    let best = &ranked.first()?.1;
    let mut left = tokens;
    let mut lines = BTreeMap::new();
    let mut said: Vec<BTreeSet<String>> = Vec::new();
    for (at, point) in &ranked {
        if left < 4 || lines.len() == MOST_LINES {
            break;
        }
        if point.weight < NOISE && (best.weight >= NOISE || lines.len() == MOST_NOISE) {
            break;
        }
        let line = format!("{bullet}{}{}\n", point.kind.label(), point.text);
        let Some(rest) = left.checked_sub(estimate(&line)) else { continue };
        let terms = Words::of(&point.text).terms();
        if !repeats(point.kind, &terms, &said) {
            said.push(terms);
            lines.insert(*at, line);
            left = rest;
        }
    }
    if lines.is_empty() {
        let text = shorten(&best.text, tokens - estimate(bullet));
        return Some(format!("{bullet}{}", if text.is_empty() { "…" } else { &text }));
    }
    Some(lines.into_values().collect::<String>().trim_end().to_owned())
}

/// Cuts the points to length and puts the best first, each with its place in the conversation.
fn rank(mut points: Vec<Point>, purpose: Purpose, tokens: u64) -> Vec<(usize, Point)> {
    // Of what was said twice the later stays, because it may overrule something in between.
    let mut seen = BTreeSet::new();
    points.reverse();
    points.retain(|point| seen.insert((point.weight < NOISE, point.gist().to_lowercase())));
    points.reverse();
    weigh(&mut points, purpose);
    let mut ranked: Vec<(usize, Point)> = points.into_iter().enumerate().collect();
    ranked.sort_by(|(_, a), (_, b)| b.weight.total_cmp(&a.weight));
    let mut spent: BTreeMap<Kind, f64> = BTreeMap::new();
    for (_, point) in &mut ranked {
        point.text = prose::fit(&point.text, line_tokens(point.kind, tokens));
        let spent = spent.entry(point.kind).or_default();
        if point.weight >= NOISE {
            let crowding = 1.0 + *spent / (share(point.kind) * tokens as f64);
            point.weight = NOISE + point.weight / crowding;
            *spent += estimate(&point.text) as f64;
        }
    }
    ranked.sort_by(|(_, a), (_, b)| b.weight.total_cmp(&a.weight));
    ranked
}

/// Adjusts each point's weight for its place in the conversation.
fn weigh(points: &mut [Point], purpose: Purpose) {
    // Noise takes no room, so it does not make the rest older.
    let mut points: Vec<&mut Point> = points.iter_mut().filter(|p| p.weight >= NOISE).collect();
    let count = points.len() as f64;
    let is_full = |point: &Point, kind| point.kind == kind && point.weight > 5.0;
    // The first request says what it is all about, and the last report where things stand.
    // With no rule in sight the language may have no cues here, and its rules be among the next.
    let goals = if points.iter().any(|point| point.kind == Kind::Rule) { 1 } else { 3 };
    let requests = (0..points.len()).filter(|at| is_full(points[*at], Kind::Request));
    let goals: Vec<usize> = requests.take(goals).collect();
    let state = points.iter().rposition(|point| is_full(point, Kind::Report));
    for (at, point) in points.iter_mut().enumerate() {
        let factor = purpose.factor(point.kind, 1.0 - (at + 1) as f64 / count);
        point.weight *= match purpose {
            Purpose::Merge if goals.contains(&at) => 1.5,
            _ if state == Some(at) => 1.3 * factor,
            _ => factor,
        };
    }
}

/// How long the text of one line may be, in a budget of `tokens`.
fn line_tokens(kind: Kind, tokens: u64) -> u64 {
    let length = match kind {
        // The user's words are worth more, and a rule that is cut may come to say something else.
        Kind::Rule | Kind::Request => (tokens / 3).clamp(40, 90),
        _ => (tokens / 5).clamp(36, 72),
    };
    // The label needs room too.
    length.min(tokens.saturating_sub(6).max(4))
}

/// Whether a point adds next to nothing to one that is already chosen.
fn repeats(kind: Kind, terms: &BTreeSet<String>, said: &[BTreeSet<String>]) -> bool {
    // One word can turn an instruction round, so those are never judged by likeness.
    matches!(kind, Kind::Report | Kind::Fact | Kind::Fixed | Kind::Commit | Kind::Used)
        && said.iter().any(|other| terms.intersection(other).count() * 5 >= terms.len() * 4)
}
