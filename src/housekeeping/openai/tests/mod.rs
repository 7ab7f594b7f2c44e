//! The client against a scripted server on loopback.

#[path = "../../../../tests/api/support/chat_server.rs"]
mod chat_server;
mod configured;
mod privacy;
mod reasoning;
mod replies;
mod retries;
mod streams;

use serde_json::{Value, json};

use self::chat_server::{ChatServer, Response};
use super::OpenAiModel;
use crate::housekeeping::{ChatMessage, Model, ModelReply, ModelRequest};
use crate::{ErrorCode, Result, ToolCall};

fn serve(script: impl IntoIterator<Item = Response>) -> (ChatServer, OpenAiModel) {
    let server = ChatServer::start(script);
    let model = OpenAiModel::new("local/org/tiny:1b", &server.base_url()).unwrap();
    (server, model)
}

fn hello() -> ModelRequest {
    ModelRequest::new(vec![ChatMessage::User("hello".into())])
}

async fn reply_to(response: Response) -> Result<ModelReply> {
    let (_server, model) = serve([response]);
    model.complete(&hello()).await
}

/// Checks that the call failed with a message that names the model and `cause`, and returns it.
#[track_caller]
fn assert_fails(result: Result<ModelReply>, cause: &str) -> String {
    let error = result.unwrap_err();
    assert_eq!(error.code(), ErrorCode::ModelFailed);
    let message = error.to_string();
    assert!(message.starts_with("model local/") && message.contains(cause), "{message}");
    message
}
