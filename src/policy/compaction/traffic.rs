//! Tool traffic: which calls and results are trimmed, and what is left of each.

use std::collections::HashSet;

use super::scene::Scene;
use crate::message::{Role, ToolCall, ToolResult, estimate, fair_share};
use crate::projection::weights::scale;
use crate::view::trim::{self, Output};

/// The least that a call's arguments keep, which is room for a path or the start of a command.
const LEAST_CALL_TOKENS: u64 = 50;

/// How far tool traffic is cut down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Depth {
    /// To as much of its text as these tokens hold.
    Abridged {
        tokens: u64,
        exempt_too: bool,
    },
    /// To its telling lines, in these tokens.
    Digest(u64),
    Placeholder,
}

impl Depth {
    pub(super) fn tokens(self) -> Option<u64> {
        match self {
            Self::Abridged { tokens, .. } | Self::Digest(tokens) => Some(tokens),
            Self::Placeholder => None,
        }
    }

    fn spares_exempt(self) -> bool {
        !matches!(self, Self::Abridged { exempt_too: true, .. })
    }

    fn describe(self, output: &Output<'_>, tokens: u64) -> String {
        match self {
            Self::Abridged { .. } => trim::abridged(output, tokens),
            Self::Digest(_) => trim::digest(output, tokens),
            Self::Placeholder => trim::placeholder(output),
        }
    }
}

/// The results and calls that are old enough to be trimmed, oldest first.
pub(super) fn by_age(scene: &Scene<'_>) -> Vec<(usize, Depth)> {
    let (slots, rules) = (scene.slots, &scene.settings.trim);
    let (mut due, mut protected) = (Vec::new(), HashSet::new());
    let (mut age, mut newer_results) = (0, 0);
    for (index, slot) in slots.iter().enumerate().rev() {
        let is_result = slot.has_role(Role::ToolResult);
        if is_result && newer_results < rules.keep_newest {
            protected.extend(scene.ties.calls_answered(index).flatten().map(|call| call.0));
            newer_results += scene.ties.calls_answered(index).count().max(1) as u64;
        } else if (is_result || slot.has_role(Role::Assistant)) && !protected.contains(&index) {
            let is_large = slot.rewritten().is_none() && slot.weight() > rules.shorten_over_tokens;
            let is_old = age > rules.empty_after;
            if is_old && is_result {
                due.push((index, Depth::Placeholder));
            } else if is_old || (is_large && age > rules.shorten_after) {
                due.push((index, Depth::Digest(rules.shorten_to_tokens)));
            }
        }
        age += u64::from(index == 0 || !slot.continues(&slots[index - 1]));
    }
    due.reverse();
    due
}

/// For each output in a slot, what is left of it in its share of `budget`. `None` for one
/// that is to stay. The definitions that a tool search loaded always do, since calls depend on them.
pub(super) fn outputs(
    scene: &Scene<'_>,
    index: usize,
    depth: Depth,
    budget: Option<u64>,
) -> Vec<Option<String>> {
    let (slot, parsed) = (&scene.slots[index], scene.entries[index].parsed());
    let (revision, size) = (slot.revision(), slot.message().map_or(0, |it| it.facts.tokens));
    if let Some(shell) = &parsed.shell {
        let arguments = serde_json::json!({"command": shell.command}).to_string();
        let call = Some(&ToolCall::new("", "shell", arguments));
        let output = Output { call, text: &shell.output, is_error: shell.failed, size, revision };
        return vec![Some(depth.describe(&output, budget.unwrap_or(0)))];
    }
    // The facts hold one size for the message, which its results share by their length.
    let length: usize = parsed.results.iter().map(|result| result.text.len() + 1).sum();
    let sizes = parsed.results.iter().map(|result| estimate(&result.text));
    let each = budget.map_or(0, |budget| fair_share(sizes, budget).min(budget));
    // Attachments and details are in no text, so with those even a short result is replaced.
    let is_plain =
        parsed.results.len() > 1 && parsed.images == 0 && parsed.other_content.is_empty();
    let text = |(result, call): (&ToolResult, Option<&ToolCall>)| {
        let stays = result.loads_tools
            || (depth.spares_exempt() && scene.is_exempt_result(result, call))
            || (is_plain && estimate(&result.text) <= each);
        let named = result.tool.as_ref().map(|tool| ToolCall::new("", tool, "{}"));
        let output = Output {
            call: call.or(named.as_ref()),
            text: &result.text,
            is_error: result.is_error,
            size: scale(size, result.text.len() as u64 + 1, length as u64),
            revision,
        };
        (!stays).then(|| depth.describe(&output, each))
    };
    scene.results(index).map(text).collect()
}

/// For each call in a slot, its share of `budget`. `None` for one that is exempt, or whose result
/// may still come: the runtime may yet have to read its arguments.
pub(super) fn argument_budgets(
    scene: &Scene<'_>,
    index: usize,
    depth: Depth,
    budget: Option<u64>,
) -> Vec<Option<u64>> {
    let (slots, parsed) = (scene.slots, scene.entries[index].parsed());
    let sizes = || parsed.calls.iter().map(|call| estimate(&call.arguments));
    let words = parsed.whole_estimate().saturating_sub(sizes().sum());
    let each = budget.map_or(0, |budget| fair_share(sizes(), budget.saturating_sub(words)));
    let each = each.max(LEAST_CALL_TOKENS);
    let mut budgets: Vec<_> = (parsed.calls.iter())
        .map(|call| (!depth.spares_exempt() || !scene.is_exempt(&call.name)).then_some(each))
        .collect();
    let has_gone_on = || {
        let mut later = (index..slots.len()).filter(|it| scene.ties.response[*it] > index);
        later.any(|it| slots[it].has_role(Role::Assistant) || slots[it].has_role(Role::User))
    };
    for (at, call) in scene.ties.parts(index).filter_map(|(at, part)| Some((at, part.call()?))) {
        let is_open = !scene.ties.is_answered(at) && !call.is_void;
        if let Some(budget) = budgets.get_mut(call.position)
            && is_open
            && (call.may_wait || !has_gone_on())
        {
            *budget = None;
        }
    }
    budgets
}
