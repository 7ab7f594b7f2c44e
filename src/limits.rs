//! The limits on input. They are the same for writers and readers, and input past one is refused
//! before any work is done on it.

/// The most bytes of JSON in one message, and of text in one summary or note.
pub const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// The most bytes in one request.
pub const MAX_REQUEST_BYTES: usize = 64 << 20;

/// The most messages in one request. Any other field of a JSON request may hold as many keys and
/// values, and the request as many fields.
pub const MAX_REQUEST_MESSAGES: usize = 100_000;

/// The most content blocks and tool calls in all the messages of one request.
pub const MAX_REQUEST_BLOCKS: usize = 300_000;

/// The deepest nesting of arrays and objects in a message.
pub const MAX_JSON_DEPTH: usize = 128;

/// The most bytes in a session key.
pub const MAX_SESSION_KEY_BYTES: usize = 512;
