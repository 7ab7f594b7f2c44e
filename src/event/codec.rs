//! An event as a frame's record and body, and the hash chain over it.

use bincode::Options;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::content::{Packed, Part};
use super::fact::{Fact, PrivateFact, PublicFact, StoreFact};
use super::{Common, Event, Hash};
use crate::error::{Error, ErrorCode, Result};
use crate::ids::{FlushId, Sequence};
use crate::log::frame::{Envelope, Frame, Payload};
use crate::log::varint;

/// The version of every kind in format 1.
const VERSION: u8 = 1;

/// Little-endian with variable-length integers.
fn bincode() -> impl Options {
    bincode::DefaultOptions::new()
}

pub(crate) fn to_bytes(value: &impl Serialize) -> Result<Vec<u8>> {
    bincode()
        .serialize(value)
        .map_err(|cause| Error::bad_request(format!("cannot encode: {cause}")))
}

/// Decoding from a slice bounds every length by the slice's own.
pub(crate) fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    bincode().with_limit(bytes.len() as u64).deserialize(bytes).ok()
}

fn encode_facts(common: &Common, fact: &Fact) -> Result<(u8, Vec<u8>)> {
    fn kind(kind: u8, facts: impl Serialize) -> Result<(u8, Vec<u8>)> {
        Ok((kind, to_bytes(&facts)?))
    }
    match fact {
        Fact::Public(fact) => match fact {
            PublicFact::Message(it) => kind(1, (common, it)),
            PublicFact::Compacted(it) => kind(2, (common, it)),
            PublicFact::Reset(it) => kind(3, (common, it)),
            PublicFact::Rewound(it) => kind(4, (common, it)),
            PublicFact::Popped(it) => kind(5, (common, it)),
            PublicFact::Opaque => kind(6, common),
            PublicFact::Imported(it) => kind(7, (common, it)),
            PublicFact::Erased(it) => kind(8, (common, it)),
        },
        Fact::Private(flush, fact) => match fact {
            PrivateFact::Began(it) => kind(32, (common, flush, it)),
            PrivateFact::Message(it) => kind(33, (common, flush, it)),
            PrivateFact::Compacted(it) => kind(34, (common, flush, it)),
            PrivateFact::Note(it) => kind(35, (common, flush, it)),
            PrivateFact::NoteSaved(it) => kind(36, (common, flush, it)),
            PrivateFact::Ended(it) => kind(37, (common, flush, it)),
        },
        Fact::Store(fact) => match fact {
            StoreFact::Closed => kind(64, common),
            StoreFact::Recovered { torn_bytes } => kind(65, (common, torn_bytes)),
            StoreFact::Gap(it) => kind(66, (common, it)),
            StoreFact::Pruned(it) => kind(67, (common, it)),
            StoreFact::Rewritten => kind(68, common),
        },
    }
}

fn decode_facts(envelope: Envelope, bytes: &[u8]) -> Result<(Common, Fact)> {
    type Decoded = Option<(Common, Fact)>;
    fn public<T: DeserializeOwned>(bytes: &[u8], wrap: fn(T) -> PublicFact) -> Decoded {
        from_bytes(bytes).map(|(common, it)| (common, Fact::Public(wrap(it))))
    }
    fn private<T: DeserializeOwned>(bytes: &[u8], wrap: fn(T) -> PrivateFact) -> Decoded {
        let (common, flush, it): (Common, FlushId, T) = from_bytes(bytes)?;
        Some((common, Fact::Private(flush, wrap(it))))
    }
    fn store<T: DeserializeOwned>(bytes: &[u8], wrap: fn(T) -> StoreFact) -> Decoded {
        from_bytes(bytes).map(|(common, it)| (common, Fact::Store(wrap(it))))
    }
    let decoded = match (envelope.kind, envelope.version) {
        (1, VERSION) => public(bytes, PublicFact::Message),
        (2, VERSION) => public(bytes, PublicFact::Compacted),
        (3, VERSION) => public(bytes, PublicFact::Reset),
        (4, VERSION) => public(bytes, PublicFact::Rewound),
        (5, VERSION) => public(bytes, PublicFact::Popped),
        (6, VERSION) => public(bytes, |()| PublicFact::Opaque),
        (7, VERSION) => public(bytes, PublicFact::Imported),
        (8, VERSION) => public(bytes, PublicFact::Erased),
        (32, VERSION) => private(bytes, PrivateFact::Began),
        (33, VERSION) => private(bytes, PrivateFact::Message),
        (34, VERSION) => private(bytes, PrivateFact::Compacted),
        (35, VERSION) => private(bytes, PrivateFact::Note),
        (36, VERSION) => private(bytes, PrivateFact::NoteSaved),
        (37, VERSION) => private(bytes, PrivateFact::Ended),
        (64, VERSION) => store(bytes, |()| StoreFact::Closed),
        (65, VERSION) => store(bytes, |torn_bytes| StoreFact::Recovered { torn_bytes }),
        (66, VERSION) => store(bytes, StoreFact::Gap),
        (67, VERSION) => store(bytes, StoreFact::Pruned),
        (68, VERSION) => store(bytes, |()| StoreFact::Rewritten),
        (kind, version) => {
            let message =
                format!("its kind {kind}, version {version}, is unknown; upgrade turnstore");
            return Err(Error::new(ErrorCode::UnsupportedFormat, message));
        }
    };
    let coherent = |(common, fact): &(Common, Fact)| {
        let of_store = matches!(fact, Fact::Store(_));
        matches!(fact, Fact::Private(..)) == envelope.private
            && (common.session.0 == 0) == of_store
            && (common.revision.0 == 0) == of_store
    };
    decoded.filter(coherent).ok_or_else(|| Error::damaged("its facts cannot be decoded"))
}

