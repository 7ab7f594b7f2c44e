//! The points in earlier summaries, and how they age.

use std::collections::HashSet;

use super::cues::{Cue, Words};
use super::point::{Kind, Point};
use super::statements::{passage, statements};
use super::{prose, rules};
use crate::view::trim::excerpt::{one_line, shorten};

/// The summary of messages that hold nothing to quote. It is never read back as a point.
pub(super) const NOTHING: &str = "Nothing of note.";
/// More than any line of ours has.
const LINE_TOKENS: u64 = 200;

/// The points of `summaries`, in order, with less weight on what only the newest can speak for.
pub(super) fn merged(summaries: &[&str]) -> Vec<Point> {
    let mut all = Vec::new();
    let (mut passed, mut failed) = (HashSet::new(), HashSet::new());
    for (age, summary) in summaries.iter().rev().enumerate() {
        for mut point in points(summary).into_iter().rev() {
            // The call that an error or a check is about: its tool and its quoted target.
            let call: String = point.text.split_inclusive('`').take(2).collect();
            match point.kind {
                Kind::Error if passed.contains(&call) => {
                    point = Point::new(Kind::Fixed, point.text)
                }
                // It stays open only while it is the latest news. Its fix may have gone unnoticed.
                Kind::Error if failed.insert(call.clone()) && age == 0 && summaries.len() > 1 => {}
                Kind::Error => point = Point::new(Kind::Lapsed, point.text),
                Kind::Lapsed => continue,
                Kind::Passed if !failed.contains(&call) && passed.insert(call) => {}
                Kind::Passed => continue,
                Kind::Used | Kind::Modified if age > 0 => {
                    point = Point::noise(point.kind, point.text)
                }
                _ => {}
            }
            all.push(point);
        }
    }
    all.reverse();
    all
}

/// Lines with our labels keep their kind. All else is read as a model's prose.
pub(super) fn points(summary: &str) -> Vec<Point> {
    let mut points = Vec::new();
    let mut unlabelled = String::new();
    for line in summary.lines().filter(|line| *line != NOTHING) {
        if let Some((kind, text)) = Point::split_label(line) {
            from_prose(&std::mem::take(&mut unlabelled), &mut points);
            let text = one_line(&shorten(text, LINE_TOKENS));
            let is_empty = Words::of(&text).count() == 0;
            points.push(if is_empty { Point::noise(kind, text) } else { Point::new(kind, text) });
        } else {
            unlabelled.extend([line, "\n"]);
        }
    }
    from_prose(&unlabelled, &mut points);
    if points.is_empty() && summary != NOTHING {
        points.push(Point::noise(Kind::Fact, one_line(&shorten(summary, LINE_TOKENS))));
    }
    points.retain(|point| !point.text.is_empty());
    points
}

fn from_prose(text: &str, points: &mut Vec<Point>) {
    for block in prose::blocks(text) {
        let heading = Words::of(&block.heading);
        let by_heading = [
            (Cue::RulesHeading, Kind::Rule),
            (Cue::Decision, Kind::Decision),
            (Cue::GoalHeading, Kind::Request),
        ];
        if let Some((_, kind)) = by_heading.into_iter().find(|(cue, _)| heading.has(*cue)) {
            points.extend(passage(kind, block.sentences));
            continue;
        }
        // "Run the tests" means one thing under "Done" and another under "Next steps".
        let title = Some(block.heading.trim_end_matches(prose::is_colon).to_owned());
        let title = title.filter(|title| !title.is_empty());
        for (sentence, words) in statements(block) {
            let by_user = sentence.to_lowercase().contains("user");
            let is_reported = words.has(Cue::Reported) || words.has(Cue::Requirement);
            let is_rule = by_user && is_reported && rules::is_about_work(&sentence, &words);
            points.push(match &title {
                _ if is_rule => Point::new(Kind::Rule, sentence),
                _ if words.is_decision() => Point::new(Kind::Decision, sentence),
                Some(title) => Point::new(Kind::Fact, format!("{title}: {sentence}")),
                None => Point::new(Kind::Fact, sentence),
            });
        }
    }
}
