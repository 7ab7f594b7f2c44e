//! The hash that is taken of content, and that chains events.

/// A BLAKE3 hash.
pub(crate) type Hash = [u8; 32];
