//! What each dialect says of a list of messages: which parts belong together, and where they may
//! stand. Cuts, repairs and removals work on this, and know nothing of any provider's JSON.
//!
//! A dialect says it in three ways. Its [`Grammar`] has the rules for the list. [`read`] gives the
//! [`Part`]s of one message. [`write`] makes the copy of a message that a repair has decided on.

mod ai_sdk;
mod anthropic;
mod chat;
mod langchain;
mod pi;
mod responses;

use std::borrow::Cow;

pub(crate) use self::pi::parts as pi_parts;
use super::build::not_blank;
use super::json::{Document, Node, Patch, quote};
use super::{Dialect, pi_shape};

/// A dialect's rules for a list of messages. In all of them, a call is answered straight after the
/// response that makes it, and a result needs its call.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Grammar {
    /// Neighbouring assistant messages are one response.
    pub joins_replies: bool,
    /// Between two responses, all results stand before all other input.
    pub results_lead: bool,
    /// The list starts with a user's message.
    pub opens_with_user: bool,
    pub systems: Systems,
    /// Signed thinking holds only behind the messages that it was made behind.
    pub binds_thinking: bool,
    /// While a tool that the provider runs has no result, the user may send only results.
    pub input_ends_hosted_calls: bool,
    /// Some servers want the user and the assistant to take turns.
    pub may_want_alternation: bool,
    pub call_ids: Option<CallIds>,
    /// Where the dialect's own ids are left alone, what is asked of those from another dialect.
    pub foreign_call_ids: Option<CallIds>,
}

/// Where a system message may stand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Systems {
    #[default]
    Anywhere,
    /// It follows a user's input, and only a response follows it.
    AfterInput,
    /// Before all other messages. A later one becomes a user's.
    First,
    /// Each becomes a user's message.
    Nowhere,
}

impl Grammar {
    pub(crate) fn system_ends_input(self) -> bool {
        self.systems == Systems::AfterInput
    }
}

/// A framework can front any provider, so it has the rules of both Anthropic and OpenAI's chat.
fn framework_grammar(systems: Systems) -> Grammar {
    Grammar {
        joins_replies: false,
        systems,
        may_want_alternation: true,
        call_ids: Some(CallIds { are_unique: true, are_plain: true, ..chat::CALL_IDS }),
        ..anthropic::grammar()
    }
}

/// Whether it may be in any provider's id of a call, or name of a tool.
pub(crate) fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// What is asked of the ids of calls. They are never empty, nor repeated within a message.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CallIds {
    /// Nor are they repeated within the list.
    pub are_unique: bool,
    /// They have only ASCII letters, digits, `_` and `-`.
    pub are_plain: bool,
    pub most_characters: usize,
}

impl Dialect {
    pub(crate) fn grammar(self) -> Grammar {
        match self {
            Self::Pi => Grammar::default(),
            Self::OpenaiChat => chat::grammar(),
            Self::OpenaiResponses => responses::grammar(),
            Self::Anthropic => anthropic::grammar(),
            Self::AiSdk => ai_sdk::grammar(),
            Self::Langchain => langchain::grammar(),
        }
    }
}

/// The smallest piece of a message that can be left out: a block, a call, or a whole item.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Part {
    pub kind: Kind,
    /// The id that the provider gave it. That ties it to the thought before it.
    pub name: Option<String>,
    /// It cannot be sent without its name.
    pub needs_name: bool,
    /// The hosted call that made it.
    pub host: Option<String>,
    /// What later parts can cite.
    pub sources: Vec<Source>,
    /// What it cites, each with its number among the list's sources of that kind if it has one.
    pub citations: Vec<(Source, Option<usize>)>,
    /// How often it marks the end of a prompt that is to be cached.
    pub cache_marks: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Anything that can stand alone.
    #[default]
    Content,
    /// Reasoning, which needs what the model made after it.
    Thought {
        is_signed: bool,
    },
    /// Blank text that stays only so that the thought after it keeps its place.
    Spacing,
    Call(Call),
    Result(Outcome),
    /// A call that the provider runs itself, with its id.
    HostedCall(String),
    HostedResult(String),
    /// Asks the user to approve a call of the same message.
    Request {
        id: String,
        call_id: String,
    },
    /// The user's answer to the request with this id. A denial has its reason, which may be empty.
    Verdict {
        id: String,
        denial: Option<String>,
    },
    /// The provider's own summary of what came before. The newest is the only copy of that.
    Recap {
        stands_first: bool,
    },
    /// A request to the provider that holds only at the very end of the list.
    Trigger,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Call {
    pub id: String,
    /// Its index among its message's calls.
    pub position: usize,
    /// Its result must have the same.
    pub label: String,
    /// Its result may come after later responses.
    pub may_wait: bool,
    /// It is in a reply that the runtime may drop, so no result may depend on it.
    pub is_void: bool,
    /// Its id is the tool's name, and cannot be changed.
    pub is_by_name: bool,
}

/// A tool's result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Outcome {
    pub call_id: String,
    pub label: String,
    /// The tool is still running, and more results may follow.
    pub is_interim: bool,
}

