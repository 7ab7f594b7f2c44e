//! The bearer tokens, for the server and its clients. They are never arguments, which every user
//! of a machine can see.

use crate::failure::{Failure, Outcome};

pub const RUNTIME: &str = "TURNSTORE_TOKEN";
pub const ADMIN: &str = "TURNSTORE_ADMIN_TOKEN";

/// The token in `variable`, without the line ending that a file of secrets leaves on it.
pub fn read(variable: &str) -> Outcome<Option<String>> {
    let Some(value) = std::env::var_os(variable) else { return Ok(None) };
    match value.to_string_lossy().trim() {
        // Taking this as "no token" would open the server whenever a secret failed to load.
        "" => Err(Failure::Usage(format!("{variable} is empty: set it to a token, or unset it"))),
        token if token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Some(token.to_owned())),
        _ => Err(Failure::Usage(format!("{variable} must be printable ASCII, with no spaces"))),
    }
}
