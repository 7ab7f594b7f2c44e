//! What an imported event records as its source. These names are how a later import recognises
//! its own work, so they are part of the stored format.
//!
//! | source | event |
//! |---|---|
//! | the entry's id | that entry, and a rewind made for it |
//! | `#7` | the same, for the seventh entry if it has no id |
//! | `#session:ID` | a transcript's header, and the reset that makes room for it |
//! | either, then `+2` | a response, with its extent |
//! | `#more` | a further item of that response |
//! | `#again` | a rewind past entries that have changed since they came in |
//! | `#end` | what stands for no entry: the last move of the tip, the imported row, a parent |

use super::fields::Fields;
use crate::event::Event;

pub(super) const END: &str = "#end";
pub(super) const MORE: &str = "#more";
pub(super) const AGAIN: &str = "#again";
const HEADER: &str = "#session:";
const MAX_ID_BYTES: usize = 200;

/// The id in the field `name`, as it is stored: short, and unlike any name of ours.
pub(super) fn id(fields: &Fields<'_>, name: &str) -> Option<String> {
    let written = fields.text(name).or_else(|| Some(fields.count(name)?.to_string()));
    written.filter(|id| !id.is_empty()).map(stored_id)
}

pub(super) fn stored_id(written: String) -> String {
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

pub(super) fn extended(name: String, extent: Option<u64>) -> String {
    extent.filter(|it| *it > 0).map_or_else(|| name.clone(), |extent| format!("{name}+{extent}"))
}

/// The name and the extent of a response.
pub(super) fn extent(source: &str) -> (&str, u64) {
    let split =
        source.rsplit_once('+').and_then(|(name, extent)| Some((name, extent.parse().ok()?)));
    split.unwrap_or((source, 0))
}

pub(super) fn header(id: Option<&str>) -> String {
    format!("{HEADER}{}", id.unwrap_or_default())
}

/// The id of the transcript that this event opens. It is empty if the header had none.
pub(super) fn opened_by(event: &Event) -> Option<&str> {
    event.common.source.as_deref()?.strip_prefix(HEADER)
}
