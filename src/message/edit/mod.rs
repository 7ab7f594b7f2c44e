//! Changed copies of stored messages, for views.

mod arguments;
mod results;
mod to_pi;
mod told;

pub(crate) use arguments::shrink_arguments;
pub(super) use results::results;
pub(crate) use results::{input_of, replace_input, replace_pi_content, replace_results};
pub(crate) use to_pi::to_pi;
pub(crate) use told::told;

pub(crate) use super::json::well_formed;
