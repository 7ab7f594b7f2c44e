//! What a caller can say about the messages that it appends.

use crate::ids::FlushId;
use crate::message::Dialect;
use crate::silence::Expects;

/// How messages are appended. The default is public messages in the pi shape.
#[derive(Clone, Debug, Default)]
pub struct Append {
    pub(crate) dialect: Dialect,
    pub(crate) expects: Option<Expects>,
    pub(crate) background: bool,
    pub(crate) usage_tokens: Option<u64>,
    pub(crate) usage: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) tokens: Option<Vec<u64>>,
    pub(crate) flush: Option<FlushId>,
    /// The usage inside the messages was reported for another context.
    pub(crate) replayed: bool,
}

impl Append {
    setters! {
        /// The shape of the messages.
        dialect: Dialect,
        /// What the turn that they start expects of its final reply.
        expects: Expects,
        /// The user sees nothing of the turn that they start but a visible final reply.
        background: bool,
        /// The provider's report (input, cache reads, cache writes and output) for the last
        /// assistant message, when the message does not carry it.
        usage_tokens: u64,
        /// The same as the JSON of the provider's usage object, in any provider's spelling. It
        /// takes the place of `usage_tokens`, and tells more: what went into reasoning, and whether
        /// the counts are sums over several calls.
        usage: into String,
        /// The model that the usage is totalled under, in place of any that the message names.
        model: into String,
        /// Your own token count for each message, in place of the estimate.
        tokens: Vec<u64>,
        /// Append them privately, to this open flush.
        flush: FlushId,
    }
}
