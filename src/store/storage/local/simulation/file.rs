//! One simulated file: what the kernel shows of it, and what the disk holds.

use std::collections::BTreeSet;
use std::ops::Range;

use super::random::Random;

/// Smaller than any real sector, so that short commits span several.
const SECTOR_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct File {
    pub shown: Vec<u8>,
    pub durable: Vec<u8>,
    /// The sectors that the next sync will write.
    dirty: BTreeSet<usize>,
    /// The shortest that it has been cut to since the last sync.
    cut: Option<usize>,
}

impl File {
    pub(super) fn write(&mut self, offset: usize, bytes: &[u8]) {
        let end = offset + bytes.len();
        if !bytes.is_empty() {
            grow(&mut self.shown, end);
            self.shown[offset..end].copy_from_slice(bytes);
            self.dirty.extend(offset / SECTOR_BYTES..end.div_ceil(SECTOR_BYTES));
        }
    }

    pub(super) fn truncate(&mut self, length: usize) {
        self.shown.resize(length, 0);
        self.cut = Some(self.cut.map_or(length, |cut| cut.min(length)));
    }

    fn sector(&self, number: usize) -> Range<usize> {
        let clip = |number: usize| (number * SECTOR_BYTES).min(self.shown.len());
        clip(number)..clip(number + 1)
    }

    pub(super) fn sync(&mut self) {
        self.durable.truncate(self.cut.take().unwrap_or(usize::MAX));
        grow(&mut self.durable, self.shown.len());
        for number in std::mem::take(&mut self.dirty) {
            let sector = self.sector(number);
            self.durable[sector.clone()].copy_from_slice(&self.shown[sector]);
        }
    }

    /// Some dirty sectors reach the disk, in no order, and the rest are forgotten. That is what
    /// Linux does when a sync fails: it goes on showing bytes that it will never write.
    pub(super) fn fail_sync(&mut self, random: &mut Random) {
        if let Some(cut) = self.cut.take_if(|_| random.one_in(2)) {
            self.durable.truncate(cut);
        }
        let (old_length, odds) = (self.durable.len(), random.pick(&[1, 3, 10, 100]));
        grow(&mut self.durable, self.shown.len());
        for number in std::mem::take(&mut self.dirty) {
            let Range { start, mut end } = self.sector(number);
            let is_harmed = random.one_in(odds);
            if is_harmed && random.one_in(3) {
                // A write may garble the bytes that it changes, and no others.
                for at in (start..end).filter(|at| self.shown[*at] != 0) {
                    if self.durable[at] != self.shown[at] {
                        self.durable[at] = random.byte();
                    }
                }
                continue;
            }
            if is_harmed {
                let torn = start + random.below(end - start + 1);
                end = random.pick(&[start, torn]);
            }
            self.durable[start..end].copy_from_slice(&self.shown[start..end]);
        }
        if random.one_in(4) {
            self.durable.truncate(old_length + random.below(self.durable.len() - old_length + 1));
        }
    }

    pub(super) fn lose_power(&mut self, random: &mut Random) {
        self.fail_sync(random);
        (self.shown, self.cut) = (self.durable.clone(), None);
    }

    /// What it would show if the kernel dropped its clean pages, and read them again.
    pub(super) fn reread(&self) -> Vec<u8> {
        let mut bytes = self.durable.clone();
        bytes.truncate(self.cut.unwrap_or(usize::MAX).min(self.shown.len()));
        grow(&mut bytes, self.shown.len());
        for sector in self.dirty.iter().map(|number| self.sector(*number)) {
            bytes[sector.clone()].copy_from_slice(&self.shown[sector]);
        }
        bytes
    }
}

fn grow(bytes: &mut Vec<u8>, length: usize) {
    bytes.extend_from_slice(&vec![0; length.saturating_sub(bytes.len())]);
}
