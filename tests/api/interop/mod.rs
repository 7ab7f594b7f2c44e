//! Import and export.

mod again;
mod claude;
mod codex;
mod corpus;
mod edits;
mod export;
mod folders;
mod lines;
mod mirror;
#[cfg(feature = "sqlite")]
mod sqlite;
mod trees;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;
use turnstore::interop::{self, Import, Step};
use turnstore::{Select, Session, SessionView};

use crate::support::*;

/// A store, and a folder to import from.
struct Bench {
    fixture: Fixture,
    sources: TempDir,
}

#[derive(Debug, Default)]
struct Report {
    added: u64,
    warnings: Vec<String>,
    failures: Vec<String>,
}

impl Bench {
    fn new() -> Self {
        Self { fixture: Fixture::new(), sources: TempDir::new().unwrap() }
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.sources.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    fn import(&self, path: &Path, key: Option<&str>) -> Report {
        let mut report = Report::default();
        let mut show = |step: Step<'_>| match step {
            Step::Warning(warning) => report.warnings.push(warning.to_string()),
            Step::Failed(error) => report.failures.push(error.to_string()),
            Step::Imported(imported) => report.added += imported.added,
            _ => {}
        };
        let mut import = Import::find([path], &mut show);
        if let Some(key) = key {
            import = import.session(key).unwrap();
        }
        import.run(&self.fixture.store, &mut show).unwrap();
        report
    }

    /// Imports `t.jsonl`, with this content, as the session `s`.
    fn load(&self, content: impl AsRef<[u8]>) -> Report {
        self.import(&self.write("t.jsonl", content), Some("s"))
    }

    fn load_folder(&self) -> Report {
        self.import(self.sources.path(), None)
    }

    fn session(&self, key: &str) -> Session {
        self.fixture.store.session(key).unwrap()
    }

    fn context(&self, key: &str) -> Vec<String> {
        texts(self.session(key).context_with(&Select::default().raw(true)))
    }

    /// Each key with its revision, which shows any write.
    fn revisions(&self) -> Vec<(String, u64)> {
        let rows = self.fixture.store.reader().sessions().unwrap();
        rows.iter().map(|row| (row.session.to_string(), row.revision.0)).collect()
    }

    fn keys(&self) -> Vec<String> {
        self.revisions().into_iter().map(|(key, _)| key).collect()
    }
}

fn header(id: &str) -> String {
    format!(
        "{}\n",
        json!({"type": "session", "version": 3, "id": id, "timestamp": "2026-01-01T00:00:00Z"})
    )
}

/// An empty parent is the root.
fn entry(kind: &str, id: &str, parent: &str, mut fields: Value) -> String {
    fields["type"] = kind.into();
    fields["id"] = id.into();
    fields["parentId"] = json!(Some(parent).filter(|parent| !parent.is_empty()));
    format!("{fields}\n")
}

/// A user message whose text is its id.
fn said(id: &str, parent: &str) -> String {
    entry("message", id, parent, json!({"message": {"role": "user", "content": id}}))
}

/// A transcript in which each of these follows the one before.
fn chain(id: &str, ids: &[&str]) -> String {
    let parents = std::iter::once(&"").chain(ids);
    header(id) + &ids.iter().zip(parents).map(|(id, parent)| said(id, parent)).collect::<String>()
}

fn exported(session: &SessionView) -> String {
    interop::export(session).map(Result::unwrap).collect()
}

/// Imports each start of a file and then the whole, and also one line after another. Each way must
/// give what the whole file gives at once, which is returned as the session `s`.
fn assert_grows_alike(lines: &[String]) -> Bench {
    let (whole, text) = (Bench::new(), lines.concat());
    let views = |bench: &Bench| {
        let session = bench.session("s");
        let json = |entries: Vec<turnstore::Entry>| {
            Vec::from_iter(entries.iter().map(|it| it.message().to_owned()))
        };
        let tokens = session.row().unwrap().projected_tokens;
        (
            json(session.transcript().unwrap()),
            json(session.context().unwrap()),
            session.usage().unwrap(),
            tokens,
        )
    };
    let load = |bench: &Bench, end: usize| {
        let report = bench.load(&text[..end]);
        assert_eq!((report.warnings, report.failures), (vec![], vec![]), "{}", &text[..end]);
    };
    load(&whole, text.len());
    let stepwise = Bench::new();
    for end in text.match_indices('\n').map(|(at, _)| at + 1) {
        let bench = Bench::new();
        [end, text.len(), end, text.len()].into_iter().for_each(|end| load(&bench, end));
        assert_eq!(views(&bench), views(&whole), "{}", &text[..end]);
        load(&stepwise, end);
    }
    assert_eq!((stepwise.load(&text).added, views(&stepwise)), (0, views(&whole)));
    whole
}

#[track_caller]
fn assert_one(messages: &[String], part: &str) {
    assert!(matches!(messages, [one] if one.contains(part)), "{part:?} in {messages:?}");
}

/// Every file below the folder, with its bytes.
fn contents(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    files(folder).into_iter().map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}
