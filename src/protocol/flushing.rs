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
    /// How a flush is begun.
    struct Beginning {
        /// The point in the turn at which the flush runs.
        phase: FlushPhase,
        /// Begin the flush even if the context is below its thresholds. A cycle still has only one
        /// flush. The default is false.
        force: Option<bool>,
        /// The name of the workspace that holds the memory file. Without it, the default workspace
        /// is used.
        workspace: Option<String>,
        /// The number of seconds after which the flush counts as failed. The default comes from the
        /// settings.
        timeout_seconds: Option<f64>,
        /// Set this if you will call the model with the conversation's own system prompt and tools,
        /// so that the provider's prompt cache holds. All of the flush's instructions are then in
        /// the reply's `prompt`.
        share_cache: Option<bool>,
        /// The names of the tools that the model will have. If `remember` is not among them, it
        /// gives its notes as the text of its reply. By default it has the flush's own tools, or
        /// with `share_cache` none of those.
        tools: Option<Vec<String>>,
    }

    /// A note that a flush saves.
    struct Note {
        /// The id of the open flush that saves the note.
        flush: FlushId,
        /// The text of the note.
        text: Text,
    }

    /// How a flush is ended.
    struct Ending {
        /// The id of the open flush to end.
        flush: FlushId,
        /// How the flush ended.
        outcome: FlushOutcome,
        /// What went wrong, if anything did. It is stored privately with the flush.
        error: Option<Text>,
    }
}

replies! {
    /// Where a note was saved.
    struct Remembered {
        /// The path of the memory file, within the workspace.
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
