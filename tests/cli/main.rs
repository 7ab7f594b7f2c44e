//! The `turnstore` command, run as users run it.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod audit;
mod durability;
mod golden;
mod interop;
mod postgres;
mod product;
mod recall;
mod recovery;
mod serve;
mod support;
mod views;
