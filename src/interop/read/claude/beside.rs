//! What Claude Code keeps beside a message. It is stored in the message's own event, so that an
//! erase of the message takes it too.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::interop::fields::{self, quote};
use crate::interop::read::output::{Output, Raw};
use crate::limits::MAX_MESSAGE_BYTES;
use crate::message::Parsed;

/// The message, and what nearly every line repeats of its place and its session.
const ROUTINE: [&str; 17] = [
    "type",
    "message",
    "uuid",
    "parentUuid",
    "timestamp",
    "sessionId",
    "agentId",
    "isSidechain",
    "userType",
    "cwd",
    "gitBranch",
    "version",
    "entrypoint",
    "slug",
    "requestId",
    "promptId",
    "sourceToolAssistantUUID",
];
const FOLDER: &str = "tool-results";

/// The line's other fields, such as `toolUseResult`, and any output that it has only a stub of.
pub(super) fn read(line: &Raw<'_>, message: &Parsed, out: &mut Output) -> Vec<String> {
    let others = Some(line.fields.without(&ROUTINE)).filter(|it| !it.is_empty());
    let mut parts = Vec::from_iter(others.map(|it| fields::object(&it)));
    let mut room = MAX_MESSAGE_BYTES.saturating_sub(line.json.len());
    for name in message.results.iter().filter_map(|result| named_file(&result.text)) {
        let Some(path) = out.source.path().map(|it| folder(it).join(name)) else { continue };
        match full_output(&path, room) {
            Ok(json) => {
                room -= json.len();
                parts.push(json);
            }
            Err(cause) => {
                let cause = format!(
                    "only the start of this result is kept: cannot read {}: {cause}",
                    path.display()
                );
                out.warn(line.number, Error::bad_request(cause));
            }
        }
    }
    parts
}

/// Only its last part is taken, since the folder may have been moved, and a tool wrote the text.
fn named_file(stub: &str) -> Option<&str> {
    let line =
        stub.strip_prefix("<persisted-output>")?.lines().take(3).find(|it| it.contains(FOLDER))?;
    line.trim_end().rsplit(['/', '\\']).next()
}

/// `SESSION/tool-results`, for `SESSION.jsonl` and for any file in `SESSION/subagents`.
fn folder(transcript: &Path) -> PathBuf {
    let agents = transcript.ancestors().find(|it| it.ends_with("subagents"));
    agents
        .map_or_else(|| transcript.with_extension("").join(FOLDER), |it| it.with_file_name(FOLDER))
}

fn full_output(path: &Path, room: usize) -> io::Result<String> {
    if !fs::symlink_metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut text = String::new();
    File::open(path)?.take(room as u64).read_to_string(&mut text)?;
    let json = format!(r#"{{"fullOutput":{}}}"#, quote(&text));
    let too_large = || io::Error::other(format!("a message may have {MAX_MESSAGE_BYTES} bytes"));
    Some(json).filter(|it| it.len() <= room).ok_or_else(too_large)
}
