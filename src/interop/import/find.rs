//! Finding transcripts, and the key that each belongs to.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::step::{Show, Step};
use super::walk;
use crate::error::{Error, ErrorCode, Result};
use crate::interop::read::entry::{Format, Header};
use crate::interop::read::file;
use crate::interop::read::row::{self, Row};
use crate::interop::read::source::Source;
use crate::interop::read::titles::Titles;
use crate::interop::read::transcript::{self, Transcript};

pub(super) struct Found {
    pub source: Arc<dyn Source>,
    /// The id in the transcript's header.
    pub id: Option<String>,
    pub started_ms: Option<i64>,
    pub key: String,
    pub claim: Claim,
    /// OpenClaw's row for the key, if this is the key's current transcript.
    pub row: Option<Row>,
    /// Its file is not named for its id.
    pub is_misnamed: bool,
    /// It is pi's or OpenClaw's, so its name should repeat its id, and a row may give it a key.
    pub is_openclaws: bool,
    /// A title that is kept outside the transcript.
    pub title: Option<String>,
    /// The id of the transcript whose sub-agent it is.
    pub parent: Option<String>,
}

/// Why a transcript has its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    /// Nothing names one, so it is the header's id or the file's name.
    Guessed,
    /// It was the key's transcript once.
    Earlier,
    /// It is the key's transcript now.
    Current,
    /// The caller named it.
    Chosen,
}

/// A transcript whose key is not settled, since rows may yet be found.
struct Candidate {
    found: Found,
    /// What its file, or its table, calls it.
    name: String,
    is_exported: bool,
}

struct Listed {
    row: Row,
    in_database: bool,
}

pub(super) struct Finder<'a> {
    show: Show<'a>,
    candidates: Vec<Candidate>,
    seen: HashSet<PathBuf>,
    rows: BTreeMap<String, Listed>,
    /// The key of each transcript id.
    owners: HashMap<String, String>,
    /// Keys of folders that are imported whole, and so should each have a transcript.
    expected: Vec<(String, PathBuf)>,
    titles: Titles,
}

impl<'a> Finder<'a> {
    pub fn new(show: Show<'a>) -> Self {
        let (candidates, seen, rows, owners, expected, titles) = Default::default();
        Self { show, candidates, seen, rows, owners, expected, titles }
    }

    pub fn add(&mut self, path: &Path) {
        let added = if path.is_dir() {
            self.folder(path)
        } else if walk::name(path) == walk::INDEX && path.is_file() {
            let parent = path.parent().filter(|parent| *parent != Path::new(""));
            self.folder(parent.unwrap_or(Path::new(".")))
        } else {
            let index = path.with_file_name(walk::INDEX);
            self.file(path).map(|()| {
                if let Some(Err(error)) = index.is_file().then(|| self.index(&index)) {
                    (self.show)(Step::Warning(&error));
                }
                if let Some(agents) = walk::sub_agents(path) {
                    self.files(&agents);
                }
            })
        };
        if let Err(error) = added {
            (self.show)(Step::Failed(&error));
        }
    }

    fn folder(&mut self, folder: &Path) -> Result<()> {
        let none =
            || Error::bad_request("it holds no transcript of pi, OpenClaw, Claude Code or Codex");
        self.files(folder).then_some(()).ok_or_else(|| none().at(folder.display()))
    }

    /// Returns whether any was a transcript.
    fn files(&mut self, folder: &Path) -> bool {
        let mut holds_any = false;
        for path in walk::files(folder) {
            let is_database = path.as_ref().is_ok_and(|path| walk::name(path) == walk::DATABASE);
            let added = path.and_then(|path| match walk::name(&path) == walk::INDEX {
                true => self.index(&path).map(|keys| {
                    self.expected.extend(keys.into_iter().map(|key| (key, path.clone())));
                }),
                false => self.file(&path).map(|()| holds_any = true),
            });
            match added {
                Ok(()) => {}
                // Nobody asked for this very file, and it is no transcript.
                Err(error) if error.code() == ErrorCode::UnsupportedFormat && !is_database => {
                    (self.show)(Step::Warning(&error));
                }
                Err(error) => (self.show)(Step::Failed(&error)),
            }
        }
        holds_any
    }

