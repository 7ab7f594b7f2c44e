//! SQLite files, which are only read, also while their programs run.

mod agents;
mod openclaw;

use std::collections::VecDeque;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, OpenFlags, Params};

use super::entry::Header;
use super::source::{Record, Records, Source};
use crate::error::{Error, ErrorCode, IoContext, Result};
use crate::limits::MAX_REQUEST_BYTES;
use crate::lines;

/// One query reads about this much.
const PAGE_BYTES: usize = 256 << 10;
/// For the progress bar.
const USUAL_EVENT_BYTES: u64 = 1 << 10;

pub(in crate::interop) struct Database {
    path: PathBuf,
    connection: Mutex<Connection>,
}

/// The rows of one transcript.
#[derive(Clone)]
struct Rows {
    database: Arc<Database>,
    /// Selects the number, the JSON, the JSON compressed and the time in milliseconds, in order.
    /// Its first parameter is the number to go on after, and the others are `keys`.
    query: String,
    keys: Vec<String>,
    /// What the transcript is called, and what its numbers are.
    name: String,
    unit: &'static str,
    count: u64,
    header: Option<Header>,
}

/// Even a read-only connection creates `-wal` and `-shm` files, unless it is told how to do without.
fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let beside = |suffix| {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        std::fs::metadata(name).ok()
    };
    let has_log = beside("-wal").is_some_and(|log| log.len() > 0);
    let (options, setup) = match (has_log, beside("-shm").is_some()) {
        // A running OpenClaw shares its index and its locks through that file.
        (_, true) if beside("-wal").is_some() => ("readonly_shm=1", ""),
        // In this mode the log's index is built in memory.
        (true, _) => ("vfs=unix-none", "PRAGMA locking_mode=EXCLUSIVE;"),
        (false, _) => ("immutable=1", ""),
    };
    let escape = |byte: &u8| if *byte == b'/' { "/".to_owned() } else { format!("%{byte:02x}") };
    let name: String = path.as_os_str().as_bytes().iter().map(escape).collect();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(format!("file:{name}?mode=ro&{options}"), flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // One transaction, so that rows and events are of one moment.
    connection.execute_batch(&format!("{setup} BEGIN"))?;
    Ok(connection)
}

fn unreadable(path: &Path, cause: &rusqlite::Error) -> Error {
    Error::new(ErrorCode::Io, format!("cannot read {}: {cause}", path.display()))
}

impl Database {
    pub fn open(path: &Path) -> Result<Arc<Self>> {
        let connection = connect(&path.canonicalize().or_cannot("open", path)?);
        let connection = connection.map_err(|cause| unreadable(path, &cause))?.into();
        Ok(Arc::new(Self { path: path.to_owned(), connection }))
    }

    fn query<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let connection = self.connection.lock();
        let rows = connection.prepare(sql).and_then(|mut it| it.query_map(params, read)?.collect());
        rows.map_err(|cause| unreadable(&self.path, &cause))
    }

    fn columns(&self, table: &str) -> Result<Vec<String>> {
        self.query("SELECT name FROM pragma_table_info(?1)", [table], |row| row.get(0))
    }

    fn has(&self, table: &str, wanted: &[&str]) -> Result<bool> {
        let columns = self.columns(table)?;
        Ok(wanted.iter().all(|name| columns.iter().any(|it| it == name)))
    }
}

impl Rows {
    fn page(&self, after: &mut i64) -> rusqlite::Result<VecDeque<Record>> {
        let connection = self.database.connection.lock();
        let mut statement = connection.prepare_cached(&self.query)?;
        let keys = self.keys.iter().cloned().map(Value::Text);
        let mut rows = statement
            .query(rusqlite::params_from_iter([Value::Integer(*after)].into_iter().chain(keys)))?;
        let (mut page, mut size) = (VecDeque::new(), 0);
        while size < PAGE_BYTES
            && let Some(row) = rows.next()?
        {
            *after = row.get(0)?;
            let bytes = match (row.get_ref(1)?, row.get_ref(2)?) {
                (ValueRef::Text(json) | ValueRef::Blob(json), _) => bounded(json),
                (_, ValueRef::Blob(packed)) => {
                    zstd::Decoder::new(packed).map_err(undecodable).and_then(bounded)
                }
                _ => Err(Error::bad_request("the row holds no event")),
            };
            size += size_of::<Record>() + bytes.as_ref().map_or(0, Vec::len);
            page.push_back(Record { number: after.unsigned_abs(), bytes, time_ms: row.get(3)? });
        }
        Ok(page)
    }
}

fn undecodable(cause: std::io::Error) -> Error {
    Error::bad_request(format!("the event cannot be decompressed: {cause}"))
}

fn bounded(event: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    event.take(MAX_REQUEST_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(undecodable)?;
    if bytes.len() > MAX_REQUEST_BYTES { Err(lines::too_long()) } else { Ok(bytes) }
}

impl Source for Rows {
    fn records(&self) -> Result<Records> {
        let (rows, mut after, mut page) = (self.clone(), i64::MIN, VecDeque::new());
        Ok(Box::new(std::iter::from_fn(move || {
            if page.is_empty() {
                match rows.page(&mut after) {
                    Ok(next) => page = next,
                    Err(cause) => return Some(Err(unreadable(&rows.database.path, &cause))),
                }
            }
            page.pop_front().map(Ok)
        })))
    }

    fn name(&self) -> String {
        format!("{}, {}", self.database.path.display(), self.name)
    }

    fn place(&self, number: u64) -> String {
        format!("{}, {} {number}", self.name(), self.unit)
    }

    fn bytes(&self) -> u64 {
        self.count.saturating_mul(USUAL_EVENT_BYTES)
    }

    fn header(&self) -> Option<Header> {
        self.header.clone()
    }
}
