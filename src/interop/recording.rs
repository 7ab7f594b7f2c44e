//! The messages of a recorded transcript, for replay.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::{Error, IoContext, Result};
use crate::lines::{self, Lines};

pub(crate) struct Recorded {
    /// The message, byte for byte.
    pub json: String,
    pub time_ms: Option<i64>,
    /// The file and line.
    pub place: String,
}

/// The messages in order. A line that cannot be used gives a `BadRequest` or `TooLarge` that
/// names it, and the rest follow; after any other error nothing does.
pub(crate) fn messages(
    path: &Path,
) -> Result<impl Iterator<Item = Result<Recorded>> + Send + use<>> {
    #[derive(Deserialize)]
    struct Line<'a> {
        #[serde(borrow)]
        message: Option<&'a RawValue>,
        timestamp: Option<DateTime<Utc>>,
    }
    let (mut lines, path) =
        (Lines::new(BufReader::new(File::open(path).or_cannot("open", path)?)), path.to_owned());
    Ok(std::iter::from_fn(move || {
        loop {
            let line = match lines.next().or_cannot("read", &path).transpose()? {
                Ok(line) => line,
                Err(error) => return Some(Err(error)),
            };
            let place = format!("{}:{}", path.display(), line.number);
            let read = |text| {
                serde_json::from_str::<Line>(text)
                    .map_err(|cause| Error::bad_request(cause.to_string()))
            };
            match line.bytes.and_then(lines::text).and_then(read) {
                Ok(Line { message: None, .. }) => {}
                Ok(Line { message: Some(json), timestamp }) => {
                    let time_ms = timestamp.map(|time| time.timestamp_millis());
                    return Some(Ok(Recorded { json: json.get().to_owned(), time_ms, place }));
                }
                Err(error) => return Some(Err(error.at(place))),
            }
        }
    }))
}
