//! Recognising a request that is sent again under its idempotency key.

use serde_json::Value;

use super::live::Live;
use super::stored::Stored;
use crate::error::{Error, ErrorCode, Result};
use crate::event::{Event, RequestMark};
use crate::ids::SessionId;
use crate::projection::events;
use crate::view::Content;

/// What makes two requests the same.
pub(crate) struct Identity<'a> {
    /// The operation and its arguments. It is digested, so it must hold no content, and it is
    /// part of the format: a retry may come after an upgrade.
    pub shape: Value,
    /// The request's content, in the order of the commit's parts. It is compared with the parts
    /// themselves, so that an erasure leaves nothing against which to test a guess.
    pub given: Vec<Option<&'a str>>,
}

impl<'a> Identity<'a> {
    pub(crate) fn new(shape: Value, given: impl IntoIterator<Item = &'a str>) -> Self {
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

fn conflict(first: &Event) -> Error {
    let message = match first.common.revision.0 {
        0 => format!("the key was used for another request, at event {}", first.sequence),
        revision => format!("the key was used for another request, at revision {revision}"),
    };
    Error::new(ErrorCode::KeyConflict, message)
}

/// The first event of an earlier request with this key and shape.
pub(super) fn first_event(
    live: &Live,
    session: SessionId,
    mark: RequestMark,
) -> Result<Option<Event>> {
    let Some(location) = live.catalog()?.request(session, &mark.key)? else { return Ok(None) };
    live.end()?;
    let first = live.decode(&live.segments.frame(location)?.0)?;
    if first.common.request == Some(mark) { Ok(Some(first)) } else { Err(conflict(&first)) }
}

/// The events of an earlier request with this key, which must have been the same request.
pub(super) fn earlier_commit(
    live: &Live,
    stored: &Stored<'_>,
    mark: RequestMark,
    identity: &Identity<'_>,
) -> Result<Option<Vec<Event>>> {
    if stored.state.revision.0 == 0 {
        return Ok(None);
    }
    let Some(first) = first_event(live, stored.state.id, mark)? else { return Ok(None) };
    let (mut commit, mut given) = (Vec::new(), identity.given.iter());
    for event in events(stored, first.common.revision, stored.state.revision) {
        let event = event?;
        let mut parts = stored.content(event.common.revision)?.into_iter().zip(&mut given);
        if parts.any(|(part, given)| part.zip(*given).is_some_and(|(part, given)| part != given)) {
            return Err(conflict(&first));
        }
        let is_last = event.ends_commit;
        commit.push(event);
        if is_last {
            break;
        }
    }
    Ok(Some(commit))
}
