//! Tests that forge a log with the crate's own codec.
