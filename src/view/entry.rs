//! One entry of a transcript, a context or a flush view.

use std::borrow::Cow;
use std::sync::OnceLock;

use chrono::{DateTime, Utc};
use serde::{Serialize, Serializer};

use super::{Text, Verbatim};
use crate::ids::Revision;
use crate::lines::without_separators;
use crate::message::{self, Dialect, Parsed, Role, ToolCall, edit};
use crate::silence::{Disposition, Shown};

/// The role that [`Entry::to_source`] gives a background prompt.
pub(crate) const BACKGROUND: &str = "background";

/// Whether an entry is a message as it was appended, or something that turnstore made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EntryKind {
    /// A message as it was appended.
    Message,
    /// A message that a compaction has cut down: a tool's result, a call's arguments, or text that
    /// was too long.
    Trimmed,
    /// A summary that stands in for earlier messages.
    Summary,
    /// A message that is not stored, but is made on each read to keep the context valid, such as an
    /// error result for an unanswered call. The earlier notes and messages that a flush is shown
    /// are of this kind too.
    Repair,
}

/// One entry of a transcript, a context or a flush's view. [`Entry::message`] is the JSON to send
/// to the provider, and the other methods describe it.
#[derive(Clone, Debug)]
pub struct Entry {
    pub(super) revision: Revision,
    pub(super) kind: EntryKind,
    pub(super) dialect: Dialect,
    pub(super) tokens: u64,
    pub(super) extra_tokens: u64,
    /// A summary has that of its compaction, and a repair that of the message that it was made for.
    pub(super) time_ms: i64,
    pub(super) disposition: Option<Disposition>,
    pub(super) shown: Shown,
    pub(super) silent: bool,
    pub(super) erased: bool,
    pub(super) covers: Option<(Revision, Revision)>,
    /// The bytes at the start of a summary that name its range.
    pub(super) heading: usize,
    pub(super) shows_heading: bool,
    pub(super) json: Text,
    /// A runtime that only forwards the JSON never pays for parsing it.
    pub(super) parsed: OnceLock<Box<Parsed>>,
}

impl Entry {
    pub(super) fn new(revision: Revision, kind: EntryKind, dialect: Dialect, json: Text) -> Self {
        Self {
            revision,
            kind,
            dialect,
            tokens: 0,
            extra_tokens: 0,
            time_ms: 0,
            disposition: None,
            shown: Shown::All,
            silent: false,
            erased: false,
            covers: None,
            heading: 0,
            shows_heading: false,
            json,
            parsed: OnceLock::new(),
        }
    }

    /// The same entry with a changed message.
    pub(super) fn with_json(&self, json: String) -> Self {
        Self { json: json.into(), parsed: OnceLock::new(), heading: 0, ..*self }
    }

    /// For one that stands in the place of a message, though nobody appended it.
    pub(crate) fn made_by_view(self) -> Self {
        Self { kind: EntryKind::Repair, ..self }
    }

    /// With no lone surrogate, which providers refuse.
    pub(super) fn well_formed(mut self) -> Self {
        if let Cow::Owned(json) = edit::well_formed(&self.json) {
            self.json = json.into();
        }
        self
    }

    /// The revision of the message. A summary has the revision of its compaction, and a repair has
    /// that of the message that it was made for.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// Whether it is a message as it was appended, a trimmed one, a summary or a repair.
    pub fn kind(&self) -> EntryKind {
        self.kind
    }

    /// The message as the provider's JSON. In a transcript it is byte for byte what was appended.
    pub fn message(&self) -> &str {
        &self.json
    }

    /// The dialect that [`Entry::message`] is in.
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// The message's role, such as `user`, `assistant`, `toolResult` or `system`. These are pi's
    /// names, whatever the dialect.
    pub fn role(&self) -> &str {
        &self.parsed().role_name
    }

    /// The message's text blocks joined together, or the text of a summary. In a transcript it is
    /// only the text that the user sees.
    pub fn text(&self) -> &str {
        let text = &self.parsed().text;
        let hidden = if self.shows_heading { 0 } else { self.heading };
        self.shown.of(text.get(hidden..).unwrap_or(text))
    }

    /// The message as a summary or a note is to be chosen from it: a summary without its heading, and
    /// a runtime's background prompt as such, since it is not the user's word.
    pub(crate) fn to_source(&self) -> Parsed {
        let mut parsed = self.parsed().clone();
        parsed.text = parsed.text.get(self.heading..).unwrap_or_default().to_owned();
        if self.is_background_prompt() {
            (parsed.role, parsed.role_name) = (Role::Other, BACKGROUND.into());
        }
        parsed
    }

