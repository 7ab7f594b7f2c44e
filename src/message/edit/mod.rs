//! Changed copies of stored messages, for views.

mod results;
mod sendable;
mod to_pi;

pub(crate) use results::{keep_results, replace_results};
pub(crate) use sendable::sendable;
pub(crate) use to_pi::to_pi;

pub(crate) use super::json::well_formed;
