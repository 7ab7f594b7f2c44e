//! One frame: a fixed prefix, a head and a body, each with its own checksum.
//!
//! The head can be read and trusted without the body, so a fold never touches content.

use std::borrow::Cow;
use std::{fmt, io};

use super::window::Window;
use super::{Location, Position, varint};
use crate::error::{Error, ErrorCode, Result};
use crate::ids::Sequence;

/// Starts every frame. No UTF-8 text holds this byte, so stored text cannot pass for a frame.
const MARKER: u8 = 0xf5;
const PREFIX_BYTES: usize = 20;
const CHECKSUM_BYTES: usize = 4;
/// Bounds what a reader allocates for a head or a body.
const MAX_SECTION_BYTES: usize = 256 << 20;

/// The kind of a frame that stands for sequence numbers whose events are gone.
const FILLER: u8 = 0;

const STARTS_COMMIT: u8 = 1;
const ENDS_COMMIT: u8 = 2;
const PRIVATE: u8 = 4;

/// What the layer above says of a frame's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Envelope {
    pub kind: u8,
    pub version: u8,
    pub private: bool,
}

/// What a frame carries.
#[derive(Clone, Debug)]
pub(crate) struct Payload {
    pub envelope: Envelope,
    pub record: Vec<u8>,
    pub body: Vec<u8>,
}

/// Where a frame stands among the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub sequence: Sequence,
    /// The log was known to be durable up to this event when the frame was made.
    pub synced: Sequence,
    pub starts_commit: bool,
    pub ends_commit: bool,
}

impl Stamp {
    /// The stamp of a frame that is a commit by itself, and follows frames that are all durable.
    pub(crate) fn alone(sequence: Sequence) -> Self {
        let synced = Sequence(sequence.0.saturating_sub(1));
        Self { sequence, synced, starts_commit: true, ends_commit: true }
    }
}

impl Payload {
    /// Stands for `count` events that are gone.
    pub(crate) fn filler(count: u64) -> Self {
        let mut record = Vec::new();
        varint::put(&mut record, count);
        let envelope = Envelope { kind: FILLER, version: 1, private: false };
        Self { envelope, record, body: Vec::new() }
    }

    /// Ends a segment, and says that another follows.
    pub(crate) fn seal() -> Self {
        Self::filler(0)
    }

    /// How many sequence numbers the frame takes.
    pub(crate) fn span(&self) -> u64 {
        span(self.envelope, &self.record).unwrap_or(0)
    }

    pub(crate) fn check_size(&self) -> Result<()> {
        // The stamp's two numbers share the head with the record.
        match self.body.len().max(self.record.len() + 20) {
            0..=MAX_SECTION_BYTES => Ok(()),
            bytes => Err(Error::new(
                ErrorCode::TooLarge,
                format!("the event needs {bytes} bytes; the limit is {MAX_SECTION_BYTES}"),
            )),
        }
    }

    pub(crate) fn encode(&self, stamp: Stamp, out: &mut Vec<u8>) {
        self.encode_head(stamp, out);
        out.extend_from_slice(&self.body);
    }

    /// All of the frame that comes before its body.
    #[cfg(feature = "postgres")]
    pub(crate) fn head(&self, stamp: Stamp) -> Vec<u8> {
        let mut head = Vec::with_capacity(self.record.len() + 48);
        self.encode_head(stamp, &mut head);
        head
    }

    fn encode_head(&self, stamp: Stamp, out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(start + PREFIX_BYTES, 0);
        varint::put(out, stamp.sequence.0);
        varint::put(out, stamp.sequence.0 - stamp.synced.0);
        out.extend_from_slice(&self.record);

        let flag = |set, bit| if set { bit } else { 0 };
        let flags = flag(stamp.starts_commit, STARTS_COMMIT)
            | flag(stamp.ends_commit, ENDS_COMMIT)
            | flag(self.envelope.private, PRIVATE);
        let frame = &mut out[start..];
        let head_bytes = (frame.len() - PREFIX_BYTES) as u32;
        frame[..4].copy_from_slice(&[MARKER, self.envelope.kind, self.envelope.version, flags]);
        frame[4..8].copy_from_slice(&head_bytes.to_le_bytes());
        frame[8..12].copy_from_slice(&(self.body.len() as u32).to_le_bytes());
        frame[12..16].copy_from_slice(&crc32fast::hash(&self.body).to_le_bytes());
        let prefix_checksum = crc32fast::hash(&frame[..16]);
        frame[16..20].copy_from_slice(&prefix_checksum.to_le_bytes());
        let head_checksum = crc32fast::hash(&frame[PREFIX_BYTES..]);
        out.extend_from_slice(&head_checksum.to_le_bytes());
    }
}

