//! The simulated folders of a log and its index, which count their I/O steps and fail at a chosen one.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use chrono::DateTime;
use parking_lot::{Mutex, MutexGuard, RwLock};
use tempfile::TempDir;

use super::file::File;
use super::random::Random;
use crate::log::disk::{Access, Disk, DiskFile};
use crate::{Options, Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// The process dies in this step, and the kernel keeps what it was given.
    Kill,
    /// The machine dies in this step.
    PowerLoss,
    /// This step fails, and the process lives.
    Error,
    /// From this step on, no file can grow.
    Full,
}

/// A sync that does nothing, as if it had been taken out of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::enum_variant_names)]
pub(super) enum Omit {
    SegmentSync,
    TemporarySync,
    DirectorySync,
}

/// What the names in the index's folder start with. Those in the log's have no such start.
pub(super) const INDEX: &str = "index/";

fn folder_of(name: &str) -> &'static str {
    if name.starts_with(INDEX) { INDEX } else { "" }
}

type Names = BTreeMap<String, usize>;

/// A creation, a rename or a removal. It reaches the disk whole or not at all.
struct Change {
    file: usize,
    from: Option<String>,
    to: Option<String>,
}

impl Change {
    fn apply(&self, names: &mut Names) {
        names.retain(|name, file| (Some(name), *file) != (self.from.as_ref(), self.file));
        names.extend(self.to.clone().map(|name| (name, self.file)));
    }
}

pub(super) struct State {
    files: Vec<File>,
    names: Names,
    durable_names: Names,
    unsynced: Vec<Change>,
    pub random: Random,
    pub steps: usize,
    /// A fault, and the step at which it strikes.
    trap: Option<(usize, Fault)>,
    /// The fault that has struck since the last restart.
    pub struck: Option<Fault>,
    /// It struck a file of the index first, which need not fail any request.
    pub struck_index: bool,
    pub omit: Option<Omit>,
    /// The most bytes that the files may have together. Unlike a fault, this fails as `StorageFull`.
    pub capacity: usize,
    /// As in a folder that may not be written, though its files may.
    pub refuses_new_files: bool,
}

impl State {
    /// `steps` more steps succeed first.
    pub(super) fn arm(&mut self, steps: usize, fault: Fault) {
        self.trap = Some((self.steps + steps, fault));
    }

    pub(super) fn is_armed(&self) -> bool {
        self.trap.is_some()
    }

    pub(super) fn is_dead(&self) -> bool {
        matches!(self.struck, Some(Fault::Kill | Fault::PowerLoss))
    }

    /// Takes a step, and says whether a fault strikes in it. After a death nothing happens at all.
    fn strikes(&mut self, folder: &str, grows: bool) -> io::Result<bool> {
        if self.is_dead() {
            return Err(failure());
        }
        self.steps += 1;
        let fault = self.trap.filter(|&(step, fault)| match fault {
            Fault::Full => grows && step < self.steps,
            _ => step + 1 == self.steps,
        });
        self.struck_index |= self.struck.is_none() && fault.is_some() && folder == INDEX;
        self.struck = self.struck.or(fault.map(|(_, fault)| fault));
        Ok(fault.is_some())
    }

    fn step(&mut self, folder: &str, grows: bool) -> io::Result<()> {
        if self.strikes(folder, grows)? { Err(failure()) } else { Ok(()) }
    }

    fn find(&self, name: &str) -> io::Result<usize> {
        self.names.get(name).copied().ok_or(io::ErrorKind::NotFound.into())
    }

    fn change(&mut self, file: usize, from: Option<&str>, to: Option<&str>) {
        let change = Change { file, from: from.map(Into::into), to: to.map(Into::into) };
        change.apply(&mut self.names);
        self.unsynced.push(change);
    }

    /// Lets a new process use it.
    pub(super) fn restart(&mut self) {
        (self.trap, self.struck, self.struck_index) = (None, None, false);
    }

