//! The requests with which a runtime runs a flush.

use std::time::Duration;

use super::Call;
use super::groups::{Circumstances, Provider, Text, Writing};
use super::reading::OneRow;
use crate::error::{Error, Result};
use crate::event::flush::{FlushOutcome, FlushPhase};
use crate::ids::FlushId;
use crate::policy::flush::begin::{Begin, Begun};
use crate::policy::verdict::Verdict;

fields! {
    struct Beginning {
        /// When in the turn the flush runs.
        phase: FlushPhase,
        /// Begin below the thresholds too. It is still once in a cycle.
        force: Option<bool>,
        /// The name of the workspace that holds the memory file.
        workspace: Option<String>,
        /// The time after which the flush counts as failed.
        timeout_seconds: Option<f64>,
        /// You will call the model with the conversation's own system prompt and tools, so that the
        /// prompt cache holds. All of the flush's instructions are then in `prompt`.
        share_cache: Option<bool>,
        /// The names of the tools that the model will have. If `remember` is not among them, its
        /// notes come as the text of its reply.
        tools: Option<Vec<String>>,
    }

    struct Note {
        /// The open flush.
        flush: FlushId,
        /// The note.
        text: Text,
    }

    struct Ending {
        /// The open flush.
        flush: FlushId,
        /// How it ended.
        outcome: FlushOutcome,
        /// What went wrong. It is kept privately.
        error: Option<Text>,
    }
}

replies! {
    struct Remembered {
        /// The memory file, within the workspace.
        path: String,
    }
}

pub(super) fn check(
    call: &Call<'_>,
    of: Writing,
    at: Circumstances,
    provider: Provider,
) -> Result<Verdict> {
    let check = at.check(provider.plan)?;
    match call.store {
        Some(_) => of.session(call)?.check(&check),
        None => call.reader.session(&of.session)?.explain(&check),
    }
}

pub(super) fn begin_flush(
    call: &Call<'_>,
    to: Writing,
    at: Circumstances,
    provider: Provider,
    it: Beginning,
) -> Result<Begun> {
    let mut how = Begin::new(it.phase).force(it.force.unwrap_or_default());
    how.workspace = it.workspace.unwrap_or(how.workspace);
    (how.share_cache, how.tools) = (it.share_cache.unwrap_or_default(), it.tools);
    let timeout = it.timeout_seconds.map(Duration::try_from_secs_f64).transpose();
    how.timeout =
        timeout.map_err(|cause| Error::bad_request(format!("timeout_seconds: {cause}")))?;
    to.session(call)?.begin_flush(&at.check(provider.plan)?, &how)
}

pub(super) fn remember(call: &Call<'_>, to: Writing, note: Note) -> Result<Remembered> {
    let key = to.key.as_ref().ok_or_else(|| Error::bad_request("missing field `key`"))?;
    Ok(Remembered { path: to.session(call)?.remember(note.flush, key, &note.text.0)? })
}

pub(super) fn end_flush(call: &Call<'_>, to: Writing, it: Ending) -> Result<OneRow> {
    let error = it.error.as_ref().map(|error| error.0.as_str());
    to.session(call)?.end_flush(it.flush, it.outcome, error).map(OneRow::from)
}
