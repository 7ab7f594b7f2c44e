//! Reading a message's role, and refusing one that its dialect does not have.

use std::borrow::Cow;

use crate::error::{Error, Result};
use crate::message::clip;
use crate::message::json::Node;

pub(super) fn role_of(message: Node<'_>) -> Result<Cow<'_, str>> {
    let role = message.get("role");
    if !role.is_string() {
        return Err(Error::bad_request("a message must have a `role` that is a string"));
    }
    Ok(role.text())
}

pub(super) fn unknown_role(role: &str, known: &str) -> Error {
    Error::bad_request(format!(
        "the role {:?} is not one of this dialect's: {known}",
        clip(role, 16)
    ))
}
