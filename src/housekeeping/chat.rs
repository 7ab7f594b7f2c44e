//! From a view's entries, in any dialect, to the messages that a [`Model`](super::Model) takes.

use std::collections::HashMap;

use super::model::{ChatMessage, ModelRequest};
use crate::ids::Revision;
use crate::message::{Dialect, Role};
use crate::view::entry::Entry;

/// Converts a context, in any dialect, to the messages of a [`ModelRequest`].
///
/// They start with one system message, which holds `system_prompt` and the context's own system
/// messages, unless all of those are empty. Images and thinking are left out.
pub fn chat_messages(system_prompt: &str, entries: &[Entry]) -> Vec<ChatMessage> {
    chat_request(system_prompt, entries, Revision(u64::MAX)).messages
}

/// A request with those messages. The model wrote the replies from `own_from` on, and may want
/// their reasoning and signatures back.
pub(super) fn chat_request(
    system_prompt: &str,
    entries: &[Entry],
    own_from: Revision,
) -> ModelRequest {
    let (mut system, mut messages) = (vec![system_prompt], Vec::new());
    let mut originals = HashMap::new();
    for entry in entries {
        let message = entry.parsed();
        match (message.role, messages.last_mut()) {
            // Many chat templates take a system message only in first place.
            (Role::System, _) => system.push(&message.text),
            (Role::Assistant, _) if message.text.is_empty() && message.calls.is_empty() => {}
            (Role::Assistant, Some(ChatMessage::Assistant { text, calls })) => {
                if !text.is_empty() && !message.text.is_empty() {
                    text.push_str("\n\n");
                }
                text.push_str(&message.text);
                calls.extend_from_slice(&message.calls);
            }
            (Role::Assistant, _) => {
                messages.push(ChatMessage::Assistant {
                    text: message.text.clone(),
                    calls: message.calls.clone(),
                });
            }
            (Role::ToolResult, _) => {
                messages.extend(message.results.iter().map(|result| ChatMessage::ToolResult {
                    call_id: result.call_id.clone(),
                    text: result.text.clone(),
                }));
                messages.extend(message.interjection.clone().map(ChatMessage::User));
            }
            (Role::User | Role::Other, _) => {
                let text = match &message.shell {
                    Some(shell) => format!("$ {}\n{}", shell.command, shell.output),
                    None if message.role_name.ends_with("Summary") => {
                        format!("[Summary of the conversation so far]\n{}", message.text)
                    }
                    None if message.text.is_empty() => "[no text]".to_owned(),
                    None => message.text.clone(),
                };
                add_input(&mut messages, text);
            }
        }
        let is_own = entry.dialect() == Dialect::OpenaiChat && entry.revision() >= own_from;
        if is_own && message.role == Role::Assistant && !message.calls.is_empty() {
            originals.insert(messages.len() - 1, entry.message().to_owned());
        }
    }
    system.retain(|text| !text.is_empty());
    let shift = usize::from(!system.is_empty());
    if !system.is_empty() {
        messages.insert(0, ChatMessage::System(system.join("\n\n")));
    }
    let originals = originals.into_iter().map(|(index, json)| (index + shift, json)).collect();
    ModelRequest { originals, ..ModelRequest::new(messages) }
}

/// For a model that has no tools, whose template may refuse calls and results: they become text.
pub(super) fn without_calls(messages: Vec<ChatMessage>) -> Vec<ChatMessage> {
    let mut plain = Vec::new();
    for message in messages {
        let text = match message {
            ChatMessage::Assistant { mut text, calls } => {
                text.extend(
                    calls.iter().map(|it| format!("\n[Call: {} {}]", it.name, it.arguments)),
                );
                plain.push(ChatMessage::Assistant {
                    text: text.trim().to_owned(),
                    calls: Vec::new(),
                });
                continue;
            }
            ChatMessage::ToolResult { text, .. } => format!("[Result]\n{text}"),
            ChatMessage::User(text) => text,
            system @ ChatMessage::System(_) => {
                plain.push(system);
                continue;
            }
        };
        add_input(&mut plain, text);
    }
    plain
}

/// Chat templates want the roles to alternate.
fn add_input(messages: &mut Vec<ChatMessage>, text: String) {
    match messages.last_mut() {
        Some(ChatMessage::User(earlier)) => earlier.extend(["\n\n", &text]),
        _ => messages.push(ChatMessage::User(text)),
    }
}
