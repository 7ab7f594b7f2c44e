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

/// How safe a write is by the time that it returns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Durability {
    /// The write is on the disk, and survives a power loss. This is the default.
    #[default]
    Synced,
    /// The write has been handed to the operating system. It survives a crash of the process, but a
    /// power loss can take the commits since the last [`Store::sync`](crate::Store::sync).
    Unsynced,
}

/// The options with which a [`Store`](crate::Store) or a [`Reader`](crate::Reader) is opened. Start
/// from [`Options::default`], and set those that you need.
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

/// The options that only tests change, to reach in a few events what a real store reaches in
/// thousands.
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
        /// The settings that say when flushes and compactions are due, and how they are made.
        settings: Settings,
        /// Whether each write is synced to the disk before it returns. The default is
        /// [`Durability::Synced`]. A store in PostgreSQL always syncs.
        durability: Durability,
        /// Whether opening for writing creates the store if there is none. The default is true. A
        /// [`Reader`](crate::Reader) never creates one.
        create: bool,
        /// The size of the cache, in bytes. It holds recently read messages, so that reading them
        /// again does not need the log. The default is 32 MiB, and 0 turns the cache off.
        cache_bytes: usize,
        /// The most memory for recall's indexes, in bytes. Whatever does not fit is indexed again
        /// for each query. The default is 64 MiB.
        recall_bytes: usize,
    }

    /// Sets the default workspace: the folder in which flushes write their memory files. Without
    /// this, it is `workspace/` inside the store's folder. A store in PostgreSQL writes memory
    /// files only if it is given a folder for them.
    #[must_use]
    pub fn workspace(self, folder: impl Into<PathBuf>) -> Self {
        self.named_workspace(DEFAULT_WORKSPACE, folder)
    }

    /// Adds another folder for memory files. A flush chooses it by giving `name` to
    /// [`Begin::workspace`](crate::Begin::workspace).
    #[must_use]
    pub fn named_workspace(mut self, name: impl Into<String>, folder: impl Into<PathBuf>) -> Self {
        self.workspaces.insert(name.into(), folder.into());
        self
    }

    /// Counts the tokens of a text with `count`, in place of the built-in estimate. Counts that are
    /// already in the log do not change.
    #[must_use]
    pub fn token_counter(self, count: impl Fn(&str) -> u64 + Send + Sync + 'static) -> Self {
        self.try_token_counter(move |text| Ok(count(text)))
    }

    /// Like [`Options::token_counter`], for a counter that can fail. If it does, the request fails
    /// with [`BadSettings`](crate::ErrorCode::BadSettings) and the counter's message, and writes
    /// nothing.
    #[must_use]
    pub fn try_token_counter(
        mut self,
        count: impl Fn(&str) -> Result<u64, String> + Send + Sync + 'static,
    ) -> Self {
        self.counter = Counter(Some(Arc::new(count)));
        self
    }

    /// Takes the time from `now`, in place of the system's clock or the database's.
    #[must_use]
    pub fn clock(mut self, now: impl Fn() -> DateTime<Utc> + Send + Sync + 'static) -> Self {
        self.clock = Some(Arc::new(now));
        self
    }

    pub(crate) fn now_ms(&self) -> i64 {
        self.own_time_ms().unwrap_or_else(|| Utc::now().timestamp_millis())
    }

    /// The time by the caller's own clock, or `None` if the caller has given none.
    pub(super) fn own_time_ms(&self) -> Option<i64> {
        self.clock.as_ref().map(|now| now().timestamp_millis())
    }

    pub(crate) fn rules(&self) -> Rules<'_> {
        Rules { settings: &self.settings, counter: &self.counter }
    }

    /// The log of the store in `folder`.
    pub(crate) fn disk(&self, folder: &Path) -> Arc<dyn Disk> {
        self.tuning.disk.clone().unwrap_or_else(|| Arc::new(Folder(folder.join("log"))))
    }

    /// The index of the store in `folder`.
    pub(super) fn index_disk(&self, folder: &Path) -> Arc<dyn Disk> {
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
    /// Reads the settings from a JSON5 file, such as `~/.openclaw/openclaw.json`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_all([path])
    }

    /// Reads the settings from several JSON5 files, of which the later ones override the earlier.
    /// Objects are merged key by key, and any other value replaces the earlier one. With no file,
    /// it returns the defaults.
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
