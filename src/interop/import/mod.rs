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

/// Transcripts that have been found, and can be brought into a store. The sources are only read.
pub struct Import {
    found: Vec<Found>,
}

impl Import {
    /// Looks at the transcripts of pi, OpenClaw, Claude Code and Codex, at the SQLite files of
    /// OpenClaw and the Agents SDK, and in folders such as `~/.openclaw`, `~/.claude` and `~/.codex`.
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

    /// The JSONL files that were found, each once.
    pub fn files(&self) -> Vec<&Path> {
        let mut seen = HashSet::new();
        self.found.iter().filter_map(|it| it.source.path()).filter(|it| seen.insert(*it)).collect()
    }

    /// Chooses the session. It is refused if several different transcripts were found, apart from
    /// their sub-agents, which keep their own keys.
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

    /// Adds what the store does not hold yet, and syncs it. An import that is cut short can be run
    /// again. It fails only if the store does: see [`Step::Failed`] for the rest.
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
