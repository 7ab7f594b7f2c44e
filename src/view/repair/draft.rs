//! An entry of the repaired context, before its JSON is written.

/// One entry of the repaired context.
#[derive(Clone, Copy, Debug)]
pub(super) struct Draft {
    /// The slot that it is made from, or that it stands before.
    pub slot: usize,
    pub made: Made,
    /// The first slot that it refers to.
    pub leans_on: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Made {
    Stored(Portion),
    /// An error result for the call that is this part of the slot.
    Error {
        part: usize,
    },
    /// This part, which is the slot's result at `position`, as a user's message, because it has no
    /// call to stand with.
    Told {
        part: usize,
        position: usize,
    },
    /// The system message as a user's, because it may not stand where it is.
    Instruction,
    /// Put between two messages that may not be neighbours.
    Input(&'static str),
    Reply(&'static str),
}

/// The parts of a stored message that stand together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Portion {
    Whole,
    /// Those that must stand before others: results, or a provider's own summary.
    Lead,
    Rest,
}

/// Whose a draft is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Reply,
    Results,
    Input,
    System,
}
