//! The points in earlier summaries, and how they age.

use super::conversation::{is_rule, passage, statements};
use super::cues::{Cue, Words};
use super::point::{Kind, Point};
use super::{NOTHING, prose};
use crate::message::clip;
use crate::view::trim::excerpt::one_line;

/// The points of `summaries`, oldest first, without what only the newest can speak for.
pub(super) fn merged(summaries: &[&str]) -> Vec<Point> {
    let mut all = Vec::new();
    for (nth, summary) in summaries.iter().enumerate() {
        let is_newest = nth + 1 == summaries.len();
        all.extend(points(summary).into_iter().map(|point| match point.kind {
            Kind::LastStep | Kind::Used | Kind::Modified if !is_newest => {
                Point::noise(point.kind, point.text)
            }
            // Its fix may have come in a later segment, which could not know of it.
            Kind::Error if !is_newest => point.scaled(0.4),
            _ => point,
        }));
    }
    all
}

/// Lines with our labels keep their kind. All else is read as a model's prose.
pub(super) fn points(summary: &str) -> Vec<Point> {
    let mut points = Vec::new();
    let mut unlabelled = String::new();
    for line in summary.lines().filter(|line| *line != NOTHING) {
        if let Some((kind, text)) = Point::from_line(line) {
            from_prose(&std::mem::take(&mut unlabelled), &mut points);
            let text = one_line(clip(text, 400));
            let says_little =
                matches!(kind, Kind::Request | Kind::Report) && Words::of(&text).count() < 2;
            points.push(if says_little {
                Point::noise(kind, text)
            } else {
                Point::new(kind, text)
            });
        } else {
            unlabelled.extend([line, "\n"]);
        }
    }
    from_prose(&unlabelled, &mut points);
    if points.is_empty() && summary != NOTHING {
        points.push(Point::noise(Kind::Fact, one_line(clip(summary, 40))));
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
            points.push(
                if is_rule(&sentence, &words) && (by_user || words.has(Cue::Standing))
                    || by_user && words.has(Cue::Reported)
                {
                    Point::new(Kind::Rule, sentence)
                } else if words.has(Cue::Decision) {
                    Point::new(Kind::Decision, sentence)
                } else if let Some(title) = &title {
                    Point::new(Kind::Fact, format!("{title}: {sentence}"))
                } else {
                    Point::new(Kind::Fact, sentence)
                },
            );
        }
    }
}
