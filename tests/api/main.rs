//! The library, through its public interface.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod audit;
mod durability;
mod interop;
mod recovery;
mod support;
