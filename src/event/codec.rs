//! An event as a frame's record and body, and the hash chain over it.

pub(crate) use super::bytes::{from_bytes, to_bytes};
use super::content::{self, Packed, Part};
use super::hash::Hash;
use super::kinds;
use super::logged::Event;
use super::session::ForkPoint;
use crate::error::{Error, Result};
use crate::ids::Sequence;
use crate::log::frame::{Envelope, Frame, Payload};
use crate::log::varint;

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

    /// The event without the parts that `erases` picks by index.
    pub(crate) fn without(self, body: &[u8], erases: impl Fn(usize) -> bool) -> Result<Payload> {
        let left = content::erase(&self.parts, body, erases)?;
        Ok(self.with_content(left))
    }

    pub(crate) fn with_content(self, Packed { parts, body }: Packed) -> Payload {
        Self { parts, ..self }.into_payload(body)
    }

    fn into_payload(self, body: Vec<u8>) -> Payload {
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
    let (envelope, facts) = kinds::encode(&event.common, &event.fact)?;
    let mut record = Record {
        envelope,
        sequence: event.sequence,
        chain: Hash::default(),
        parts: content.parts,
        facts: &facts,
    };
    record.chain = record.chain_after(previous);
    event.chain = record.chain;
    Ok(record.into_payload(content.body))
}

pub(crate) fn is_erasure(frame: &Frame) -> bool {
    frame.envelope.kind == kinds::ERASED
}

pub(crate) fn decode(frame: &Frame) -> Result<Event> {
    let place = |error: Error| error.at(format_args!("event {}", frame.stamp.sequence));
    // Asked first, since a later version may also have a codec that would pass for damage here.
    let decode_facts = kinds::decoder(frame.envelope).map_err(place)?;
    let Record { sequence, chain, facts, parts, .. } = Record::of(frame)?;
    let (common, fact) = decode_facts(facts).map_err(place)?;
    // Each revision has a sequence number of its own, which bounds any walk over revisions.
    if common.session > sequence || common.revision.0 > sequence.0 {
        return Err(place(Error::damaged("its session or revision lies in the future")));
    }
    // So that following forks to their sources always ends.
    let is_sound = |from: &ForkPoint| {
        (from.revision.next(), common.session) == (common.revision, sequence) && from.id < sequence
    };
    if fact.forked().is_some_and(|it| !is_sound(&it.from)) {
        return Err(place(Error::damaged("the fork does not follow its source")));
    }
    let (ends_commit, is_erased) = (frame.stamp.ends_commit, parts.iter().any(Part::is_erased));
    Ok(Event { sequence, common, fact, chain, ends_commit, is_erased })
}
