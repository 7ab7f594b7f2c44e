//! What makes two requests the same, for each command that takes an idempotency key.
//!
//! These shapes are part of the format, byte for byte, because a retry may come after an upgrade.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::selection::{Erase, Prune};
use crate::event::RequestMark;
use crate::event::flush::FlushOutcome;
use crate::ids::{FlushId, Revision, SessionKey};
use crate::policy::append::{Append, Batch};
use crate::policy::check::{Check, FlushPlan};
use crate::policy::compaction::Compact;
use crate::policy::compaction::cut::Cut;
use crate::policy::compaction::plan::CompactionPlan;
use crate::policy::describe::Describe;
use crate::policy::flush::begin::Begin;

pub(crate) struct Identity<'a> {
    /// The operation and its arguments. It is digested, so it must hold no content.
    shape: Value,
    /// The request's content, in the order of the commit's parts. It is compared with the parts
    /// themselves, so that an erasure leaves nothing against which to test a guess.
    pub(super) given: Vec<Option<&'a str>>,
}

impl<'a> Identity<'a> {
    fn new(shape: Value, given: impl IntoIterator<Item = &'a str>) -> Self {
        Self { shape, given: given.into_iter().map(Some).collect() }
    }

    pub(super) fn mark(&self, key: &[u8]) -> RequestMark {
        fn digest<const N: usize>(bytes: &[u8]) -> [u8; N] {
            let mut digest = [0; N];
            blake3::Hasher::new().update(bytes).finalize_xof().fill(&mut digest);
            digest
        }
        RequestMark { key: digest(key), shape: digest(self.shape.to_string().as_bytes()) }
    }
}

/// For a write that never has a key.
pub(crate) fn unkeyed<'a>() -> Identity<'a> {
    Identity::new(Value::Null, [])
}

pub(crate) fn append<'a>(batch: &Batch<'a>, how: &Append) -> Identity<'a> {
    let Append { dialect, expects, background, tokens, flush, .. } = how;
    let messages = batch.messages.iter().map(|message| message.json);
    // The sizes are facts, and still tell requests apart after an erasure.
    let sizes: Vec<_> = messages.clone().map(str::len).collect();
    let shape = ("append", sizes, dialect, expects, background, batch.usage_mark, tokens, flush);
    Identity::new(with_later(json!(shape), &how.model), messages)
}

pub(super) fn describe(it: &Describe) -> Identity<'_> {
    let shape = ("describe", it.title.as_ref().map(String::len), &it.owner, &it.labels, &it.parent);
    Identity::new(json!(shape), it.content())
}

pub(super) fn fork<'a>(source: &SessionKey, at: Option<Revision>) -> Identity<'a> {
    Identity::new(json!(("fork", source, at)), [])
}

pub(crate) fn reset<'a>(keep_from: Option<Revision>) -> Identity<'a> {
    Identity::new(json!(("reset", keep_from)), [])
}

pub(crate) fn rewind<'a>(to: Revision) -> Identity<'a> {
    Identity::new(json!(("rewind", to)), [])
}

pub(crate) fn pop<'a>() -> Identity<'a> {
    Identity::new(json!(["pop"]), [])
}

/// `tools` is the JSON of the plan's tools.
pub(crate) fn begin_flush<'a>(
    check: &'a Check,
    how: &Begin,
    tools: Option<&'a str>,
) -> Identity<'a> {
    let timeout_ms = how.timeout.map(|timeout| timeout.as_millis().to_string());
    let given = [check.plan.prompt.as_deref(), check.plan.system_prompt.as_deref(), tools];
    let (check, are_given) = (of_check(check), given.map(|text| text.is_some()));
    let shape = ("begin_flush", check, how.phase, how.force, &how.workspace, timeout_ms, are_given);
    let form = (how.share_cache || how.tools.is_some()).then_some((how.share_cache, &how.tools));
    Identity { shape: with_later(json!(shape), &form), given: given.into() }
}

pub(super) fn remember(text: &str) -> Identity<'_> {
    Identity::new(json!(["remember"]), [text])
}

/// Runtimes use call ids as the keys of notes, and those repeat. No text starts with the first byte.
pub(super) fn note_key(flush: FlushId, key: &str) -> Arc<[u8]> {
    [&[0xff][..], &flush.0.to_le_bytes(), key.as_bytes()].concat().into()
}

pub(crate) fn end_flush(flush: FlushId, how: FlushOutcome, error: Option<&str>) -> Identity<'_> {
    Identity::new(json!(("end_flush", flush, how, error.is_some())), error)
}

pub(super) fn compact<'a>(check: &Check, mode: Compact) -> Identity<'a> {
    let mode = match mode {
        Compact::Overflow => json!("overflow"),
        _ => json!(mode == Compact::Automatic),
    };
    Identity::new(json!(("compact", of_check(check), mode)), [])
}

pub(super) fn commit_compaction<'a>(plan: &CompactionPlan, summaries: &[&'a str]) -> Identity<'a> {
    let shape = ("commit_compaction", plan.revision, of_check(&plan.check), summaries.len());
    Identity::new(json!(shape), summaries.iter().copied())
}

pub(super) fn redeem<'a>(
    planned_at: Revision,
    check: &Check,
    automatic: bool,
    summaries: &[&'a str],
) -> Identity<'a> {
    let shape = ("redeem", planned_at, of_check(check), automatic, summaries.len());
    Identity::new(json!(shape), summaries.iter().copied())
}

pub(super) fn cut(cut: &Cut) -> Identity<'_> {
    let shape = ("cut", cut.keep_from, cut.mode == Compact::Automatic, cut.flush);
    Identity::new(json!(shape), [cut.summary.as_str()])
}

/// A text is no part of it, and is told from another by whether it is still found.
pub(super) fn erase<'a>(what: &Erase, reason: &'a str) -> Identity<'a> {
    let copies = what.copies.then_some("copies");
    Identity::new(with_later(json!(("erase", &what.revisions)), &copies), [reason])
}

pub(super) fn prune<'a>(which: &Prune) -> Identity<'a> {
    Identity::new(with_later(json!(("prune", &which.sessions, which.older_than)), &which.owner), [])
}

/// A request that does not use a later field has the shape that it had before there was one.
fn with_later(first: Value, later: &Option<impl Serialize>) -> Value {
    if later.is_some() { json!((first, later)) } else { first }
}

/// All but the plan's texts, which are content.
fn of_check(check: &Check) -> Value {
    let Check { window, server_threshold, backend, heartbeat, workspace_access, .. } = check;
    let Check { plan, flush, overhead, refused_tokens, .. } = check;
    let FlushPlan { persists, reserve_tokens, soft_threshold_tokens, model, .. } = plan;
    let plan =
        (persists, reserve_tokens, soft_threshold_tokens, plan.force_flush_transcript_bytes, model);
    let first = (window, server_threshold, backend, heartbeat, workspace_access, plan, flush);
    // A request that uses no later field has the shape that it had before there were any.
    match (overhead, refused_tokens) {
        (None, None) => json!(first),
        later => json!((first, later)),
    }
}
