//! Replaying a recorded conversation, to see where flushes and compactions would fall.
//!
//! [`replay`] appends the recorded messages to a session, and calls the [`Housekeeper`] around each
//! reply as a runtime would. It is what the command `turnstore simulate` runs.

use std::path::Path;

use crate::error::{Error, ErrorCode, Result};
use crate::housekeeping::{Flushed, Housekeeper, Prepared};
use crate::interop::recording::{self, Recorded};
use crate::message::{self, Role};
use crate::policy::append::Append;
use crate::policy::check::Check;
use crate::store::AsyncSession;
use crate::view::row::Row;

/// Something that happened during a [`replay`], as passed to its callback.
#[derive(Debug)]
#[non_exhaustive]
pub enum Step<'a> {
    /// The housekeeper prepared the context for a model call. It may have flushed and compacted
    /// first.
    Prepared(&'a Prepared),
    /// The housekeeper ran a flush after a reply.
    Flushed(&'a Flushed),
    /// The context could not be made to fit the window, so a runtime could not have made this model
    /// call. The replay goes on.
    Overflowed(&'a Error),
    /// A line of the file could not be used, and was skipped. The error names the line.
    Skipped(&'a Error),
}

/// Replays the JSONL file `transcript` into `session`, and returns the session's row at the end.
///
/// The file is a session of pi, OpenClaw, Claude Code or Codex. The messages of its final branch
/// are appended at their recorded times. `housekeeper` is called with `check` before each reply,
/// after each reply that calls no tool, and once more at the end, as if another model call were to
/// follow. `show` is told of each [`Step`].
///
/// The recorded usage and compactions are ignored, since they belong to another window. It fails if
/// the file cannot be read or holds no message.
pub async fn replay(
    transcript: &Path,
    session: &AsyncSession,
    housekeeper: &Housekeeper,
    check: &Check,
    mut show: impl FnMut(Step<'_>),
) -> Result<Row> {
    let (mut session, mut now_ms, mut is_empty) = (session.clone(), None, true);
    for recorded in recording::messages(transcript)? {
        let read = recorded.and_then(|it| {
            let parsed = it.items.iter().map(|json| message::parse(json, it.dialect));
            let parsed: Result<Vec<_>> = parsed.collect();
            parsed.map_err(|error| error.at(&it.place)).map(|parsed| (it, parsed))
        });
        let (Recorded { items, dialect, time_ms, .. }, parsed) = match read {
            Err(error) if matches!(error.code(), ErrorCode::BadRequest | ErrorCode::TooLarge) => {
                show(Step::Skipped(&error));
                continue;
            }
            read => read?,
        };
        // Recorded times go missing and step backwards.
        now_ms = now_ms.max(time_ms);
        if let Some(now_ms) = now_ms {
            session = session.0.recorded_at(now_ms).into();
        }
        let is_reply = parsed.iter().any(|it| it.role == Role::Assistant);
        if is_reply && !is_empty {
            prepare(&session, housekeeper, check, &mut show).await?;
        }
        session.append_with(items, Append { dialect, replayed: true, ..Append::default() }).await?;
        is_empty = false;
        if is_reply
            && parsed.iter().all(|it| it.calls.is_empty())
            && let Some(flushed) = housekeeper.after_reply(&session, check).await?
        {
            show(Step::Flushed(&flushed));
        }
    }
    if is_empty {
        return Err(Error::bad_request(format!("{} holds no message", transcript.display())));
    }
    prepare(&session, housekeeper, check, &mut show).await?;
    session.row().await
}

async fn prepare(
    session: &AsyncSession,
    housekeeper: &Housekeeper,
    check: &Check,
    show: &mut impl FnMut(Step<'_>),
) -> Result<()> {
    match housekeeper.before_model_call(session, check).await {
        Err(error) if error.code() == ErrorCode::ContextOverflow => show(Step::Overflowed(&error)),
        prepared => show(Step::Prepared(&prepared?)),
    }
    Ok(())
}
