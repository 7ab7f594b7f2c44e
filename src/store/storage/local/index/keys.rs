//! The entries of the index. Each key starts with a byte that says which kind it is.

use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::event::codec::from_bytes;
use crate::ids::{Sequence, SessionKey};
use crate::projection::Landmark;

/// How far the log has been folded.
pub(super) const CHECKPOINT: &[u8] = b"c";
/// A session's id, by its key.
const NAME: u8 = b'n';
/// A session's row, by its id.
pub(super) const ROW: u8 = b's';
/// The places of a stretch of its events, by its id and the number of the stretch.
pub(super) const RUN: u8 = b'r';
/// Its state at an earlier time, by its id and the revision.
pub(super) const MILESTONE: u8 = b'm';
/// The place of a request's first event, by the session's id and the idempotency key.
pub(super) const REQUEST: u8 = b'k';
/// The place of the first event in a stretch of sequence numbers, by the number of the stretch.
pub(super) const SIGNPOST: u8 = b'p';

/// With a session's id and a revision, it says only that there is such an event.
pub(super) fn landmark(kind: Landmark) -> u8 {
    match kind {
        Landmark::Compaction => b'C',
        Landmark::Flush => b'F',
    }
}

pub(super) fn key(kind: u8, number: Sequence, rest: &[u8]) -> Vec<u8> {
    [&[kind][..], &number.0.to_be_bytes(), rest].concat()
}

pub(super) fn name(key: &SessionKey) -> Vec<u8> {
    [&[NAME], key.as_str().as_bytes()].concat()
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    from_bytes(bytes).ok_or_else(|| Error::stale_index("an entry of the index cannot be decoded"))
}
