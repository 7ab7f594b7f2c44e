//! The name by which a caller knows a session.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::numbers::SessionId;
use crate::error::{Error, ErrorCode, Result};
use crate::limits::MAX_SESSION_KEY_BYTES;

/// The name that you give a session: any text of 1 to 512 bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct SessionKey(Arc<str>);

impl SessionKey {
    /// Makes a key from text. It fails with [`ErrorCode::BadRequest`] if the text is empty, and
    /// with [`ErrorCode::TooLarge`] if it has more than 512 bytes.
    pub fn new(key: &str) -> Result<Self> {
        match key.len() {
            0 => Err(Error::bad_request("the session key is empty")),
            1..=MAX_SESSION_KEY_BYTES => Ok(Self(key.into())),
            bytes => Err(Error::new(
                ErrorCode::TooLarge,
                format!("the session key has {bytes} bytes; the limit is {MAX_SESSION_KEY_BYTES}"),
            )),
        }
    }

    /// Names a session whose key was lost to damage.
    pub(crate) fn lost(id: SessionId) -> Self {
        Self(format!("lost-session-{id}").into())
    }

    /// The key as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for SessionKey {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SessionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl TryFrom<String> for SessionKey {
    type Error = Error;

    fn try_from(key: String) -> Result<Self> {
        Self::new(&key)
    }
}

impl From<SessionKey> for String {
    fn from(key: SessionKey) -> Self {
        key.as_str().to_owned()
    }
}
