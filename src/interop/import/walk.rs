//! Which files of a folder may hold transcripts.

use std::path::{Path, PathBuf};

use crate::error::{IoContext, Result};

pub(super) const INDEX: &str = "sessions.json";
pub(super) const DATABASE: &str = "openclaw-agent.sqlite";

/// The home folders of Claude Code and Codex: the folders that hold their sessions, and names that
/// tell such a home from any other folder. The rest of it is settings, plugins and work trees.
const HOMES: [(&[&str], &[&str]); 2] = [
    (
        &["projects"],
        &["history.jsonl", "shell-snapshots", "statsig", ".credentials.json", "stats-cache.json"],
    ),
    (
        &["sessions", "archived_sessions"],
        &["history.jsonl", "session_index.jsonl", "models_cache.json"],
    ),
];

pub(super) fn is_uuid(name: &str) -> bool {
    name.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && name.bytes().all(|it| it == b'-' || it.is_ascii_hexdigit())
}

/// Where Claude Code keeps the sub-agents of this transcript, if it has any.
pub(super) fn sub_agents(transcript: &Path) -> Option<PathBuf> {
    Some(transcript.with_file_name(stem(transcript)).join("subagents")).filter(|it| it.is_dir())
}

/// The folders of sessions, if this is a home.
fn home(folder: &Path) -> Option<Vec<PathBuf>> {
    let is_named = matches!(&*name(folder), ".claude" | ".codex");
    HOMES.iter().find_map(|(sessions, signs)| {
        let sessions: Vec<_> =
            sessions.iter().map(|it| folder.join(it)).filter(|it| it.is_dir()).collect();
        let is_home = || is_named || signs.iter().any(|it| folder.join(it).exists());
        (!sessions.is_empty() && is_home()).then_some(sessions)
    })
}

pub(super) fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The name without `.jsonl` and what an archive adds to it.
pub(super) fn stem(path: &Path) -> String {
    match name(path).split_once(".jsonl") {
        Some((stem, _)) if !stem.is_empty() => stem.to_owned(),
        _ => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
    }
}

fn is_wanted(name: &str) -> bool {
    let Some((stem, suffix)) = name.split_once(".jsonl") else {
        return name == DATABASE || name == INDEX;
    };
    let is_archive = [".reset.", ".deleted.", ".bak."].iter().any(|it| suffix.starts_with(it));
    let is_other = stem.contains(".checkpoint.")
        || stem.ends_with(".trajectory")
        || name.contains(".migrated")
        || name.ends_with(".lock")
        || name.ends_with(".tmp");
    (matches!(suffix, "" | ".zst") || is_archive) && !is_other
}

fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    let list = std::fs::read_dir(folder).and_then(|it| it.map(|it| Ok(it?.path())).collect());
    let mut children: Vec<_> = list.or_cannot("list", folder)?;
    children.sort();
    Ok(children)
}

/// In the order of their names, which puts a transcript before its archives.
pub(super) fn files(top: &Path) -> Vec<Result<PathBuf>> {
    let mut found = Vec::new();
    let mut list = |folder: &Path| {
        let children = children(folder).unwrap_or_else(|error| {
            found.push(Err(error));
            Vec::new()
        });
        let (folders, files): (Vec<_>, _) = children.into_iter().partition(|path| path.is_dir());
        found.extend(files.into_iter().filter(|path| is_wanted(&name(path))).map(Ok));
        folders
    };
    // The rest of a state folder is logs, plugins and the user's own files.
    let agents = children(&top.join("agents")).unwrap_or_default();
    let known = agents.iter().flat_map(|agent| [agent.join("agent"), agent.join("sessions")]);
    let known: Vec<_> = known.filter(|folder| folder.is_dir()).collect();
    if known.is_empty() {
        let mut waiting = vec![top.to_owned()];
        while let Some(folder) = waiting.pop() {
            // A link could lead in a circle.
            let is_entered = |path: &PathBuf| !path.is_symlink() && name(path) != "node_modules";
            waiting.extend(
                home(&folder).unwrap_or_else(|| list(&folder)).into_iter().rev().filter(is_entered),
            );
        }
    }
    known.iter().for_each(|folder| drop(list(folder)));
    found
}
