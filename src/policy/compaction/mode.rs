//! The occasions for a compaction.

/// The occasion for a compaction, which decides whether it must be due and how much it must free.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compact {
    /// Compact only if a compaction is due. It must end an overflow, or free the share of the
    /// tokens set by `summary.minProgressPercent`, which is a tenth by default.
    Automatic,
    /// Compact whether or not a compaction is due, as long as there is something to trim or
    /// summarise.
    Manual,
    /// The provider has refused the context as too long. Free enough to go on, whatever turnstore's
    /// own count says. If the context is refused again, compact in this way again.
    Overflow,
}
