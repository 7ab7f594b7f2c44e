//! The parts of an event's content: salted, hashed and compressed.

use std::sync::LazyLock;

use parking_lot::Mutex;
use zstd::bulk::{Compressor, Decompressor};
use zstd::dict::DecoderDictionary;
use zstd::zstd_safe::CParameter;

use super::Hash;
use crate::error::{Error, ErrorCode, Result};
use crate::limits::MAX_REQUEST_BYTES;
use crate::log::varint;

const SALT_BYTES: usize = 16;

/// How texts are compressed: the most bytes, the level, and the bits of zstd's table of matches, or
/// 0 for its own choice. After a sync the processor's caches are cold, so a small table is quicker.
/// Level -1 leaves out the coding of single bytes, which takes half the time of a short text.
const EFFORTS: [(usize, i32, u32); 3] = [(1200, -1, 10), (64 << 10, 1, 12), (usize::MAX, 1, 0)];

/// Most messages are short, and mostly field names that zstd could not learn from one message.
/// These bytes are part of the format.
const DICTIONARY: &[u8] = include_bytes!("dictionary.txt");

static DECODER: LazyLock<DecoderDictionary> = LazyLock::new(|| DecoderDictionary::copy(DICTIONARY));

// Pools, since one context for each of a runtime's many threads would cost megabytes apiece.
static COMPRESSORS: [Mutex<Vec<Compressor>>; 3] = [const { Mutex::new(Vec::new()) }; 3];
static DECOMPRESSORS: Mutex<Vec<Decompressor>> = Mutex::new(Vec::new());
const POOLED: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Codec {
    Plain = 0,
    Zstd = 1,
    Erased = 255,
}

/// What a frame's head says of one part. The body holds its salt and its stored bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Part {
    codec: Codec,
    text_bytes: usize,
    /// In the body, salt included.
    stored_bytes: usize,
    pub hash: Hash,
}

/// Content that is ready to be written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Packed {
    pub parts: Vec<Part>,
    pub body: Vec<u8>,
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(|cause| Error::new(ErrorCode::Io, format!("cannot get random bytes: {cause}")))?;
    Ok(bytes)
}

fn hash(salt: &[u8], text: &str) -> Hash {
    blake3::Hasher::new().update(salt).update(text.as_bytes()).finalize().into()
}

fn pooled<C, T>(
    pool: &Mutex<Vec<C>>,
    make: impl FnOnce() -> std::io::Result<C>,
    work: impl FnOnce(&mut C) -> std::io::Result<T>,
) -> std::io::Result<T> {
    let idle = pool.lock().pop();
    let mut context = idle.map_or_else(make, Ok)?;
    let done = work(&mut context)?;
    let mut pool = pool.lock();
    if pool.len() < POOLED {
        pool.push(context);
    }
    Ok(done)
}

fn compress(text: &str) -> std::io::Result<Vec<u8>> {
    let effort = EFFORTS.partition_point(|(most_bytes, ..)| *most_bytes < text.len());
    let make = || {
        let (_, level, bits) = EFFORTS[effort];
        let mut zstd = Compressor::with_dictionary(level, DICTIONARY)?;
        zstd.set_parameter(CParameter::HashLog(bits)).map(|()| zstd)
    };
    pooled(&COMPRESSORS[effort], make, |zstd| zstd.compress(text.as_bytes()))
}

pub(crate) fn pack(texts: &[impl AsRef<str>]) -> Result<Packed> {
    let mut packed = Packed { parts: Vec::with_capacity(texts.len()), body: Vec::new() };
    for text in texts {
        let text = text.as_ref();
        if text.len() > MAX_REQUEST_BYTES {
            let message =
                format!("a text has {} bytes; the limit is {MAX_REQUEST_BYTES}", text.len());
            return Err(Error::new(ErrorCode::TooLarge, message));
        }
        let salt = random::<SALT_BYTES>()?;
        let compressed = compress(text)
            .map_err(|cause| Error::new(ErrorCode::Io, format!("cannot compress: {cause}")))?;
        let (codec, stored) = match compressed.len() < text.len() {
            true => (Codec::Zstd, compressed.as_slice()),
            false => (Codec::Plain, text.as_bytes()),
        };
        let stored_bytes = SALT_BYTES + stored.len();
        packed.body.reserve(stored_bytes);
        packed.body.extend_from_slice(&salt);
        packed.body.extend_from_slice(stored);
        packed.parts.push(Part {
            codec,
            text_bytes: text.len(),
            stored_bytes,
            hash: hash(&salt, text),
        });
    }
    Ok(packed)
}

