//! The transcripts of pi and OpenClaw, of any version. Each line is one entry.

use super::entry::{
    Body, Compaction, Edit, Entry, Format, Header, Kept, Link, Message, lacks, time_ms,
};
use super::output::{Output, Raw, Reader};
use crate::error::{Error, Result};
use crate::interop::fields::{Fields, PLACING};
use crate::interop::origin::{self, id};
use crate::lines;
use crate::message::Dialect;

pub(super) const BOOKKEEPING: &str = "model_change thinking_level_change custom label session_info leaf branch_summary context_edit usage";
/// How many of a line's braces are tried as the start of the header.
const HEADER_STARTS: usize = 16;

pub(super) struct Pi {
    pub version: u64,
}

/// The header, and how many bytes come before it.
pub(super) fn find_header(line: &[u8]) -> Option<(usize, Header)> {
    memchr::memchr_iter(b'{', line).take(HEADER_STARTS).find_map(|start| {
        let json = lines::text(&line[start..]).ok()?;
        let fields = Fields::parse(json).ok().filter(|it| it.is("type", "session"))?;
        let header = Header {
            format: Format::Pi(fields.count("version").unwrap_or(1)),
            id: id(&fields, "id"),
            key: fields.text("sessionKey"),
            parent: None,
            time_ms: time_ms(&fields),
            json: json.to_owned(),
        };
        Some((start, header))
    })
}

pub(super) fn holds_message(line: &Fields<'_>) -> bool {
    line.is("type", "message") && line.object("message").is_some_and(|it| it.raw("role").is_some())
}

impl Reader for Pi {
    fn read(&mut self, line: &Raw<'_>, out: &mut Output) {
        let fields = &line.fields;
        let is_leaf = fields.is("type", "leaf");
        let link = |name| match fields.raw(name) {
            Some("null") => Link::Root,
            _ => id(fields, name).map_or(Link::Tip, Link::Entry),
        };
        out.push(Entry {
            id: id(fields, "id"),
            after: match (is_leaf, self.version) {
                (true, _) => link("targetId"),
                (false, ..2) => Link::Tip,
                (false, _) => link("parentId"),
            },
            is_leaf,
            append_parent: id(fields, "appendParentId").filter(|_| is_leaf),
            moves_tip: is_leaf || !fields.is("appendMode", "side"),
            ..line.entry(self.body(line))
        });
    }
}

impl Pi {
    fn body(&self, line: &Raw<'_>) -> Result<Body> {
        let fields = &line.fields;
        let message = |json| Body::Message(Message::one(Dialect::Pi, json, line.time_ms));
        let as_message = |role| {
            let others = fields.without(&[&PLACING[..], &["role"]].concat());
            let time_ms = line.time_ms.unwrap_or(0);
            message(format!(r#"{{"role":"{role}"{others},"timestamp":{time_ms}}}"#))
        };
        let by_index = || fields.count("firstKeptEntryIndex").map(origin::numbered);
        let first_kept = || id(fields, "firstKeptEntryId").or_else(by_index);
        Ok(match &*fields.text("type").ok_or_else(|| lacks("type"))? {
            "message" => {
                let json = fields.raw("message").ok_or_else(|| lacks("message"))?;
                let older = (self.version < 3).then(|| fields.object("message")).flatten();
                message(match older.filter(|it| it.is("role", "hookMessage")) {
                    Some(hook) => format!(r#"{{"role":"custom"{}}}"#, hook.without(&["role"])),
                    None => json.to_owned(),
                })
            }
            "compaction" => {
                let listed = |name| -> Vec<_> {
                    let ids = fields.raw(name).map(serde_json::from_str::<Vec<_>>);
                    ids.into_iter().flatten().flatten().map(Kept::whole).collect()
                };
                let leading = listed("leadingEntryIds");
                let checkpoint = fields.raw("systemMessage").filter(|it| it.starts_with('{'));
                Body::Compaction(Compaction {
                    checkpoint: checkpoint.map(str::to_owned),
                    system: if leading.is_empty() {
                        listed("keptSystemEntryIds")
                    } else {
                        Vec::new()
                    },
                    leading,
                    first_kept: first_kept(),
                    ..Compaction::of(fields.text("summary").ok_or_else(|| lacks("summary"))?)?
                })
            }
            "reset" => Body::Reset(first_kept()),
            "custom_message" => as_message("custom"),
            "branch_summary" if fields.text("summary").is_some_and(|it| !it.is_empty()) => {
                as_message("branchSummary")
            }
            "context_edit" => edit(line).map_or_else(|| line.opaque(), Body::Edit),
            "session" => {
                return Err(Error::bad_request(
                    "a second header: if another transcript starts here, split the file",
                ));
            }
            _ => line.opaque(),
        })
    }
}

/// A replacement that cannot be read takes the message out, since it was meant to hide it.
fn edit(line: &Raw<'_>) -> Option<Edit> {
    let content = line.fields.object("replacement").and_then(|it| it.raw("content"));
    Some(Edit {
        line: line.json.to_owned(),
        target: id(&line.fields, "targetId")?,
        content: content.filter(|it| it.starts_with(['"', '['])).map(str::to_owned),
    })
}
