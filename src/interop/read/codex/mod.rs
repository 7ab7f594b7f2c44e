//! The sessions of Codex. Their lines have no parents, and are taken in the order of the file.

mod echoes;
mod history;
mod inherited;

use self::echoes::Echoes;
use self::history::{History, is_sent};
use self::inherited::Inherited;
use super::entry::{Body, Entry, Format, Header, Link, Message, lacks, time_ms};
use super::items::{self, DIALECT};
use super::output::{Output, Raw, Reader};
use crate::error::Error;
use crate::interop::fields::Fields;
use crate::interop::origin::id;
use crate::message::{Parsed, Role, Spent};
use crate::policy::append::Voice;

pub(super) const BOOKKEEPING: &str =
    "session_meta event_msg turn_context world_state token_usage_record";
/// The tags around what Codex writes in the user's role.
const INJECTED: &str = "environment_context user_instructions skill user_shell_command turn_aborted \
    subagent_notification codex_internal_context goal_context recommended_plugins";

/// The oldest files have a header with no `type`.
pub(super) fn is_header(line: &Fields<'_>) -> bool {
    (line.is("type", "session_meta") && line.has(&["payload"]))
        || (line.has(&["id", "timestamp", "instructions"]) && !line.has(&["type"]))
}

pub(super) fn holds_item(line: &Fields<'_>) -> bool {
    line.is("type", "response_item") && line.has(&["payload"])
}

pub(super) fn header(json: &str, line: &Fields<'_>) -> Header {
    let payload = line.object("payload");
    let meta = payload.as_ref().unwrap_or(line);
    let spawned = || {
        id(&meta.object("source")?.object("subagent")?.object("thread_spawn")?, "parent_thread_id")
    };
    Header {
        format: Format::Codex,
        id: id(meta, "id"),
        key: None,
        parent: id(meta, "parent_thread_id").or_else(spawned),
        time_ms: time_ms(meta).or_else(|| time_ms(line)),
        json: json.to_owned(),
    }
}

fn is_injected(message: &Parsed) -> bool {
    let text = message.text.trim_start();
    let tag = text.strip_prefix('<').and_then(|it| it.split(['>', ' ']).next());
    message.role == Role::User
        && (text.starts_with("# AGENTS.md instructions")
            || INJECTED.split_whitespace().any(|it| tag == Some(it)))
}

pub(super) struct Codex {
    history: History,
    echoes: Echoes,
    inherited: Inherited,
    model: Option<String>,
    /// Whether a further item of the model would belong to the open response.
    takes_items: bool,
    /// The last count of tokens, since each is written again before the next call.
    last_count: String,
    /// A count that came before its response, as in the older versions, and its line.
    early: Option<(String, Entry)>,
}

impl Reader for Codex {
    fn read(&mut self, line: &Raw<'_>, out: &mut Output) {
        let payload = line.fields.object("payload").unwrap_or_default();
        self.inherited.observe(line, &payload);
        let body = match line.fields.text("type").as_deref() {
            None if line.fields.has(&["record_type"]) => Ok(line.opaque()),
            None => Err(lacks("type")),
            Some("response_item") => match (line.fields.raw("payload"), payload.text("type")) {
                (Some(json), Some(kind)) if is_sent(&kind) => return self.item(line, json, out),
                (Some(_), Some(_)) => Ok(line.opaque()),
                _ => Err(lacks("payload.type")),
            },
            Some("compacted")
                if !payload.has(&["message"])
                    && payload.items("replacement_history").is_empty() =>
            {
                Err(lacks("payload.message"))
            }
            Some("compacted") => {
                self.end_turn(out);
                return self.history.compact(line, &payload, out);
            }
            Some("event_msg") => return self.event(line, &payload, out),
            Some(kind) if is_sent(kind) && !line.fields.has(&["payload"]) => {
                return self.item(line, line.json, out);
            }
            Some(kind) => {
                if let Some(model) = payload.text("model").filter(|_| kind == "turn_context") {
                    self.model = Some(Spent::clipped(&model));
                }
                Ok(line.opaque())
            }
        };
        out.push(line.entry(body));
    }
}

