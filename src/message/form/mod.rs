//! What each dialect says of a list of messages: which parts belong together, and where they may
//! stand. Cuts, repairs and removals work on this, and know nothing of any provider's JSON.
//!
//! A dialect says it in three ways. Its [`Grammar`] has the rules for the list. [`read`] gives the
//! [`Part`]s of one message. [`write`] makes the copy of a message that a repair has decided on.

mod ai_sdk;
mod anthropic;
mod chat;
mod framework;
mod grammar;
mod langchain;
mod part;
mod patches;
mod pi;
mod responses;

use std::borrow::Cow;

pub(crate) use self::grammar::{Grammar, Systems, is_plain};
use self::part::numbered;
pub(crate) use self::part::{Call, Kind, Mend, Part, Source};
pub(crate) use self::pi::parts as pi_parts;
use super::dialect::Dialect;
use super::json::{Document, Node, Patch};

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