/// Pairs each part with its bytes in `body`.
pub(crate) fn split<'a>(parts: &[Part], mut body: &'a [u8]) -> Result<Vec<(Part, &'a [u8])>> {
    let split: Option<_> =
        parts.iter().map(|part| Some((*part, body.split_off(..part.stored_bytes)?))).collect();
    split
        .filter(|_| body.is_empty())
        .ok_or_else(|| Error::damaged("the parts do not fill the body"))
}

/// The text of each part, or `None` where it was erased.
pub(crate) fn unpack(parts: &[Part], body: &[u8]) -> Result<Vec<Option<String>>> {
    split(parts, body)?.into_iter().map(|(part, stored)| part.text(stored)).collect()
}

/// A copy without the parts that `erases` picks by index. Their hashes stay, so the chain holds.
pub(crate) fn erase(parts: &[Part], body: &[u8], erases: impl Fn(usize) -> bool) -> Result<Packed> {
    let mut packed = Packed::default();
    for (index, (part, stored)) in split(parts, body)?.into_iter().enumerate() {
        if erases(index) {
            packed.parts.push(part.erased());
        } else {
            packed.parts.push(part);
            packed.body.extend_from_slice(stored);
        }
    }
    Ok(packed)
}

/// The same with no part left, which needs no body.
#[cfg(feature = "postgres")]
pub(crate) fn erase_all(parts: &[Part]) -> Packed {
    Packed { parts: parts.iter().map(Part::erased).collect(), body: Vec::new() }
}

impl Part {
    fn erased(&self) -> Self {
        Self { codec: Codec::Erased, text_bytes: 0, stored_bytes: 0, hash: self.hash }
    }

    pub(crate) fn is_erased(&self) -> bool {
        self.codec == Codec::Erased
    }

    pub(crate) fn text(&self, stored: &[u8]) -> Result<Option<String>> {
        let unreadable = || Error::damaged("a part of the content cannot be decoded");
        let bytes = match (self.codec, stored.get(SALT_BYTES..)) {
            (Codec::Erased, _) => return Ok(None),
            (_, None) => return Err(unreadable()),
            (Codec::Plain, Some(bytes)) => bytes.to_vec(),
            (Codec::Zstd, Some(bytes)) => {
                let make = || Decompressor::with_prepared_dictionary(&DECODER);
                pooled(&DECOMPRESSORS, make, |zstd| zstd.decompress(bytes, self.text_bytes))
                    .map_err(|_| unreadable())?
            }
        };
        String::from_utf8(bytes).map(Some).map_err(|_| unreadable())
    }

    /// Whether the stored bytes are those that the hash was made of. An erased part has none.
    pub(crate) fn matches(&self, stored: &[u8]) -> Result<bool> {
        let text = self.text(stored)?;
        Ok(text.map_or(stored.is_empty(), |text| hash(&stored[..SALT_BYTES], &text) == self.hash))
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.push(self.codec as u8);
        varint::put(out, self.text_bytes as u64);
        varint::put(out, self.stored_bytes as u64);
        out.extend_from_slice(&self.hash);
    }

    pub(super) fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let tag = *bytes.split_off_first()?;
        let codec =
            [Codec::Plain, Codec::Zstd, Codec::Erased].into_iter().find(|c| *c as u8 == tag)?;
        let text_bytes =
            varint::take(bytes)?.try_into().ok().filter(|n| *n <= MAX_REQUEST_BYTES)?;
        let stored_bytes = varint::take(bytes)?.try_into().ok()?;
        let hash = bytes.split_off(..size_of::<Hash>())?.try_into().ok()?;
        Some(Self { codec, text_bytes, stored_bytes, hash })
    }
}
