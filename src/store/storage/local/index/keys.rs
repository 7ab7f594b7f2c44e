//! The entries of the index. Each key starts with a byte that says which kind it is.

use super::table::Entry;
use crate::event::codec::from_bytes;
use crate::ids::{Sequence, SessionId, SessionKey};
use crate::log::segment::Header;
use crate::projection::Landmark;

/// A session's id, by its key.
pub(super) const NAME: u8 = b'n';
/// A session's id, by a list that it is in and its place there.
pub(super) const LISTED: u8 = b'l';
/// A fork's id, by its source's and its own.
pub(super) const FORK: u8 = b'f';
/// A session's row, by its id.
pub(super) const ROW: u8 = b's';
/// The sequence numbers of a run of its events, by its id and the number of the run.
pub(super) const RUN: u8 = b'r';
/// A session's state at an earlier time, by its id and the revision.
pub(super) const MILESTONE: u8 = b'm';
/// The sequence number of a request's first event, by the session's id and the idempotency key.
pub(super) const REQUEST: u8 = b'k';
/// The offsets of a run of a segment's events, by the segment, its generation and the number of the
/// run. Only these depend on how the log lies in its files.
const OFFSETS: u8 = b'o';

/// With a session's id and a revision, it says only that there is such an event.
pub(super) fn landmark(kind: Landmark) -> u8 {
    match kind {
        Landmark::Compaction => b'C',
        Landmark::Flush => b'F',
        Landmark::Aside => b'A',
        Landmark::Rewind => b'R',
        Landmark::Edit => b'E',
    }
}

pub(super) fn key(kind: u8, number: Sequence, rest: &[u8]) -> Vec<u8> {
    [&[kind][..], &number.0.to_be_bytes(), rest].concat()
}

pub(super) fn name(key: &SessionKey) -> Vec<u8> {
    [&[NAME], key.as_str().as_bytes()].concat()
}

pub(super) fn offsets(segment: &Header, run: u64) -> Vec<u8> {
    let (generation, run) = (segment.generation.to_be_bytes(), run.to_be_bytes());
    key(OFFSETS, segment.first, &[&generation[..], &run].concat())
}

/// What an entry is about, and goes with.
pub(super) enum Owner {
    Session(SessionId),
    /// One generation of a segment.
    Segment(Sequence, u32),
}

impl Owner {
    pub(super) fn of((key, value): Entry<'_>) -> Option<Self> {
        let (&kind, rest) = key.split_first()?;
        if [NAME, LISTED, FORK].contains(&kind) {
            return from_bytes(value?).map(Self::Session);
        }
        let (number, rest) = rest.split_first_chunk()?;
        let number = Sequence(u64::from_be_bytes(*number));
        Some(match kind {
            OFFSETS => Self::Segment(number, u32::from_be_bytes(*rest.first_chunk()?)),
            _ => Self::Session(number),
        })
    }
}
