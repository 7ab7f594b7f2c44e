//! Rows, flushes and compactions, laid out for people.

use chrono::{DateTime, Utc};
use turnstore::{Compaction, EndedBy, Flush, Row};

use crate::failure::Outcome;
use crate::output::Output;
use crate::terminal::{BOLD, DIM, NOTE};
use crate::words::{count, harmless, number, preview, word};

pub fn time(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%d %H:%MZ").to_string()
}

/// Where this cycle's flush stands.
fn flush_state(row: &Row) -> String {
    let marker = row.flush_marker.filter(|marker| marker.cycle == row.cycle);
    match (row.open_flush, marker, row.flush_failures) {
        (Some(flush), ..) => format!("{flush} is open"),
        (_, Some(marker), _) => word(marker.outcome),
        (.., 0) => "not yet".to_owned(),
        (.., failures) => count(failures.into(), "failure", "failures"),
    }
}

pub fn sessions(out: &mut Output, rows: &[Row]) -> Outcome {
    let headings = [
        "SESSION",
        ">REVISION",
        ">CYCLE",
        ">MESSAGES",
        ">TOKENS",
        "FLUSH",
        "LAST ACTIVE",
        "OWNER",
        "TITLE",
    ];
    out.table(headings, rows, |row| {
        [
            row.session.to_string(),
            row.revision.to_string(),
            row.cycle.to_string(),
            number(row.messages),
            number(row.projected_tokens),
            flush_state(row),
            time(row.last_active),
            row.owner.clone().unwrap_or_default(),
            preview(row.title.as_deref().unwrap_or_default(), 60),
        ]
    })
}

pub fn row(out: &mut Output, row: &Row) -> Outcome {
    out.json(row)?;
    let [projected, reported, estimated] =
        [row.projected_tokens, row.reported_tokens, row.estimated_tokens].map(number);
    let marker = row
        .flush_marker
        .map(|marker| format!("{} in cycle {}", word(marker.outcome), marker.cycle));
    let lines = [
        ("session", harmless(row.session.as_str())),
        ("revision", row.revision.to_string()),
        ("cycle", row.cycle.to_string()),
        ("messages", number(row.messages)),
        ("compactions", number(row.compactions)),
        ("projected tokens", format!("{projected} ({reported} reported + {estimated} estimated)")),
        ("extra tokens", number(row.extra_tokens)),
        ("active bytes", number(row.active_bytes)),
        ("this cycle's flush", flush_state(row)),
        ("flush marker", marker.unwrap_or_else(|| "none".to_owned())),
        ("created", time(row.created)),
        ("last active", time(row.last_active)),
    ];
    let labels = list(row.labels.iter().map(|(name, value)| format!("{name}={value}")));
    let source = row.forked_from.as_ref();
    let optional = [
        ("title", row.title.clone()),
        ("owner", row.owner.clone()),
        ("labels", Some(labels).filter(|it| !it.is_empty())),
        ("parent", row.parent.as_ref().map(ToString::to_string)),
        ("forked from", source.map(|it| format!("{} at revision {}", it.session, it.revision))),
    ];
    let optional = optional.into_iter().filter_map(|(name, it)| Some((name, harmless(&it?))));
    lines
        .into_iter()
        .chain(optional)
        .try_for_each(|(name, value)| out.line(format_args!("{BOLD}{name:<19}{BOLD:#} {value}")))
}

pub fn outcome(flush: &Flush) -> String {
    match (flush.outcome, flush.ended_by) {
        (None, _) => "open".to_owned(),
        (outcome, Some(EndedBy::Runtime)) => word(outcome),
        (outcome, by) => format!("{} ({})", word(outcome), word(by)),
    }
}

pub fn flushes(out: &mut Output, flushes: &[Flush]) -> Outcome {
    let headings = [
        ">FLUSH", ">CYCLE", "TIME", "PHASE", "TRIGGER", ">TOKENS", "OUTCOME", ">NOTES", "MODEL",
        "FILE",
    ];
    out.table(headings, flushes, |flush| {
        [
            flush.flush.to_string(),
            flush.cycle.to_string(),
            time(flush.time),
            word(flush.phase),
            word(flush.trigger),
            number(flush.projected_tokens),
            outcome(flush),
            number(flush.notes),
            flush.model.clone().unwrap_or_default(),
            flush.path.clone().unwrap_or_default(),
        ]
    })
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

pub fn compactions(out: &mut Output, compactions: &[Compaction]) -> Outcome {
    if compactions.is_empty() {
        out.line("No compactions.")?;
    }
    for it in compactions {
        out.json(it)?;
        let (before, after) =
            (number(it.tokens_before), number(it.tokens_after + it.extra_tokens_after));
        let last_resort =
            if it.last_resort { format!(", {NOTE}last resort{NOTE:#}") } else { String::new() };
        out.line(format_args!(
            "{BOLD}Revision {} ended cycle {}: {before} → {after} tokens{BOLD:#} {DIM}({}, {}){DIM:#}{last_resort}",
            it.revision,
            it.cycle,
            word(it.trigger),
            time(it.time),
        ))?;
        let flush = it.flush.map(|flush| format!("{flush}, completed"));
        let revisions =
            |revisions: &[turnstore::Revision]| list(revisions.iter().map(ToString::to_string));
        let ranges = list(it.summarised.iter().map(|(first, last)| format!("{first}-{last}")));
        let details = [
            (
                "flush before it",
                flush.or(it.flush_skipped.map(|why| format!("none: {why}"))).unwrap_or_default(),
            ),
            ("trimmed", revisions(&it.trimmed)),
            ("emptied", revisions(&it.emptied)),
            (
                "summarised",
                if ranges.is_empty() {
                    ranges
                } else {
                    format!("{ranges}, by {}", harmless(&it.summarised_by))
                },
            ),
        ];
        for (name, detail) in details.iter().filter(|(_, detail)| !detail.is_empty()) {
            out.line(format_args!("  {name:<16} {detail}"))?;
        }
    }
    Ok(())
}
