//! Verifying a store, anchoring one that verifies, and putting what was found into words.

use std::collections::BTreeMap;
use std::path::Path;

use super::anchor::Anchor;
use super::examine::{Examined, examine};
use super::history::History;
use super::losses::{self, Loss};
use super::open::open;
use super::proof::Proof;
use super::report::{
    Affected, Finding, FindingKind, FlushLeftOpen, LogPlace, Progress, Stage, Verified, Watcher,
};
use super::source::Source;
use super::walk::Step;
use crate::error::Result;
use crate::event::codec::{self, Record};
use crate::event::fact::Gap;
use crate::log::recovery::Reach;
use crate::store::location::Location;
use crate::store::storage::IndexState;
use crate::view::time;

/// Checks the store at `location`, a folder or a PostgreSQL URL, for damage and tampering.
///
/// It checks every checksum and each session's chain of hashes, and compares the index with one
/// that it derives afresh from the log. With an `anchor`, it also checks that the anchored history
/// is still there, unchanged. `progress` is called as it goes.
///
/// It changes nothing, works while another process writes, and goes on past damage. Damage is not
/// an error: look at [`Verified::ok`] and [`Verified::problems`]. An error means that the check
/// could not be made, for example because there is no store, its format is newer, or a file cannot
/// be opened.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = turnstore::Store::open(&folder)?;
/// # store.session("chat")?.append(&[r#"{"role":"user","content":"Hello"}"#])?;
/// use turnstore::audit::{anchor, verify};
///
/// let anchor = anchor(&folder, |_| {})?;
/// store.session("chat")?.append(&[r#"{"role":"user","content":"Still there?"}"#])?;
///
/// let report = verify(&folder, Some(&anchor), |_| {})?;
/// assert!(report.ok, "{:?}", report.problems);
/// assert_eq!(report.proven, Some(1));
/// # Ok::<(), turnstore::Error>(())
/// ```
pub fn verify(
    location: impl AsRef<Path>,
    anchor: Option<&Anchor>,
    mut progress: impl FnMut(Progress),
) -> Result<Verified> {
    let source = open(&Location::of(location.as_ref())?)?;
    let (mut report, _) = verify_log(&*source, anchor, &mut progress)?;
    let is_damaged = report.problems.iter().any(|problem| problem.place.is_some());
    let state =
        (!is_damaged).then(|| source.compare_index(&mut Stage::Indexing.told_to(&mut progress)));
    let reason = match state {
        Some(Ok(IndexState::Agrees)) => return Ok(Verified { index_checked: true, ..report }),
        Some(Ok(IndexState::Differs(rows))) => {
            let whole = |(session_id, session)| Affected { session, session_id, revisions: vec![] };
            let message = "the index differs from the log; `turnstore rebuild` cures that";
            let problem = Finding::new(FindingKind::IndexDiffers, message);
            report.problems.push(problem.of(rows.into_iter().map(whole)));
            return Ok(Verified { ok: false, index_checked: true, ..report });
        }
        Some(Ok(IndexState::Changing)) => "an erase or a prune is under way".to_owned(),
        Some(Ok(IndexState::Missing)) => "there is none; the next writer builds it".to_owned(),
        Some(Ok(IndexState::Discarded(cause))) => format!("{cause}; the next writer rebuilds it"),
        Some(Err(cause)) => cause.to_string(),
        None => "the log is not sound".to_owned(),
    };
    let message = format!("the index was not checked: {reason}");
    report.notes.push(Finding::new(FindingKind::IndexNotChecked, message));
    Ok(report)
}

/// Takes an [`Anchor`] of the store at `location`, which is a folder or a PostgreSQL URL. Keep it
/// outside the store, and pass it to [`verify`] later to prove that history has not been rewritten.
///
/// It only reads, and works while another process writes. It checks the whole log first, and fails
/// with [`Damaged`](crate::ErrorCode::Damaged) if that finds a problem. `progress` is called as it goes.
pub fn anchor(location: impl AsRef<Path>, mut progress: impl FnMut(Progress)) -> Result<Anchor> {
    let source = open(&Location::of(location.as_ref())?)?;
    let (report, history) = verify_log(&*source, None, &mut progress)?;
    report.or_refuse("no anchor was taken")?;
    Ok(Anchor::of(&history))
}

/// Makes every check of [`verify`] but that of the index.
pub(super) fn verify_log(
    source: &dyn Source,
    anchor: Option<&Anchor>,
    watcher: Watcher<'_>,
) -> Result<(Verified, History)> {
    let mut proof = anchor.map(Proof::new);
    let examined = examine(source, Reach::Acknowledged, watcher, &mut |trail| {
        proof.iter_mut().for_each(|proof| proof.observe(trail));
    })?;
    let notes = torn_tail(&examined).into_iter().chain(notes(&examined.history)).collect();
    let Examined { history, flaws: mut problems, end } = examined;
    problems.extend(history.losses.iter().map(|loss| describe(loss, &history)));
    problems.extend(unexplained(&history));
    problems.extend(resurfaced(source, &history, watcher)?);
    problems.sort_by_key(|problem| problem.place.as_ref().map(|place| place.sequence));
    let open_flushes = history.live().filter_map(|trail| {
        let (session, flush) = (trail.state.key.clone(), trail.state.open_flush?);
        Some(FlushLeftOpen { session, flush: flush.id, deadline: time(flush.deadline_ms) })
    });
    let mut report = Verified {
        ok: false,
        events: history.events,
        sessions: history.live().count() as u64,
        bytes: end.bytes,
        index_checked: false,
        proven: None,
        problems,
        notes,
        open_flushes: open_flushes.collect(),
    };
    if let Some(proof) = proof {
        proof.conclude(&history, &mut report);
    }
    Ok((Verified { ok: report.problems.is_empty(), ..report }, history))
}

