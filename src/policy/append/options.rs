//! What a caller can say about the messages that it appends.

use crate::ids::FlushId;
use crate::message::Dialect;
use crate::silence::Expects;

/// The options for appending messages. By default they are in the pi dialect, and are added to the
/// conversation and not to a flush.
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
        /// The shape of the messages' JSON. The default is [`Dialect::Pi`].
        dialect: Dialect,
        /// What the turn that these messages start expects of its final reply. The default is
        /// [`Expects::Required`], or [`Expects::Optional`] for a background turn.
        expects: Expects,
        /// Whether these messages start a background turn, such as a heartbeat. The user sees
        /// nothing of such a turn, except a final reply that has visible text. The default is
        /// false.
        background: bool,
        /// The total tokens that the provider reported for the last assistant message: input, cache
        /// reads, cache writes and output. Give this if the message does not carry its own usage.
        usage_tokens: u64,
        /// The provider's usage object for the last assistant message, as JSON in any provider's
        /// spelling. It takes the place of [`Append::usage_tokens`], and tells more: what went into
        /// reasoning, and whether the counts are sums over several calls.
        usage: into String,
        /// The model that the usage is totalled under. By default it is the one that the message
        /// names.
        model: into String,
        /// Your own token counts, one for each message, in place of the built-in estimate.
        tokens: Vec<u64>,
        /// Appends the messages to this open flush. They are then private, and never appear in the
        /// transcript or the context.
        flush: FlushId,
    }
}
