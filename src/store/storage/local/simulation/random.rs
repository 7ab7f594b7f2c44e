//! Choices that a seed repeats on every machine.

use blake3::OutputReader;

pub(super) struct Random {
    stream: OutputReader,
    block: Vec<u8>,
}

impl Random {
    pub(super) fn new(seed: u64) -> Self {
        let stream = blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof();
        Self { stream, block: Vec::new() }
    }

    pub(super) fn byte(&mut self) -> u8 {
        if self.block.is_empty() {
            self.block = vec![0; 256];
            self.stream.fill(&mut self.block);
        }
        self.block.pop().unwrap()
    }

    pub(super) fn below(&mut self, bound: usize) -> usize {
        u32::from_le_bytes([self.byte(), self.byte(), self.byte(), 0]) as usize % bound
    }

    pub(super) fn one_in(&mut self, cases: usize) -> bool {
        self.below(cases) == 0
    }

    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Too short and too odd to be compressed, so that it can be looked for in the files.
    pub(super) fn word(&mut self) -> String {
        (0..12).map(|_| char::from(b'A' + self.byte() % 26)).collect()
    }
}
