//! The limits on input. They are the same for writers and readers, and input past one is refused
//! before any work is done on it.

/// The most bytes of JSON in one message, and of text in one summary or note.
pub const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// The most bytes in one request.
pub const MAX_REQUEST_BYTES: usize = 64 << 20;

/// The most messages in one request. The same number limits the fields of a JSON request, and the
/// keys and values inside any one of its other fields.
pub const MAX_REQUEST_MESSAGES: usize = 100_000;

/// The most content blocks and tool calls in all the messages of one request.
pub const MAX_REQUEST_BLOCKS: usize = 300_000;

/// The deepest nesting of arrays and objects in a message.
pub const MAX_JSON_DEPTH: usize = 128;

/// The most bytes in a session key.
pub const MAX_SESSION_KEY_BYTES: usize = 512;

/// The most bytes in a session's title.
pub const MAX_TITLE_BYTES: usize = 4096;

/// The most bytes in the name of an owner.
pub const MAX_OWNER_BYTES: usize = 256;

/// The most labels that one session can have.
pub const MAX_LABELS: usize = 32;

/// The most bytes in a label's name, and in its value.
pub const MAX_LABEL_BYTES: usize = 256;

/// The most bytes in the name of a model.
pub const MAX_MODEL_BYTES: usize = 256;

/// The most bytes in the query of a recall.
pub const MAX_QUERY_BYTES: usize = 64 << 10;

/// The largest `max_tokens` that a recall, or a request for the notes for a system prompt, can
/// have.
pub const MAX_RECALL_TOKENS: u64 = 10_000_000;

/// The most usage totals that a session keeps, each for one purpose and model. The usage of any
/// further model is totalled without its name.
pub(crate) const MAX_USAGE_TOTALS: usize = 256;
