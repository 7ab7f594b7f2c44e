//! A whole log through the reader. The input is the frames of every segment, end to end.
#![no_main]

use std::fs;
use std::path::Path;

use turnstore::{Check, Reader, Revision, Select, Sequence};

libfuzzer_sys::fuzz_target!(|frames: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    write_log(&folder.path().join("log"), frames);
    if let Ok(reader) = Reader::open(&folder) {
        read_everything(&reader);
    }
});

fn header(first: u64) -> Vec<u8> {
    let fields = [&b"TURNSTOR\x01\0\0\0"[..], &[7; 16], &first.to_le_bytes(), &[0; 4]].concat();
    [&fields[..], &crc32fast::hash(&fields).to_le_bytes()].concat()
}

/// Gives the frame at the front its checksums, unless its top flag asks to stay broken.
fn repair(bytes: &mut [u8]) -> Option<usize> {
    let length = |at| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let body = 24 + length(4)?;
    let end = body + length(8)?;
    let frame = bytes.get_mut(..end)?;
    if frame[3] < 0x80 {
        for (covered, at) in [(body..end, 12), (0..16, 16), (20..body - 4, body - 4)] {
            let checksum = crc32fast::hash(&frame[covered]);
            frame[at..at + 4].copy_from_slice(&checksum.to_le_bytes());
        }
    }
    Some(end)
}

/// The sequence number in a frame that is a seal.
fn sealed_at(frame: &[u8]) -> Option<u64> {
    let digits = frame[20..].strip_suffix(&frame[frame.len() - 4..])?.strip_suffix(&[1, 0])?;
    let number = digits.iter().rev().fold(0, |sum, digit| sum << 7 | u64::from(digit & 0x7f));
    (frame[1] == 0).then_some(number)
}

fn write_log(log: &Path, frames: &[u8]) {
    fs::create_dir(log).unwrap();
    let save = |first: u64, frames: &[u8]| {
        let path = log.join(format!("{first:020}.seg"));
        fs::write(path, [&header(first), frames].concat()).unwrap();
    };
    let (mut bytes, mut first, mut start, mut at) = (frames.to_vec(), 1, 0, 0);
    while let Some(length) = repair(&mut bytes[at..]) {
        at += length;
        if let Some(next) = sealed_at(&bytes[at - length..at]) {
            save(first, &bytes[start..at]);
            (first, start) = (next, at);
        }
    }
    save(first, &bytes[start..]);
}

/// Any answer will do, an error too, as long as there is one.
fn read_everything(reader: &Reader) {
    for event in reader.events(Sequence(1)).private(true).flatten() {
        let _ = serde_json::to_string(&event);
    }
    for row in reader.sessions().unwrap_or_default() {
        let session = reader.session(&row.session).unwrap();
        for view in [session.at(Revision(row.revision.0 / 2)), session] {
            let _ = (view.row(), view.compactions(), view.explain(&Check::new(2048)));
            let mut views = vec![view.transcript(), view.context()];
            for flush in view.flushes().unwrap_or_default() {
                let _ = view.notes(flush.flush);
                views.push(view.context_with(&Select::default().flush(flush.flush)));
            }
            for entries in views.into_iter().flatten() {
                let _ = serde_json::to_string(&entries);
            }
        }
    }
}
