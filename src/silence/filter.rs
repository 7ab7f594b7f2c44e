//! The same rule as [`classify`](super::classify), for a reply that is still arriving.

use super::{NO_REPLY, is_space, shown};

/// What [`StreamFilter::held`] gives once the reply is known to be visible. Held text is only
/// ever blanks and a start of the token, so this cannot be mistaken for it.
const PASSING: &str = "(visible)";

/// Keeps `NO_REPLY` out of a reply that is shown to the user while it is still arriving.
///
/// Text is held back only while the reply could still turn out to be silent or blank. However the
/// reply is cut into chunks, what [`push`](Self::push) and [`finish`](Self::finish) return adds up
/// to its visible text. Use one filter for each reply.
///
/// ```
/// use turnstore::silence::StreamFilter;
///
/// let mut filter = StreamFilter::default();
/// assert_eq!(filter.push("NO"), "");
/// assert!(!filter.typing());
/// assert_eq!(filter.push("TE: x"), "NOTE: x");
/// assert!(filter.typing());
///
/// let mut filter = StreamFilter::default();
/// assert_eq!(filter.push("NO_") + &filter.push("REPLY\n") + &filter.finish(), "");
/// ```
#[derive(Clone, Debug, Default)]
pub struct StreamFilter {
    held: String,
    /// How many bytes of the token the held text has after its leading blanks. With this, no
    /// character is looked at twice while the reply is undecided.
    matched: usize,
    visible: bool,
}

impl StreamFilter {
    /// Takes the next chunk, and returns the text that may be shown now.
    pub fn push(&mut self, chunk: &str) -> String {
        if self.visible {
            return std::mem::take(&mut self.held) + chunk;
        }
        self.hold(chunk);
        if self.visible { self.release() } else { String::new() }
    }

    /// Ends the reply, and returns the held text if it turned out to be visible.
    ///
    /// ```
    /// let mut filter = turnstore::silence::StreamFilter::default();
    /// assert_eq!(filter.push("NO"), "");
    /// assert_eq!(filter.finish(), "NO");
    /// ```
    pub fn finish(&mut self) -> String {
        if self.visible {
            return std::mem::take(&mut self.held);
        }
        let released = self.release();
        (self.visible, self.matched) = (!released.is_empty(), 0);
        released
    }

    /// Whether to show a typing indicator. It is true once the reply is known to be visible.
    pub fn typing(&self) -> bool {
        self.visible
    }

    /// The filter's whole state as a string, for the stateless `filter` request. Empty at the start.
    pub(crate) fn held(&self) -> String {
        if self.visible && self.held.is_empty() { PASSING.to_owned() } else { self.held.clone() }
    }

    /// Continues from what [`Self::held`] returned. Any other string is text not yet released.
    pub(crate) fn resume(held: &str) -> Self {
        let mut filter = Self { visible: held == PASSING, ..Self::default() };
        if !filter.visible {
            // Whatever this decides is visible goes out with the next chunk.
            let released = filter.push(held);
            filter.held.push_str(&released);
        }
        filter
    }

    fn hold(&mut self, chunk: &str) {
        self.held.push_str(chunk);
        self.visible = !chunk.chars().all(|character| {
            let continues_token = NO_REPLY[self.matched..].starts_with(character);
            self.matched += usize::from(continues_token);
            let outside_token = self.matched == 0 || self.matched == NO_REPLY.len();
            continues_token || (outside_token && is_space(character))
        });
    }

    fn release(&mut self) -> String {
        let held = std::mem::take(&mut self.held);
        shown(&held).of(&held).to_owned()
    }
}
