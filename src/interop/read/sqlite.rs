//! OpenClaw's SQLite file. It also holds credentials, so it is never copied, and only
//! `session_nodes`, `session_windows` and `transcript_events` are read.

use std::collections::VecDeque;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Params};

use super::row::Row;
use super::transcript::{Record, Records, Source};
use crate::error::{Error, ErrorCode, IoContext, Result};
use crate::interop::fields::Fields;
use crate::limits::MAX_REQUEST_BYTES;
use crate::lines;

/// One query reads about this much.
const PAGE_BYTES: usize = 256 << 10;
/// For the progress bar.
const USUAL_EVENT_BYTES: u64 = 1 << 10;

pub(in crate::interop) struct Database {
    path: PathBuf,
    connection: Mutex<Connection>,
    /// Written for the columns that this file has.
    events: String,
}

/// One transcript, and the key that owns it.
pub(in crate::interop) struct Window {
    pub id: String,
    pub key: Option<String>,
    /// `None` if it has no events here.
    pub source: Option<Arc<dyn Source>>,
}

#[derive(Clone)]
struct Events {
    database: Arc<Database>,
    id: String,
    count: u64,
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
        let database = Self { path: path.to_owned(), connection, events: String::new() };
        let columns = database.columns("transcript_events")?;
        let has = |name: &str| columns.iter().any(|column| column == name);
        if !["session_id", "seq", "event_json"].into_iter().all(has) {
            let what =
                "it is an SQLite database, but not OpenClaw's: it has no `transcript_events`";
            return Err(Error::new(ErrorCode::UnsupportedFormat, what).at(path.display()));
        }
        let packed = if has("event_zstd") { "event_zstd" } else { "NULL" };
        let events = format!(
            "SELECT seq, event_json, {packed} FROM transcript_events \
             WHERE session_id = ?1 AND seq > ?2 ORDER BY seq"
        );
        Ok(Arc::new(Self { events, ..database }))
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

    /// Nothing if this version of the schema has no such table.
    fn select<const N: usize>(&self, table: &str, columns: [&str; N]) -> Result<Vec<[String; N]>> {
        let present = self.columns(table)?;
        if present.is_empty() {
            return Ok(Vec::new());
        }
        let columns =
            columns.map(|it| if present.iter().any(|name| name == it) { it } else { "''" });
        self.query(&format!("SELECT {} FROM {table} ORDER BY 1", columns.join(", ")), [], |row| {
            Ok(std::array::from_fn(|index| row.get(index).unwrap_or_default()))
        })
    }

    /// Each key, with its row.
    pub fn rows(&self) -> Result<Vec<(String, Row)>> {
        let rows =
            self.select("session_nodes", ["session_key", "current_session_id", "entry_json"]);
        let read = |[key, id, json]: [String; 3]| {
            let mut row = Fields::parse(&json).map(|it| Row::read(&it)).unwrap_or_default();
            row.id = Some(id).filter(|id| !id.is_empty()).or(row.id);
            (key, row)
        };
        Ok(rows?.into_iter().map(read).collect())
    }

    pub fn windows(self: &Arc<Self>) -> Result<Vec<Window>> {
        let mut windows = std::collections::BTreeMap::<String, (Option<String>, u64)>::new();
        for [id, key] in self.select("session_windows", ["session_id", "session_key"])? {
            windows.insert(id, (Some(key).filter(|key| !key.is_empty()), 0));
        }
        let counts = "SELECT session_id, count(*) FROM transcript_events GROUP BY session_id";
        for (id, count) in self.query(counts, [], |row| Ok((row.get(0)?, row.get::<_, i64>(1)?)))? {
            windows.entry(id).or_default().1 = count.unsigned_abs();
        }
        let window = |(id, (key, count)): (String, (Option<String>, u64))| {
            let events = Events { database: self.clone(), id: id.clone(), count };
            Window { id, key, source: (count > 0).then(|| Arc::new(events) as Arc<dyn Source>) }
        };
        Ok(windows.into_iter().map(window).collect())
    }
}

impl Events {
    fn page(&self, after: &mut i64) -> rusqlite::Result<VecDeque<Record>> {
        let connection = self.database.connection.lock();
        let mut statement = connection.prepare_cached(&self.database.events)?;
        let mut rows = statement.query((&self.id, *after))?;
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
            page.push_back(Record { number: after.unsigned_abs(), bytes });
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

impl Source for Events {
    fn records(&self) -> Result<Records> {
        let (events, mut after, mut page) = (self.clone(), i64::MIN, VecDeque::new());
        Ok(Box::new(std::iter::from_fn(move || {
            if page.is_empty() {
                match events.page(&mut after) {
                    Ok(next) => page = next,
                    Err(cause) => return Some(Err(unreadable(&events.database.path, &cause))),
                }
            }
            page.pop_front().map(Ok)
        })))
    }

    fn name(&self) -> String {
        format!("{}, transcript {}", self.database.path.display(), self.id)
    }

    fn place(&self, number: u64) -> String {
        format!("{}, seq {number}", self.name())
    }

    fn bytes(&self) -> u64 {
        self.count.saturating_mul(USUAL_EVENT_BYTES)
    }
}
