//! A transcript's header and entries, wherever its lines come from.

use std::collections::VecDeque;
use std::sync::Arc;

use super::entry::{Entry, Header};
use super::foreign;
use crate::error::{Error, Result};
use crate::interop::fields::Fields;
use crate::lines;

/// A file with no sign of a transcript in this many lines, or bytes, is of another format.
const OPENING_LINES: usize = 100;
const OPENING_BYTES: usize = 16 << 20;
/// How many of a line's braces are tried as the start of the header.
const HEADER_STARTS: usize = 16;

/// A line, or a row of SQLite.
pub(in crate::interop) struct Record {
    pub number: u64,
    pub bytes: Result<Vec<u8>>,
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
}

pub(in crate::interop) enum Line {
    Entry(Entry),
    /// It names its place.
    Unusable(Error),
}

pub(in crate::interop) struct Transcript {
    pub header: Header,
    source: Arc<dyn Source>,
    /// What was read in the search for the header.
    opening: VecDeque<Record>,
    rest: Option<Records>,
    index: u64,
    time_ms: Option<i64>,
}

impl Transcript {
    /// Refuses any other format by name.
    pub fn open(source: &Arc<dyn Source>) -> Result<Self> {
        let mut rest = source.records()?;
        let (mut opening, mut size) = (VecDeque::new(), 0);
        let header = loop {
            let has_room = opening.len() < OPENING_LINES && size < OPENING_BYTES;
            let Some(record) = has_room.then(|| rest.next()).flatten().transpose()? else {
                let lines = opening.iter().filter_map(|it: &Record| it.bytes.as_deref().ok());
                return Err(foreign::refusal(lines).at(source.name()));
            };
            let (number, bytes) = (record.number, record.bytes.as_deref().unwrap_or_default());
            let note = |cause: &str| Record { number, bytes: Err(Error::bad_request(cause)) };
            if let Some((start, header)) = find_header(bytes) {
                opening
                    .extend((start > 0).then(|| note("there are stray bytes before the header")));
                break header;
            }
            if holds_message(bytes) {
                opening.extend([note("the transcript has no header before this line"), record]);
                break Header::missing();
            }
            size += bytes.len();
            opening.push_back(record);
        };
        let (source, time_ms) = (source.clone(), header.time_ms);
        Ok(Self { header, source, opening, rest: Some(rest), index: 0, time_ms })
    }

    fn read(&mut self, Record { number, bytes }: Record) -> Result<Entry> {
        let bytes = bytes?;
        let json = lines::text(&bytes)?;
        let fields = Fields::parse(json).map_err(|cause| {
            // Each record is one line, so the parser's own line number would mislead.
            let cause = cause.to_string().replace(" at line 1 column ", " at column ");
            Error::bad_request(format!("it is not a whole JSON object: {cause}"))
        })?;
        self.index += 1;
        let place = (number, self.index);
        let entry = Entry::read(json, &fields, self.header.version, place, self.time_ms);
        self.time_ms = entry.time_ms;
        Ok(entry)
    }
}

impl Iterator for Transcript {
    type Item = Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        let record =
            match self.opening.pop_front().map(Ok).or_else(|| self.rest.as_mut()?.next())? {
                Ok(record) => record,
                Err(error) => {
                    self.rest = None;
                    return Some(Err(error));
                }
            };
        let number = record.number;
        Some(Ok(match self.read(record) {
            Ok(entry) => Line::Entry(entry),
            Err(error) => Line::Unusable(error.at(self.source.place(number))),
        }))
    }
}

/// The header, and how many bytes come before it.
fn find_header(line: &[u8]) -> Option<(usize, Header)> {
    memchr::memchr_iter(b'{', line).take(HEADER_STARTS).find_map(|start| {
        let json = lines::text(&line[start..]).ok()?;
        let fields = Fields::parse(json).ok()?;
        (fields.text("type")? == "session").then(|| (start, Header::read(json, &fields)))
    })
}

fn holds_message(line: &[u8]) -> bool {
    let fields = lines::text(line).ok().and_then(|json| Fields::parse(json).ok());
    fields.is_some_and(|fields| {
        fields.text("type").as_deref() == Some("message")
            && fields.object("message").is_some_and(|message| message.raw("role").is_some())
    })
}
