//! Choosing the points that fit a budget, and writing them out.

use std::collections::{BTreeMap, BTreeSet};

use super::cues::Words;
use super::point::{Kind, NOISE, Point};
use super::prose;
use crate::message::estimate;
use crate::view::trim::excerpt::shorten;

/// Each candidate is compared with the chosen ones, so their number is bounded.
const MOST_LINES: usize = 500;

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
            (Self::Notes, Kind::LastStep | Kind::Used) => 0.1,
            (Self::Notes, Kind::Request | Kind::Error) => 0.6,
            (Self::Merge, Kind::Modified | Kind::Used) => 0.4,
            (_, Kind::Rule) => 1.0,
            (Self::Merge, Kind::Decision) => 1.0 - 0.1 * age,
            (Self::Merge, Kind::Fixed) => 0.8 - 0.7 * age,
            (Self::Merge, _) => 1.1 - 0.7 * age,
            (_, _) => 1.0 - 0.2 * age,
        }
    }
}

/// The part of the budget at which a kind's next point counts half, so that none crowds out the
/// others.
fn share(kind: Kind) -> f64 {
    match kind {
        Kind::Rule => 0.5,
        Kind::Request | Kind::Report | Kind::Fact | Kind::Decision => 0.35,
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
    let mut said: Vec<(Kind, BTreeSet<String>)> = Vec::new();
    for (at, point) in &ranked {
        if left < 4 || lines.len() == MOST_LINES {
            break;
        }
        if point.weight < NOISE && !lines.is_empty() {
            continue;
        }
        let line = format!("{bullet}{}{}\n", point.kind.label(), point.text);
        let Some(rest) = left.checked_sub(estimate(&line)) else { continue };
        let terms = Words::of(&point.text).terms();
        if point.weight >= NOISE.min(best.weight)
            && !said.iter().any(|other| repeats(point.kind, &terms, other))
        {
            said.push((point.kind, terms));
            lines.insert(*at, line);
            left = rest;
        }
    }
    if lines.is_empty() {
        return Some(shorten(&format!("{bullet}{}", best.text), tokens));
    }
    Some(lines.into_values().collect::<String>().trim_end().to_owned())
}

/// Cuts the points to length and puts the best first, each with its place in the conversation.
fn rank(points: Vec<Point>, purpose: Purpose, tokens: u64) -> Vec<(usize, Point)> {
    let line_tokens = (tokens / 6).clamp(28, 64).min(tokens.saturating_sub(6).max(4));
    let count = points.len() as f64;
    // The first request is what the whole conversation is about, however old it gets.
    let goal = points.iter().position(|point| point.kind == Kind::Request && point.weight > 5.0);
    let mut ranked: Vec<(usize, Point)> = points.into_iter().enumerate().collect();
    for (at, point) in &mut ranked {
        let is_goal = goal == Some(*at) && purpose == Purpose::Merge;
        let age = 1.0 - (*at + 1) as f64 / count;
        point.weight *= if is_goal { 1.5 } else { purpose.factor(point.kind, age) };
        // A rule that is cut short may come to say something else.
        let room = if point.kind == Kind::Rule {
            line_tokens.max(tokens.min(240) / 3)
        } else {
            line_tokens
        };
        point.text = prose::fit(&point.text, room);
    }
    ranked.sort_by(|(_, a), (_, b)| b.weight.total_cmp(&a.weight));
    let mut spent: BTreeMap<Kind, f64> = BTreeMap::new();
    let mut seen = BTreeSet::new();
    let mut by_priority = Vec::new();
    for (at, point) in ranked {
        if seen.insert(point.text.clone()) {
            let spent = spent.entry(point.kind).or_default();
            let crowding = 1.0 + *spent / (share(point.kind) * tokens as f64);
            *spent += estimate(&point.text) as f64;
            by_priority.push((
                if point.weight < NOISE { point.weight - NOISE } else { point.weight / crowding },
                at,
                point,
            ));
        }
    }
    by_priority.sort_by(|a, b| b.0.total_cmp(&a.0));
    by_priority.into_iter().map(|(_, at, point)| (at, point)).collect()
}

/// Whether a point adds next to nothing to one that is already chosen.
fn repeats(
    kind: Kind,
    terms: &BTreeSet<String>,
    (other_kind, other): &(Kind, BTreeSet<String>),
) -> bool {
    match kind {
        // One word can turn an instruction round, so only the same words are a repeat.
        Kind::Rule | Kind::Request | Kind::Decision => terms == other,
        Kind::Modified | Kind::LastStep if kind != *other_kind => false,
        _ => terms.intersection(other).count() * 4 >= terms.len() * 3,
    }
}
