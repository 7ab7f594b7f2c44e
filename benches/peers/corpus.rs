//! The messages that are written: real ones, over and over.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::Result;

pub struct Corpus(Vec<String>);

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    message: &'a RawValue,
}

impl Corpus {
    /// The transcripts in `TURNSTORE_CORPUS` or its `transcripts/`, or else the example.
    pub fn load() -> Result<Self> {
        let mut paths =
            vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/conversation.jsonl")];
        if let Some(root) = std::env::var_os("TURNSTORE_CORPUS").map(PathBuf::from) {
            let folder =
                Some(root.join("transcripts")).filter(|folder| folder.is_dir()).unwrap_or(root);
            let entries = fs::read_dir(&folder)
                .map_err(|cause| format!("cannot list {}: {cause}", folder.display()))?;
            paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
            paths.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
            paths.sort();
        }
        let mut messages = Vec::new();
        for path in paths {
            let text = fs::read_to_string(path)?;
            let lines = text.lines().filter_map(|line| serde_json::from_str::<Line>(line).ok());
            messages.extend(lines.map(|line| line.message.get().to_owned()));
        }
        if messages.is_empty() {
            Err("TURNSTORE_CORPUS holds no transcript".into())
        } else {
            Ok(Self(messages))
        }
    }

    pub fn get(&self, index: usize) -> &str {
        &self.0[index % self.0.len()]
    }

    /// From `first` on. System messages are left out, since they would outlive each compaction and
    /// add to the context.
    pub fn talk(&self, first: usize) -> impl Iterator<Item = &str> {
        let all = (first..).map(|index| self.get(index));
        all.filter(|json| !json.contains(r#""role":"system""#))
    }

    /// The bytes of the first `count` messages.
    pub fn bytes(&self, count: usize) -> usize {
        (0..count).map(|index| self.get(index).len()).sum()
    }
}

impl fmt::Display for Corpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.0.len();
        write!(f, "{count} messages, of {} bytes on average", self.bytes(count) / count)
    }
}
