//! `turnstore serve`, and `--server`. Each test starts its own server on 127.0.0.1.

mod events;
mod guards;
mod health;
pub mod http;
mod lifecycle;
mod limits;
mod metrics;
mod remote;
mod requests;
pub mod server;
