//! The sessions of Claude Code. Each block of a response is a line, and so is each tool result.

mod beside;
mod rounds;
pub(in crate::interop) mod sidechains;

use std::collections::HashSet;

use self::rounds::{Lineage, Rounds};
use super::entry::{Body, Compaction, Entry, Format, Header, Kept, Message, gap, lacks, time_ms};
use super::output::{Output, Raw, Reader};
use crate::error::Result;
use crate::interop::fields::{self, Fields};
use crate::interop::origin::{self, id};
use crate::message::{self, Dialect, Parsed, Role};
use crate::policy::append::Voice;

pub(super) const BOOKKEEPING: &str = "system progress attachment summary file-history-snapshot \
    queue-operation permission-mode last-prompt ai-title custom-title agent-name tag mode pr-link";
/// The lines that give a title, and their fields. A later kind overrules an earlier one.
const TITLES: [(&str, &str); 3] =
    [("summary", "summary"), ("ai-title", "aiTitle"), ("custom-title", "customTitle")];
/// How the text starts that Claude Code writes in the user's role without marking it.
const INJECTED: [&str; 6] = [
    "<local-command-",
    "<bash-stdout>",
    "<bash-stderr>",
    "<system-reminder>",
    "<task-notification>",
    "[Request interrupted",
];

/// Whether it is a line of the tree.
pub(super) fn is_chained(line: &Fields<'_>) -> bool {
    line.has(&["parentUuid"]) || line.has(&["uuid", "type", "message"])
}

/// Whether it is one of the other lines.
pub(super) fn is_loose(line: &Fields<'_>) -> bool {
    line.has(&["type", "leafUuid"])
        || line.has(&["type", "messageId", "snapshot"])
        || (line.has(&["sessionId"])
            && line.text("type").is_some_and(|it| Format::ClaudeCode.is_bookkeeping(&it)))
}

