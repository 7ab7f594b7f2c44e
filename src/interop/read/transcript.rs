//! A transcript's header and entries, whatever its format and wherever its lines come from.

use std::collections::VecDeque;
use std::sync::Arc;

use super::entry::{self, Format, Header};
use super::output::{Line, Output, Raw, Reader};
use super::source::{Record, Records, Source};
use super::{claude, codex, foreign, items, pi};
use crate::error::{Error, Result};
use crate::interop::fields::Fields;
use crate::lines;

/// A file with no sign of a transcript in this many lines, or bytes, is of another format.
const OPENING_LINES: usize = 100;
const OPENING_BYTES: usize = 16 << 20;

pub(in crate::interop) struct Transcript {
    pub header: Header,
    /// What was read in the search for the header.
    opening: VecDeque<Record>,
    rest: Option<Records>,
    /// What has cut the reading short.
    failure: Option<Error>,
    reader: Box<dyn Reader>,
    out: Output,
    time_ms: Option<i64>,
}

impl Format {
    /// Whether lines of this type are known to hold no message.
    pub(in crate::interop) fn is_bookkeeping(self, kind: &str) -> bool {
        let known = match self {
            Self::Pi(_) => pi::BOOKKEEPING,
            Self::ClaudeCode => claude::BOOKKEEPING,
            Self::Codex => codex::BOOKKEEPING,
            Self::Agents => "",
        };
        known.split_whitespace().any(|it| it == kind)
    }
}

/// The header of a file, and the transcripts in it: its own, and then those of any sub-agents.
pub(in crate::interop) fn split(file: Arc<dyn Source>) -> Result<(Header, Vec<Arc<dyn Source>>)> {
    let header = Transcript::open(&file)?.header;
    let sources = match header.format {
        Format::ClaudeCode => claude::sidechains::split(file)?,
        _ => vec![file],
    };
    Ok((header, sources))
}

impl Transcript {
    /// Refuses any other format by name.
    pub fn open(source: &Arc<dyn Source>) -> Result<Self> {
        let (mut rest, mut opening) = (source.records()?, VecDeque::new());
        let found =
            source.header().map_or_else(|| find_header(&mut rest, &mut opening), |it| Ok(Some(it)));
        let Some(mut header) = found? else {
            let lines = opening.iter().filter_map(|it| it.bytes.as_deref().ok());
            return Err(foreign::refusal(lines).at(source.name()));
        };
        header.id = source.session().map(str::to_owned).or(header.id);
        let mut out = Output::new(source.clone());
        let reader: Box<dyn Reader> = match header.format {
            Format::Pi(version) => Box::new(pi::Pi { version }),
            Format::ClaudeCode => Box::new(claude::Claude::new(&header)),
            Format::Codex => Box::new(codex::Codex::new(&header, &mut out)),
            Format::Agents => Box::new(items::Rows::default()),
        };
        let time_ms = header.time_ms;
        Ok(Self { header, opening, rest: Some(rest), failure: None, reader, out, time_ms })
    }

    fn read(&mut self, Record { number, bytes, time_ms }: Record) -> Result<()> {
        let bytes = bytes?;
        let json = lines::text(&bytes)?;
        let fields = Fields::parse(json).map_err(|cause| {
            // Each record is one line, so the parser's own line number would mislead.
            let cause = cause.to_string().replace(" at line 1 column ", " at column ");
            Error::bad_request(format!("it is not a whole JSON object: {cause}"))
        })?;
        self.time_ms = time_ms.or_else(|| entry::time_ms(&fields)).or(self.time_ms);
        let line = Raw { number, json, fields, time_ms: self.time_ms };
        if !self.out.has_room_for(&line) {
            self.reader.close(&mut self.out);
        }
        self.reader.read(&line, &mut self.out);
        Ok(())
    }
}

impl Iterator for Transcript {
    type Item = Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.out.ready.is_empty()
            && let Some(rest) = &mut self.rest
        {
            match self.opening.pop_front().map(Ok).or_else(|| rest.next()) {
                Some(Ok(record)) => {
                    let number = record.number;
                    self.read(record).unwrap_or_else(|cause| self.out.skip(number, cause));
                }
                end => {
                    (self.rest, self.failure) = (None, end.and_then(Result::err));
                    self.reader.close(&mut self.out);
                }
            }
        }
        self.out.ready.pop_front().map(Ok).or_else(|| self.failure.take().map(Err))
    }
}

/// Leaves in `opening` all that it has read but the header itself.
fn find_header(rest: &mut Records, opening: &mut VecDeque<Record>) -> Result<Option<Header>> {
    let (mut strange, mut size, mut likely) = (0, 0, None);
    while strange < OPENING_LINES
        && size < OPENING_BYTES
        && let Some(record) = rest.next().transpose()?
    {
        let bytes = record.bytes.as_deref().unwrap_or_default();
        let note = |cause: &str| Record::new(record.number, Err(Error::bad_request(cause)));
        if let Some((start, header)) = pi::find_header(bytes) {
            opening.extend((start > 0).then(|| note("there are stray bytes before the header")));
            return Ok(Some(header));
        }
        let json = lines::text(bytes).unwrap_or_default();
        let mut found = None;
        match Fields::parse(json) {
            Ok(fields) if codex::is_header(&fields) => {
                return Ok(Some(codex::header(json, &fields)));
            }
            Ok(fields) if claude::is_chained(&fields) => {
                found = Some(claude::header(&fields, likely.take()))
            }
            // Claude Code writes no header, and may start with any number of these.
            Ok(fields) if claude::is_loose(&fields) => {
                likely = Some(claude::header(&fields, likely))
            }
            Ok(fields) if pi::holds_message(&fields) || codex::holds_item(&fields) => {
                opening.push_back(note("the transcript has no header before this line"));
                found = Some(missing(if pi::holds_message(&fields) {
                    Format::Pi(3)
                } else {
                    Format::Codex
                }));
            }
            _ => strange += 1,
        }
        size += bytes.len();
        opening.push_back(record);
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(likely)
}

/// For a transcript that has lost its header. Its entries are read as the newest kind.
fn missing(format: Format) -> Header {
    let json = r#"{"type":"session"}"#.to_owned();
    Header { format, id: None, key: None, parent: None, time_ms: None, json }
}