/// Makes an encoded frame a commit by itself. Its head and body stay as they are, damaged or not.
pub(super) fn set_alone(frame: &mut [u8]) {
    frame[3] |= STARTS_COMMIT | ENDS_COMMIT;
    let prefix_checksum = crc32fast::hash(&frame[..16]);
    frame[16..20].copy_from_slice(&prefix_checksum.to_le_bytes());
}

fn span(envelope: Envelope, mut record: &[u8]) -> Option<u64> {
    if envelope.kind == FILLER { varint::take(&mut record) } else { Some(1) }
}

/// Why the bytes at an offset are not a sound frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    CutShort,
    NoFrame,
    BadHead,
    BadBody,
    OutOfOrder { expected: Sequence, found: Sequence },
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CutShort => f.write_str("the file ends too early"),
            Self::NoFrame => f.write_str("no frame starts here"),
            Self::BadHead => f.write_str("an event's facts fail their checksum"),
            Self::BadBody => f.write_str("an event's content fails its checksum"),
            Self::OutOfOrder { expected, found } => {
                write!(f, "event {found} stands where event {expected} should")
            }
        }
    }
}

/// The disk may fail, and what it returns may be unsound; callers treat the two differently.
pub(crate) type Read<T> = io::Result<Result<T, Fault>>;

/// A frame whose prefix and head are sound. Its body has not been read.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub location: Location,
    pub envelope: Envelope,
    pub stamp: Stamp,
    pub record: Vec<u8>,
    span: u64,
    body_offset: u64,
    body_bytes: usize,
    body_checksum: u32,
}

/// A frame's first bytes, which have been found sound.
struct Prefix([u8; PREFIX_BYTES]);

impl Prefix {
    fn of(bytes: &[u8]) -> Result<Self, Fault> {
        let it = Self(*bytes.first_chunk().ok_or(Fault::CutShort)?);
        let is_sound = it.0[0] == MARKER
            && it.word(16) == crc32fast::hash(&it.0[..16])
            && it.head_bytes().max(it.word(8) as usize) <= MAX_SECTION_BYTES;
        is_sound.then_some(it).ok_or(Fault::NoFrame)
    }

    fn word(&self, at: usize) -> u32 {
        u32::from_le_bytes([self.0[at], self.0[at + 1], self.0[at + 2], self.0[at + 3]])
    }

    fn head_bytes(&self) -> usize {
        self.word(4) as usize
    }
}

impl Frame {
    pub(crate) fn read(window: &mut Window, location: Location) -> Read<Self> {
        let prefix = match Prefix::of(window.get(location.offset, PREFIX_BYTES)?) {
            Ok(prefix) => prefix,
            Err(fault) => return Ok(Err(fault)),
        };
        let head_offset = location.offset + PREFIX_BYTES as u64;
        let rest = window.get(head_offset, prefix.head_bytes() + CHECKSUM_BYTES)?;
        Ok(Self::parse(&prefix, rest, location))
    }

    /// The frame of the event `expected`, from what [`Payload::head`] gave. It is in no segment.
    #[cfg(feature = "postgres")]
    pub(crate) fn of_head(head: &[u8], expected: Sequence) -> Result<Self, Fault> {
        let (prefix, nowhere) = (Prefix::of(head)?, Location { segment: expected, offset: 0 });
        Self::parse(&prefix, &head[PREFIX_BYTES..], nowhere)?.must_be(expected)
    }

