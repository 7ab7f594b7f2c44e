//! Gathering the offsets of new events, until they make a whole entry of the index.

use super::keys;
use super::layers::Changes;
use super::run::{self, Run};
use crate::log::rewrite::Placed;
use crate::log::segment::Header;

/// The run of offsets that is being filled.
#[derive(Default)]
pub(super) struct OpenRun {
    of: Option<(Header, u64)>,
    count: usize,
    run: Run,
}

impl OpenRun {
    /// Events must come in order. A run that is complete goes to `changes`.
    pub(super) fn push(&mut self, segment: Header, event: Placed, changes: &mut Changes) {
        let (number, index) = run::place(event.0.0);
        if self.of != Some((segment, number)) {
            self.copy_to(changes);
            *self = Self { of: Some((segment, number)), ..Self::default() };
        }
        (self.count..index).for_each(|_| self.run.push(None));
        self.run.push(Some(event.1));
        self.count = index + 1;
    }

    pub(super) fn copy_to(&self, changes: &mut Changes) {
        let entry =
            |(segment, number)| (keys::offsets(&segment, number), Some(self.run.steps.clone()));
        changes.extend(self.of.map(entry));
    }

    /// Goes on with a run after the first `count` of its offsets.
    pub(super) fn resumed(
        segment: Header,
        number: u64,
        offsets: &[Option<u64>],
        count: usize,
    ) -> Self {
        let mut run = Run::default();
        offsets.iter().take(count).for_each(|offset| run.push(*offset));
        Self { of: Some((segment, number)), count, run }
    }

    /// Its offsets, if it is the run with this number in this segment.
    pub(super) fn offsets_of(&self, segment: Header, number: u64) -> Option<Vec<Option<u64>>> {
        (self.of == Some((segment, number))).then(|| run::numbers(&self.run.steps))
    }
}
