//! The session that a command is for, and the terms on which it runs.

use std::sync::Arc;

use crate::ids::{Revision, SessionKey};
use crate::store::storage::hold::{Claim, Guarded};

#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub key: SessionKey,
    /// The conversation must not have changed since this revision.
    pub expected: Option<Revision>,
    /// The idempotency key.
    pub request: Option<Arc<[u8]>>,
    /// The time that it is taken to be, while a recording is replayed.
    pub recorded_ms: Option<i64>,
}

impl Target {
    pub(crate) fn new(key: SessionKey) -> Self {
        Self { key, expected: None, request: None, recorded_ms: None }
    }

    pub(super) fn claim(&self, guarded: Option<Guarded>) -> Claim<'_> {
        Claim { sessions: std::slice::from_ref(&self.key), guarded }
    }

    /// With no expected revision and no idempotency key.
    pub(crate) fn unguarded(&self) -> Self {
        Self { recorded_ms: self.recorded_ms, ..Self::new(self.key.clone()) }
    }
}