    pub(crate) fn is_background_prompt(&self) -> bool {
        self.silent && self.parsed().role == Role::User
    }

    /// The tool calls that the message makes.
    pub fn calls(&self) -> &[ToolCall] {
        &self.parsed().calls
    }

    /// The estimated tokens of the entry, or your own count if you gave one.
    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    /// The tokens that the entry is known to have beyond [`Entry::tokens`]. The estimate leaves out
    /// system messages, and is too low for files and for dense text such as base64.
    pub fn extra_tokens(&self) -> u64 {
        self.extra_tokens
    }

    /// When the message happened. `None` for a summary or a repair.
    pub fn time(&self) -> Option<DateTime<Utc>> {
        let has_happened = matches!(self.kind, EntryKind::Message | EntryKind::Trimmed);
        has_happened.then(|| super::time(self.time_ms))
    }

    /// Whether an assistant message is visible, silent, empty or failed. `None` for any other role.
    pub fn disposition(&self) -> Option<Disposition> {
        self.disposition
    }

    /// Whether the message is hidden from the user, as a silent reply is, and all of a background
    /// turn except a visible final reply.
    pub fn is_silent(&self) -> bool {
        self.silent
    }

    /// Whether the content has been erased or lost, so that this entry is only a placeholder.
    pub fn is_erased(&self) -> bool {
        self.erased
    }

    /// The first and last revision that a summary stands for. `None` for any other entry.
    pub fn covers(&self) -> Option<(Revision, Revision)> {
        self.covers
    }

    /// The message as it stands in a reply.
    pub(crate) fn json_line(&self) -> serde_json::Result<Cow<'_, str>> {
        match self.for_reply() {
            Cow::Borrowed(_) => self.json.json_line(),
            escaped => Ok(escaped),
        }
    }

    /// What turnstore wrote itself has U+2028 and U+2029 escaped. What it was given stays as it was.
    fn for_reply(&self) -> Cow<'_, str> {
        match self.kind {
            EntryKind::Summary | EntryKind::Repair => without_separators(&self.json),
            EntryKind::Message | EntryKind::Trimmed => self.message().into(),
        }
    }

    pub(crate) fn parsed(&self) -> &Parsed {
        // The writer accepted this JSON, so only a forged log could fail here.
        self.parsed
            .get_or_init(|| message::parse(&self.json, self.dialect).unwrap_or_default().into())
    }
}

/// One entry of a transcript, a context or a flush view.
#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Entry"))]
pub(crate) struct EntryJson<'a> {
    /// The revision of the message. A summary has the revision of its compaction, and a repair has
    /// that of the message that it was made for.
    revision: Revision,
    /// Whether it is a message as it was appended, a trimmed one, a summary or a repair.
    kind: EntryKind,
    /// When the message happened. A summary has the time of its compaction.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    time: DateTime<Utc>,
    /// The dialect that `message` is in.
    dialect: Dialect,
    /// The message's role, such as `user`, `assistant`, `toolResult` or `system`. These are pi's
    /// names, whatever the dialect.
    role: &'a str,
    /// The message's text blocks joined together, or the text of a summary. In a transcript it is
    /// only the text that the user sees.
    text: &'a str,
    /// The estimated tokens of the entry, or your own count if you gave one.
    tokens: u64,
    /// The tokens that the entry is known to have beyond `tokens`. Left out if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_tokens: Option<u64>,
    /// Whether an assistant message is visible, silent, empty or failed. Other roles have none.
    disposition: Option<Disposition>,
    /// Whether the message is hidden from the user. Left out if false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    silent: bool,
    /// Whether the content has been erased or lost, so that this entry is only a placeholder. Left
    /// out if false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    erased: bool,
    /// The first and last revision that a summary stands for. Left out for any other entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    covers: Option<(Revision, Revision)>,
    /// The message as the provider's JSON.
    #[cfg_attr(feature = "schema", schemars(with = "serde_json::Value"))]
    message: Verbatim<'a>,
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { revision, kind, tokens, disposition, silent, erased, covers, .. } = *self;
        let json = self.for_reply();
        let (role, text, message) = (self.role(), self.text(), Verbatim(&json));
        EntryJson {
            revision,
            kind,
            time: super::time(self.time_ms),
            dialect: self.dialect,
            role,
            text,
            tokens,
            extra_tokens: Some(self.extra_tokens).filter(|tokens| *tokens > 0),
            disposition,
            silent,
            erased,
            covers,
            message,
        }
        .serialize(serializer)
    }
}
