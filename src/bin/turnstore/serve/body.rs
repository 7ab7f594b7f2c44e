//! Reading requests, in bounded memory however many arrive at once.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use futures_util::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};
use turnstore::ErrorCode;
use turnstore::limits::MAX_REQUEST_BYTES;

use super::answer::Refusal;

/// Any connection may hold this much, so ordinary requests never wait behind large ones.
pub const SMALL_BYTES: usize = 256 << 10;

/// Larger requests share this much.
const SHARED_BYTES: usize = 4 * MAX_REQUEST_BYTES;

/// For a whole body, so that a trickle cannot hold its share for ever.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Bodies(Arc<Semaphore>);

/// A request, which gives back its share of memory when it is dropped.
pub struct Received {
    bytes: Vec<u8>,
    share: Option<OwnedSemaphorePermit>,
}

impl Received {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

fn within_limit(bytes: u64) -> Result<usize, Refusal> {
    usize::try_from(bytes).ok().filter(|bytes| *bytes <= MAX_REQUEST_BYTES).ok_or_else(|| {
        let cause = format!("it is longer than the limit of {MAX_REQUEST_BYTES} bytes");
        Refusal::new(ErrorCode::TooLarge, format!("the request: {cause}"))
    })
}

fn incomplete(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(ErrorCode::BadRequest, format!("the request: it did not arrive whole: {cause}"))
}

impl Bodies {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(SHARED_BYTES)))
    }

    pub async fn read(&self, body: Body) -> Result<Received, Refusal> {
        let most = body.size_hint().exact().map_or(Ok(MAX_REQUEST_BYTES), within_limit)?;
        let mut received = Received { bytes: Vec::new(), share: None };
        let (mut chunks, mut deadline) = (body.into_data_stream(), Instant::now() + PATIENCE);
        let late = |_| incomplete(format_args!("{} seconds have passed", PATIENCE.as_secs()));
        while let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(late)? {
            let chunk = chunk.map_err(incomplete)?;
            let length = within_limit((received.bytes.len() + chunk.len()) as u64)?;
            if length > SMALL_BYTES && received.share.is_none() {
                // All at once: requests that each held a part could wait for each other for ever.
                received.share = self.0.clone().acquire_many_owned(most as u32).await.ok();
                received.bytes.reserve_exact(most.saturating_sub(received.bytes.len()));
                deadline = Instant::now() + PATIENCE;
            }
            received.bytes.extend_from_slice(&chunk);
        }
        Ok(received)
    }
}
