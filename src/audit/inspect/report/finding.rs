//! One line of the verdict at the top of a page.

use super::says::Says;

pub(super) struct Finding {
    pub topic: &'static str,
    /// The CSS class that colours `word`.
    pub class: &'static str,
    /// The verdict in short, such as "verified".
    pub word: String,
    pub says: Says,
}

impl Finding {
    pub(super) fn new(
        topic: &'static str,
        (class, word): (&'static str, &str),
        text: impl AsRef<str>,
    ) -> Self {
        let mut says = Says::default();
        says.add(text);
        Self { topic, class, word: word.to_owned(), says }
    }
}
