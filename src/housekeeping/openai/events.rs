//! Cuts a stream of server-sent events into their data, wherever its chunks happen to end.

use std::mem;

#[derive(Default)]
pub(super) struct Events {
    /// Bytes, because a chunk can end inside a character.
    line: Vec<u8>,
    data: String,
    after_cr: bool,
}

impl Events {
    /// The data of each event that `chunk` completes.
    pub(super) fn push(&mut self, chunk: &[u8]) -> Vec<String> {
        let mut events = Vec::new();
        for &byte in chunk {
            let after_cr = mem::replace(&mut self.after_cr, byte == b'\r');
            match byte {
                b'\n' if after_cr => {}
                b'\n' | b'\r' => events.extend(self.end_line()),
                _ => self.line.push(byte),
            }
        }
        events
    }

    fn end_line(&mut self) -> Option<String> {
        let line = mem::take(&mut self.line);
        if line.is_empty() {
            return Some(mem::take(&mut self.data)).filter(|data| !data.trim().is_empty());
        }
        let line = String::from_utf8_lossy(&line);
        match line.trim_start_matches('\u{feff}').split_once(':') {
            Some(("data", value)) => self.data.extend([value, "\n"]),
            // Older llama.cpp reports a failure in a field of its own.
            Some(("error", value)) => self.data.extend(["{\"error\":", value, "}"]),
            _ => {}
        }
        None
    }
}
