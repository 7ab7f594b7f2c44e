//! The titles that Claude Code and Codex keep outside their transcripts.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use super::entry::{Format, Header};
use super::output::is_title;
use crate::error::{Error, IoContext, Result};
use crate::interop::fields::Fields;
use crate::interop::origin::id;
use crate::lines::{self, Lines};

const CODEX_INDEX: &str = "session_index.jsonl";

/// The titles in each file that has been read, by the id of their transcript.
#[derive(Default)]
pub(in crate::interop) struct Titles(HashMap<PathBuf, HashMap<String, String>>);

impl Titles {
    pub fn of(
        &mut self,
        transcript: &Path,
        header: &Header,
        warn: &mut dyn FnMut(Error),
    ) -> Option<String> {
        let (path, field, key) = match header.format {
            Format::ClaudeCode => (transcript.with_extension("meta.json"), "description", ""),
            Format::Codex => {
                let is_top =
                    |it: &&Path| it.ends_with("sessions") || it.ends_with("archived_sessions");
                let index = transcript.ancestors().find(is_top)?.with_file_name(CODEX_INDEX);
                (index, "thread_name", header.id.as_deref()?)
            }
            Format::Pi(_) | Format::Agents => return None,
        };
        let titles =
            self.0.entry(Some(path).filter(|it| it.is_file())?).or_insert_with_key(|path| {
                let mut titles = HashMap::new();
                read(path, field, &mut titles, warn).unwrap_or_else(warn);
                titles
            });
        titles.get(key).cloned()
    }
}

/// The last line for an id counts.
fn read(
    path: &Path,
    field: &str,
    titles: &mut HashMap<String, String>,
    warn: &mut dyn FnMut(Error),
) -> Result<()> {
    let mut input = Lines::new(BufReader::new(File::open(path).or_cannot("open", path)?));
    while let Some(line) = input.next().or_cannot("read", path)? {
        let unread = |cause| Error::bad_request(format!("its title is not read: {cause}"));
        match line.bytes.and_then(lines::text).and_then(|it| Fields::parse(it).map_err(unread)) {
            Ok(it) => {
                let title = it.text(field).filter(|title| is_title(title));
                titles.extend(title.map(|title| (id(&it, "id").unwrap_or_default(), title)));
            }
            Err(cause) => warn(cause.at(format_args!("{}:{}", path.display(), line.number))),
        }
    }
    Ok(())
}