/// A kind of thing that can be cited, and its address or title.
pub(crate) type Source = (&'static str, String);

impl Part {
    fn of(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }

    /// About how much memory it takes.
    pub(crate) fn bytes(&self) -> usize {
        let (id, label) = match &self.kind {
            Kind::Call(Call { id, label, .. }) => (Some(id), Some(label)),
            Kind::Result(Outcome { call_id, label, .. }) => (Some(call_id), Some(label)),
            Kind::Request { id, call_id } => (Some(id), Some(call_id)),
            Kind::Verdict { id, denial } => (Some(id), denial.as_ref()),
            Kind::HostedCall(id) | Kind::HostedResult(id) => (Some(id), None),
            _ => (None, None),
        };
        let own = [id, label, self.name.as_ref(), self.host.as_ref()].into_iter().flatten();
        let sources = self.sources.iter().chain(self.citations.iter().map(|(source, _)| source));
        let texts = own.chain(sources.map(|(_, name)| name));
        size_of::<Self>() + texts.map(|text| 64 + text.len()).sum::<usize>()
    }

    pub(crate) fn is_thought(&self) -> bool {
        matches!(self.kind, Kind::Thought { .. } | Kind::Spacing)
    }

    pub(crate) fn is_first_of_all(&self) -> bool {
        self.kind == Kind::Recap { stands_first: true }
    }

    /// Whether it must stand before the other parts of its message.
    pub(crate) fn leads(&self) -> bool {
        self.is_result() || self.is_first_of_all() || matches!(self.kind, Kind::Verdict { .. })
    }

    pub(crate) fn is_result(&self) -> bool {
        matches!(self.kind, Kind::Result(_))
    }

    pub(crate) fn is_void(&self) -> bool {
        self.call().is_some_and(|call| call.is_void)
    }

    pub(crate) fn call(&self) -> Option<&Call> {
        match &self.kind {
            Kind::Call(call) => Some(call),
            _ => None,
        }
    }
}

/// What a repair changes in one part.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mend {
    /// For a call or a result.
    pub call_id: Option<String>,
    /// For a result.
    pub label: Option<String>,
    pub loses_name: bool,
    pub loses_host: bool,
    pub loses_cache_marks: bool,
    /// By their index in [`Part::citations`], in order.
    pub lost_citations: Vec<usize>,
}

/// Makes a stored message fit for a request, and gives the parts of the result. Runtimes store a
/// response as their SDK gave it, with fields that a request may not have.
///
/// The parts of a pi message come from its facts alone: see [`pi_parts`].
pub(crate) fn read(json: &str, dialect: Dialect) -> (Cow<'_, str>, Vec<Part>) {
    type Reader = (fn(&mut Patch, Node), fn(Node) -> Vec<Part>);
    let (tidy, parts): Reader = match dialect {
        Dialect::Pi => return (json.into(), vec![Part::default()]),
        Dialect::OpenaiChat => (chat::tidy, chat::parts),
        Dialect::OpenaiResponses => (responses::tidy, responses::parts),
        Dialect::Anthropic => (anthropic::tidy, anthropic::parts),
        Dialect::AiSdk => (ai_sdk::tidy, ai_sdk::parts),
        Dialect::Langchain => (langchain::tidy, langchain::parts),
    };
    // The writer accepted this JSON, so only a forged log could fail here.
    let Ok(document) = Document::stored(json) else { return (json.into(), Vec::new()) };
    let mut patch = Patch::default();
    tidy(&mut patch, document.root());
    let tidied = patch.apply(json);
    let parts = match &tidied {
        Cow::Borrowed(_) => parts(document.root()),
        Cow::Owned(json) => Document::stored(json).map_or(Vec::new(), |it| parts(it.root())),
    };
    (tidied, numbered(parts))
}

fn numbered(mut parts: Vec<Part>) -> Vec<Part> {
    let calls = parts.iter_mut().filter_map(|part| match &mut part.kind {
        Kind::Call(call) => Some(call),
        _ => None,
    });
    calls.enumerate().for_each(|(position, call)| call.position = position);
    parts
}

/// A message that [`read`] gave, with one mend for each of its parts, and with only the parts in
/// `kept`, in that order. `None` only if `json` is not such a message.
pub(crate) fn write(
    json: &str,
    dialect: Dialect,
    mends: &[Mend],
    kept: &[usize],
) -> Option<String> {
    let document = Document::parse(json).ok()?;
    let write = match dialect {
        Dialect::Pi => pi::write,
        Dialect::OpenaiChat => chat::write,
        Dialect::OpenaiResponses => responses::write,
        Dialect::Anthropic => anthropic::write,
        Dialect::AiSdk => ai_sdk::write,
        Dialect::Langchain => langchain::write,
    };
    write(json, document.root(), mends, kept)
}

/// `json`, with only the `kept` of the `count` blocks in the content that `body` finds.
fn keep_blocks(
    json: Cow<'_, str>,
    body: fn(Node) -> Node,
    count: usize,
    kept: &[usize],
) -> Option<String> {
    if kept.iter().copied().eq(0..count) {
        return Some(json.into_owned());
    }
    let document = Document::parse(&json).ok()?;
    let body = body(document.root());
    let blocks: Vec<_> = body.get("content").items().collect();
    let kept = kept.iter().filter_map(|index| Some(blocks.get(*index)?.raw().to_owned()));
    let mut patch = Patch::default();
    patch.set(body, "content", pi_shape::list(kept));
    Some(patch.apply(&json).into_owned())
}

/// Anthropic refuses blank text from the user, and a message with no content.
fn tidy_input(patch: &mut Patch, body: Node, is_blank: fn(Node) -> bool) {
    let content = body.get("content");
    if content.is_blank() && content.items().all(is_blank) {
        patch.set(body, "content", quote(not_blank("")));
    } else {
        patch.drop_items(content, is_blank);
    }
}

fn is_broken_json(arguments: Node) -> bool {
    arguments.is_string()
        && serde_json::from_str::<serde::de::IgnoredAny>(&arguments.text()).is_err()
}

/// Arguments that were cut off, or are not JSON for another reason, are refused when sent back.
fn tidy_arguments(patch: &mut Patch, function: Node) {
    if is_broken_json(function.get("arguments")) {
        patch.set(function, "arguments", "\"{}\"".to_owned());
    }
}
