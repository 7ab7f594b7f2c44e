//! A JSONL file, plain or compressed with zstd.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::foreign;
use super::source::{Record, Records, Source};
use crate::error::{Error, IoContext, Result};
use crate::lines::{self, Lines};

const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
const BUFFER_BYTES: usize = 64 << 10;

struct JsonlFile {
    path: PathBuf,
    /// What is written after this is left for the next run.
    bytes: u64,
}

/// Enough of a file to tell its format.
fn start(path: &Path) -> Result<Vec<u8>> {
    // Opening a pipe could wait for ever, and it could not be read twice.
    if !fs::metadata(path).or_cannot("open", path)?.is_file() {
        return Err(Error::bad_request(format!("{}: it is not a regular file", path.display())));
    }
    let (file, mut start) = (File::open(path).or_cannot("open", path)?, Vec::new());
    file.take(512).read_to_end(&mut start).or_cannot("read", path)?;
    Ok(start)
}

pub(in crate::interop) fn is_sqlite(path: &Path) -> Result<bool> {
    Ok(start(path)?.starts_with(foreign::SQLITE))
}

pub(in crate::interop) fn source(path: &Path) -> Result<Arc<dyn Source>> {
    let bytes = fs::metadata(path).or_cannot("open", path)?.len();
    Ok(Arc::new(JsonlFile { path: path.to_owned(), bytes }))
}

impl Source for JsonlFile {
    fn records(&self) -> Result<Records> {
        let (path, start) = (self.path.clone(), start(&self.path)?);
        if let Some(refusal) = foreign::by_start(&start) {
            return Err(refusal.at(self.name()));
        }
        let file = File::open(&path).or_cannot("open", &path)?.take(self.bytes);
        let input: Box<dyn Read + Send> = match start.starts_with(ZSTD) {
            true => Box::new(zstd::Decoder::new(file).or_cannot("read", &path)?),
            false => Box::new(file),
        };
        let mut input = Lines::new(BufReader::with_capacity(BUFFER_BYTES, input));
        let mut pieces = VecDeque::new();
        Ok(Box::new(std::iter::from_fn(move || {
            while pieces.is_empty() {
                match input.next().or_cannot("read", &path).transpose()? {
                    Ok(line) => pieces = split_at_nuls(line),
                    Err(error) => return Some(Err(error)),
                }
            }
            pieces.pop_front().map(Ok)
        })))
    }

    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn place(&self, number: u64) -> String {
        format!("{}:{number}", self.path.display())
    }

    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }
}

/// A crash leaves zeros where data never reached the disk. What stands before the first and after
/// the last may each be a whole entry.
fn split_at_nuls(lines::Line { number, bytes }: lines::Line<'_>) -> VecDeque<Record> {
    let record = |bytes| Record::new(number, bytes);
    let line = match bytes {
        Ok(line) => line,
        Err(error) => return [record(Err(error))].into(),
    };
    let Some((first, last)) = memchr::memchr(0, line).zip(memchr::memrchr(0, line)) else {
        return [record(Ok(line.to_vec()))].into();
    };
    let piece = |bytes| Some(lines::trim(bytes).to_vec()).filter(|it| !it.is_empty()).map(Ok);
    let lost = Error::bad_request(format!("{} bytes are lost to a run of NUL", last + 1 - first));
    let pieces = [piece(&line[..first]), Some(Err(lost)), piece(&line[last + 1..])];
    pieces.into_iter().flatten().map(record).collect()
}
