//! Making what stands in for a message that is cut down, and weighing it.

use super::material::{Material, NewTrim, Trims};
use super::stay::Stay;
use super::traffic::{Depth, argument_budgets, outputs};
use super::weigh::DENSEST;
use crate::error::Result;
use crate::message::form::{Kind, Part};
use crate::message::{self, Parsed, Role, edit, estimate};
use crate::projection::weights::scale;
use crate::view::trim;

/// A trim that saves no tokens must save this much.
const WORTH_BYTES: usize = 4 << 10;

/// Cuts the slot with this index down to so many tokens.
pub(super) trait Trimmer:
    Fn(&Material<'_>, &Trims, usize, u64) -> Result<Option<NewTrim>>
{
}

impl<T: Fn(&Material<'_>, &Trims, usize, u64) -> Result<Option<NewTrim>>> Trimmer for T {}

/// Cuts down the results in a slot, the output of its shell, or the arguments of its finished calls.
/// `None` for any other slot, and where that would save nothing.
pub(super) fn cut_down(
    material: &Material<'_>,
    trims: &Trims,
    index: usize,
    depth: Depth,
) -> Result<Option<NewTrim>> {
    match depth {
        Depth::Abridged { tokens, .. }
            if tokens > material.scene.settings.trim.shorten_to_tokens =>
        {
            aimed(tokens, |tokens| cut_traffic(material, trims, index, depth, Some(tokens)))
        }
        _ => cut_traffic(material, trims, index, depth, depth.tokens()),
    }
}

/// Text is cut by its estimate, which is not quite its weight. A trim that misses `tokens` by a little
/// would be given up for a placeholder, so it is made once more with an aim that allows for the miss.
fn aimed(tokens: u64, trim: impl Fn(u64) -> Result<Option<NewTrim>>) -> Result<Option<NewTrim>> {
    match trim(tokens)? {
        Some(first) if first.weight > tokens => {
            let aim = scale(tokens, tokens, first.weight);
            Ok(trim(aim - aim / 50)?.or(Some(first)))
        }
        first => Ok(first),
    }
}

fn cut_traffic(
    material: &Material<'_>,
    trims: &Trims,
    index: usize,
    depth: Depth,
    budget: Option<u64>,
) -> Result<Option<NewTrim>> {
    let (slot, entry) = (&material.scene.slots[index], &material.scene.entries[index]);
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
        let texts = outputs(&material.scene, index, depth, budget);
        if texts.iter().all(Option::is_none) {
            return Ok(None);
        }
        edit::replace_results(json, entry.dialect(), &texts)?
    } else {
        // The start of what the model wrote itself is of little use to it, however long.
        let budget = budget.map(|it| it.min(material.scene.settings.trim.shorten_to_tokens));
        let budgets = argument_budgets(&material.scene, index, depth, budget);
        edit::shrink_arguments(json, entry.dialect(), &budgets, &trim::mark(slot.revision()))?
    };
    stand_in(material, index, json, budget.is_none())
}

/// Cuts an input or a plain reply down to the two ends of its text, in `budget` tokens, with a mark
/// that says so. Results beside it stay as `trims` has them. `None` if that would save nothing.
pub(super) fn shorten(
    material: &Material<'_>,
    trims: &Trims,
    index: usize,
    budget: u64,
) -> Result<Option<NewTrim>> {
    let (slot, entry) = (&material.scene.slots[index], &material.scene.entries[index]);
    let is_words = |(_, part): (_, &Part)| part.kind == Kind::Content || part.is_thought();
    let is_plain_reply = || {
        let parsed = entry.parsed();
        !parsed.text.is_empty()
            && parsed.calls.is_empty()
            && material.scene.ties.parts(index).all(is_words)
    };
    if slot.message().is_none()
        || (slot.has_role(Role::Assistant) && !is_plain_reply())
        || material.stays.places[index] != Stay::No
        || material.weigh(trims, [index]) <= budget
    {
        return Ok(None);
    }
    let trimmed = trims[index].as_ref().filter(|_| slot.has_role(Role::ToolResult));
    let (json, dialect) = (trimmed.map_or(entry.message(), |trim| &trim.json), entry.dialect());
    let Some(input) = edit::input_of(json, dialect)? else { return Ok(None) };
    let input = Parsed { thinking: String::new(), ..message::parse(&input, dialect)? };
    let results: u64 = entry.parsed().results.iter().map(|it| estimate(&it.text)).sum();
    let text = input.counted_text();
    let within = |budget| {
        let tokens = in_estimate(material, index, budget);
        let text =
            trim::ends(&text, input.images, slot.revision(), tokens - results.min(tokens / 2));
        let Some(text) = text else { return Ok(None) };
        let json = edit::replace_input(json, dialect, &text)?;
        json.map_or(Ok(None), |json| stand_in(material, index, json, false))
    };
    if results == 0 { aimed(budget, within) } else { within(budget) }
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
    let parsed = material.scene.entries[index].parsed();
    // At the byte limit, a text weighs what its bytes do. Escapes can double those.
    let bytes = material.scene.slots[index].bytes().min(2 * parsed.counted_text().len() as u64);
    let weight = if parsed.images > 0 { weight } else { material.weighing.of_size(weight, bytes) };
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
