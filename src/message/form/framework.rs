//! The rules that the AI SDK and LangChain share.

use super::grammar::{CallIds, Grammar, Systems};
use super::{anthropic, chat};

/// A framework can front any provider, so it has the rules of both Anthropic and OpenAI's chat.
pub(super) fn framework_grammar(systems: Systems) -> Grammar {
    Grammar {
        joins_replies: false,
        systems,
        may_want_alternation: true,
        call_ids: Some(CallIds { are_unique: true, are_plain: true, ..chat::CALL_IDS }),
        ..anthropic::grammar()
    }
}
