//! The messages of pi and OpenClaw. Any field but `role` may be missing or of an odd type.

use super::calls::call;
use super::role::role_of;
use crate::error::Result;
use crate::message::json::Node;
use crate::message::{Parsed, Role, Shell};

pub(super) fn read(message: Node) -> Result<Parsed> {
    let role = role_of(message)?;
    let mut parsed = match &*role {
        "user" => Parsed::of(Role::User),
        "assistant" => Parsed::of(Role::Assistant),
        "toolResult" => Parsed::of(Role::ToolResult),
        "system" => Parsed::of(Role::System),
        "custom" | "hookMessage" => Parsed::of(Role::Other),
        other => Parsed { role_name: other.to_owned().into(), ..Parsed::of(Role::Other) },
    };
    parsed.excluded = message.get("excludeFromContext").is_true();
    let content = message.get("content");
    match &*role {
        "bashExecution" => parsed.shell = Some(shell(message)),
        "compactionSummary" | "branchSummary" => parsed.push_text(message.get("summary")),
        _ => parsed.push_content(content, push_block),
    }
    if parsed.role == Role::ToolResult {
        let is_error = message.get("isError").is_true();
        parsed.push_result(0, message.get("toolCallId"), message.get("toolName"), is_error);
    }
    if parsed.role == Role::Assistant {
        parsed.hollow = parsed.lacks_content(content);
        if matches!(&*message.get("stopReason").text(), "error" | "aborted") {
            parsed.failure = Some(message.get("errorMessage").text().into_owned());
        }
    }
    Ok(parsed)
}

fn push_block(parsed: &mut Parsed, block: Node) {
    match (&*block.kind(), parsed.role) {
        ("text", _) => parsed.push_text(block.get("text")),
        ("image", _) => parsed.images += 1,
        ("thinking", Role::Assistant) => {
            parsed.push_thinking(&block.get("thinking").text(), block.get("thinkingSignature"));
        }
        ("toolCall", Role::Assistant) => {
            let name = block.get("name").text();
            parsed.calls.push(call(block.get("id"), &name, block.get("arguments")));
        }
        _ => {}
    }
}

fn shell(message: Node) -> Shell {
    Shell {
        command: message.get("command").text().into_owned(),
        output: message.get("output").text().into_owned(),
        failed: message.get("exitCode").is_nonzero() || message.get("cancelled").is_true(),
    }
}