impl Codex {
    pub fn new(header: &Header, out: &mut Output) -> Self {
        let meta = Fields::parse(&header.json)
            .ok()
            .and_then(|it| it.object("payload"))
            .unwrap_or_default();
        if meta.object("history_base").is_some() {
            let cause = "the session goes on from another file, whose messages are not added to it";
            out.warn(1, Error::bad_request(cause));
        }
        let (history, echoes, model, takes_items, last_count, early) = Default::default();
        let inherited = Inherited::new(header, &meta);
        Self { history, echoes, inherited, model, takes_items, last_count, early }
    }

    fn item(&mut self, line: &Raw<'_>, json: &str, out: &mut Output) {
        let Some(parsed) = items::parse(json, line, out) else { return };
        self.echoes.hear(json);
        let mut message = Message::one(DIALECT, json.to_owned(), line.time_ms);
        let is_reply = parsed.role == Role::Assistant;
        let goes_on = std::mem::replace(&mut self.takes_items, is_reply) && is_reply;
        if let Some((response, index)) = out.response().filter(|_| goes_on) {
            response.items.append(&mut message.items);
            response.extent = response.extent.map(|it| it + 1);
            return self.history.add(json, &parsed, index);
        }
        if is_injected(&parsed) {
            message.voice = Voice::Injected;
        }
        let is_typed = parsed.role == Role::User && message.voice == Voice::Usual;
        if is_typed {
            self.end_turn(out);
            self.echoes.hear(json);
        }
        self.history.place(&parsed, is_typed, out.index);
        let index = if is_reply {
            (message.usage, message.model) = (self.early.take().map(|it| it.0), self.model.clone());
            message.extent = Some(0);
            out.open(line.entry(Ok(Body::Message(message))))
        } else {
            out.push(line.entry(Ok(Body::Message(message))))
        };
        self.history.add(json, &parsed, index);
    }

    fn event(&mut self, line: &Raw<'_>, event: &Fields<'_>, out: &mut Output) {
        let mut entry = line.entry(Ok(line.opaque()));
        match &*event.text("type").unwrap_or_default() {
            "token_count" => return self.count(event, entry, out),
            "thread_name_updated" => entry.body = Ok(line.title(event.text("thread_name"))),
            "task_complete" | "turn_aborted" => self.end_turn(out),
            "thread_rolled_back" => {
                self.end_turn(out);
                let before = self.history.roll_back(event.count("num_turns").unwrap_or(0));
                entry.after = before.map_or(Link::Tip, Link::to);
            }
            _ => {
                if let Some(text) = echoes::text(event) {
                    return self.echoes.hold(&text, entry);
                }
            }
        }
        out.push(entry);
    }

    /// By version, a count comes before its response, after it, or after the results of its calls.
    fn count(&mut self, event: &Fields<'_>, line: Entry, out: &mut Output) {
        let info = event.object("info").unwrap_or_default();
        // Around a compaction there is one with a total and nothing else.
        let is_call =
            info.object("last_token_usage").is_some_and(|it| it.count("input_tokens") > Some(0));
        let Some(usage) = info.raw("last_token_usage").filter(|_| is_call) else { return };
        let count = info.only(&["last_token_usage", "total_token_usage"]);
        let is_new = std::mem::replace(&mut self.last_count, count) != self.last_count;
        if !is_new || self.inherited.is_copy() {
            return;
        }
        match out.response().filter(|(response, _)| response.usage.is_none()) {
            Some((response, _)) => {
                response.usage = Some(usage.to_owned());
                response.extent = response.extent.map(|it| it + 1);
            }
            None => {
                self.keep_unused_count(out);
                self.early = Some((usage.to_owned(), line));
            }
        }
        out.release();
    }

    fn keep_unused_count(&mut self, out: &mut Output) {
        if let Some((_, line)) = self.early.take() {
            out.push(line);
        }
    }

    fn end_turn(&mut self, out: &mut Output) {
        out.release();
        self.keep_unused_count(out);
        self.echoes.end_turn(out);
    }
}
