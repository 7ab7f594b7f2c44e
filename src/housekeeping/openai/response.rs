//! Reads an HTTP response, whole or streamed, within a bound on its size.

use reqwest::Response;
use reqwest::header::{CONTENT_TYPE, HeaderName};

use super::events::Events;
use super::failure::{Failure, Remedy};
use super::reply::Draft;
use crate::housekeeping::ModelReply;
use crate::limits::MAX_MESSAGE_BYTES;

/// Only the start of an error is quoted, but its JSON must be whole to be parsed.
const MAX_ERROR_BYTES: usize = 64 << 10;

pub(super) type OnText<'a> = &'a mut (dyn FnMut(&str) + Send);

pub(super) async fn read(response: Response, on_text: OnText<'_>) -> Result<ModelReply, Failure> {
    let status = response.status();
    if !status.is_success() {
        return Err(read_error(response).await);
    }
    // The type decides, not the request: some servers answer whole when asked to stream.
    let content_type = header(&response, CONTENT_TYPE).unwrap_or_default().to_ascii_lowercase();
    let body = Body { response, read_bytes: 0 };
    let reply = if content_type.starts_with("text/event-stream") {
        // The caller may have shown some of the text already.
        read_stream(body, on_text).await.map_err(|cause| Failure { remedy: Remedy::None, ..cause })
    } else {
        read_whole(body, on_text).await
    };
    reply.map_err(|failure| Failure {
        cause: format!("HTTP {}, but {}", status.as_u16(), failure.cause),
        ..failure
    })
}

async fn read_error(mut response: Response) -> Failure {
    let mut bytes = Vec::new();
    // The status is the news, so a body that breaks off is quoted as far as it came.
    while let Ok(Some(chunk)) = response.chunk().await {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_ERROR_BYTES {
            break;
        }
    }
    let body = String::from_utf8_lossy(&bytes);
    Failure::of_status(response.status(), response.headers(), &body)
}

async fn read_whole(mut body: Body, on_text: OnText<'_>) -> Result<ModelReply, Failure> {
    let mut bytes = Vec::new();
    while let Some(chunk) = body.next().await? {
        bytes.extend_from_slice(chunk.as_ref());
    }
    let reply = Draft::whole(&String::from_utf8_lossy(&bytes))?;
    if !reply.text.is_empty() {
        on_text(&reply.text);
    }
    Ok(reply)
}

async fn read_stream(mut body: Body, on_text: OnText<'_>) -> Result<ModelReply, Failure> {
    let (mut events, mut draft) = (Events::default(), Draft::default());
    while let Some(chunk) = body.next().await? {
        for data in events.push(chunk.as_ref()) {
            if data.trim() == "[DONE]" {
                return draft.finish();
            }
            let text = draft.add(&data)?;
            if !text.is_empty() {
                on_text(text);
            }
        }
    }
    // Not every server sends `[DONE]`; a finish reason shows as well that nothing is missing.
    if draft.has_ended() { draft.finish() } else { Err(Failure::new("the stream ended early")) }
}

fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

struct Body {
    response: Response,
    read_bytes: usize,
}

impl Body {
    async fn next(&mut self) -> Result<Option<impl AsRef<[u8]> + use<>>, Failure> {
        let Some(chunk) = self.response.chunk().await? else { return Ok(None) };
        self.read_bytes += chunk.len();
        if self.read_bytes > MAX_MESSAGE_BYTES {
            return Err(Failure::new(format!("the reply is over {MAX_MESSAGE_BYTES} bytes")));
        }
        Ok(Some(chunk))
    }
}
