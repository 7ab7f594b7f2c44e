//! How a stored value is written as bytes, and read again.

use bincode::Options;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// Little-endian with variable-length integers.
fn bincode() -> impl Options {
    bincode::DefaultOptions::new()
}

pub(crate) fn to_bytes(value: &impl Serialize) -> Result<Vec<u8>> {
    bincode()
        .serialize(value)
        .map_err(|cause| Error::bad_request(format!("cannot encode: {cause}")))
}

/// Decoding from a slice bounds every length by the slice's own.
pub(crate) fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    bincode().with_limit(bytes.len() as u64).deserialize(bytes).ok()
}
