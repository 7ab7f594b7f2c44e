//! A store in PostgreSQL as a log to be checked.
//!
//! A sequence number that has no row is shown as a filler, so the checks are those of a folder.

use std::borrow::Borrow;

use super::report::{Affected, Finding, FindingKind, LogPlace};
use super::source::{Source, Visit};
use super::walk::{End, Step};
use crate::error::Result;
use crate::ids::Sequence;
use crate::log::Position;
use crate::log::frame::{Frame, Payload, Stamp};
use crate::log::recovery::Reach;
use crate::store::storage::postgres::Address;
use crate::store::storage::postgres::whole::Tables;
use crate::store::storage::{IndexState, Progress};

/// Tables that do not change while they are checked.
pub(super) struct DatabaseLog<T> {
    tables: T,
    /// The size of all events, for showing progress. Summing it reads every row, so it is done once.
    bytes: u64,
}

impl DatabaseLog<Tables> {
    pub(super) fn snapshot(address: &Address) -> Result<Self> {
        Self::of(Tables::snapshot(address)?)
    }
}

impl<T: Borrow<Tables>> DatabaseLog<T> {
    pub(super) fn of(tables: T) -> Result<Self> {
        Ok(Self { bytes: tables.borrow().bytes()?, tables })
    }
}

impl<T: Borrow<Tables>> Source for DatabaseLog<T> {
    fn walk(&self, _: Reach, progress: Progress<'_>, visit: Visit<'_>) -> Result<End> {
        let tables = self.tables.borrow();
        let place = |sequence| LogPlace { file: tables.name().to_owned(), byte: 0, sequence };
        let damage = |sequence, cause: &dyn std::fmt::Display| {
            Step::Break(Finding::new(FindingKind::Damaged, cause).at(place(sequence)))
        };
        let (mut end, mut is_unended) = (End::default(), false);
        end.next = Position::START.next;
        let cut_short = tables.cut_short()?;
        // The finding for the sessions whose last events had these numbers.
        let missing = |from: Sequence, until: Sequence| {
            let lost = Vec::from_iter(cut_short.range(from..until.max(from)));
            let sessions = lost.iter().map(|(_, (id, key))| Affected {
                session: key.clone(),
                session_id: *id,
                revisions: Vec::new(),
            });
            let finding = Finding::new(FindingKind::Damaged, "a session's last event is missing");
            Some(finding.at(place(*lost.first()?.0)).of(sessions))
        };
        tables.each(&mut |(sequence, frame, body), bytes| {
            if let Some(finding) = missing(end.next, sequence) {
                visit(Step::Break(finding))?;
            } else if end.next < sequence {
                let filler = Payload::filler(sequence.0 - end.next.0).head(Stamp::alone(end.next));
                if let Ok(filler) = Frame::of_head(&filler, end.next) {
                    visit(Step::Frame(&filler, Ok(&[]), place(end.next)))?;
                }
            }
            (end.next, end.bytes) = (Sequence(sequence.0 + 1), end.bytes + bytes);
            progress(end.bytes, self.bytes);
            is_unended = frame.as_ref().is_ok_and(|it| !it.stamp.ends_commit);
            visit(match &frame {
                Ok(frame) => Step::Frame(frame, frame.check_body(body), place(sequence)),
                Err(fault) => damage(sequence, fault),
            })
        })?;
        if let Some(finding) = missing(end.next, Sequence(u64::MAX)) {
            visit(Step::Break(finding))?;
            end.next = cut_short.keys().fold(end.next, |next, it| next.max(Sequence(it.0 + 1)));
        } else if is_unended {
            visit(damage(end.next, &"the last commit lacks its end"))?;
        }
        Ok(end)
    }

    fn sealed_lengths(&self) -> Result<Vec<(Sequence, Option<u64>)>> {
        Ok(Vec::new())
    }

    fn skips_numbers(&self) -> bool {
        true
    }

    fn compare_index(&self, progress: Progress<'_>) -> Result<IndexState> {
        self.tables.borrow().compare_index(progress)
    }
}
