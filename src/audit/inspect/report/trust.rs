//! The top of a page: whether the record was verified, and what is missing from it.

use super::finding::Finding;
use super::options::Report;
use super::story::Story;
use super::words::{count, range};
use crate::audit::integrity::{self, FindingKind, Verified};
use crate::ids::Revision;
use crate::projection::session::SessionState;
use crate::view::event::hex;

/// How many problems or gaps are named one by one.
const NAMED: usize = 10;

pub(super) struct Trust {
    /// The first is about the hash chain.
    pub findings: Vec<Finding>,
    /// The number of the session's events that were lost to damage.
    pub lost: u64,
    pub erasures: u64,
}

fn messages(problems: &[&integrity::Finding]) -> String {
    let named: Vec<_> = problems.iter().take(NAMED).map(|it| &*it.message).collect();
    let more = problems.len() - named.len();
    named.join("; ") + &if more > 0 { format!("; and {more} more") } else { String::new() }
}

fn is_of_anchor(problem: &integrity::Finding) -> bool {
    use FindingKind::{CutShort, Removed, Rewritten, Unproven};
    matches!(problem.kind, Rewritten | CutShort | Removed | Unproven)
}

fn gaps(verified: &Verified) -> u64 {
    verified.notes.iter().filter(|it| it.kind == FindingKind::Gap).count() as u64
}

/// The line about the hash chain. `concerns` picks the problems that belong to this page.
fn chain(what: &Report, has_gaps: bool, concerns: impl Fn(&integrity::Finding) -> bool) -> Finding {
    let Some(verified) = &what.verified else {
        let text =
            "The hash chain was not checked for this report, so an altered event would not show.";
        return Finding::new("Chain", ("warn", "not verified"), text);
    };
    let (own, others): (Vec<_>, Vec<_>) = verified.problems.iter().partition(|it| concerns(it));
    let see = "Run turnstore verify for the details.";
    let (verdict, text) = match (&*own, &*others) {
        ([], []) if has_gaps => (
            ("warn", "verified, with gaps"),
            "The events that remain match their hashes, but the chain proves nothing across a gap."
                .into(),
        ),
        ([], []) => (
            ("good", "verified"),
            "Every event matches its hash, and follows from the one before it.".into(),
        ),
        ([], _) => (
            ("bad", "store failed verification"),
            format!(
                "No problem is known to be in this session, but the store has {}. {see}",
                count(others.len() as u64, "problem")
            ),
        ),
        _ => (
            ("bad", "verification failed"),
            format!("Do not rely on this record: {}. {see}", messages(&own)),
        ),
    };
    Finding::new("Chain", verdict, text)
}

/// The anchor's name, or the line to show if the store was not checked against one.
fn anchor_name(what: &Report) -> Result<String, Finding> {
    match (what.verified.as_ref().and_then(|it| it.proven), &what.anchor) {
        (Some(_), Some(anchor)) => Ok(anchor.name.clone()),
        (Some(_), None) => Ok("an anchor that was not named".into()),
        (None, _) => {
            let text = "No anchor was checked. Only an anchor, kept outside the store, shows that \
                        the chain was not written anew or cut short.";
            Err(Finding::new("Anchor", ("warn", "none"), text))
        }
    }
}

/// The lines about the whole store, for the index.
pub(super) fn of_store(what: &Report) -> Vec<Finding> {
    let verified = what.verified.as_deref();
    let anchor = anchor_name(what).map(|name| {
        let holds = !verified.is_some_and(|it| it.problems.iter().any(is_of_anchor));
        let proven = verified.and_then(|it| it.proven).unwrap_or(0);
        let verdict = match (holds, proven) {
            (false, _) => ("bad", "does not hold"),
            (true, 0) => ("warn", "proves nothing"),
            (true, _) => ("good", "holds"),
        };
        let notes = verified
            .into_iter()
            .flat_map(|it| &it.notes)
            .filter(|it| it.kind == FindingKind::Pruned);
        let pruned = match notes.map(|it| it.sessions.len()).sum::<usize>() {
            0 => String::new(),
            pruned => format!(
                " It also has {} that a prune has removed since.",
                count(pruned as u64, "session")
            ),
        };
        Finding::new(
            "Anchor",
            verdict,
            format!("Checked against {name}, which proves {}.{pruned}", count(proven, "session")),
        )
    });
    let gaps = verified.map_or(0, gaps);
    let mut all = vec![chain(what, gaps > 0, |_| true), anchor.unwrap_or_else(|none| none)];
    let text = format!("A salvage has recorded {} in the store.", count(gaps, "gap"));
    all.extend((gaps > 0).then(|| Finding::new("Gaps", ("bad", "incomplete"), text)));
    all
}

