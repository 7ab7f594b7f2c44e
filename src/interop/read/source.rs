//! Where a transcript's lines come from.

use std::path::Path;

use super::entry::Header;
use crate::error::Result;

/// A line, or a row of SQLite.
pub(in crate::interop) struct Record {
    pub number: u64,
    pub bytes: Result<Vec<u8>>,
    /// The record's time, if the source keeps that apart from the JSON.
    pub time_ms: Option<i64>,
}

/// After an error nothing more can be read.
pub(in crate::interop) type Records = Box<dyn Iterator<Item = Result<Record>> + Send>;

/// Gives the same records each time, even if the transcript is growing.
pub(in crate::interop) trait Source: Send + Sync {
    fn records(&self) -> Result<Records>;

    fn name(&self) -> String;

    /// Names one record.
    fn place(&self, number: u64) -> String;

    /// About how many bytes there are to read.
    fn bytes(&self) -> u64;

    /// Its file, if it is one that may have others beside it.
    fn path(&self) -> Option<&Path> {
        None
    }

    /// The id of its session, where its first lines may have that of another.
    fn session(&self) -> Option<&str> {
        None
    }

    /// Its header, if that is not among its records.
    fn header(&self) -> Option<Header> {
        None
    }
}

impl Record {
    pub fn new(number: u64, bytes: Result<Vec<u8>>) -> Self {
        Self { number, bytes, time_ms: None }
    }
}
