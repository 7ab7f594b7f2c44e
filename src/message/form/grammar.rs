//! A dialect's rules for a list of messages, and for the ids of its calls.

use std::borrow::Cow;

/// A dialect's rules for a list of messages. In all of them, a call is answered straight after the
/// response that makes it, and a result needs its call.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Grammar {
    /// Neighbouring assistant messages are one response.
    pub joins_replies: bool,
    /// Between two responses, all results stand before all other input.
    pub results_lead: bool,
    /// The list starts with a user's message.
    pub opens_with_user: bool,
    pub systems: Systems,
    /// Signed thinking holds only behind the messages that it was made behind.
    pub binds_thinking: bool,
    /// While a tool that the provider runs has no result, the user may send only results.
    pub input_ends_hosted_calls: bool,
    /// Some servers want the user and the assistant to take turns.
    pub may_want_alternation: bool,
    pub call_ids: Option<CallIds>,
    /// Where the dialect's own ids are left alone, what is asked of those from another dialect.
    pub foreign_call_ids: Option<CallIds>,
}

/// Where a system message may stand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Systems {
    #[default]
    Anywhere,
    /// It follows a user's input, and only a response follows it.
    AfterInput,
    /// Before all other messages. A later one becomes a user's.
    First,
    /// Each becomes a user's message.
    Nowhere,
}

impl Grammar {
    pub(crate) fn system_ends_input(self) -> bool {
        self.systems == Systems::AfterInput
    }
}

/// Whether it may be in any provider's id of a call, or name of a tool.
pub(crate) fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// What is asked of the ids of calls. They are never empty, nor repeated within a message.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CallIds {
    /// Nor are they repeated within the list.
    pub are_unique: bool,
    /// They have only ASCII letters, digits, `_` and `-`.
    pub are_plain: bool,
    pub most_characters: usize,
}

impl CallIds {
    /// `wanted` if it is allowed and free, or else an id like it that ends in a salt.
    pub(crate) fn fit(
        self,
        wanted: &str,
        first_salt: impl Fn() -> String,
        is_taken: impl Fn(&str) -> bool,
    ) -> Cow<'_, str> {
        let mut id = Cow::Borrowed(wanted);
        while !self.allow(&id) || is_taken(&id) {
            let salt = match id {
                Cow::Borrowed(_) => first_salt(),
                Cow::Owned(id) => format!("_{}", &blake3::hash(id.as_bytes()).to_hex()[..16]),
            };
            id = self.derive(wanted, &salt).into();
        }
        id
    }

    fn allow(self, id: &str) -> bool {
        let is_short =
            id.len() <= self.most_characters || id.chars().count() <= self.most_characters;
        // Without an early end, the bytes are looked at many at a time.
        let is_plain = || id.bytes().fold(true, |all, byte| all & is_plain(byte.into()));
        !id.is_empty() && is_short && (!self.are_plain || is_plain())
    }

    /// An allowed id that starts like `id` and ends in `salt`.
    fn derive(self, id: &str, salt: &str) -> String {
        let start = id.chars().filter(|it| is_plain(*it));
        start.take(self.most_characters.saturating_sub(salt.len())).chain(salt.chars()).collect()
    }
}
