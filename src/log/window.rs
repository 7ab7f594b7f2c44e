//! Reading a file at any offset through a buffer.

use std::io;
use std::sync::Arc;

use super::disk::DiskFile;

/// Read-ahead for passing over a whole segment.
pub(crate) const SEQUENTIAL: usize = 256 << 10;
/// Read-ahead for one frame: most fit, body included.
pub(crate) const ONE_FRAME: usize = 2 << 10;

pub(crate) struct Window {
    file: Arc<dyn DiskFile>,
    read_ahead: usize,
    start: u64,
    filled: usize,
    buffer: Vec<u8>,
}

impl Window {
    pub(crate) fn new(file: Arc<dyn DiskFile>, read_ahead: usize) -> Self {
        Self { file, read_ahead, start: 0, filled: 0, buffer: Vec::new() }
    }

    /// Another window on the same file, for one frame, which has nothing buffered.
    pub(super) fn fresh(&self) -> Self {
        Self::new(self.file.clone(), ONE_FRAME)
    }

    /// `length` bytes from `offset`, or fewer where the file ends.
    pub(crate) fn get(&mut self, offset: u64, length: usize) -> io::Result<&[u8]> {
        if offset < self.start || offset + length as u64 > self.start + self.filled as u64 {
            let wanted = length.max(self.read_ahead);
            if self.buffer.len() < wanted {
                self.buffer = vec![0; wanted];
            }
            (self.start, self.filled) = (offset, 0);
            self.filled = self.file.read(offset, &mut self.buffer[..wanted])?;
        }
        let from = (offset - self.start) as usize;
        Ok(&self.buffer[from..self.filled.min(from + length)])
    }

    /// Whatever is buffered from `offset` on, reading if nothing is. Empty where the file ends.
    pub(crate) fn rest(&mut self, offset: u64) -> io::Result<&[u8]> {
        self.get(offset, 1)?;
        Ok(&self.buffer[(offset - self.start) as usize..self.filled])
    }

    pub(crate) fn file(&self) -> &dyn DiskFile {
        &*self.file
    }
}
