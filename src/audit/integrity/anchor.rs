//! An anchor: where every session stood, as text to be kept out of the store's reach.

use std::fmt::{self, Write};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::history::History;
use super::trail::Trail;
use crate::error::{Error, ErrorCode, IoContext, Result};
use crate::event::Hash;
use crate::ids::{Revision, SessionId, SessionKey};
use crate::lines::{self, Lines};
use crate::view::event::hex;

/// The whole anchor of a store with no sessions. An empty file is more likely a failed command.
const NO_SESSIONS: &str = r#"{"sessions":0}"#;

/// A record of where every session stood at one moment, for proving later that its history has not
/// been rewritten or cut short.
///
/// Each session's events are linked by a chain of hashes, but whoever can write the store can also
/// compute a new chain. An anchor holds each session's key, id, last revision and the hash there,
/// and no content. Take one with [`anchor`](fn@super::anchor), keep it outside the store, and pass
/// it to [`verify`](fn@super::verify).
///
/// `to_string` writes it as JSON Lines, and [`Anchor::load`] or `parse` reads that back. Each line
/// stands alone, so you can join several anchors, or keep only the lines of some sessions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Anchor {
    pub(super) heads: Vec<Head>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Head {
    pub session: SessionKey,
    pub session_id: SessionId,
    pub revision: Revision,
    pub hash: Hex,
    /// A chain's last hash proves nothing across lost events, so this hashes both sides of each
    /// hole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gaps: Option<Hex>,
    /// The revisions that are erased although the record of the erasure was lost in a gap. Sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub erased: Vec<Revision>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Hex(pub Hash);

impl Serialize for Hex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        hex(&self.0).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let hash = blake3::Hash::from_hex(String::deserialize(deserializer)?);
        hash.map(|hash| Self(hash.into()))
            .map_err(|_| serde::de::Error::custom("a hash must be 64 hexadecimal digits"))
    }
}

impl Head {
    pub(super) fn of(trail: &Trail) -> Self {
        Self {
            session: trail.state.key.clone(),
            session_id: trail.state.id,
            revision: trail.state.revision,
            hash: Hex(trail.state.chain),
            gaps: trail.pin_at(trail.state.revision).map(Hex),
            erased: Vec::new(),
        }
    }

    fn parse(line: &[u8]) -> Result<Option<Self>> {
        let line = lines::text(line)?;
        let json = |text| serde_json::from_str::<serde_json::Value>(text).ok();
        match serde_json::from_str::<Self>(line) {
            Ok(mut head) => {
                head.erased.sort_unstable();
                Ok(Some(head))
            }
            Err(_) if json(line) == json(NO_SESSIONS) => Ok(None),
            Err(cause) => {
                // Each line is parsed alone, so serde's own line number would mislead.
                let cause = cause.to_string().replace(" at line 1 column", " at column");
                Err(Error::bad_request(format!("it is not a line of an anchor: {cause}")))
            }
        }
    }
}

impl Anchor {
    /// Where each session of a verified log stands.
    pub(super) fn of(history: &History) -> Self {
        let head = |trail: &Trail| {
            let mut erased: Vec<_> = trail.unrecorded().map(|(revision, _)| revision).collect();
            erased.dedup();
            Head { erased, ..Head::of(trail) }
        };
        let mut heads: Vec<_> = history.live().map(head).collect();
        heads.sort_by(|a, b| a.session.cmp(&b.session));
        Self { heads }
    }

    /// The latest anchored revision of each session, and the chain's hash there.
    #[cfg(feature = "report")]
    pub(crate) fn latest(mut self) -> std::collections::HashMap<SessionId, (Revision, Hash)> {
        // Joined anchors name a session many times, and the map keeps the last.
        self.heads.sort_by_key(|head| head.revision);
        self.heads.into_iter().map(|head| (head.session_id, (head.revision, head.hash.0))).collect()
    }

    /// Reads an anchor from a file. It fails if the file is empty or has a line that is not an
    /// anchor's, and the error names that line.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).or_cannot("read", path)?;
        Self::read(BufReader::new(file)).map_err(|error| error.at(path.display()))
    }

    fn read(input: impl BufRead) -> Result<Self> {
        let (mut lines, mut heads) = (Lines::new(input), None);
        let unreadable = |cause| Error::new(ErrorCode::Io, format!("cannot read it: {cause}"));
        while let Some(line) = lines.next().map_err(unreadable)? {
            let head = line.bytes.and_then(Head::parse);
            let head = head.map_err(|error| error.at(format_args!("line {}", line.number)))?;
            heads.get_or_insert_with(Vec::new).extend(head);
        }
        let empty = "line 1: the anchor is empty; `turnstore anchor` prints at least one line";
        heads.map(|heads| Self { heads }).ok_or_else(|| Error::bad_request(empty))
    }
}

impl FromStr for Anchor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::read(text.as_bytes())
    }
}

impl fmt::Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.heads.is_empty() {
            return writeln!(f, "{NO_SESSIONS}");
        }
        for head in &self.heads {
            for c in serde_json::to_string(head).map_err(|_| fmt::Error)?.chars() {
                // JSON allows characters in a key that a terminal would act on.
                if c <= '~' || c.is_alphanumeric() {
                    f.write_char(c)?;
                } else {
                    let mut units = [0; 2];
                    c.encode_utf16(&mut units)
                        .iter()
                        .try_for_each(|it| write!(f, "\\u{it:04x}"))?;
                }
            }
            f.write_char('\n')?;
        }
        Ok(())
    }
}