    pub(super) fn lose_power(&mut self) {
        for change in std::mem::take(&mut self.unsynced) {
            if self.random.one_in(2) {
                change.apply(&mut self.durable_names);
            }
        }
        self.names = self.durable_names.clone();
        self.names.values().for_each(|file| self.files[*file].lose_power(&mut self.random));
    }

    pub(super) fn drop_clean_pages(&mut self) {
        self.files.iter_mut().for_each(|file| file.shown = file.reread());
    }

    /// Whether a failed sync has left bytes on show that no later sync will write.
    pub(super) fn shows_lost_bytes(&self) -> bool {
        self.files().any(|(_, file)| file.shown != file.reread())
    }

    /// Those of the log.
    pub(super) fn files(&self) -> impl Iterator<Item = (&String, &File)> {
        let of_log = self.names.iter().filter(|(name, _)| folder_of(name).is_empty());
        of_log.map(|(name, file)| (name, &self.files[*file]))
    }

    pub(super) fn used(&self) -> usize {
        self.names.values().map(|file| self.files[*file].shown.len()).sum()
    }

    /// Whether any file holds `text`, now or after a power loss.
    pub(super) fn holds(&self, text: &str) -> bool {
        self.holds_in("", text)
    }

    pub(super) fn holds_in(&self, folder: &str, text: &str) -> bool {
        let finder = memchr::memmem::Finder::new(text);
        let names = self.names.iter().chain(&self.durable_names);
        let files = names.filter(|(name, _)| name.starts_with(folder)).map(|(_, file)| file);
        let mut versions = files.flat_map(|it| [&self.files[*it].shown, &self.files[*it].durable]);
        versions.any(|bytes| finder.find(bytes).is_some())
    }
}

fn failure() -> io::Error {
    io::Error::other("a simulated fault")
}

struct Shared {
    state: Mutex<State>,
    gate: RwLock<()>,
    rewrites: RwLock<()>,
    syncs: AtomicUsize,
    /// For all else: the lock, the reserve and the memory files.
    folder: TempDir,
}

