//! The chart of context tokens. Positions are in per cent, so that it stretches to any screen
//! while its labels keep their size.

use super::words::{count, number};
use crate::event::fact::Compacted;
use crate::event::flush::FlushOutcome;
use crate::ids::Revision;
use crate::view::records::Flush;

/// With more marks than this, they are drawn small.
const ROOMY_MARKS: usize = 50;

#[derive(Default)]
pub(super) struct Series {
    points: Vec<(Revision, u64)>,
    events: Vec<(Revision, u64, &'static str, String)>,
    /// The window and the two thresholds, each time that an event recorded new ones.
    limits: Vec<(Revision, [u64; 3])>,
}

pub(super) struct Chart {
    pub line: String,
    pub limits: Vec<Limit>,
    pub marks: Vec<Mark>,
    /// The style and the name of each kind of mark that is there.
    pub legend: Vec<(&'static str, &'static str)>,
    pub is_crowded: bool,
    pub token_ticks: Vec<(f64, String)>,
    pub revision_ticks: Vec<(f64, String)>,
}

pub(super) struct Limit {
    pub class: &'static str,
    pub label: String,
    pub path: String,
}

pub(super) struct Mark {
    pub revision: Revision,
    pub class: &'static str,
    pub title: String,
    pub x: f64,
    pub y: f64,
}

impl Series {
    pub(super) fn point(&mut self, revision: Revision, tokens: u64) {
        self.points.push((revision, tokens));
    }

    pub(super) fn flush(&mut self, flush: &Flush, outcome: &str) {
        let (revision, tokens) = (flush.flush.revision(), flush.projected_tokens);
        let is_complete = flush.outcome == Some(FlushOutcome::Completed);
        let title = format!("Flush #{revision} at {}: {outcome}", count(tokens, "token"));
        self.events.push((
            revision,
            tokens,
            if is_complete { "flush" } else { "unfinished" },
            title,
        ));
        self.limit(revision, flush.window, [flush.compact_at, flush.flush_at]);
    }

    pub(super) fn compaction(&mut self, revision: Revision, name: &str, it: &Compacted) {
        let (before, after) = (it.tokens_before, it.snapshot.standing.load.total());
        let title = format!("{name}, #{revision}: {} → {}", number(before), count(after, "token"));
        self.point(revision, before);
        self.events.push((revision, after, "compaction", title));
        if let Some(planned) = it.planned {
            self.limit(revision, planned.window, [planned.compact_at, planned.flush_at]);
        }
    }

    pub(super) fn branch(&mut self, revision: Revision, tokens: u64, name: &str) {
        self.point(revision, self.points.last().map_or(0, |point| point.1));
        self.events.push((revision, tokens, "branch", format!("{name} #{revision}")));
    }

    fn limit(&mut self, revision: Revision, window: u64, thresholds: [i64; 2]) {
        let [compact_at, flush_at] = thresholds.map(|tokens| tokens.try_into().unwrap_or(0));
        let limits = [window, compact_at, flush_at];
        if self.limits.last().is_none_or(|last| last.1 != limits) {
            self.limits.push((revision, limits));
        }
    }

    pub(super) fn peak(&self) -> u64 {
        self.points.iter().map(|point| point.1).max().unwrap_or(0)
    }

    pub(super) fn draw(self, last: Revision) -> Chart {
        let highest = self.limits.iter().flat_map(|it| it.1).fold(self.peak(), u64::max).max(1);
        let x = |revision: Revision| 100.0 * revision.0 as f64 / last.0.max(1) as f64;
        // A little room is left above the highest line.
        let y = |tokens: u64| 100.0 - 96.0 * tokens as f64 / highest as f64;
        let point = |&(revision, tokens): &_| format!("L{:.2} {:.2}", x(revision), y(tokens));
        let end = (last, self.points.last().map_or(0, |point| point.1));

        let limit = |(index, (class, name)): (usize, (&'static str, &str))| {
            let values = || self.limits.iter().map(|(at, limits)| (*at, limits[index]));
            let (first, latest) = (values().next()?.1, values().next_back()?.1);
            let steps = values().map(|(at, tokens)| format!("H{:.2}V{:.2}", x(at), y(tokens)));
            let path = format!("M0 {:.2}{}H100", y(first), steps.collect::<String>());
            let varies = if values().all(|it| it.1 == latest) { "" } else { " at the end" };
            let label = format!("{name} {}{varies}", number(latest));
            values().any(|it| it.1 > 0).then_some(Limit { class, label, path })
        };
        let names = [("window", "Window"), ("compaction", "Compact at"), ("flush", "Flush at")];
        let kinds = [
            ("flush", "Flush"),
            ("unfinished", "Flush not completed"),
            ("compaction", "Compaction"),
            ("branch", "Reset or rewind"),
        ];
        let is_there = |kind: &(&str, &str)| self.events.iter().any(|event| event.2 == kind.0);
        Chart {
            line: self.points.iter().chain([&end]).map(point).collect(),
            limits: names.into_iter().enumerate().filter_map(limit).collect(),
            legend: kinds.into_iter().filter(is_there).collect(),
            is_crowded: self.events.len() > ROOMY_MARKS,
            token_ticks: ticks(highest).map(|tokens| (y(tokens), short(tokens))).collect(),
            revision_ticks: ticks(last.0)
                .skip(1)
                .map(|at| (x(Revision(at)), format!("#{at}")))
                .collect(),
            marks: (self.events.into_iter())
                .map(|(revision, tokens, class, title)| Mark {
                    revision,
                    class,
                    title,
                    x: x(revision),
                    y: y(tokens),
                })
                .collect(),
        }
    }
}

/// Round numbers from 0 to `most`, six at most.
fn ticks(most: u64) -> impl Iterator<Item = u64> {
    let steps = (0..19).flat_map(|power| [1, 2, 5].map(|lead| lead * 10u64.pow(power)));
    let step = steps.into_iter().find(|step| most / step < 6).unwrap_or(u64::MAX);
    (0..=most / step).map(move |index| index * step)
}

fn short(tokens: u64) -> String {
    match tokens {
        0..1000 => tokens.to_string(),
        1000..1_000_000 => format!("{}k", tokens as f64 / 1e3),
        _ => format!("{}M", tokens as f64 / 1e6),
    }
}
