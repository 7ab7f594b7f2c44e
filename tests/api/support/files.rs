//! Files and folders.

use std::fs;
use std::path::{Path, PathBuf};

/// A file of the outside data, for the tests that are ignored without it.
pub fn corpus(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("TURNSTORE_CORPUS").expect("TURNSTORE_CORPUS is not set"))
        .join(path)
}

pub fn example() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/conversation.jsonl")
}

/// The JSON of each message in a transcript, byte for byte.
pub fn recorded_messages(transcript: &Path) -> Vec<String> {
    #[derive(serde::Deserialize)]
    struct Line {
        message: Option<Box<serde_json::value::RawValue>>,
    }
    let text = fs::read_to_string(transcript).unwrap();
    let lines = text.lines().map(|line| serde_json::from_str::<Line>(line).unwrap());
    lines.filter_map(|line| Some(line.message?.get().to_owned())).collect()
}

/// Every file below `folder`, sorted.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

pub fn copy_folder(from: &Path, to: &Path) {
    for file in files(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
}
