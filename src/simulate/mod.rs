//! Feeding a recorded transcript through the housekeeper, as a runtime would.

use std::path::Path;

use crate::error::{Error, ErrorCode, Result};
use crate::housekeeping::{Flushed, Housekeeper, Prepared};
use crate::interop::recording::{self, Recorded};
use crate::message::{self, Role};
use crate::policy::append::Append;
use crate::policy::check::Check;
use crate::store::AsyncSession;
use crate::view::row::Row;

/// Something that happened during a replay.
#[derive(Debug)]
#[non_exhaustive]
pub enum Step<'a> {
    /// A model call was prepared, perhaps with a flush and a compaction.
    Prepared(&'a Prepared),
    /// A flush ran after a reply.
    Flushed(&'a Flushed),
    /// No context would fit. A runtime could not have made this call; the replay goes on.
    Overflowed(&'a Error),
    /// A line of the file could not be used. The error names it.
    Skipped(&'a Error),
}

/// Appends the messages of a transcript of pi, OpenClaw, Claude Code or Codex to `session` at their
/// recorded times, with the housekeeper's calls around each reply, and ends with the check that
/// precedes a model call.
///
/// Recorded usage and compactions are ignored, since they belong to another window.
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
