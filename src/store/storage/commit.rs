//! Events on their way into the log, and the pure function that numbers and chains them.

use crate::error::Result;
use crate::event::content::{self, Packed};
use crate::event::fact::{Fact, PrivateFact, PublicFact, StoreFact};
use crate::event::{Common, Event, Hash, RequestMark, codec};
use crate::ids::{Sequence, SessionId};
use crate::log::frame::Payload;
use crate::policy::decision::{Draft, Origin};
use crate::projection::session::SessionState;

/// Events that stand or fall together, and lack only their places in the log.
#[derive(Default)]
pub(crate) struct Commit {
    events: Vec<Unplaced>,
    request: Option<RequestMark>,
}

struct Unplaced {
    fact: Fact,
    content: Packed,
    origin: Origin,
}

impl Commit {
    /// Hashes and compresses the content, so that no back end has to do it under a lock.
    pub(crate) fn new(drafts: Vec<Draft<'_>>, request: Option<RequestMark>) -> Result<Self> {
        let pack = |Draft { fact, parts, origin }| {
            Ok(Unplaced { fact, content: content::pack(&parts)?, origin })
        };
        Ok(Self { events: drafts.into_iter().map(pack).collect::<Result<_>>()?, request })
    }

    /// One event of the store itself.
    pub(crate) fn of_store(fact: StoreFact, request: Option<RequestMark>) -> Self {
        let (content, origin) = Default::default();
        Self { events: vec![Unplaced { fact: Fact::Store(fact), content, origin }], request }
    }

    pub(super) fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.events.iter().map(|event| &event.fact)
    }

    /// Whether it is an erasure, a prune, or the end of a flush, which may have to precede one.
    pub(super) fn serves_a_removal(&self) -> bool {
        self.facts().all(|fact| {
            matches!(
                fact,
                Fact::Public(PublicFact::Erased(_))
                    | Fact::Store(StoreFact::Pruned(_))
                    | Fact::Private(_, PrivateFact::Ended(_))
            )
        })
    }

    /// Numbers the events from `first`, and chains them onto `base`. Returns them, and the bytes
    /// in which every back end stores them.
    pub(super) fn place(
        self,
        base: Option<&SessionState>,
        first: Sequence,
        written_ms: i64,
    ) -> Result<(Vec<Event>, Vec<Payload>)> {
        let (count, mut request) = (self.events.len(), self.request);
        let session =
            base.map_or(SessionId::default(), |it| if it.revision.0 == 0 { first } else { it.id });
        let (mut revision, mut chain) = base.map(|it| (it.revision, it.chain)).unwrap_or_default();
        let (mut events, mut payloads) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for (index, Unplaced { fact, content, origin }) in self.events.into_iter().enumerate() {
            revision = base.map_or(revision, |_| revision.next());
            let common = Common {
                session,
                revision,
                written_ms,
                recorded_ms: origin.recorded_ms,
                key: base.filter(|_| revision.0.is_power_of_two()).map(|it| it.key.clone()),
                request: request.take(),
                source: origin.source,
            };
            let mut event = Event {
                sequence: Sequence(first.0 + index as u64),
                common,
                fact,
                chain: Hash::default(),
                ends_commit: index + 1 == count,
                is_erased: false,
            };
            payloads.push(codec::encode(&mut event, content, &chain)?);
            chain = event.chain;
            events.push(event);
        }
        Ok((events, payloads))
    }
}
