//! An event as auditors see it.

use chrono::{DateTime, Utc};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::records::{Compaction, Flush};
use super::{Verbatim, time};
use crate::event::fact::{Fact, MessageFacts, PrivateFact, PublicFact, StoreFact};
use crate::event::session::ForkPoint;
use crate::event::snapshot::Item;
use crate::event::{Event, Hash};
use crate::ids::{FlushId, Revision, Sequence, SessionKey};
use crate::message::{Dialect, Role, Spent};
use crate::projection::inheritance::content_passes_on;

/// One event of the log, with its content.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct EventRecord {
    /// The event's sequence number: its place in the whole store.
    pub sequence: Sequence,
    /// The key of the event's session. `None` for an event of the store itself.
    pub session: Option<SessionKey>,
    /// The event's place in its session. `None` for an event of the store itself.
    pub revision: Option<Revision>,
    /// The kind of event, such as `message`, `compacted` or `flush_began`. Later versions may add
    /// kinds.
    pub kind: &'static str,
    /// When the event was written to the log.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub time: DateTime<Utc>,
    /// When the event first happened, if it was imported or simulated.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub recorded: Option<DateTime<Utc>>,
    /// The id of the entry in another program's file that the event was imported from, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// Whether the event belongs to a flush, and so is in neither the transcript nor the context.
    pub private: bool,
    /// The flush that the event belongs to, if it is private.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flush: Option<FlushId>,
    /// The hash of the session's chain of events up to and including this one, in hexadecimal.
    pub hash: String,
    /// What the event records apart from its content, as a JSON object. The fields depend on
    /// `kind`.
    pub facts: Value,
    /// The message's JSON, if the event is a message and has not been erased.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "verbatim")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<Value>"))]
    pub message: Option<String>,
    /// Any other content, such as summaries or a note, part by part. An erased part is `None`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub content: Vec<Option<String>>,
    /// The shape of `message`.
    #[serde(skip)]
    pub(crate) dialect: Dialect,
    /// The parts of `content` that are JSON and not prose. Sorted.
    #[serde(skip)]
    pub(crate) json_parts: Vec<usize>,
    /// Whether a fork gets its content.
    #[serde(skip)]
    pub(crate) passes_on: bool,
}

pub(crate) fn verbatim<S: Serializer>(
    json: &Option<String>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    json.as_deref().map(Verbatim).serialize(serializer)
}

pub(crate) fn hex(hash: &Hash) -> String {
    blake3::Hash::from_bytes(*hash).to_hex().to_string()
}

impl EventRecord {
    /// About how much memory it takes.
    pub(crate) fn bytes(&self) -> usize {
        let content = self.message.iter().chain(self.content.iter().flatten());
        512 + content.map(String::len).sum::<usize>()
    }

    pub(crate) fn new(
        event: Event,
        session: Option<SessionKey>,
        mut content: Vec<Option<String>>,
    ) -> Self {
        let (kind, facts) = describe(&event);
        let flush = match event.fact {
            Fact::Private(flush, _) => Some(flush),
            _ => None,
        };
        let is_message = kind == "message" && content.first().is_some_and(Option::is_some);
        let message = is_message.then(|| content.remove(0)).flatten();
        let (dialect, json_parts) = shapes(&event, content.len());
        Self {
            sequence: event.sequence,
            revision: session.is_some().then_some(event.common.revision),
            session,
            kind,
            time: time(event.common.written_ms),
            recorded: event.common.recorded_ms.map(time),
            passes_on: content_passes_on(&event.fact),
            source: event.common.source,
            private: flush.is_some(),
            flush,
            hash: hex(&event.chain),
            facts,
            message,
            content,
            dialect,
            json_parts,
        }
    }
}

fn shapes(event: &Event, parts: usize) -> (Dialect, Vec<usize>) {
    let mut json_parts = match &event.fact {
        Fact::Public(PublicFact::Message(it)) | Fact::Private(_, PrivateFact::Message(it)) => {
            return (it.dialect, (0..parts).collect());
        }
        Fact::Public(PublicFact::Compacted(it)) | Fact::Private(_, PrivateFact::Compacted(it)) => {
            let trims = it.snapshot.items.iter().filter_map(|item| match item {
                Item::Trimmed(_, trim) => Some(trim.piece.part),
                _ => None,
            });
            let own = trims.filter(|part| part.revision == event.common.revision);
            own.map(|part| part.index).collect()
        }
        Fact::Public(PublicFact::Opaque | PublicFact::Edited(_)) => (0..parts).collect(),
        // The tools, after the two prompts.
        Fact::Private(_, PrivateFact::Began(_)) => vec![2],
        _ => Vec::new(),
    };
    json_parts.sort_unstable();
    (Dialect::default(), json_parts)
}

