//! The `NO_REPLY` contract: how a model says that it has nothing for the user.
//!
//! | an assistant's text | [`Disposition`] | the user sees |
//! |---|---|---|
//! | `NO_REPLY`, with any blanks around it | silent | nothing |
//! | `NO_REPLY`, a line feed, and more | visible | what follows that line |
//! | blank | empty | nothing |
//! | anything else | visible | all of it |
//!
//! The store applies this when a message is appended. To show a reply while it is still arriving,
//! pass its chunks through a [`StreamFilter`], or wrap its async stream in a [`VisibleStream`].
//!
//! ```
//! use turnstore::silence::StreamFilter;
//!
//! let mut filter = StreamFilter::default();
//! let mut seen = String::new();
//! for chunk in ["NO_RE", "PLY\nThe build", " is green."] {
//!     seen += &filter.push(chunk);
//! }
//! seen += &filter.finish();
//! assert_eq!(seen, "The build is green.");
//! ```

mod filter;
mod stream;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use filter::StreamFilter;
pub use stream::{TryVisibleStream, VisibleStream};

/// The reply with which a model says that it has nothing for the user.
pub const NO_REPLY: &str = "NO_REPLY";

const CONTROL_LINE: &str = "NO_REPLY\n";

/// Whether an assistant message has anything for the user, and if not, why. It is decided once,
/// when the message is appended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Disposition {
    /// The message has text for the user.
    Visible,
    /// The model chose to say nothing, by replying `NO_REPLY`.
    Silent,
    /// The message has no text, though it may have tool calls.
    Empty,
    /// The provider reported an error, an abort or a refusal.
    Failed,
}

/// What a turn expects of its final reply. An append reports `missing_reply` if the reply falls
/// short of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Expects {
    /// No reply is needed, as in a heartbeat, a flush or a background turn.
    Optional,
    /// A user is waiting. A silent reply counts as an answer, but an empty or failed one does not.
    #[default]
    Required,
    /// A program, such as a parent agent, needs an answer. Only a reply with visible text counts.
    Result,
}

impl Expects {
    /// Whether a final reply with this disposition leaves the turn without its answer.
    pub(crate) fn is_missed_by(self, reply: Disposition) -> bool {
        match reply {
            Disposition::Visible => false,
            Disposition::Silent => self == Self::Result,
            Disposition::Empty | Disposition::Failed => self != Self::Optional,
        }
    }
}

/// Which part of an assistant's text the user sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Shown {
    All,
    AfterControlLine,
    Nothing,
}

impl Shown {
    /// Never panics, whatever `text` is.
    pub(crate) fn of(self, text: &str) -> &str {
        match self {
            Self::All => text,
            Self::AfterControlLine => text.strip_prefix(CONTROL_LINE).unwrap_or(text),
            Self::Nothing => "",
        }
    }
}

/// Classifies an assistant's text. A failed message still shows what the user would have seen of it.
pub(crate) fn classify(text: &str, failed: bool) -> (Disposition, Shown) {
    let shown = shown(text);
    let disposition = match shown {
        _ if failed => Disposition::Failed,
        Shown::All | Shown::AfterControlLine => Disposition::Visible,
        Shown::Nothing if text.contains(NO_REPLY) => Disposition::Silent,
        Shown::Nothing => Disposition::Empty,
    };
    (disposition, shown)
}

fn shown(text: &str) -> Shown {
    match text.trim_matches(is_space) {
        "" | NO_REPLY => Shown::Nothing,
        _ if text.starts_with(CONTROL_LINE) => Shown::AfterControlLine,
        _ => Shown::All,
    }
}

/// What JavaScript's `trim` removes, so that runtimes in both languages agree.
fn is_space(character: char) -> bool {
    character == '\u{feff}' || (character.is_whitespace() && character != '\u{85}')
}
