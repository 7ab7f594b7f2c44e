//! What an imported event records as its source. These names are how a later import recognises
//! its own work, so they are part of the stored format.
//!
//! | source | event |
//! |---|---|
//! | the entry's id | that entry, and a rewind made for it |
//! | `#7` | the same, for the seventh entry if it has no id |
//! | `#session:ID` | a transcript's header, and the reset that makes room for it |
//! | `#end` | the last move of the tip, and the imported row |

use crate::event::Event;

pub(super) const END: &str = "#end";
const HEADER: &str = "#session:";
const MAX_ID_BYTES: usize = 200;

/// An id as it is stored: short, and unlike any name of ours.
pub(super) fn id(written: String) -> String {
    match written.len() > MAX_ID_BYTES || !is_id(&written) {
        true => blake3::hash(written.as_bytes()).to_hex().to_string(),
        false => written,
    }
}

pub(super) fn is_id(source: &str) -> bool {
    !source.starts_with('#')
}

pub(super) fn numbered(index: u64) -> String {
    format!("#{index}")
}

pub(super) fn header(id: Option<&str>) -> String {
    format!("{HEADER}{}", id.unwrap_or_default())
}

/// The id of the transcript that this event opens. It is empty if the header had none.
pub(super) fn opened_by(event: &Event) -> Option<&str> {
    event.common.source.as_deref()?.strip_prefix(HEADER)
}
