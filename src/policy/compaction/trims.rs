//! Cutting messages down: tool traffic by its age, which is phase 2, and whatever is too large.

use std::collections::HashSet;

use super::material::{Material, Scene};
use super::scale;
use super::stay::Stay;
use super::weigh::DENSEST;
use crate::error::Result;
use crate::message::{self, Role, ToolCall, ToolResult, edit, estimate, fair_share};
use crate::view::trim::{self, Output};

/// What the arguments of an old call keep, which is room for its path or the start of its command.
const LEAST_CALL_TOKENS: u64 = 50;
/// A trim that saves no tokens must save this much.
const WORTH_BYTES: usize = 4 << 10;

/// What is to stand in for a message.
#[derive(Clone, Debug)]
pub(super) struct NewTrim {
    pub json: String,
    pub tokens: u64,
    pub extra_tokens: u64,
    /// What it counts for in the plan.
    pub weight: u64,
    pub emptied: bool,
}

/// For each slot, its new trim if it gets one.
pub(super) type Trims = Vec<Option<NewTrim>>;

/// Cuts the slot with this index down to so many tokens.
pub(super) trait Trimmer:
    Fn(&Material<'_>, &Trims, usize, u64) -> Result<Option<NewTrim>>
{
}

impl<T: Fn(&Material<'_>, &Trims, usize, u64) -> Result<Option<NewTrim>>> Trimmer for T {}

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

/// Cuts down the results in a slot, the output of its shell, or the arguments of its finished calls.
/// `None` for any other slot, and where that would save nothing.
pub(super) fn cut_down(
    material: &Material<'_>,
    trims: &Trims,
    index: usize,
    depth: Depth,
) -> Result<Option<NewTrim>> {
    let (slot, entry) = (&material.scene.slots[index], &material.scene.entries[index]);
    let (budget, exempt_too) = match depth {
        Depth::Abridged { tokens, exempt_too } => (Some(tokens), exempt_too),
        Depth::Digest(tokens) => (Some(tokens), false),
        Depth::Placeholder => (None, false),
    };
    let is_emptied = slot.message().is_none_or(|it| it.trim.is_some_and(|trim| trim.emptied));
    if is_emptied || budget.is_some_and(|budget| material.weigh(trims, [index]) <= budget) {
        return Ok(None);
    }
    let budget = budget.map(|it| in_estimate(material, index, it));
    // Input beside the results may have been shortened already.
    let json = trims[index].as_ref().map_or(entry.message(), |trim| &trim.json);
    let json = if entry.calls().is_empty() {
        let beside = match (&entry.parsed().interjection, &trims[index]) {
            (Some(_), Some(_)) => message::parse(json, entry.dialect())?.interjection,
            (words, _) => words.clone(),
        };
        let least = material.scene.settings.trim.shorten_to_tokens;
        let beside = estimate(&beside.unwrap_or_default());
        let budget = budget.map(|it| it.saturating_sub(beside).max(it.min(least)));
        let texts = outputs(
            &material.scene,
            index,
            exempt_too,
            |output, each| match depth {
                Depth::Abridged { .. } => trim::abridged(output, each),
                Depth::Digest(_) => trim::digest(output, each),
                Depth::Placeholder => trim::placeholder(output),
            },
            budget,
        );
        if texts.iter().all(Option::is_none) {
            return Ok(None);
        }
        edit::replace_results(json, entry.dialect(), &texts)?
    } else {
        // The start of what the model wrote itself is of little use to it, however long.
        let budget = budget.map(|it| it.min(material.scene.settings.trim.shorten_to_tokens));
        let budgets = argument_budgets(&material.scene, index, budget, exempt_too);
        edit::shrink_arguments(json, entry.dialect(), &budgets, &trim::mark(slot.revision()))?
    };
    stand_in(material, index, json, budget.is_none())
}

/// For each output in a slot, what `describe` makes of it in its share of `budget`. `None` for one
/// that is to stay. The definitions that a tool search loaded always do, since calls depend on them.
fn outputs(
    scene: &Scene<'_>,
    index: usize,
    exempt_too: bool,
    describe: impl Fn(&Output<'_>, u64) -> String,
    budget: Option<u64>,
) -> Vec<Option<String>> {
    let (slot, parsed) = (&scene.slots[index], scene.entries[index].parsed());
    let (revision, size) = (slot.revision(), slot.message().map_or(0, |it| it.facts.tokens));
    if let Some(shell) = &parsed.shell {
        let arguments = serde_json::json!({"command": shell.command}).to_string();
        let call = Some(&ToolCall::new("", "shell", arguments));
        let output = Output { call, text: &shell.output, is_error: shell.failed, size, revision };
        return vec![Some(describe(&output, budget.unwrap_or(0)))];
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
            || (!exempt_too && scene.is_exempt_result(result, call))
            || (is_plain && estimate(&result.text) <= each);
        let named = result.tool.as_ref().map(|tool| ToolCall::new("", tool, "{}"));
        let output = Output {
            call: call.or(named.as_ref()),
            text: &result.text,
            is_error: result.is_error,
            size: scale(size, result.text.len() as u64 + 1, length as u64),
            revision,
        };
        (!stays).then(|| describe(&output, each))
    };
    scene.results(index).map(text).collect()
}

/// For each call in a slot, its share of `budget`. `None` for one that is exempt, or whose result
/// may still come: the runtime may yet have to read its arguments.
fn argument_budgets(
    scene: &Scene<'_>,
    index: usize,
    budget: Option<u64>,
    exempt_too: bool,
) -> Vec<Option<u64>> {
    let (slots, parsed) = (scene.slots, scene.entries[index].parsed());
    let sizes = || parsed.calls.iter().map(|call| estimate(&call.arguments));
    let words = parsed.whole_estimate().saturating_sub(sizes().sum());
    let each = budget.map_or(0, |budget| fair_share(sizes(), budget.saturating_sub(words)));
    let each = each.max(LEAST_CALL_TOKENS);
    let mut budgets: Vec<_> = (parsed.calls.iter())
        .map(|call| (exempt_too || !scene.is_exempt(&call.name)).then_some(each))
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

/// Cuts the input in a message down to the two ends of its text, in `budget` tokens, with a mark
/// that says so. Results beside it stay as `trims` has them. `None` if that would save nothing.
pub(super) fn shorten(
    material: &Material<'_>,
    trims: &Trims,
    index: usize,
    budget: u64,
) -> Result<Option<NewTrim>> {
    let (slot, entry) = (&material.scene.slots[index], &material.scene.entries[index]);
    let may_hold_input = slot.message().is_some() && !slot.has_role(Role::Assistant);
    if !may_hold_input
        || material.stays.places[index] != Stay::No
        || material.weigh(trims, [index]) <= budget
    {
        return Ok(None);
    }
    let trimmed = trims[index].as_ref().filter(|_| slot.has_role(Role::ToolResult));
    let (json, dialect) = (trimmed.map_or(entry.message(), |trim| &trim.json), entry.dialect());
    let Some(input) = edit::input_of(json, dialect)? else { return Ok(None) };
    let input = message::parse(&input, dialect)?;
    let tokens = in_estimate(material, index, budget);
    let results: u64 = entry.parsed().results.iter().map(|it| estimate(&it.text)).sum();
    let tokens = tokens - results.min(tokens / 2);
    let text = trim::ends(&input.counted_text(), input.images, slot.revision(), tokens);
    let Some(text) = text else { return Ok(None) };
    let json = edit::replace_input(json, dialect, &text)?;
    json.map_or(Ok(None), |json| stand_in(material, index, json, false))
}

/// A slot's weight, and the built-in estimate of its text. Where it has no attachment to explain
/// the difference, a copy of its text will differ likewise.
fn density(material: &Material<'_>, index: usize) -> (u64, u64) {
    let parsed = material.scene.entries[index].parsed();
    let estimate = parsed.whole_estimate().max(1);
    let weight = material.scene.slots[index].weight().clamp(estimate, estimate * DENSEST);
    if parsed.images > 0 { (1, 1) } else { (weight, estimate) }
}

/// How much of a slot's text, by the built-in estimate, weighs `tokens`.
fn in_estimate(material: &Material<'_>, index: usize, tokens: u64) -> u64 {
    let (weight, estimate) = density(material, index);
    scale(tokens, estimate, weight)
}

fn stand_in(
    material: &Material<'_>,
    index: usize,
    json: String,
    emptied: bool,
) -> Result<Option<NewTrim>> {
    let (slot, entry) = (&material.scene.slots[index], &material.scene.entries[index]);
    let parsed = message::parse(&json, entry.dialect())?;
    let (tokens, extra) = material.scene.counter.message(&parsed)?;
    let (weight, estimate) = if emptied { (0, 1) } else { density(material, index) };
    let like_the_whole = scale(parsed.whole_estimate(), weight, estimate);
    // A file that stays beside the results keeps whatever was put down to the message.
    let kept = if parsed.is_opaque { slot.extra().tokens } else { 0 };
    let extra_tokens = extra.tokens.max(like_the_whole.saturating_sub(tokens)).max(kept);
    // A result's `details` weigh no tokens, but count as active bytes.
    let is_shorter = parsed.whole_estimate() < entry.parsed().whole_estimate();
    let saves = (is_shorter && tokens + extra_tokens < slot.weight())
        || json.len() + WORTH_BYTES < entry.message().len();
    let weight = material.weighing.of_size(tokens + extra_tokens, json.len() as u64);
    Ok(saves.then_some(NewTrim { json, tokens, extra_tokens, weight, emptied }))
}