fn lost_in(gap: &Gap, history: &History) -> Vec<Affected> {
    let lost = gap.lost.iter().map(|it| (it.session, (it.first, it.last)));
    history.all_affected(history.with_heirs(lost))
}

pub(super) fn describe(loss: &Loss, history: &History) -> Finding {
    let mut finding = loss.cause.clone().of(lost_in(&loss.gap(), history));
    if loss.is_open_ended {
        finding.message += "; the end of the log is gone, so any session may lack its last events";
    } else if let count @ 1.. = loss.unidentified() {
        finding.message += &format!(
            "; {count} of the lost events cannot be traced, so other sessions may lack their last"
        );
    }
    Finding { lost: Some((loss.first, loss.last())), ..finding }
}

pub(super) fn torn_tail(examined: &Examined) -> Option<Finding> {
    let (place, bytes) = examined.end.torn.clone()?;
    let message = format!(
        "the log ends in {bytes} bytes of an unfinished commit, which are no part of the store"
    );
    Some(Finding::new(FindingKind::TornTail, message).at(place))
}

/// What is gone from the log although nothing in it says why.
pub(super) fn unexplained(history: &History) -> Vec<Finding> {
    let altered = |message: &str| Finding::new(FindingKind::Altered, message);
    let mut problems = Vec::new();
    for (&id, trail) in &history.sessions {
        problems.extend(trail.unexplained.iter().map(|(hole, place)| {
            altered(
                "revisions are missing before this event, and no gap or prune accounts for them",
            )
            .at(place.clone())
            .of([history.affected(id, [*hole])])
        }));
        let blanks = || trail.unrecorded().filter(|(_, place)| place.sequence > history.last_gap);
        problems.extend(blanks().next().map(|(_, place)| {
            altered("content is erased, and no erasure accounts for it")
                .at(place.clone())
                .of([history.affected(id, blanks().map(|(revision, _)| (revision, revision)))])
        }));
    }
    problems.extend(history.fillers.iter().map(|(place, count)| {
        let message =
            format!("no gap or prune accounts for {count} of the events removed from here on");
        altered(&message).at(place.clone())
    }));
    problems
}

/// Finds removed content that an old copy of a segment has brought back. That takes a second pass,
/// since the first may have read a segment just before a live writer rewrote it.
fn resurfaced(
    source: &dyn Source,
    history: &History,
    watcher: Watcher<'_>,
) -> Result<Option<Finding>> {
    if history.overdue.is_empty() {
        return Ok(None);
    }
    let (mut first, mut found) = (None, BTreeMap::<_, Vec<_>>::new());
    source.walk(Reach::Acknowledged, &mut Stage::Checking.told_to(watcher), &mut |step| {
        if let Step::Frame(frame, _, place) = step
            && let (Ok(event), Ok(record)) = (codec::decode(frame), Record::of(frame))
        {
            let (session, revision) = (event.common.session, event.common.revision);
            let mut kept = record.parts.iter().enumerate().filter(|(_, part)| !part.is_erased());
            if history.overdue.sessions.contains(&session)
                || kept.any(|(index, _)| history.overdue.covers(&event, index))
            {
                first.get_or_insert(place);
                losses::push(found.entry(session).or_default(), (revision, revision));
            }
        }
        Ok(())
    })?;
    let message = "what was erased or pruned is in the log again; a salvage leaves it out";
    let sessions = found.into_iter().map(|(id, revisions)| history.affected(id, revisions));
    Ok(first.map(|place| Finding::new(FindingKind::Resurfaced, message).at(place).of(sessions)))
}

fn notes(history: &History) -> Vec<Finding> {
    let gap = |(place, gap): &(LogPlace, Gap)| Finding {
        lost: Some((place.sequence, gap.last)),
        ..Finding::new(FindingKind::Gap, "a salvage recorded a gap")
            .at(place.clone())
            .of(lost_in(gap, history))
    };
    let store = &history.store;
    let unrecorded = history.sessions.iter().flat_map(|(&id, trail)| {
        let excused = trail.unrecorded().filter(|(_, place)| place.sequence <= history.last_gap);
        excused.map(move |(revision, _)| (id, (revision, revision)))
    });
    let to_erase = store.intents.to_erase.iter().flat_map(|(id, erasure)| {
        erasure.events.iter().map(|revision| (*id, (*revision, *revision)))
    });
    let unsaved = store.unsaved_notes.iter().map(|&(id, revision)| (id, (revision, revision)));
    let of_sessions = [
        (
            FindingKind::Erased,
            "content is erased, and the record of that was lost",
            history.all_affected(unrecorded),
        ),
        (
            FindingKind::UnfinishedRemoval,
            "an erasure is unfinished; the writer finishes it",
            history.all_affected(to_erase),
        ),
        (
            FindingKind::UnfinishedRemoval,
            "a prune is unfinished; the writer finishes it",
            store.intents.to_prune.iter().map(|id| history.affected(*id, [])).collect(),
        ),
        (
            FindingKind::UnsavedNote,
            "notes are not known to be in their memory files; the next writer saves them",
            history.all_affected(unsaved),
        ),
    ];
    let of_sessions = of_sessions.into_iter().filter(|(_, _, sessions)| !sessions.is_empty());
    let of_sessions = of_sessions.map(|(kind, text, all)| Finding::new(kind, text).of(all));
    history.gaps.iter().map(gap).chain(of_sessions).collect()
}

/// For the crash simulation, whose log is in no folder.
#[cfg(test)]
pub(crate) fn verify_disk(disk: &std::sync::Arc<dyn crate::log::disk::Disk>) -> Verified {
    verify_log(disk, None, &mut |_| {}).unwrap().0
}
