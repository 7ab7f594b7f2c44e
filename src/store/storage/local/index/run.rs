//! Rising numbers in a byte or two each: the sequence numbers of a session's events, or the offsets
//! of a segment's.

use serde::{Deserialize, Serialize};

use crate::log::varint;

const LENGTH: u64 = 128;

/// The number of the run that holds the item `nth`, counted from 1, and its place in that run.
pub(crate) fn place(nth: u64) -> (u64, usize) {
    let index = nth.saturating_sub(1);
    (index / LENGTH, (index % LENGTH) as usize)
}

/// Each number as its distance from the one before. 0 stands for an event that is not there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Run {
    pub steps: Vec<u8>,
    last: u64,
}

impl Run {
    pub(crate) fn push(&mut self, number: Option<u64>) {
        let number = number.unwrap_or(self.last);
        varint::put(&mut self.steps, number.wrapping_sub(self.last));
        self.last = number;
    }
}

pub(crate) fn numbers(mut steps: &[u8]) -> Vec<Option<u64>> {
    let mut number = 0u64;
    let add = |step| {
        number = number.wrapping_add(step);
        (step != 0).then_some(number)
    };
    std::iter::from_fn(|| varint::take(&mut steps)).map(add).collect()
}
