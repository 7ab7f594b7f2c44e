//! What a tool call acts on.
//!
//! Runtimes name their tools and arguments freely, so this goes by the names in common use. What
//! a shell command changes is not guessed at, unless it carries a patch that says so.

use std::collections::{BTreeMap, HashSet};

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::message::{ToolCall, edit::well_formed};

/// Tools that change a file, in lower case and without separators.
const WRITERS: &str = "edit write multiedit notebookedit editfile writefile createfile appendfile \
    deletefile fileedit filewrite fswrite writetofile replace replaceinfile searchreplace \
    strreplace strreplaceeditor strreplacebasededittool texteditor applydiff applypatch \
    applypatchcall patch";
const PATH_KEYS: &[&str] =
    &["path", "file_path", "filePath", "notebook_path", "target_file", "filename", "file"];
const COMMAND_KEYS: &[&str] = &["command", "cmd"];
const QUERY_KEYS: &[&str] = &["url", "query", "pattern", "q"];
const PATCH_MARKERS: &[&str] =
    &["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

/// The one thing that best tells a call from the others of its tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Path(String),
    Command(String),
    /// A URL, a search or a pattern.
    Query(String),
}

/// The files that a call edits or writes, exactly as it names them.
pub(crate) fn modified_paths(call: &ToolCall) -> Vec<String> {
    let tool = plain_name(&call.name);
    let writes = WRITERS.split(' ').any(|writer| writer == tool);
    if !writes && !call.arguments.contains("*** Begin Patch") {
        return Vec::new();
    }
    let json = well_formed(&call.arguments);
    let arguments = Arguments::read(&json);
    let command = arguments.command();
    let mut paths = Vec::new();
    if !writes {
        paths = patched(&command.filter(|line| line.contains("apply_patch")).unwrap_or_default());
    } else if command.as_deref() != Some("view") {
        paths.extend(arguments.path());
        if paths.is_empty() {
            // A free-form tool's input is the patch itself, bare or as a JSON string.
            let patch = arguments.text(&["input", "patch", "patchText"]);
            let patch = patch.or_else(|| serde_json::from_str(&json).ok());
            paths = patched(patch.as_deref().unwrap_or(&json));
        }
    }
    paths
}

/// What the call is about, whole. `None` if its arguments do not say, or cannot be read.
pub(crate) fn target(call: &ToolCall) -> Option<Target> {
    let json = well_formed(&call.arguments);
    let arguments = Arguments::read(&json);
    // A search names a folder too, and an editor's `command` is only a verb: hence this order.
    (arguments.text(QUERY_KEYS).map(Target::Query))
        .or_else(|| arguments.path().map(Target::Path))
        .or_else(|| modified_paths(call).into_iter().next().map(Target::Path))
        .or_else(|| arguments.command().map(Target::Command))
}

/// `mcp__files__Write_File` is `writefile`.
pub(crate) fn plain_name(name: &str) -> String {
    let name = name.rsplit("__").next().unwrap_or(name);
    let name = name.rsplit('.').next().unwrap_or(name);
    name.replace(['_', '-'], "").to_ascii_lowercase()
}

fn patched(patch: &str) -> Vec<String> {
    let mut seen = HashSet::new();
    patch
        .lines()
        .filter_map(|line| PATCH_MARKERS.iter().find_map(|marker| line.strip_prefix(marker)))
        .map(str::trim)
        .filter(|path| !path.is_empty() && seen.insert(*path))
        .map(String::from)
        .collect()
}