    fn is_new(&mut self, path: &Path) -> bool {
        self.seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned()))
    }

    fn index(&mut self, path: &Path) -> Result<Vec<String>> {
        let rows = if self.is_new(path) { row::read_index(path)? } else { Vec::new() };
        let keys = rows.iter().map(|(key, _)| key.clone()).collect();
        self.list(rows, false);
        Ok(keys)
    }

    /// OpenClaw leaves `sessions.json` behind when it moves to SQLite, so the database is newer.
    fn list(&mut self, rows: Vec<(String, Row)>, in_database: bool) {
        for (key, row) in rows {
            for id in row.id.iter().chain(&row.previous_id) {
                let owner = self.owners.entry(id.clone()).or_insert_with(|| key.clone());
                let is_current = |key| self.rows.get(key).is_some_and(|it| it.row.id == row.id);
                if row.id.as_ref() == Some(id) && (in_database || !is_current(owner.as_str())) {
                    owner.clone_from(&key);
                }
            }
            if self.rows.get(&key).is_none_or(|listed| in_database && !listed.in_database) {
                self.rows.insert(key, Listed { row, in_database });
            }
        }
    }

    fn file(&mut self, path: &Path) -> Result<()> {
        let is_sqlite = file::is_sqlite(path)?;
        match (self.is_new(path), is_sqlite) {
            (false, _) => Ok(()),
            (true, true) => self.database(path),
            (true, false) => self.jsonl(file::source(path)?, walk::stem(path)),
        }
    }

    fn jsonl(&mut self, file: Arc<dyn Source>, name: String) -> Result<()> {
        let (header, sources) = transcript::split(file.clone())?;
        if header.format != Format::ClaudeCode {
            self.candidate(file, header, name);
            return Ok(());
        }
        let first = self.candidates.len();
        sources.into_iter().try_for_each(|it| self.transcript(it, name.clone()))?;
        if let [Candidate { found: own, .. }, agents @ ..] = &mut self.candidates[first..] {
            // A fork can consist of its source's lines alone, so the file's name counts first.
            if own.parent.is_none() && walk::is_uuid(&name) {
                (own.id, own.key) = (Some(name.clone()), name);
            }
            agents
                .iter_mut()
                .for_each(|it| it.found.parent = own.id.clone().or(it.found.parent.take()));
        }
        Ok(())
    }

    #[cfg(feature = "sqlite")]
    fn database(&mut self, path: &Path) -> Result<()> {
        let database = crate::interop::read::sqlite::Database::open(path)?;
        if !database.is_openclaws()? {
            let what = "it is an SQLite database, but not OpenClaw's or an SQLiteSession's: it has \
                        no `transcript_events`, and no table with `message_data`";
            let sessions = database.agent_sessions()?;
            let sessions = sessions
                .ok_or_else(|| Error::new(ErrorCode::UnsupportedFormat, what).at(path.display()))?;
            if sessions.is_empty() {
                (self.show)(Step::Warning(
                    &Error::bad_request("it holds no items").at(path.display()),
                ));
            }
            return sessions.into_iter().try_for_each(|it| self.transcript(it, String::new()));
        }
        for window in database.windows()? {
            let Some(source) = window.source else {
                let (id, key) = (window.id, window.key.unwrap_or_default());
                let cause = format!(
                    "the transcript {id} of {key:?} is skipped: it has no events here, so it is \
                     empty or in cold storage"
                );
                (self.show)(Step::Warning(&Error::bad_request(cause).at(path.display())));
                continue;
            };
            self.owners.extend(window.key.map(|key| (window.id.clone(), key)));
            match self.transcript(source, window.id) {
                Ok(()) => {}
                Err(error) => (self.show)(Step::Failed(&error)),
            }
        }
        self.list(database.rows()?, true);
        Ok(())
    }

    #[cfg(not(feature = "sqlite"))]
    fn database(&mut self, path: &Path) -> Result<()> {
        let cause = "it is an SQLite database, and this build lacks the feature `sqlite`";
        Err(Error::new(ErrorCode::UnsupportedFormat, cause).at(path.display()))
    }

    fn transcript(&mut self, source: Arc<dyn Source>, name: String) -> Result<()> {
        let header = Transcript::open(&source)?.header;
        self.candidate(source, header, name);
        Ok(())
    }

    fn candidate(&mut self, source: Arc<dyn Source>, header: Header, name: String) {
        let (is_openclaws, is_exported) =
            (matches!(header.format, Format::Pi(_)), header.key.is_some());
        let mut warn = |warning: Error| (self.show)(Step::Warning(&warning));
        let title = source.path().and_then(|path| self.titles.of(path, &header, &mut warn));
        let key = header.key.or_else(|| header.id.clone()).unwrap_or_else(|| name.clone());
        let (id, started_ms) = (header.id, header.time_ms);
        let found = Found {
            source,
            id,
            started_ms,
            key,
            claim: if header.format == Format::Agents { Claim::Current } else { Claim::Guessed },
            row: None,
            is_misnamed: false,
            is_openclaws,
            title,
            parent: header.parent,
        };
        self.candidates.push(Candidate { found, name, is_exported });
    }

    /// A key's earlier transcripts come before its current one, and a parent before its sub-agents.
    pub fn finish(self) -> Vec<Found> {
        let (mut all, mut filled) = (Vec::new(), HashSet::new());
        for Candidate { mut found, name, is_exported } in self.candidates {
            // A row names the file, which the header usually repeats.
            let untopical = name.split_once("-topic-").map(|(id, _)| id);
            let names = [Some(name.as_str()), found.id.as_deref(), untopical];
            let owner = names.into_iter().flatten().find_map(|id| self.owners.get_key_value(id));
            if let Some((id, key)) = owner.filter(|_| found.is_openclaws) {
                let row = self.rows.get(key).map(|listed| &listed.row);
                found.row = row.filter(|row| row.id.as_ref() == Some(id)).cloned();
                found.claim = if found.row.is_some() { Claim::Current } else { Claim::Earlier };
                found.key.clone_from(key);
                found.id.get_or_insert_with(|| id.clone());
                filled.insert(id);
            }
            found.is_misnamed = found.is_openclaws
                && !is_exported
                && found.id.as_ref().is_some_and(|id| !name.contains(id));
            all.push(found);
        }
        for (key, index) in self.expected {
            let id = self.rows.get(&key).and_then(|listed| listed.row.id.as_ref());
            if id.is_none_or(|id| !filled.contains(id)) {
                let cause = format!("the key {key:?} is skipped: its transcript was not found");
                (self.show)(Step::Warning(&Error::bad_request(cause).at(index.display())));
            }
        }
        all.sort_by_key(|found| (found.parent.as_ref().map(|_| found.started_ms), found.claim));
        all
    }
}