/// With the folder that it stands for.
#[derive(Clone)]
pub(super) struct Simulated(Arc<Shared>, &'static str);

impl Simulated {
    pub(super) fn new(seed: u64) -> Self {
        let state = State {
            files: Vec::new(),
            names: Names::new(),
            durable_names: Names::new(),
            unsynced: Vec::new(),
            random: Random::new(seed),
            steps: 0,
            trap: None,
            struck: None,
            struck_index: false,
            omit: None,
            capacity: usize::MAX,
            refuses_new_files: false,
        };
        // Real syncs would take most of the time, and prove nothing here.
        let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        Self(
            Arc::new(Shared {
                state: state.into(),
                gate: ().into(),
                rewrites: ().into(),
                syncs: 0.into(),
                folder,
            }),
            "",
        )
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    /// Every sync of a file waits until this is dropped.
    pub(super) fn hold_syncs(&self) -> impl Drop {
        self.0.gate.write()
    }

    /// The same for the sync of a segment's copy alone.
    pub(super) fn hold_rewrites(&self) -> impl Drop {
        self.0.rewrites.write()
    }

    /// How many syncs of a file have begun.
    pub(super) fn syncs(&self) -> usize {
        self.0.syncs.load(Ordering::SeqCst)
    }

    /// For a store on this disk, with small segments and no index.
    pub(super) fn options(&self) -> Options {
        let mut options = timeless();
        options.tuning.disk = Some(Arc::new(self.clone()));
        options.tuning.index_disk = Some(Arc::new(Self(self.0.clone(), INDEX)));
        options.tuning.has_threads = false;
        options.tuning.segment_bytes = 1500;
        options.tuning.batch_events = 1;
        options.tuning.saves_index = false;
        options
    }
}

/// Where notes go when the options are [`timeless`], within the store.
pub(super) const MEMORY_FILE: &str = "workspace/memory/2026-04-11.md";

/// With a clock that stands still, in UTC.
pub(super) fn timeless() -> Options {
    let noon = DateTime::from_timestamp(1_775_908_800, 0).unwrap();
    let settings = Settings { timezone: Some(chrono_tz::UTC), ..Settings::default() };
    Options::default().settings(settings).clock(move || noon)
}

impl Disk for Simulated {
    fn path(&self) -> &Path {
        self.0.folder.path()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        let state = self.state();
        let own = state.names.keys().filter(|name| folder_of(name) == self.1);
        Ok(own.map(|name| name[self.1.len()..].to_owned()).collect())
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Arc<dyn DiskFile>> {
        let (mut state, name) = (self.state(), &[self.1, name].concat());
        if access == Access::Create {
            if state.refuses_new_files {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            state.step(self.1, true)?;
            if let Ok(file) = state.find(name) {
                state.files[file].truncate(0);
            } else {
                let file = state.files.len();
                state.files.push(File::default());
                state.change(file, None, Some(name));
            }
        }
        Ok(Arc::new(Handle { disk: self.clone(), file: state.find(name)? }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let (mut state, [from, to]) = (self.state(), &[from, to].map(|it| [self.1, it].concat()));
        let file = state.find(from)?;
        state.step(self.1, false).map(|()| state.change(file, Some(from), Some(to)))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let (mut state, name) = (self.state(), &[self.1, name].concat());
        let file = state.find(name)?;
        state.step(self.1, false).map(|()| state.change(file, Some(name), None))
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.state();
        state.step(self.1, false)?;
        if state.omit != Some(Omit::DirectorySync) {
            let State { unsynced, durable_names, .. } = &mut *state;
            let is_own =
                |it: &mut Change| it.from.iter().chain(&it.to).all(|it| folder_of(it) == self.1);
            unsynced.extract_if(.., is_own).for_each(|change| change.apply(durable_names));
        }
        Ok(())
    }
}

struct Handle {
    disk: Simulated,
    file: usize,
}

impl DiskFile for Handle {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let state = self.disk.state();
        io::Read::read(
            &mut state.files[self.file].shown.get(offset as usize..).unwrap_or_default(),
            buffer,
        )
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let (mut state, offset) = (self.disk.state(), offset as usize);
        let growth = (offset + bytes.len()).saturating_sub(state.files[self.file].shown.len());
        let fails = state.strikes(self.disk.1, growth > 0)?;
        if let Some(excess @ 1..) = growth.checked_sub(state.capacity.saturating_sub(state.used()))
        {
            state.files[self.file].write(offset, &bytes[..bytes.len().saturating_sub(excess)]);
            return Err(if fails { failure() } else { io::ErrorKind::StorageFull.into() });
        }
        let count = if fails { state.random.below(bytes.len() + 1) } else { bytes.len() };
        state.files[self.file].write(offset, &bytes[..count]);
        if fails { Err(failure()) } else { Ok(()) }
    }

    fn length(&self) -> io::Result<u64> {
        Ok(self.disk.state().files[self.file].shown.len() as u64)
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        let mut state = self.disk.state();
        state.step(self.disk.1, false).map(|()| state.files[self.file].truncate(length as usize))
    }

    fn sync(&self) -> io::Result<()> {
        self.disk.0.syncs.fetch_add(1, Ordering::SeqCst);
        drop(self.disk.0.gate.read());
        let is_copy = self.disk.state().find("rewrite.tmp").is_ok_and(|file| file == self.file);
        drop(is_copy.then(|| self.disk.0.rewrites.read()));
        let state = &mut *self.disk.state();
        if state.strikes(self.disk.1, false)? {
            if !state.is_dead() {
                state.files[self.file].fail_sync(&mut state.random);
            }
            return Err(failure());
        }
        let is_temporary =
            state.names.iter().any(|(name, it)| *it == self.file && name.ends_with(".tmp"));
        if state.omit != Some(if is_temporary { Omit::TemporarySync } else { Omit::SegmentSync }) {
            state.files[self.file].sync();
        }
        Ok(())
    }
}
