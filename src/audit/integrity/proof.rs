//! Whether a store still extends an anchor.

use std::collections::{BTreeMap, HashMap};

use super::anchor::{Anchor, Head};
use super::history::History;
use super::report::{Affected, Finding, FindingKind, Verified};
use super::trail::Trail;
use crate::ids::{Revision, SessionId, Stretch, joined};

pub(super) struct Proof<'a> {
    anchor: &'a Anchor,
    /// What each anchored revision is in the log, once it has been met.
    found: HashMap<(SessionId, Revision), Option<Head>>,
}

impl<'a> Proof<'a> {
    pub(super) fn new(anchor: &'a Anchor) -> Self {
        let wanted = anchor.heads.iter().map(|head| ((head.session_id, head.revision), None));
        Self { anchor, found: wanted.collect() }
    }

    pub(super) fn observe(&mut self, trail: &Trail) {
        if let Some(found) = self.found.get_mut(&(trail.state.id, trail.state.revision)) {
            *found = Some(Head::of(trail));
        }
    }

    pub(super) fn conclude(self, history: &History, report: &mut Verified) {
        // Joined anchors name a session many times. It is proven if every line holds.
        let mut sessions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for head in &self.anchor.heads {
            sessions.entry(head.session_id).or_default().push(head);
        }
        let (mut proven, mut erased, mut pruned) = (0, Vec::new(), Vec::new());
        let blanks = blanks(history);
        for (session_id, heads) in sessions {
            let affected = |head: &Head, revisions| Affected {
                session: head.session.clone(),
                session_id,
                revisions,
            };
            let failure = heads.iter().find_map(|head| Some((self.fault(head, history)?, head)));
            if let Some((problem, head)) = failure {
                report.problems.push(problem.of([affected(head, Vec::new())]));
            } else if history.sessions.contains_key(&session_id) {
                proven += 1;
                let last = heads.iter().map(|head| head.revision).max().unwrap_or_default();
                let blanks = blanks.get(&session_id).into_iter().flatten();
                let anchored = blanks.filter(|(first, _)| *first <= last);
                let blanks = joined(anchored.map(|&(first, end)| (first, end.min(last))));
                erased.extend((!blanks.is_empty()).then(|| affected(heads[0], blanks)));
            } else {
                pruned.push(affected(heads[0], Vec::new()));
            }
        }
        let notes = [
            Finding::new(FindingKind::Erased, "anchored content is erased; its hashes still hold")
                .of(erased),
            Finding::new(
                FindingKind::Pruned,
                "anchored sessions were pruned, and that is on record",
            )
            .of(pruned),
        ];
        report.notes.extend(notes.into_iter().filter(|note| !note.sessions.is_empty()));
        report.proven = Some(proven);
    }

    fn fault(&self, head: &Head, history: &History) -> Option<Finding> {
        let (id, revision) = (head.session_id, head.revision);
        let fault = |kind, message: String| Some(Finding::new(kind, message));
        let rewritten = || {
            let message =
                format!("rewritten: up to revision {revision} it is not what was anchored");
            fault(FindingKind::Rewritten, message)
        };
        let cut_short = |last: Revision| {
            let message =
                format!("cut short: it ends at revision {last}, and {revision} was anchored");
            fault(FindingKind::CutShort, message)
        };
        if let Some(record) = history.pruned.get(&id) {
            let differs = record.revision == revision && record.chain != head.hash.0;
            return match record.revision < revision {
                true => cut_short(record.revision),
                false => (differs || record.key != head.session).then(rewritten)?,
            };
        }
        let Some(trail) = history.sessions.get(&id).filter(|trail| !trail.is_displaced) else {
            return match history.names.contains_key(&head.session) {
                true => fault(
                    FindingKind::Rewritten,
                    "rewritten: another session has its key, and no prune is on record".into(),
                ),
                false => fault(
                    FindingKind::Removed,
                    "removed: the session is gone, and no prune is on record".into(),
                ),
            };
        };
        if trail.state.revision < revision {
            return cut_short(trail.state.revision);
        }
        let found = self.found.get(&(id, revision)).and_then(Option::as_ref);
        if found.is_some_and(|found| found.hash != head.hash) {
            return rewritten();
        }
        let Some(found) = found.filter(|found| found.gaps == head.gaps) else {
            let message = format!(
                "unproven: up to revision {revision} it has a gap that the anchor does not vouch \
                 for, so it may have been rewritten"
            );
            return fault(FindingKind::Unproven, message);
        };
        if found.session != head.session {
            return rewritten();
        }
        let is_new = |erased: &Revision| head.erased.binary_search(erased).is_err();
        let erased = trail.unrecorded().map(|(erased, _)| erased).find(is_new)?;
        let message = format!("unproven: revision {erased} is erased, and no erasure is on record");
        (erased <= revision).then(|| Finding::new(FindingKind::Unproven, message))
    }
}

/// The erased revisions of each session, with those that it has inherited.
fn blanks(history: &History) -> HashMap<SessionId, Vec<Stretch>> {
    let own = history.sessions.iter().flat_map(|(id, trail)| {
        trail.blanks.keys().map(|part| (*id, (part.revision, part.revision)))
    });
    let mut all: HashMap<_, Vec<_>> = HashMap::new();
    history.with_heirs(own).into_iter().for_each(|(id, it)| all.entry(id).or_default().push(it));
    all
}
