//! The end of one branch of a conversation, from which its transcript is read back.

use crate::ids::Revision;

/// A point on a branch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tip {
    pub revision: Revision,
    /// The last reset, rewind or pop up to `revision`, or 0.
    pub branched: Revision,
}