    /// `rest` is the head and its checksum.
    fn parse(prefix: &Prefix, rest: &[u8], location: Location) -> Result<Self, Fault> {
        let (head_bytes, head_offset) =
            (prefix.head_bytes(), location.offset + PREFIX_BYTES as u64);
        let Some((mut head, checksum)) =
            rest.split_at_checked(head_bytes).filter(|(_, sum)| sum.len() == CHECKSUM_BYTES)
        else {
            return Err(Fault::CutShort);
        };
        if checksum != crc32fast::hash(head).to_le_bytes() {
            return Err(Fault::BadHead);
        }
        let [_, kind, version, flags, ..] = prefix.0;
        let envelope = Envelope { kind, version, private: flags & PRIVATE != 0 };
        let mut parse = || {
            let sequence = varint::take(&mut head)?;
            let synced = sequence.checked_sub(varint::take(&mut head)?)?;
            let span = span(envelope, head)?;
            // Leaves room to count on from here without overflow.
            i64::try_from(sequence.checked_add(span)?).ok()?;
            Some(Self {
                location,
                envelope,
                stamp: Stamp {
                    sequence: Sequence(sequence),
                    synced: Sequence(synced),
                    starts_commit: flags & STARTS_COMMIT != 0,
                    ends_commit: flags & ENDS_COMMIT != 0,
                },
                record: head.to_vec(),
                span,
                body_offset: head_offset + (head_bytes + CHECKSUM_BYTES) as u64,
                body_bytes: prefix.word(8) as usize,
                body_checksum: prefix.word(12),
            })
        };
        parse().ok_or(Fault::BadHead)
    }

    fn must_be(self, expected: Sequence) -> Result<Self, Fault> {
        match self.stamp.sequence {
            found if found == expected => Ok(self),
            found => Err(Fault::OutOfOrder { expected, found }),
        }
    }

    /// Reads the frame that must come at `position`.
    pub(crate) fn read_next(window: &mut Window, position: Position) -> Read<Self> {
        Ok(Self::read(window, position.location)?.and_then(|frame| frame.must_be(position.next)))
    }

    /// The first frame with a sound head at or after `from`, in the same segment.
    pub(crate) fn find(window: &mut Window, mut from: Location) -> io::Result<Option<Self>> {
        loop {
            let bytes = window.rest(from.offset)?;
            match memchr::memchr(MARKER, bytes) {
                None if bytes.is_empty() => return Ok(None),
                None => from.offset += bytes.len() as u64,
                Some(skipped) => {
                    from.offset += skipped as u64;
                    if let Ok(frame) = Self::read(window, from)? {
                        return Ok(Some(frame));
                    }
                    from.offset += 1;
                }
            }
        }
    }

    /// Where to look for the frame after this one. Bytes may have gone from a body that is unsound.
    pub(crate) fn search_on(&self, window: &mut Window) -> io::Result<Location> {
        Ok(match self.body(window)? {
            Ok(_) => self.end().location,
            Err(_) => Location { offset: self.location.offset + 1, ..self.location },
        })
    }

    pub(super) fn unchecked_body<'w>(&self, window: &'w mut Window) -> io::Result<&'w [u8]> {
        window.get(self.body_offset, self.body_bytes)
    }

    pub(crate) fn body<'w>(&self, window: &'w mut Window) -> Read<&'w [u8]> {
        Ok(self.check_body(self.unchecked_body(window)?))
    }

    pub(crate) fn check_body<'b>(&self, body: &'b [u8]) -> Result<&'b [u8], Fault> {
        match body {
            body if body.len() < self.body_bytes => Err(Fault::CutShort),
            body if crc32fast::hash(body) != self.body_checksum => Err(Fault::BadBody),
            body => Ok(body),
        }
    }

    /// What it carries, given its body.
    pub(crate) fn payload(&self, body: &[u8]) -> Payload {
        Payload { envelope: self.envelope, record: self.record.clone(), body: body.to_vec() }
    }

    pub(crate) fn start(&self) -> Position {
        Position { location: self.location, next: self.stamp.sequence }
    }

    pub(crate) fn end(&self) -> Position {
        let offset = self.body_offset + self.body_bytes as u64;
        let next = Sequence(self.stamp.sequence.0 + self.span);
        Position { location: Location { offset, ..self.location }, next }
    }

    /// Itself, or if it is a filler that starts before `sequence`, the part of it from there on.
    pub(crate) fn from(&self, sequence: Sequence) -> Cow<'_, Self> {
        if sequence <= self.stamp.sequence {
            return Cow::Borrowed(self);
        }
        let span = self.end().next.0.saturating_sub(sequence.0);
        let (stamp, record) = (Stamp::alone(sequence), Payload::filler(span).record);
        Cow::Owned(Self { stamp, record, span, ..*self })
    }

    pub(crate) fn is_filler(&self) -> bool {
        self.envelope.kind == FILLER
    }

    pub(crate) fn is_seal(&self) -> bool {
        self.span == 0
    }
}
