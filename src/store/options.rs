//! How a store is opened.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::{DateTime, Utc};

use crate::error::{IoContext, Result};
use crate::log::disk::{Disk, Folder};
use crate::log::writer::SEGMENT_BYTES;
use crate::policy::compaction::plan::Rules;
use crate::policy::counter::Counter;
use crate::policy::flush::begin::DEFAULT_WORKSPACE;
use crate::policy::settings::Settings;

/// What it means that a write has returned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Durability {
    /// It is on the disk, and survives a power loss.
    #[default]
    Synced,
    /// The operating system has it. It survives the process, but a power loss can take the commits
    /// since the last [`Store::sync`](crate::Store::sync).
    Unsynced,
}

/// How a [`Store`](crate::Store) or a [`Reader`](crate::Reader) is opened.
#[derive(Clone)]
pub struct Options {
    pub(crate) settings: Settings,
    pub(crate) durability: Durability,
    pub(crate) create: bool,
    pub(crate) cache_bytes: usize,
    pub(crate) recall_bytes: usize,
    pub(crate) workspaces: BTreeMap<String, PathBuf>,
    pub(crate) counter: Counter,
    clock: Option<Arc<dyn Fn() -> DateTime<Utc> + Send + Sync>>,
    pub(crate) tuning: Tuning,
}

/// What only tests change, to reach in a few events what a real store reaches in thousands.
#[derive(Clone)]
pub(crate) struct Tuning {
    /// Holds the log in place of `log/`.
    pub disk: Option<Arc<dyn Disk>>,
    /// Holds the index in place of `index/`.
    pub index_disk: Option<Arc<dyn Disk>>,
    pub segment_bytes: u64,
    /// The events after which the index is published. A reader folds about this many at most.
    pub batch_events: u64,
    pub saves_index: bool,
    /// Without this the commit that ends a batch publishes it, so that a run can be repeated.
    pub has_threads: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            durability: Durability::default(),
            create: true,
            cache_bytes: 32 << 20,
            recall_bytes: 64 << 20,
            workspaces: BTreeMap::new(),
            counter: Counter::default(),
            clock: None,
            tuning: Tuning {
                disk: None,
                index_disk: None,
                segment_bytes: SEGMENT_BYTES,
                batch_events: 1024,
                saves_index: true,
                has_threads: true,
            },
        }
    }
}

impl Options {
    setters! {
        /// When flushes and compactions are due, and how they are made.
        settings: Settings,
        /// Whether each write is synced before it returns. It is by default, and always in PostgreSQL.
        durability: Durability,
        /// Whether a writer creates the store if there is none. It does by default.
        create: bool,
        /// The most memory for the messages of sessions that were read lately, which are then read
        /// again without the log. The default is 32 MiB, and 0 turns the cache off.
        cache_bytes: usize,
        /// The most memory for recall's indexes. What does not fit is indexed again for each query.
        /// The default is 64 MiB.
        recall_bytes: usize,
    }

    /// The folder for memory files, in place of `workspace/` inside the store. A store in PostgreSQL
    /// writes memory files only if it is given a folder for them.
    #[must_use]
    pub fn workspace(self, folder: impl Into<PathBuf>) -> Self {
        self.named_workspace(DEFAULT_WORKSPACE, folder)
    }

    /// A further folder for memory files, which a flush chooses by name.
    #[must_use]
    pub fn named_workspace(mut self, name: impl Into<String>, folder: impl Into<PathBuf>) -> Self {
        self.workspaces.insert(name.into(), folder.into());
        self
    }

    /// Counts the tokens of a text, in place of the built-in estimate. Counts already in the log stay.
    #[must_use]
    pub fn token_counter(self, count: impl Fn(&str) -> u64 + Send + Sync + 'static) -> Self {
        self.try_token_counter(move |text| Ok(count(text)))
    }

    /// The same with a counter that can fail. The request then fails as
    /// [`BadSettings`](crate::ErrorCode::BadSettings) with the counter's words, and writes nothing.
    #[must_use]
    pub fn try_token_counter(
        mut self,
        count: impl Fn(&str) -> Result<u64, String> + Send + Sync + 'static,
    ) -> Self {
        self.counter = Counter(Some(Arc::new(count)));
        self
    }

    /// Tells the time, in place of the system's clock or the database's.
    #[must_use]
    pub fn clock(mut self, now: impl Fn() -> DateTime<Utc> + Send + Sync + 'static) -> Self {
        self.clock = Some(Arc::new(now));
        self
    }

    pub(crate) fn now_ms(&self) -> i64 {
        self.own_time_ms().unwrap_or_else(|| Utc::now().timestamp_millis())
    }

    /// `None` unless the caller has given a clock.
    pub(crate) fn own_time_ms(&self) -> Option<i64> {
        self.clock.as_ref().map(|now| now().timestamp_millis())
    }

    pub(crate) fn rules(&self) -> Rules<'_> {
        Rules { settings: &self.settings, counter: &self.counter }
    }

    /// The log of the store in `folder`.
    pub(crate) fn disk(&self, folder: &Path) -> Arc<dyn Disk> {
        self.tuning.disk.clone().unwrap_or_else(|| Arc::new(Folder(folder.join("log"))))
    }

    /// Its index.
    pub(crate) fn index_disk(&self, folder: &Path) -> Arc<dyn Disk> {
        self.tuning.index_disk.clone().unwrap_or_else(|| Arc::new(Folder(folder.join("index"))))
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { settings, durability, create, cache_bytes, recall_bytes, workspaces, .. } = self;
        f.debug_struct("Options")
            .field("settings", settings)
            .field("durability", durability)
            .field("create", create)
            .field("cache_bytes", cache_bytes)
            .field("recall_bytes", recall_bytes)
            .field("workspaces", workspaces)
            .finish_non_exhaustive()
    }
}

impl Settings {
    /// Reads a JSON5 file, such as `~/.openclaw/openclaw.json`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_all([path])
    }

    /// Reads several files, and lays each over those before it. Objects are merged key by key, and
    /// any other value takes the place of the earlier one. With no file, it gives the defaults.
    ///
    /// OpenClaw refuses keys that it does not know, so turnstore's own can go in a second file.
    pub fn load_all(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            let path = path.as_ref();
            let text = std::fs::read_to_string(path).or_cannot("read", path)?;
            files.push((path.display().to_string(), text));
        }
        Self::parse_all(files.iter().map(|(file, text)| (Some(file.as_str()), text.as_str())))
    }
}