fn describe(event: &Event) -> (&'static str, Value) {
    match &event.fact {
        Fact::Public(PublicFact::Message(it)) | Fact::Private(_, PrivateFact::Message(it)) => {
            ("message", with_usage(message(it), &it.spent))
        }
        Fact::Public(PublicFact::Compacted(it)) | Fact::Private(_, PrivateFact::Compacted(it)) => {
            ("compacted", with_usage(json!(Compaction::of(event)), &it.spent))
        }
        Fact::Public(PublicFact::Reset(it)) => ("reset", json!({"kept": it.standing.messages})),
        Fact::Public(PublicFact::Rewound(it)) => ("rewound", json!({"to": it.target})),
        Fact::Public(PublicFact::Popped(it)) => ("popped", json!({"withdrawn": it.target})),
        Fact::Public(PublicFact::Opaque) => ("opaque", json!({})),
        Fact::Public(PublicFact::Edited(it)) => {
            ("edited", json!({"message": it.target, "replaced": it.replacement.is_some()}))
        }
        Fact::Public(PublicFact::Imported(it)) => (
            "imported",
            json!({"cycle": it.cycle, "flush_marker": it.marker, "flush_failures": it.failures}),
        ),
        Fact::Public(PublicFact::Erased(it)) => {
            let mut facts = json!({"revisions": it.events});
            if let in_part @ [_, ..] = &it.in_part()[..] {
                facts["in_part"] = json!(in_part);
            }
            ("erased", facts)
        }
        Fact::Public(PublicFact::Described(it)) => (
            "described",
            json!({"has_title": it.has_title, "owner": it.owner, "labels": it.labels, "parent": it.parent}),
        ),
        Fact::Public(PublicFact::Forked(it)) => {
            let ForkPoint { id, key, revision, chain } = &it.from;
            let from =
                json!({"session": key, "session_id": id, "revision": revision, "hash": hex(chain)});
            ("forked", json!({"from": from, "owner": it.owner}))
        }
        Fact::Private(id, PrivateFact::Began(it)) => {
            let mut facts = json!(Flush::begun(*id, event.time_ms(), it));
            if let Some(facts) = facts.as_object_mut() {
                facts.retain(|name, _| {
                    !["flush", "outcome", "ended_by", "notes", "time"].contains(&&**name)
                });
                facts.insert("active_bytes".into(), json!(it.active_bytes));
                facts.insert("deadline".into(), json!(time(it.deadline_ms)));
            }
            ("flush_began", facts)
        }
        Fact::Private(_, PrivateFact::Note(it)) => {
            ("note", json!({"workspace": it.memory.workspace, "path": it.memory.path()}))
        }
        Fact::Private(_, PrivateFact::NoteSaved(note)) => ("note_saved", json!({"note": note})),
        Fact::Private(_, PrivateFact::Ended(it)) => (
            "flush_ended",
            json!({"cycle": it.cycle, "outcome": it.outcome, "ended_by": it.by, "exhausted": it.exhausts}),
        ),
        Fact::Store(StoreFact::Closed) => ("closed", json!({})),
        Fact::Store(StoreFact::Recovered { torn_bytes }) => {
            ("recovered", json!({"torn_bytes": torn_bytes}))
        }
        Fact::Store(StoreFact::Gap(it)) => {
            let lost = it
                .lost
                .iter()
                .map(|l| json!({"session_id": l.session, "first": l.first, "last": l.last}));
            (
                "gap",
                json!({"first": event.sequence, "last": it.last, "lost": lost.collect::<Value>()}),
            )
        }
        Fact::Store(StoreFact::Pruned(sessions)) => {
            let sessions = sessions.iter().map(|it| {
                json!({"session": it.key, "session_id": it.id, "revision": it.revision, "hash": hex(&it.chain)})
            });
            ("pruned", json!({"sessions": sessions.collect::<Value>()}))
        }
        Fact::Store(StoreFact::Rewritten) => ("rewritten", json!({})),
        Fact::Store(StoreFact::ClockSetBack { from_ms }) => {
            ("clock_set_back", json!({"from": time(*from_ms)}))
        }
        Fact::Store(StoreFact::Skipped { count }) => ("skipped", json!({"count": count})),
    }
}

fn with_usage(mut facts: Value, spent: &[Spent]) -> Value {
    let one = |Spent { model, tokens }: &Spent| {
        json!({
            "model": model,
            "input": tokens.input,
            "output": tokens.output,
            "cache_read": tokens.cache_read,
            "cache_write": tokens.cache_write,
            "reasoning": tokens.reasoning,
            "total": tokens.total(),
        })
    };
    let usage: Vec<_> = spent.iter().filter(|it| it.tokens.total() > 0).map(one).collect();
    if !usage.is_empty() {
        facts["usage"] = usage.into();
    }
    facts
}

fn message(facts: &MessageFacts) -> Value {
    let role = match facts.role {
        Role::User => "user",
        Role::Assistant => "assistant",
        Role::ToolResult => "toolResult",
        Role::System => "system",
        Role::Other => "other",
    };
    json!({
        "dialect": facts.dialect,
        "role": role,
        "tokens": facts.tokens,
        "extra_tokens": facts.extra.tokens,
        "bytes": facts.bytes,
        "reported_tokens": facts.reported_tokens,
        "call_ids": facts.call_ids,
        "disposition": facts.disposition(),
        "expects": facts.turn.expects,
        "background": facts.turn.background,
        "starts_turn": facts.starts_turn,
        "ends_turn": facts.ends_turn,
        "excluded": facts.excluded,
    })
}
