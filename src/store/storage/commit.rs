//! Events on their way into the log, and the pure function that numbers and chains them.

use super::hold::Hold;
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
    pub(super) request: Option<RequestMark>,
    /// The same erasure in other sessions, each with the state that it is to follow.
    elsewhere: Vec<(SessionState, Self)>,
    /// The hold under which the commit was decided.
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    pub(super) hold: Hold,
}

type Placed = (Vec<Event>, Vec<Payload>);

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
        let events = drafts.into_iter().map(pack).collect::<Result<_>>()?;
        Ok(Self { events, request, ..Self::default() })
    }

    /// Adds events of other sessions, which come first in the log.
    pub(crate) fn and(self, elsewhere: Vec<(SessionState, Vec<Draft<'_>>)>) -> Result<Self> {
        let pack = |(base, drafts)| Ok((base, Self::new(drafts, None)?));
        Ok(Self { elsewhere: elsewhere.into_iter().map(pack).collect::<Result<_>>()?, ..self })
    }

    pub(crate) fn under(self, hold: Hold) -> Self {
        Self { hold, ..self }
    }

    /// The states that those other sessions must still have.
    pub(super) fn other_bases(&self) -> impl Iterator<Item = &SessionState> {
        self.elsewhere.iter().map(|(base, _)| base)
    }

    /// One event of the store itself.
    pub(crate) fn of_store(fact: StoreFact, request: Option<RequestMark>) -> Self {
        let (content, origin) = Default::default();
        let events = vec![Unplaced { fact: Fact::Store(fact), content, origin }];
        Self { events, request, ..Self::default() }
    }

    pub(super) fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.events.iter().map(|event| &event.fact)
    }

    /// How many events it has in all sessions, and the bytes of their content.
    #[cfg(feature = "postgres")]
    pub(super) fn size(&self) -> (u64, usize) {
        let all = self.elsewhere.iter().flat_map(|(_, it)| &it.events).chain(&self.events);
        all.fold((0, 0), |(count, bytes), it| (count + 1, bytes + it.content.body.len()))
    }

    /// What it erases or prunes, if it follows `base`.
    #[cfg(feature = "postgres")]
    pub(super) fn intents(&self, base: Option<&SessionState>) -> crate::projection::store::Intents {
        let mut intents = crate::projection::store::Intents::default();
        let others = self.elsewhere.iter().map(|(base, commit)| (base.id, commit));
        for (session, commit) in others.chain([(base.map(|it| it.id).unwrap_or_default(), self)]) {
            commit.facts().for_each(|fact| intents.add(session, fact));
        }
        intents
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
        mut self,
        base: Option<&SessionState>,
        first: Sequence,
        written_ms: i64,
    ) -> Result<Placed> {
        let count = self.events.len();
        let mut placed = (Vec::with_capacity(count), Vec::with_capacity(count));
        for (base, commit) in std::mem::take(&mut self.elsewhere) {
            commit.place_own(Some(&base), first, written_ms, &mut placed)?;
        }
        self.place_own(base, first, written_ms, &mut placed)?;
        placed.0.last_mut().into_iter().for_each(|last| last.ends_commit = true);
        Ok(placed)
    }

    fn place_own(
        mut self,
        base: Option<&SessionState>,
        first: Sequence,
        written_ms: i64,
        (events, payloads): &mut Placed,
    ) -> Result<()> {
        let session =
            base.map_or(SessionId::default(), |it| if it.revision.0 == 0 { first } else { it.id });
        let (mut revision, mut inherited, mut chain) =
            base.map(|it| (it.revision, it.inherited(), it.chain)).unwrap_or_default();
        for Unplaced { fact, content, origin } in self.events {
            if let Some(forked) = fact.forked() {
                (revision, inherited) = (forked.from.revision, forked.from.revision);
            }
            revision = base.map_or(revision, |_| revision.next());
            let is_named = (revision.0 - inherited.0).is_power_of_two();
            let common = Common {
                session,
                revision,
                written_ms,
                recorded_ms: origin.recorded_ms,
                key: base.filter(|_| is_named).map(|it| it.key.clone()),
                request: self.request.take(),
                source: origin.source,
            };
            let mut event = Event {
                sequence: Sequence(first.0 + events.len() as u64),
                common,
                fact,
                chain: Hash::default(),
                ends_commit: false,
                is_erased: false,
            };
            payloads.push(codec::encode(&mut event, content, &chain)?);
            chain = event.chain;
            events.push(event);
        }
        Ok(())
    }
}
