//! A model that answers as a test tells it to.

use std::sync::{Arc, Mutex};

use tokio::sync::Notify;
use turnstore::housekeeping::{BoxFuture, ChatMessage, Model, ModelReply, ModelRequest};
use turnstore::{Error, ErrorCode, Result};

/// `None` never answers.
type Answer = dyn Fn(&ModelRequest) -> Option<Result<ModelReply>> + Send + Sync;

pub struct Scripted {
    name: &'static str,
    window: Option<u64>,
    answer: Box<Answer>,
    requests: Mutex<Vec<ModelRequest>>,
    pub called: Notify,
}

impl Scripted {
    pub fn new(
        name: &'static str,
        window: Option<u64>,
        answer: impl Fn(&ModelRequest) -> Option<Result<ModelReply>> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            name,
            window,
            answer: Box::new(answer),
            requests: Mutex::default(),
            called: Notify::new(),
        })
    }

    pub fn saying(name: &'static str, text: &'static str) -> Arc<Self> {
        Self::new(name, None, move |_| Some(Ok(ModelReply::new(text, Vec::new()))))
    }

    pub fn failing(name: &'static str) -> Arc<Self> {
        Self::new(name, None, |_| Some(Err(Error::new(ErrorCode::ModelFailed, "it is down"))))
    }

    pub fn requests(&self) -> Vec<ModelRequest> {
        self.requests.lock().unwrap().clone()
    }
}

impl Model for Scripted {
    fn name(&self) -> &str {
        self.name
    }

    fn window(&self) -> Option<u64> {
        self.window
    }

    fn complete<'a>(&'a self, request: &'a ModelRequest) -> BoxFuture<'a, Result<ModelReply>> {
        self.requests.lock().unwrap().push(request.clone());
        self.called.notify_one();
        Box::pin(async move {
            match (self.answer)(request) {
                Some(reply) => reply,
                None => std::future::pending().await,
            }
        })
    }
}

/// All the text of a request.
pub fn said(request: &ModelRequest) -> String {
    let text = |message: &ChatMessage| match message {
        ChatMessage::System(text)
        | ChatMessage::User(text)
        | ChatMessage::Assistant { text, .. }
        | ChatMessage::ToolResult { text, .. } => text.clone(),
    };
    request.messages.iter().map(text).collect::<Vec<_>>().join("\n")
}