impl Trust {
    pub(super) fn of(what: &Report, now: &SessionState, story: &Story) -> Self {
        let concerns = |it: &integrity::Finding| {
            let is_own = |of: &integrity::Affected| {
                of.session_id == now.id || (of.session == now.key && is_of_anchor(it))
            };
            it.sessions.iter().any(is_own)
        };
        let holes = &story.fates.gaps;
        let lost = holes.iter().map(|(first, last)| last.0 - first.0 + 1).sum();
        let findings = vec![
            chain(what, lost > 0, concerns),
            anchor_name(what).map_or_else(
                |none| none,
                |name| anchor(what, &name, now, story.state.revision, concerns),
            ),
            Self::gaps(what, holes, lost),
            story.erasures.finding(&story.fates),
        ];
        Self { findings, lost, erasures: story.erasures.count }
    }

    pub(super) fn chain(&self) -> &Finding {
        &self.findings[0]
    }

    fn gaps(what: &Report, holes: &[(Revision, Revision)], lost: u64) -> Finding {
        if holes.is_empty() {
            return match what.verified.as_deref().map_or(0, gaps) {
                0 => Finding::new(
                    "Gaps",
                    ("good", "0 gaps"),
                    "No revision is missing from the store.",
                ),
                gaps => {
                    let text = format!(
                        "A salvage has recorded {} in the store. A gap can take the last events of \
                         a session without a trace.",
                        count(gaps, "gap")
                    );
                    Finding::new("Gaps", ("warn", "0 gaps known"), text)
                }
            };
        }
        let text = format!(
            "{}, with {} lost to damage: ",
            count(holes.len() as u64, "gap"),
            count(lost, "event")
        );
        let mut it = Finding::new("Gaps", ("bad", "incomplete"), text);
        it.says.list(holes.iter().map(|&(first, last)| (range(first, last), Some(first))));
        it.says.add(". The figures, the chart and the contexts on this page lack them.");
        it
    }
}

fn anchor(
    what: &Report,
    name: &str,
    now: &SessionState,
    shown: Revision,
    concerns: impl Fn(&integrity::Finding) -> bool,
) -> Finding {
    let problems = what.verified.iter().flat_map(|it| &it.problems);
    let broken: Vec<_> = problems.filter(|it| concerns(it)).collect();
    let head = what.anchor.as_ref().map(|it| it.heads.get(&now.id));
    let (verdict, text) = match head {
        _ if broken.iter().any(|it| is_of_anchor(it)) => {
            (("bad", "does not hold"), "this session is not what it says.".to_owned())
        }
        _ if !broken.is_empty() => {
            (("bad", "not proven"), "this session has problems of its own.".to_owned())
        }
        Some(None) => (("warn", "not covered"), "this session is not in it.".to_owned()),
        Some(Some(&(revision, hash))) => {
            let hash = hex(&hash);
            let later = if revision < shown { " Later events are not anchored." } else { "" };
            (
                ("good", "holds"),
                format!(
                    "up to #{revision}, this session is what it was then, apart from any erasures. The hash there is {hash}.{later}"
                ),
            )
        }
        None => {
            (("warn", "not known"), "the report was not told which sessions it covers.".to_owned())
        }
    };
    Finding::new("Anchor", verdict, format!("Checked against {name}: {text}"))
}
