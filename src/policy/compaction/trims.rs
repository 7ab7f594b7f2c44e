//! Phase 2: cutting tool results down by their age.

use super::layout::Material;
use super::scale;
use crate::error::Result;
use crate::message::{self, Role, ToolCall, edit};
use crate::view::trim;

/// A trim that saves no tokens must save this much.
const WORTH_BYTES: usize = 4 << 10;

/// What is to stand in for a result.
#[derive(Clone, Debug)]
pub(super) struct NewTrim {
    pub json: String,
    pub tokens: u64,
    pub emptied: bool,
}

/// For each slot, its new trim if it gets one.
pub(super) type Trims = Vec<Option<NewTrim>>;

pub(super) fn by_age(material: &Material<'_>) -> Result<Trims> {
    let (slots, rules) = (material.slots, &material.settings.trim);
    let mut trims = vec![None; slots.len()];
    let (mut age, mut newer_results) = (0, 0);
    for (index, slot) in slots.iter().enumerate().rev() {
        if slot.has_role(Role::ToolResult) {
            let is_whole = slot.message().is_some_and(|message| message.trim.is_none());
            trims[index] = if newer_results < rules.keep_newest {
                None
            } else if age > rules.empty_after {
                cut_down(material, index, None)?
            } else if is_whole
                && age > rules.shorten_after
                && slot.tokens() > rules.shorten_over_tokens
            {
                cut_down(material, index, Some(rules.shorten_to_tokens))?
            } else {
                None
            };
            newer_results += material.pairing.answers[index].len().max(1) as u64;
        }
        age += u64::from(index == 0 || !slot.continues(&slots[index - 1]));
    }
    Ok(trims)
}

/// Cuts a result, or a shell's output, down to `budget` tokens, or with none to a placeholder.
/// `None` for any other slot, and where that would save nothing.
pub(super) fn cut_down(
    material: &Material<'_>,
    index: usize,
    budget: Option<u64>,
) -> Result<Option<NewTrim>> {
    let slot = &material.slots[index];
    let fits = budget.is_some_and(|budget| slot.tokens() <= budget);
    let Some(message) =
        slot.message().filter(|it| !fits && !it.trim.is_some_and(|trim| trim.emptied))
    else {
        return Ok(None);
    };
    let entry = &material.entries[index];
    let parsed = entry.parsed();
    let describe = |call: Option<&ToolCall>, text: &str, is_error, size, among: usize| match budget
    {
        Some(budget) => trim::digest(call, text, is_error, size, budget / among as u64),
        None => trim::placeholder(call, is_error, size),
    };
    let texts: Vec<String> = if let Some(shell) = &parsed.shell {
        let call =
            ToolCall::new("", "shell", serde_json::json!({"command": shell.command}).to_string());
        vec![describe(Some(&call), &shell.output, shell.failed, message.facts.tokens, 1)]
    } else {
        // The facts hold one size for the message, which its results share by their length.
        let length: usize = parsed.results.iter().map(|result| result.text.len() + 1).sum();
        let calls = material.pairing.answers[index].iter().map(|call| {
            call.and_then(|(slot, position)| material.entries[slot].calls().get(position))
        });
        let text = |(result, call): (&message::ToolResult, Option<&ToolCall>)| {
            let named = result.tool.as_ref().map(|tool| ToolCall::new("", tool, "{}"));
            let size = scale(message.facts.tokens, result.text.len() as u64 + 1, length as u64);
            describe(
                call.or(named.as_ref()),
                &result.text,
                result.is_error,
                size,
                parsed.results.len(),
            )
        };
        parsed.results.iter().zip(calls).map(text).collect()
    };
    if texts.is_empty() {
        return Ok(None);
    }
    let json = edit::replace_results(entry.message(), entry.dialect(), &texts)?;
    let tokens = material.counter.message(&message::parse(&json, entry.dialect())?);
    // A result's `details` weigh no tokens, but count as active bytes.
    let saves = tokens < slot.tokens() || json.len() + WORTH_BYTES < entry.message().len();
    Ok(saves.then_some(NewTrim { json, tokens, emptied: budget.is_none() }))
}
