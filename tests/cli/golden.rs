//! The scripts in `tests/golden`: `> request` and `< reply` on alternate lines, each script on a
//! new store with the default settings. In a reply, the text `"*"` stands for any value.
//!
//! `TURNSTORE_BLESS=1 cargo test golden` writes the replies anew.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Cli, files};

pub fn scripts() -> Vec<PathBuf> {
    files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden"))
}

/// Hides what depends on the date or on chance.
fn mask(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(mask),
        Value::String(text) => {
            // The days of a summary's range.
            while let Some(start) = text.find(" (20") {
                let end = start + text[start..].find(')').unwrap();
                text.replace_range(start..end, " (*");
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                let is_dated = field.as_str().is_some_and(|text| text.contains("memory/2"));
                let varies = ["time", "timestamp", "deadline", "hash", "created", "last_active"];
                if is_dated || varies.contains(&name.as_str()) {
                    *field = "*".into();
                }
                mask(field);
            }
        }
        _ => {}
    }
}

/// The script, with the replies that `ask` gives to its requests.
fn replay(script: &str, mut ask: impl FnMut(&str) -> Value) -> String {
    let line = |line: &str| match line.strip_prefix("> ") {
        Some(request) => {
            let mut reply = ask(request);
            mask(&mut reply);
            format!("{line}\n< {reply}\n")
        }
        None => format!("{line}\n"),
    };
    script.lines().filter(|line| !line.starts_with("< ")).map(line).collect()
}

pub fn assert_replies(path: &Path, ask: impl FnMut(&str) -> Value) {
    let script = fs::read_to_string(path).unwrap();
    let replayed = replay(&script, ask);
    for (number, (got, wanted)) in replayed.lines().zip(script.lines().chain([""])).enumerate() {
        assert_eq!(got, wanted, "{}:{}", path.display(), number + 1);
    }
}

#[test]
fn exec_gives_the_golden_replies() {
    assert!(!scripts().is_empty());
    for path in scripts() {
        let cli = Cli::new();
        let mut writer = cli.writer();
        if std::env::var_os("TURNSTORE_BLESS").is_some() {
            fs::write(
                &path,
                replay(&fs::read_to_string(&path).unwrap(), |request| writer.ask(request)),
            )
            .unwrap();
        } else {
            assert_replies(&path, |request| writer.ask(request));
        }
    }
}
