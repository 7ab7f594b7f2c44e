//! The occasions for a compaction.

/// Whether a compaction must be due, and worth its cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compact {
    /// Only if it is due, and frees a tenth of the projected tokens or ends an overflow.
    Automatic,
    /// Whether or not it is due, as long as it changes something.
    Manual,
    /// The provider has refused the context as too long. It frees enough to go on, whatever
    /// turnstore's own count says. If the context is refused again, do this again.
    Overflow,
}
