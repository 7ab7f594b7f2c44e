//! What the tests of the library share.

#[cfg(feature = "openai")]
pub mod chat_server;
mod contexts;
#[cfg(feature = "postgres")]
mod database;
mod files;
mod messages;
mod models;
mod wreck;

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use chrono::DateTime;
use tempfile::TempDir;
use turnstore::{Entry, ErrorCode, Options, Session, Settings, Store};

pub use self::contexts::*;
#[cfg(feature = "postgres")]
pub use self::database::Schema;
pub use self::files::*;
pub use self::messages::*;
pub use self::models::*;
pub use self::wreck::*;

/// A store in a folder of its own, with a clock that moves only when told to.
pub struct Fixture {
    pub store: Store,
    pub folder: TempDir,
    /// Where the store is, if not in `folder`.
    elsewhere: Option<PathBuf>,
    options: Options,
    now_ms: Arc<AtomicI64>,
}

impl Fixture {
    pub fn new() -> Self {
        Self::with("")
    }

    /// `compaction` is the inside of `agents.defaults.compaction`.
    pub fn with(compaction: &str) -> Self {
        let json5 = format!(
            "{{agents: {{defaults: {{userTimezone: 'UTC', compaction: {{{compaction}}}}}}}}}"
        );
        Self::with_options(Options::default().settings(Settings::parse(&json5).unwrap()))
    }

    pub fn with_options(options: Options) -> Self {
        Self::open(None, options)
    }

    #[cfg(feature = "postgres")]
    pub fn at(url: &str, options: Options) -> Self {
        Self::open(Some(url.into()), options)
    }

    fn open(elsewhere: Option<PathBuf>, options: Options) -> Self {
        let now_ms = Arc::new(AtomicI64::new(0));
        let clock = now_ms.clone();
        let options = options
            .clock(move || DateTime::from_timestamp_millis(clock.load(Ordering::SeqCst)).unwrap());
        let folder = TempDir::new().unwrap();
        let fixture = Self {
            store: Store::open_with(elsewhere.as_deref().unwrap_or(folder.path()), options.clone())
                .unwrap(),
            folder,
            elsewhere,
            options,
            now_ms,
        };
        fixture.set_time("2026-04-11T12:00:00Z");
        fixture
    }

    pub fn path(&self) -> &Path {
        self.elsewhere.as_deref().unwrap_or(self.folder.path())
    }

    /// The session `s`.
    pub fn session(&self) -> Session {
        self.store.session("s").unwrap()
    }

    pub fn set_time(&self, time: &str) {
        self.now_ms.store(
            DateTime::parse_from_rfc3339(time).unwrap().timestamp_millis(),
            Ordering::SeqCst,
        );
    }

    pub fn wait(&self, seconds: i64) {
        self.now_ms.fetch_add(seconds * 1000, Ordering::SeqCst);
    }

    /// Closes the store cleanly, and opens it again.
    pub fn restart(&mut self) {
        self.store.close().unwrap();
        self.store = Store::open_with(self.path(), self.options.clone()).unwrap();
    }

    /// Goes on from a copy of the files as they are now, which is what kill -9 leaves.
    pub fn crash(&mut self) {
        let copy = TempDir::new().unwrap();
        copy_folder(self.path(), copy.path());
        self.store = Store::open_with(&copy, self.options.clone()).unwrap();
        self.folder = copy;
    }

    /// A file of the default workspace, or nothing if it does not exist.
    pub fn memory(&self, path: &str) -> String {
        std::fs::read_to_string(self.path().join("workspace").join(path)).unwrap_or_default()
    }
}

pub fn code<T: Debug>(result: turnstore::Result<T>) -> ErrorCode {
    result.unwrap_err().code()
}

pub fn texts(entries: turnstore::Result<Vec<Entry>>) -> Vec<String> {
    entries.unwrap().iter().map(|entry| entry.text().to_owned()).collect()
}

pub fn jsons(entries: turnstore::Result<Vec<Entry>>) -> Vec<String> {
    entries.unwrap().iter().map(|entry| entry.message().to_owned()).collect()
}