/// A frame's record, split but not decoded.
#[derive(Clone, Debug)]
pub(crate) struct Record<'a> {
    pub envelope: Envelope,
    pub sequence: Sequence,
    pub chain: Hash,
    pub parts: Vec<Part>,
    pub facts: &'a [u8],
}

impl<'a> Record<'a> {
    pub(crate) fn of(frame: &'a Frame) -> Result<Self> {
        let (envelope, sequence) = (frame.envelope, frame.stamp.sequence);
        let split = || {
            let (&chain, mut rest) = frame.record.split_first_chunk()?;
            let count = varint::take(&mut rest)?;
            let parts = (0..count).map(|_| Part::decode(&mut rest)).collect::<Option<_>>()?;
            Some(Self { envelope, sequence, chain, parts, facts: rest })
        };
        split().ok_or_else(|| {
            Error::damaged(format!("event {sequence}: its record cannot be decoded"))
        })
    }

    /// The chain hash that this event must have, given the one before it in its session.
    /// A session's first event, and each event of the store, follows zeros.
    pub(crate) fn chain_after(&self, previous: &Hash) -> Hash {
        let mut hasher = blake3::Hasher::new();
        hasher.update(previous).update(&[self.envelope.kind, self.envelope.version]);
        hasher.update(&self.sequence.0.to_le_bytes());
        hasher.update(&(self.facts.len() as u64).to_le_bytes()).update(self.facts);
        for part in &self.parts {
            hasher.update(&part.hash);
        }
        hasher.finalize().into()
    }

    pub(crate) fn into_payload(self, body: Vec<u8>) -> Payload {
        let mut record = Vec::with_capacity(40 + 40 * self.parts.len() + self.facts.len());
        record.extend_from_slice(&self.chain);
        varint::put(&mut record, self.parts.len() as u64);
        self.parts.iter().for_each(|part| part.encode(&mut record));
        record.extend_from_slice(self.facts);
        Payload { envelope: self.envelope, record, body }
    }
}

/// Encodes `event` with its content, and sets its chain hash to follow `previous`.
pub(crate) fn encode(event: &mut Event, content: Packed, previous: &Hash) -> Result<Payload> {
    let (kind, facts) = encode_facts(&event.common, &event.fact)?;
    let private = matches!(event.fact, Fact::Private(..));
    let mut record = Record {
        envelope: Envelope { kind, version: VERSION, private },
        sequence: event.sequence,
        chain: Hash::default(),
        parts: content.parts,
        facts: &facts,
    };
    record.chain = record.chain_after(previous);
    event.chain = record.chain;
    Ok(record.into_payload(content.body))
}

pub(crate) fn decode(frame: &Frame) -> Result<Event> {
    let Record { envelope, sequence, chain, facts, parts } = Record::of(frame)?;
    let place = |error: Error| error.at(format_args!("event {sequence}"));
    let (common, fact) = decode_facts(envelope, facts).map_err(place)?;
    // Each revision has a sequence number of its own, which bounds any walk over revisions.
    if common.session > sequence || common.revision.0 > sequence.0 {
        return Err(place(Error::damaged("its session or revision lies in the future")));
    }
    let (ends_commit, is_erased) = (frame.stamp.ends_commit, parts.iter().any(Part::is_erased));
    Ok(Event { sequence, common, fact, chain, ends_commit, is_erased })
}
