//! The library, through its public interface.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod appending;
mod audit;
mod branches;
mod caching;
mod carrying;
mod compacting;
mod due;
mod durability;
mod flushing;
mod housekeeping;
mod interop;
mod laws;
mod making_room;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod product;
mod providers;
mod real_sessions;
mod recall;
mod recovery;
mod repair;
mod settings;
mod stepping;
mod summarising;
mod support;
mod usage;
