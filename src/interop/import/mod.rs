//! Bringing transcripts into a store.
//!
//! `find` looks at the sources and names each transcript's key, `home` chooses its session,
//! `recognise` finds what is already there, and `transcribe` writes the rest.

mod changes;
mod earlier;
mod find;
mod home;
mod outline;
mod recognise;
mod step;
mod transcribe;
mod walk;
mod writer;

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use self::find::{Claim, Found};
use self::home::Homes;
pub use self::step::{Imported, Step};
use crate::error::{Error, Result};
use crate::ids::SessionKey;
use crate::store::Store;

/// A set of other agents' transcripts, ready to be imported.
///
/// [`Import::find`] looks for them, and [`Import::run`] adds them to a store. Their files are only
/// ever read.
pub struct Import {
    found: Vec<Found>,
}

impl Import {
    /// Finds the transcripts at `paths`, without touching any store.
    ///
    /// A path can be a JSONL file of pi, OpenClaw, Claude Code or Codex, the SQLite file of
    /// OpenClaw or of the Agents SDK's `SQLiteSession` (feature `sqlite`), or a folder such as
    /// `~/.openclaw`, `~/.claude` or `~/.codex`. A path that cannot be used is reported to `show`
    /// as [`Step::Failed`], and the others are still searched.
    pub fn find(
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        mut show: impl FnMut(Step<'_>),
    ) -> Self {
        let mut finder = find::Finder::new(&mut show);
        paths.into_iter().for_each(|path| finder.add(path.as_ref()));
        Self { found: finder.finish() }
    }

    /// Whether no transcript was found.
    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// The paths of the JSONL files that were found, each listed once even if it holds several
    /// transcripts. SQLite files are not listed.
    pub(crate) fn files(&self) -> Vec<&Path> {
        let mut seen = HashSet::new();
        self.found.iter().filter_map(|it| it.source.path()).filter(|it| seen.insert(*it)).collect()
    }

    /// Imports into the session `key`, in place of the key or id that the transcript came with.
    ///
    /// It fails if `key` is not a valid key, or if several different transcripts were found. The
    /// transcripts of sub-agents do not count, and keep their own keys.
    pub fn session(mut self, key: impl AsRef<str>) -> Result<Self> {
        let key = SessionKey::new(key.as_ref())?;
        let ids: HashSet<_> = self.found.iter().filter_map(|found| found.id.clone()).collect();
        let is_own = |found: &&mut Found| {
            found
                .parent
                .as_ref()
                .is_none_or(|it| !ids.contains(it) || found.id.as_ref() == Some(it))
        };
        let chosen: Vec<_> = self.found.iter_mut().filter(is_own).collect();
        if let Some([one, other]) = chosen.windows(2).find(|two| two[0].id != two[1].id) {
            return Err(Error::bad_request(format!(
                "one session holds one transcript, but there are several, such as {} and {}",
                one.source.name(),
                other.source.name()
            )));
        }
        for found in chosen {
            (found.key, found.claim) = (key.to_string(), Claim::Chosen);
        }
        Ok(self)
    }

    /// Adds the entries that `store` does not hold yet, and syncs them to disk. It is safe to run
    /// again, to finish an interrupted import or to catch up with files that have grown.
    ///
    /// `show` is told of progress, warnings and the result for each transcript. The call itself
    /// fails only if the store does. A transcript that cannot be imported is reported as
    /// [`Step::Failed`], and the others go on.
    pub fn run(&self, store: &Store, mut show: impl FnMut(Step<'_>)) -> Result<()> {
        let total = self.found.iter().map(|found| found.source.bytes()).sum();
        let (mut homes, mut done) = (Homes::new(store), 0);
        for found in &self.found {
            show(Step::Progress { done, total });
            let mut show = |step: Step<'_>| match step {
                Step::Progress { done: bytes, .. } => {
                    show(Step::Progress { done: done + bytes, total })
                }
                step => show(step),
            };
            let home = homes.choose(found, &mut show);
            match home.and_then(|home| transcribe::run(found, &home, &mut show)) {
                Ok(()) => {}
                Err(error) if error.stops_all() => return Err(error),
                Err(error) => show(Step::Failed(&error)),
            }
            done += found.source.bytes();
        }
        store.sync()
    }
}

impl fmt::Debug for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.found.iter().map(|found| found.source.name())).finish()
    }
}