/// The top level of a call's arguments. Values stay raw: most of their bulk is never needed.
struct Arguments<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Arguments<'a> {
    fn read(json: &'a str) -> Self {
        Self(serde_json::from_str(json).unwrap_or_default())
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }

    fn text(&self, keys: &[&str]) -> Option<String> {
        keys.iter().filter_map(|key| self.get::<String>(key)).find(|text| !text.trim().is_empty())
    }

    fn path(&self) -> Option<String> {
        // OpenAI's built-in patch tool wraps its arguments in `operation`.
        self.text(PATH_KEYS).or_else(|| Self::read(self.0.get("operation")?.get()).text(PATH_KEYS))
    }

    fn command(&self) -> Option<String> {
        self.text(COMMAND_KEYS).or_else(|| {
            let words: Vec<String> = self.get("command").or_else(|| self.get("commands"))?;
            match words.as_slice() {
                [] => None,
                [_shell, flag, script] if flag == "-c" || flag == "-lc" => Some(script.clone()),
                _ => Some(words.join(" ")),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn paths(tool: &str, arguments: impl ToString) -> Vec<String> {
        modified_paths(&ToolCall::new("1", tool, arguments.to_string()))
    }

    #[test]
    fn each_runtimes_editing_tools_name_their_file() {
        for (tool, arguments) in [
            ("edit", json!({"path": "a b.rs", "oldText": "x"})),
            ("MultiEdit", json!({"file_path": "a b.rs"})),
            ("NotebookEdit", json!({"notebook_path": "a b.rs"})),
            ("mcp__files__write_file", json!({"path": "a b.rs"})),
            ("str_replace_based_edit_tool", json!({"command": "create", "path": "a b.rs"})),
            ("apply_patch", json!({"operation": {"type": "update_file", "path": "a b.rs"}})),
            ("write", json!({"path": "a b.rs", "content": "*** Begin Patch\n*** Add File: c"})),
        ] {
            assert_eq!(paths(tool, arguments), ["a b.rs"], "{tool}");
        }
    }

    #[test]
    fn looking_at_a_file_does_not_modify_it() {
        assert!(paths("read", json!({"path": "a"})).is_empty());
        assert!(paths("str_replace_editor", json!({"command": "view", "path": "a"})).is_empty());
        assert!(
            paths("bash", json!({"command": "echo '*** Begin Patch\n*** Add File: a'"})).is_empty()
        );
    }

    #[test]
    fn a_patch_names_each_file_once_however_it_is_passed() {
        let patch = "*** Begin Patch\r\n*** Update File: a\r\n*** Move to: b\n+*** Add File: no\n\
                     *** Delete File: c\n*** Update File: a\n*** End Patch";
        assert_eq!(paths("apply_patch", patch), ["a", "b", "c"]);
        assert_eq!(paths("apply_patch", json!(patch)), ["a", "b", "c"]);
        assert_eq!(paths("apply_patch", json!({"input": patch})), ["a", "b", "c"]);
        assert_eq!(paths("shell", json!({"command": ["apply_patch", patch]})), ["a", "b", "c"]);
    }

    #[test]
    fn odd_arguments_cost_only_what_cannot_be_read() {
        assert_eq!(paths("write", r#"{"\udc00":"\ud83d","path":"a\ud83d"}"#), ["a\u{fffd}"]);
        let deep = format!(r#"{{"x":{}{},"path":"a"}}"#, "[".repeat(9999), "]".repeat(9999));
        assert_eq!(paths("write", deep), ["a"]);
        for broken in ["", "null", "[1]", r#"{"path":"#, r#"{"path":7}"#, r#"{"path":""}"#] {
            assert!(paths("write", broken).is_empty(), "{broken}");
        }
    }

    #[test]
    fn the_target_is_the_most_telling_argument() {
        let of =
            |arguments: serde_json::Value| target(&ToolCall::new("1", "t", arguments.to_string()));
        assert_eq!(of(json!({"pattern": "x", "path": "src"})), Some(Target::Query("x".into())));
        assert_eq!(of(json!({"command": "view", "path": "a"})), Some(Target::Path("a".into())));
        assert_eq!(of(json!({"command": ["sh", "-c", "ls"]})), Some(Target::Command("ls".into())));
        assert_eq!(of(json!({"count": 3})), None);
    }
}
