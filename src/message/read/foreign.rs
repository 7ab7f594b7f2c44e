//! Catches a message given under the wrong dialect. Read as it was named, it would lose its text
//! or its tool calls without a word.

use crate::error::{Error, Result};
use crate::message::Dialect;
use crate::message::json::Node;

pub(super) fn refuse(message: Node, named: Dialect) -> Result<()> {
    let Some((owner, sign)) = sign_of_another(message, named) else { return Ok(()) };
    let (owner, named) = (owner.name(), named.name());
    Err(Error::bad_request(format!(
        "{sign} belongs to the dialect `{owner}`, not `{named}`: give `{owner}` as the dialect"
    )))
}

/// Only what one dialect alone has counts as a sign.
fn sign_of_another(message: Node, named: Dialect) -> Option<(Dialect, String)> {
    let other = |owner: Option<Dialect>| owner.filter(|&owner| owner != named);
    let role = message.get("role").text();
    // The AI SDK has the role `tool` too, but the id of the call is in a part.
    let is_shared =
        named == Dialect::AiSdk && role == "tool" && !message.get("tool_call_id").is_set();
    if let Some(owner) = other(owner_of_role(&role)).filter(|_| !is_shared) {
        return Some((owner, format!("the role `{role}`")));
    }
    if named != Dialect::OpenaiChat && message.get("tool_calls").items().next().is_some() {
        return Some((Dialect::OpenaiChat, "the field `tool_calls`".to_owned()));
    }
    if role.is_empty() {
        let kind = message.kind();
        let is_item = kind == "reasoning" || kind.ends_with("_call") || kind.ends_with("_output");
        let owner = other(is_item.then_some(Dialect::OpenaiResponses))?;
        return Some((owner, "an item with a `type` and no `role`".to_owned()));
    }
    let mut kinds = message.get("content").items().map(Node::kind);
    let (owner, kind) =
        kinds.find_map(|kind| Some((other(owner_of_block(&kind, named))?, kind)))?;
    // A message that pi or OpenClaw stamped is theirs, whatever blocks it took in from elsewhere.
    let stamped = message.get("timestamp").or(message.get("stopReason")).is_set();
    (named != Dialect::Pi || !stamped).then(|| (owner, format!("a `{kind}` block")))
}

fn owner_of_role(role: &str) -> Option<Dialect> {
    match role {
        "tool" => Some(Dialect::OpenaiChat),
        "toolResult" | "bashExecution" | "compactionSummary" | "branchSummary" => Some(Dialect::Pi),
        _ => None,
    }
}

fn owner_of_block(kind: &str, named: Dialect) -> Option<Dialect> {
    match kind {
        "toolCall" => Some(Dialect::Pi),
        "tool_use" | "tool_result" => Some(Dialect::Anthropic),
        "input_text" | "output_text" | "input_image" => Some(Dialect::OpenaiResponses),
        // The Agents SDK stores whatever parts its caller gave it for a chat model.
        "image_url" if named != Dialect::OpenaiResponses => Some(Dialect::OpenaiChat),
        _ => None,
    }
}
