//! Reading provider JSON and counting tokens.

pub(crate) mod build;
mod data;
mod dense;
mod dialect;
pub(crate) mod edit;
mod exchange;
pub(crate) mod form;
pub(crate) mod json;
mod langchain;
pub(crate) mod neutral;
mod parsed;
mod pi_shape;
mod read;
mod response;
#[cfg(test)]
mod tests;
mod tokens;
mod usage;

pub(crate) use dense::extra_tokens;
pub use dialect::Dialect;
pub use parsed::ToolCall;
pub(crate) use parsed::{Parsed, Role, Shell, ToolResult};
pub(crate) use read::{parse, parse_call, parse_new};
#[cfg(feature = "openai")]
pub(crate) use response::Incomplete;
pub(crate) use response::{Response, without_thinking};
pub(crate) use tokens::{clip, estimate, fair_share};
pub(crate) use usage::{Spent, Tokens, Usage};
