//! What turnstore is compared with. None of them parses, hashes or compresses a message.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rusqlite::Connection;

use crate::Result;

/// WAL, `synchronous=FULL` and cached statements. Writers share one connection, which spares them
/// SQLite's sleeping on a busy database.
pub struct Sqlite(Mutex<Connection>);

impl Sqlite {
    pub fn open(folder: &Path) -> Result<Self> {
        let connection = Connection::open(folder.join("sessions.sqlite"))?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL;
             PRAGMA synchronous = FULL;
             CREATE TABLE sessions (id INTEGER PRIMARY KEY, revision INTEGER, bytes INTEGER);
             CREATE TABLE events (session INTEGER, revision INTEGER, message TEXT, PRIMARY KEY (session, revision));",
        )?;
        Ok(Self(connection.into()))
    }

    /// One transaction, with an event insert and a row update for each message.
    pub fn append<'a>(&self, messages: impl IntoIterator<Item = (usize, &'a str)>) -> Result {
        let connection = self.0.lock();
        connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
        let mut update = connection.prepare_cached(
            "INSERT INTO sessions VALUES (?1, 1, ?2)
             ON CONFLICT DO UPDATE SET revision = revision + 1, bytes = bytes + ?2",
        )?;
        let mut insert = connection.prepare_cached(
            "INSERT INTO events SELECT id, revision, ?2 FROM sessions WHERE id = ?1",
        )?;
        for (session, message) in messages {
            update.execute((session as i64, message.len() as i64))?;
            insert.execute((session as i64, message))?;
        }
        connection.prepare_cached("COMMIT")?.execute([])?;
        Ok(())
    }

    /// Shows `visit` the session's messages, oldest first.
    pub fn each(&self, session: usize, mut visit: impl FnMut(&str)) -> Result {
        let connection = self.0.lock();
        let mut select = connection
            .prepare_cached("SELECT message FROM events WHERE session = ?1 ORDER BY revision")?;
        let mut rows = select.query([session as i64])?;
        while let Some(row) = rows.next()? {
            visit(row.get_ref(0)?.as_str()?);
        }
        Ok(())
    }
}

/// SQLite with group commit: the first waiter commits all that is queued, in one transaction.
pub struct Grouped<'a> {
    sqlite: Sqlite,
    queue: Mutex<Queue<'a>>,
    progress: Condvar,
}

#[derive(Default)]
struct Queue<'a> {
    waiting: Vec<(usize, &'a str)>,
    queued: u64,
    committed: u64,
    leading: bool,
}

impl<'a> Grouped<'a> {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            sqlite: Sqlite::open(folder)?,
            queue: Mutex::default(),
            progress: Condvar::new(),
        })
    }

    pub fn append(&self, session: usize, message: &'a str) -> Result {
        let mut queue = self.queue.lock();
        queue.waiting.push((session, message));
        queue.queued += 1;
        let own = queue.queued;
        while queue.committed < own {
            if queue.leading {
                self.progress.wait(&mut queue);
                continue;
            }
            let (batch, last) = (std::mem::take(&mut queue.waiting), queue.queued);
            queue.leading = true;
            let committed = MutexGuard::unlocked(&mut queue, || self.sqlite.append(batch));
            (queue.leading, queue.committed) = (false, last);
            self.progress.notify_all();
            committed?;
        }
        Ok(())
    }
}

/// A file for each session, synced after each line. It keeps no row.
pub struct Jsonl(Vec<File>);

impl Jsonl {
    pub fn open(folder: &Path, sessions: usize) -> Result<Self> {
        let create = |session| Ok(File::create(folder.join(format!("{session}.jsonl")))?);
        (0..sessions).map(create).collect::<Result<_>>().map(Self)
    }

    pub fn append(&self, session: usize, message: &str) -> Result {
        (&self.0[session]).write_all(format!("{message}\n").as_bytes())?;
        Ok(self.0[session].sync_data()?)
    }
}

/// The floor: a write into space that the file already has, and a sync.
pub struct BareSync(File, AtomicU64);

impl BareSync {
    pub fn open(folder: &Path, bytes: usize) -> Result<Self> {
        let mut file = File::create(folder.join("bare"))?;
        (0..bytes.div_ceil(4096)).try_for_each(|_| file.write_all(&[0; 4096]))?;
        file.sync_all()?;
        Ok(Self(file, AtomicU64::new(0)))
    }

    pub fn append(&self, message: &str) -> Result {
        self.0.write_all_at(
            message.as_bytes(),
            self.1.fetch_add(message.len() as u64, Ordering::Relaxed),
        )?;
        Ok(self.0.sync_data()?)
    }
}