/// It is made of what the first lines say of their session. `earlier` is that of those before `line`.
pub(super) fn header(line: &Fields<'_>, earlier: Option<Header>) -> Header {
    let (earlier_id, earlier_ms) = earlier.map(|it| (it.id, it.time_ms)).unwrap_or_default();
    let session = id(line, "sessionId").or(earlier_id);
    let agent =
        id(line, "agentId").or_else(|| id(line, "uuid")).filter(|_| line.is_true("isSidechain"));
    let about = line.only(&["sessionId", "agentId", "cwd", "gitBranch", "version", "entrypoint"]);
    let (id, parent) = match agent {
        Some(agent) => (Some(agent_id(session.as_deref(), &agent)), session),
        None => (session, None),
    };
    let json = format!(r#"{{"type":"claude-code-session"{about}}}"#);
    Header {
        format: Format::ClaudeCode,
        id,
        key: None,
        parent,
        time_ms: earlier_ms.or(time_ms(line)),
        json,
    }
}

/// A sub-agent's own id is unique only within its session.
fn agent_id(session: Option<&str>, agent: &str) -> String {
    session.map_or_else(|| format!("agent-{agent}"), |it| format!("{it}:agent-{agent}"))
}

pub(super) struct Claude {
    /// Its id, unless it is a sub-agent's transcript.
    session: Option<String>,
    is_sub_agent: bool,
    rounds: Rounds,
    open: Option<Response>,
    /// The ids of the responses whose usage has been taken.
    counted: HashSet<String>,
    /// The latest `compact_boundary`, until its summary has come.
    boundary: Option<String>,
    /// The title, and the place of its kind in [`TITLES`].
    title: Option<(usize, String)>,
}

struct Response {
    id: Option<String>,
    blocks: Vec<String>,
    /// The `message` of its last line, if it has several. Only that has the final usage.
    last: Option<String>,
}

impl Reader for Claude {
    fn read(&mut self, line: &Raw<'_>, out: &mut Output) {
        let (fields, lineage) = (&line.fields, Lineage::of(&line.fields));
        let body = match fields.text("type").as_deref() {
            None => Err(lacks("type")),
            Some("user" | "assistant") if self.rounds.is_repeat(&lineage) => return,
            Some("user" | "assistant") => match self.message(line, &lineage, out) {
                Ok(()) => return,
                Err(cause) => Err(cause),
            },
            Some(kind) => match self.other(line, kind) {
                Some(body) => Ok(body),
                None => return,
            },
        };
        self.rounds.pass(&lineage);
        out.push(Entry { id: lineage.uuid, ..line.entry(body) });
    }

    fn close(&mut self, out: &mut Output) {
        if let Some(Response { blocks, last: Some(last), .. }) = self.open.take()
            && let (Some((response, _)), Ok(last)) = (out.response(), Fields::parse(&last))
        {
            let content = format!(r#","content":[{}]"#, blocks.join(","));
            response.items[0].0 = fields::object(&(last.without(&["content"]) + &content));
        }
        out.release();
    }
}

impl Claude {
    pub fn new(header: &Header) -> Self {
        let (rounds, open, counted, boundary, title) = Default::default();
        let is_sub_agent = header.parent.is_some();
        let session = header.id.clone().filter(|_| !is_sub_agent);
        Self { session, is_sub_agent, rounds, open, counted, boundary, title }
    }

    /// `None` if it only repeats the title.
    fn other(&mut self, line: &Raw<'_>, kind: &str) -> Option<Body> {
        if line.fields.is("subtype", "compact_boundary") {
            self.boundary = Some(line.json.to_owned());
        }
        let rank = TITLES.iter().position(|it| it.0 == kind);
        let Some(rank) = rank.filter(|it| self.title.as_ref().is_none_or(|known| known.0 <= *it))
        else {
            return Some(line.opaque());
        };
        let body = line.title(line.fields.text(TITLES[rank].1));
        let Body::Title(title) = &body else { return Some(body) };
        let earlier = self.title.replace((rank, title.clone()));
        earlier.is_none_or(|it| it.1 != *title).then_some(body)
    }

    fn message(&mut self, line: &Raw<'_>, lineage: &Lineage, out: &mut Output) -> Result<()> {
        let json = line.fields.raw("message").ok_or_else(|| lacks("message"))?;
        let (parsed, _) = message::parse_new(json, Dialect::Anthropic, None)?;
        if line.fields.is_true("isCompactSummary") {
            return self.compaction(line, lineage, parsed.text, out);
        }
        let mut message = Message::one(Dialect::Anthropic, json.to_owned(), line.time_ms);
        message.beside = beside::read(line, &parsed, out);
        message.voice = voice(&line.fields, &parsed);
        let response = Fields::parse(json).ok().filter(|_| parsed.role == Role::Assistant);
        let response =
            response.map(|it| Response { id: it.text("id"), blocks: blocks(&it), last: None });
        if let (Some(more), Some(open), Some((whole, index))) =
            (&response, &mut self.open, out.response())
            && more.id.is_some()
            && more.id == open.id
        {
            open.blocks.extend_from_slice(&more.blocks);
            open.last = Some(json.to_owned());
            whole.extent = whole.extent.map(|it| it + 1);
            whole.beside.append(&mut message.beside);
            self.rounds.extend(lineage, &parsed, index);
            return Ok(());
        }
        if self.rounds.join(lineage, &parsed, message.voice == Voice::Injected) {
            let entry =
                Entry { id: lineage.uuid.clone(), ..line.entry(Ok(Body::Message(message))) };
            self.rounds.add(lineage, &parsed, out.push(entry));
            return Ok(());
        }
        self.close(out);
        // The lines of a sub-agent can hang from those of its parent.
        if let Some(parent) = self.rounds.missing(lineage).filter(|_| !self.is_sub_agent) {
            out.warn(line.number, gap(parent));
        }
        if let Some(response) = &response {
            let is_counted =
                response.id.as_ref().is_some_and(|id| !self.counted.insert(id.clone()));
            let session = id(&line.fields, "sessionId");
            let is_inherited = line.fields.has(&["forkedFrom"])
                || session.zip(self.session.as_ref()).is_some_and(|(its, own)| its != *own);
            (message.extent, message.is_copy) = (Some(0), is_counted || is_inherited);
        }
        let may_branch = !line.fields.is_true("isMeta") && line.fields.text("teamName").is_none();
        let (id, (after, moves_tip)) =
            (lineage.uuid.clone(), self.rounds.begin(lineage, may_branch));
        let entry = Entry { id, after, moves_tip, ..line.entry(Ok(Body::Message(message))) };
        let index = if response.is_some() { out.open(entry) } else { out.push(entry) };
        self.rounds.add(lineage, &parsed, index);
        self.open = response;
        Ok(())
    }

    /// It follows the tip, whatever its boundary names. That keeps the transcript whole.
    fn compaction(
        &mut self,
        line: &Raw<'_>,
        lineage: &Lineage,
        summary: String,
        out: &mut Output,
    ) -> Result<()> {
        self.close(out);
        let (mut it, boundary) =
            (Compaction::of(summary)?, self.boundary.take().unwrap_or_default());
        let boundary = Fields::parse(&boundary).unwrap_or_default();
        let about = boundary.object("compactMetadata").unwrap_or_default();
        let [segment, listed] = ["preservedSegment", "preservedMessages"]
            .map(|it| about.object(it).unwrap_or_default());
        let uuids = listed.raw("uuids").and_then(|it| serde_json::from_str::<Vec<String>>(it).ok());
        let ends = id(&segment, "headUuid").zip(id(&segment, "tailUuid"));
        let (kept, tail) = match (uuids, ends) {
            (Some(uuids), _) => (self.rounds.listed(&uuids), uuids.last().cloned()),
            (None, Some((head, tail))) => (self.rounds.between(&head, &tail), Some(tail)),
            (None, None) => Default::default(),
        };
        let kept = kept.into_iter().map(origin::numbered).map(Kept::whole).collect();
        // They go right after their anchor, which is the summary or else the boundary before it.
        let anchor = id(&listed, "anchorUuid").or_else(|| id(&segment, "anchorUuid"));
        let leads = anchor.is_some() && anchor == id(&boundary, "uuid");
        *(if leads { &mut it.leading } else { &mut it.following }) = kept;
        it.tokens_before = about.count("preTokens");
        let entry = Entry { id: lineage.uuid.clone(), ..line.entry(Ok(Body::Compaction(it))) };
        let ends = [lineage.uuid.clone(), id(&boundary, "uuid"), tail];
        self.rounds.restart(out.push(entry), ends.into_iter().flatten());
        Ok(())
    }
}

fn blocks(message: &Fields<'_>) -> Vec<String> {
    match message.raw("content") {
        Some(text) if text.starts_with('"') => vec![format!(r#"{{"type":"text","text":{text}}}"#)],
        _ => message.items("content").into_iter().map(str::to_owned).collect(),
    }
}

fn voice(line: &Fields<'_>, message: &Parsed) -> Voice {
    let is_marked = || INJECTED.iter().any(|start| message.text.trim_start().starts_with(start));
    match message.role {
        Role::Assistant if line.is_true("isApiErrorMessage") => Voice::Notice,
        Role::User if line.is_true("isMeta") || is_marked() => Voice::Injected,
        _ => Voice::Usual,
    }
}
