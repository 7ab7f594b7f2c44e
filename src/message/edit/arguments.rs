//! Cuts the arguments of calls down. They stay valid JSON. A list that loses items ends with a mark.

use crate::error::Result;
use crate::message::exchange::Exchange;
use crate::message::json::{Document, Node, Patch, quote};
use crate::message::{Dialect, clip, estimate, fair_share, langchain};

/// A value of this size stays whole, so that paths, ids and addresses do.
const SHORT_TOKENS: u64 = 40;
/// An object with no more fields than this keeps them all. A larger one keeps its short ones first.
const FEW_FIELDS: usize = 12;

/// Cuts the arguments of each call down to about the tokens at its index in `budgets`, if there are
/// any. `mark` stands wherever something is missing.
pub(crate) fn shrink_arguments(
    json: &str,
    dialect: Dialect,
    budgets: &[Option<u64>],
    mark: &str,
) -> Result<String> {
    let document = Document::parse(json)?;
    let mut patch = Patch::default();
    let mut places: Vec<_> = calls(document.root(), dialect).into_iter().zip(budgets).collect();
    if dialect == Dialect::Langchain && budgets.iter().any(Option::is_some) {
        // It has the arguments of one call in up to four places.
        let data = document.root().get("data");
        langchain::drop_raw_calls(&mut patch, data);
        for (call, budget) in langchain::calls(data).into_iter().zip(budgets) {
            let Some(copy) = call.copy.filter(|_| budget.is_some()) else { continue };
            patch.drop_fields(copy.object, |key, _| key == "partial_json");
            places.push(((copy.function, copy.arguments_key), budget));
        }
    }
    for ((holder, key), budget) in places {
        let value = holder.get(key);
        let Some(budget) = budget.filter(|it| value.is_set() && size(value) > *it) else {
            continue;
        };
        // OpenAI's functions have their JSON inside a string.
        let is_encoded = matches!(key, "arguments" | "args") && value.is_string();
        let encoded = Some(value.text()).filter(|_| is_encoded);
        let shrunk = match encoded.as_deref().map(Document::parse) {
            Some(Ok(inner)) => quote(&shrink(inner.root(), budget, mark)),
            _ => shrink(value, budget, mark),
        };
        patch.set(holder, key, shrunk);
    }
    Ok(patch.apply(json).into_owned())
}

/// For each of [`Parsed::calls`](crate::message::Parsed::calls), the field with its arguments.
fn calls(message: Node<'_>, dialect: Dialect) -> Vec<(Node<'_>, &'static str)> {
    let blocks = |kind, key| {
        let calls = message.get("content").items().filter(|block| block.kind() == kind);
        let is_hosted =
            |it: &Node| dialect == Dialect::AiSdk && it.get("providerExecuted").is_true();
        calls.filter(|block| !is_hosted(block)).map(|block| (block, key)).collect()
    };
    match dialect {
        Dialect::Pi => blocks("toolCall", "arguments"),
        Dialect::Anthropic => blocks("tool_use", "input"),
        Dialect::AiSdk => blocks("tool-call", "input"),
        Dialect::Langchain => {
            let calls = langchain::calls(message.get("data")).into_iter();
            calls.map(|call| (call.written.function, call.written.arguments_key)).collect()
        }
        Dialect::OpenaiChat => {
            let calls = message.get("tool_calls").items().map(|call| match call.get("custom") {
                custom if custom.is_object() => (custom, "input"),
                _ => (call.get("function"), "arguments"),
            });
            calls.chain([(message.get("function_call"), "arguments")]).collect()
        }
        Dialect::OpenaiResponses => match Exchange::asked_by(message) {
            Some(Exchange::Function) => vec![(message, "arguments")],
            Some(Exchange::Custom) => vec![(message, "input")],
            Some(Exchange::Shell | Exchange::LocalShell) => vec![(message, "action")],
            Some(Exchange::ApplyPatch) => vec![(message, "operation")],
            // The provider checks the others' arguments closely, and they are small.
            _ => Vec::new(),
        },
    }
}

fn size(value: Node) -> u64 {
    estimate(value.raw())
}

/// The JSON of `value` in about `tokens`. The document's depth limit bounds the recursion.
fn shrink(value: Node, tokens: u64, mark: &str) -> String {
    if size(value) <= tokens.max(SHORT_TOKENS) {
        return value.raw().to_owned();
    }
    if value.is_object() {
        return shrink_object(value, tokens, mark);
    }
    if value.is_array() {
        let items: Vec<_> = value.items().collect();
        let (mut kept, is_whole) = leading(&items, 1, tokens, mark);
        kept.extend((!is_whole).then(|| quote(mark)));
        return format!("[{}]", kept.join(","));
    }
    let text = value.text();
    // Escapes make the JSON longer than its text.
    let room = tokens.saturating_sub(estimate(mark) + 1) * estimate(&text) / size(value);
    let head = clip(text.strip_suffix(mark).unwrap_or(&text), room).trim_end();
    quote(format!("{head} {mark}").trim_start_matches(|it| head.is_empty() && it == ' '))
}

fn shrink_object(object: Node, tokens: u64, mark: &str) -> String {
    let mut fields: Vec<_> = object.fields().collect();
    if fields.len() > FEW_FIELDS {
        fields.sort_by_key(|(_, value)| size(*value) > SHORT_TOKENS);
    }
    let (keys, values): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
    let for_keys: u64 = keys.iter().take(FEW_FIELDS).map(|key| size(*key) + 1).sum();
    let (kept, is_whole) = leading(&values, FEW_FIELDS, tokens.saturating_sub(for_keys), mark);
    let field = |(key, value): (&Node, String)| format!("{}:{value}", shrink(*key, 0, mark));
    let rest = (!is_whole).then(|| format!("{}:{}", quote("…"), quote(mark)));
    format!("{{{}}}", keys.iter().zip(kept).map(field).chain(rest).collect::<Vec<_>>().join(","))
}

/// The first of `values` in about `tokens`, and at least `least` of them. Says whether that is all.
fn leading(values: &[Node], least: usize, tokens: u64, mark: &str) -> (Vec<String>, bool) {
    let mut spent = 0;
    let fitting = values.iter().take_while(|value| {
        spent += size(**value).min(SHORT_TOKENS) + 2;
        spent <= tokens
    });
    let kept = &values[..fitting.count().max(least).min(values.len())];
    let each = fair_share(kept.iter().map(|value| size(*value)), tokens);
    (kept.iter().map(|value| shrink(*value, each, mark)).collect(), kept.len() == values.len())
}
