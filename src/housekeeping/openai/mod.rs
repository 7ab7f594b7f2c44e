//! A client for OpenAI-compatible chat endpoints: Ollama, llama.cpp, vLLM and OpenAI itself.
//!
//! It calls the one URL that it is given. It follows no redirect and has no fallback model, so
//! neither the key nor the conversation can end up anywhere else.

mod configured;
mod endpoint;
mod events;
mod failure;
mod reasoning;
mod reply;
mod request;
mod response;
mod secrets;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use self::endpoint::Endpoint;
use self::failure::{Failure, Remedy};
use self::request::Options;
use self::response::OnText;
use super::{BoxFuture, Model, ModelReply, ModelRequest};
use crate::error::{Error, ErrorCode, Result};

/// Long enough for a local server to load a model and read a full window on a CPU.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_RETRIES: u32 = 2;

/// A [`Model`] behind an OpenAI-compatible `/chat/completions` endpoint.
///
/// A failed call is an [`ErrorCode::ModelFailed`] that names the model, the status and what the
/// server said. Neither errors nor `Debug` show the key, a header's value, or the URL's credentials
/// or query. Calls need a tokio runtime with I/O and time enabled.
///
/// ```
/// use turnstore::housekeeping::{Model, openai::OpenAiModel};
///
/// let model = OpenAiModel::new("ollama/qwen3:8b", "http://localhost:11434/v1")?.with_window(32_768);
/// assert_eq!(model.window(), Some(32_768));
/// # Ok::<(), turnstore::Error>(())
/// ```
pub struct OpenAiModel {
    name: String,
    id: String,
    endpoint: Endpoint,
    window: Option<u64>,
    calls_tools: bool,
    timeout: Duration,
    retries: u32,
    /// Set once the server has refused `max_tokens`, so that only one call pays for finding out.
    limit_renamed: AtomicBool,
    /// What its settings left open. An error repeats it, since it is a likely cause.
    doubts: Vec<String>,
}

impl OpenAiModel {
    /// Makes a client for the model `name`, which has the form `provider/model`. The part after the
    /// first slash is the model id that is sent. Requests go to `base_url`, with
    /// `/chat/completions` added to its path.
    ///
    /// The environment's proxy variables apply, unless the URL is on this machine. A malformed name
    /// or URL is an [`ErrorCode::BadSettings`].
    pub fn new(name: &str, base_url: &str) -> Result<Self> {
        let bad = |cause| Error::new(ErrorCode::BadSettings, format!("model {name:?}: {cause}"));
        let (_, id) = name
            .split_once('/')
            .filter(|(provider, id)| !provider.is_empty() && !id.is_empty())
            .ok_or_else(
                || bad("the name must be provider/model, such as ollama/qwen3:8b".into()),
            )?;
        Ok(Self {
            name: name.into(),
            id: id.into(),
            endpoint: Endpoint::new(base_url).map_err(bad)?,
            window: None,
            calls_tools: true,
            timeout: DEFAULT_TIMEOUT,
            retries: DEFAULT_RETRIES,
            limit_renamed: AtomicBool::new(false),
            doubts: Vec::new(),
        })
    }

    /// Sends `key` as a bearer token, in place of any credentials in the URL. Space around it is
    /// dropped, and a blank key is no key.
    #[must_use]
    pub fn with_api_key(mut self, key: &str) -> Self {
        self.endpoint.set_key(key);
        self
    }

    /// Sets the model's context window, in tokens. Without this, the session's window is assumed.
    #[must_use]
    pub fn with_window(self, tokens: u64) -> Self {
        Self { window: Some(tokens), ..self }
    }

    /// Says that the model cannot call tools. A flush then takes the text of its reply as the note.
    #[must_use]
    pub fn without_tools(self) -> Self {
        Self { calls_tools: false, ..self }
    }

    /// Sets the time limit for each attempt, up to the last byte of its reply. The default is 5
    /// minutes. An attempt that runs out of time is not retried, since the server may still be
    /// working on it.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets how often a call is tried again after a 408, a 429, a 5xx or a failed connection, but
    /// never when the quota or the balance is used up. The default is 2. The wait is the server's
    /// `retry-after-ms` or `Retry-After`, or else doubles from half a second. It is at most 30
    /// seconds: if the server asks for more, the call fails at once.
    #[must_use]
    pub fn with_retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    /// Makes one call like [`Model::complete`], and hands its text to `on_text` as it arrives.
    ///
    /// The pieces add up to the reply's text. A stream that ends early is an error, and is not
    /// retried, so `on_text` never gets the same text twice.
    pub async fn stream(
        &self,
        request: &ModelRequest,
        mut on_text: impl FnMut(&str) + Send,
    ) -> Result<ModelReply> {
        self.call(request, true, &mut on_text).await
    }

    async fn call(
        &self,
        request: &ModelRequest,
        stream: bool,
        on_text: OnText<'_>,
    ) -> Result<ModelReply> {
        let (mut retried, mut options) = (0, Options { stream, ..Options::default() });
        loop {
            options.limit_renamed = self.limit_renamed.load(Ordering::Relaxed);
            let body = request::body(&self.id, request, &options);
            let failure = match self.attempt(body.clone(), on_text).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            match failure.remedy {
                Remedy::RenameLimit if !options.limit_renamed => {
                    self.limit_renamed.store(true, Ordering::Relaxed);
                }
                Remedy::MendReasoning => {
                    options.heed(&failure.quote);
                    if request::body(&self.id, request, &options) == body {
                        return Err(self.error(&failure, retried));
                    }
                }
                Remedy::Retry(asked) if retried < self.retries => {
                    tokio::time::sleep(asked.unwrap_or_else(|| failure::backoff(retried))).await;
                    retried += 1;
                }
                _ => return Err(self.error(&failure, retried)),
            }
        }
    }

    async fn attempt(&self, body: String, on_text: OnText<'_>) -> Result<ModelReply, Failure> {
        let exchange = async { response::read(self.endpoint.post(body).await?, on_text).await };
        tokio::time::timeout(self.timeout, exchange)
            .await
            .unwrap_or_else(|_| Err(Failure::new(format!("timed out after {:?}", self.timeout))))
    }

    /// The only way from a [`Failure`] to an [`Error`], so no outside text can miss being cleaned.
    fn error(&self, failure: &Failure, retried: u32) -> Error {
        let mut message = format!("model {} at {} failed", self.name, self.endpoint);
        if retried > 0 {
            message += &format!(" after {} attempts", u64::from(retried) + 1);
        }
        message += &format!(": {}", failure.cause);
        let quote = self.endpoint.secrets().quote(&failure.quote);
        if !quote.is_empty() {
            message += &format!(": {quote}");
        }
        message.extend(self.doubts.iter().map(|doubt| format!(" ({doubt})")));
        Error::new(ErrorCode::ModelFailed, message)
    }
}

impl Model for OpenAiModel {
    fn name(&self) -> &str {
        &self.name
    }

    fn window(&self) -> Option<u64> {
        self.window
    }

    fn calls_tools(&self) -> bool {
        self.calls_tools
    }

    fn complete<'a>(&'a self, request: &'a ModelRequest) -> BoxFuture<'a, Result<ModelReply>> {
        Box::pin(async move { self.call(request, false, &mut |_| {}).await })
    }
}

impl fmt::Debug for OpenAiModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenAiModel")
            .field("name", &self.name)
            .field("endpoint", &format_args!("{}", self.endpoint))
            .field("window", &self.window)
            .field("timeout", &self.timeout)
            .field("retries", &self.retries)
            .finish_non_exhaustive()
    }
}
