//! The number of each kind of event, and the versions of its facts.
//!
//! Each kind has versions of its own. An event is written in the oldest version that can say what
//! it says, so a store stays readable by an older turnstore until it holds something new. That
//! turnstore then refuses it by name, where a changed field in an old version would look like
//! damage.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::bytes::{from_bytes, to_bytes};
use super::fact::{
    Branched, Compacted, Edited, Erasure, Fact, PrivateFact, PrunedSession, PublicFact, StoreFact,
};
use super::flush::{Briefing, FlushBegan, FlushForm, Note};
use super::load::{Extra, Extras};
use super::logged::Common;
use super::message::MessageFacts;
use super::session::Forked;
use super::snapshot::{Heading, Item, Snapshot, Summary};
use crate::error::{Error, ErrorCode, Result};
use crate::ids::{FlushId, Revision};
use crate::log::frame::Envelope;
use crate::message::{Dialect, Spent};

pub(super) const ERASED: u8 = 8;
/// Added to the version of an event whose facts name a dialect that the first release lacks.
const LATER_DIALECT: u8 = 16;

/// A kind, its version, and the facts in that version.
type Encoded = Result<(u8, u8, Vec<u8>)>;
type Decoded = Option<(Common, Fact)>;

fn first(kind: u8, facts: impl Serialize) -> Encoded {
    Ok((kind, 1, to_bytes(&facts)?))
}

/// Facts whose version 2 is version 1 and then something more. Version 1 stands for its default.
trait Grown: Serialize {
    type Added: Default + PartialEq + Serialize;

    fn added(&self) -> Self::Added;
    fn add(&mut self, added: Self::Added);
}

impl Grown for MessageFacts {
    type Added = Extra;

    fn added(&self) -> Extra {
        self.extra
    }

    fn add(&mut self, added: Extra) {
        self.extra = added;
    }
}

impl Grown for Box<FlushBegan> {
    /// The first is the owner.
    type Added = (Option<String>, FlushForm, Briefing);

    fn added(&self) -> Self::Added {
        (self.memory.as_ref().and_then(|it| it.owner.clone()), self.form, self.briefing.clone())
    }

    fn add(&mut self, (owner, form, briefing): Self::Added) {
        (self.form, self.briefing) = (form, briefing);
        if let Some(memory) = &mut self.memory {
            memory.owner = owner;
        }
    }
}

impl Grown for Note {
    /// The owner.
    type Added = Option<String>;

    fn added(&self) -> Option<String> {
        self.memory.owner.clone()
    }

    fn add(&mut self, owner: Option<String>) {
        self.memory.owner = owner;
    }
}

impl Grown for Vec<PrunedSession> {
    /// One for each session, or none at all if version 1 can say them.
    type Added = Vec<Revision>;

    fn added(&self) -> Vec<Revision> {
        let has_forks = self.iter().any(|it| it.inherited > Revision(0));
        self.iter().filter(|_| has_forks).map(|it| it.inherited).collect()
    }

    fn add(&mut self, added: Vec<Revision>) {
        self.iter_mut().zip(added).for_each(|(it, inherited)| it.inherited = inherited);
    }
}

/// What version 2 adds to a snapshot.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct SnapshotAdded {
    extras: Extras,
    measured: Vec<(Revision, u64)>,
    /// One for each summary, or none at all if version 1 can say them.
    headings: Vec<Option<Heading>>,
}

impl SnapshotAdded {
    fn of(snapshot: &Snapshot) -> Self {
        let is_new = |it: &Summary| it.heading.is_some() || !it.replaces_messages();
        let any_is_new = snapshot.summaries().any(is_new);
        Self {
            extras: snapshot.standing.load.extras,
            measured: snapshot.measured.clone(),
            headings: snapshot.summaries().filter(|_| any_is_new).map(|it| it.heading).collect(),
        }
    }

    fn add_to(self, snapshot: &mut Snapshot) {
        (snapshot.standing.load.extras, snapshot.measured) = (self.extras, self.measured);
        let mut headings = self.headings.into_iter();
        for item in &mut snapshot.items {
            if let Item::Summary(summary) = item {
                summary.heading = headings.next().flatten();
            }
        }
    }
}

/// Makes facts grow with the snapshot that they may hold.
macro_rules! grown_by_snapshot {
    ($facts:ty, $it:ident => $shared:expr, $own:expr) => {
        impl Grown for $facts {
            type Added = SnapshotAdded;

            fn added(&self) -> SnapshotAdded {
                let $it = self;
                let snapshot: Option<&Snapshot> = $shared;
                snapshot.map(SnapshotAdded::of).unwrap_or_default()
            }

            fn add(&mut self, added: SnapshotAdded) {
                let $it = self;
                let snapshot: Option<&mut Snapshot> = $own;
                if let Some(it) = snapshot {
                    added.add_to(it);
                }
            }
        }
    };
}

grown_by_snapshot!(Box<Snapshot>, it => Some(it), Some(it));
grown_by_snapshot!(Box<Compacted>, it => Some(&it.snapshot), Some(&mut it.snapshot));
grown_by_snapshot!(Box<Branched>, it => Some(&it.snapshot), Some(&mut it.snapshot));
grown_by_snapshot!(Box<Forked>, it => Some(&it.snapshot), Some(&mut it.snapshot));
grown_by_snapshot!(Box<Edited>, it => Some(&it.snapshot), Some(&mut it.snapshot));
grown_by_snapshot!(Erasure, it => it.snapshot.as_deref(), it.snapshot.as_deref_mut());

fn oldest<T: Grown>(kind: u8, before: impl Serialize, facts: &T) -> Encoded {
    match facts.added() {
        added if added == T::Added::default() => first(kind, (before, facts)),
        added => Ok((kind, 2, to_bytes(&(before, facts, added))?)),
    }
}

fn grown<T: Grown>((mut facts, added): (T, T::Added)) -> T {
    facts.add(added);
    facts
}

/// Version 3 is version 2, and then what was spent.
fn costed<T: Grown>(kind: u8, before: impl Serialize, facts: &T, spent: &[Spent]) -> Encoded {
    match spent {
        [] => oldest(kind, before, facts),
        _ => Ok((kind, 3, to_bytes(&(before, facts, facts.added(), spent))?)),
    }
}

fn costed_message((facts, spent): ((MessageFacts, Extra), Vec<Spent>)) -> MessageFacts {
    MessageFacts { spent, ..grown(facts) }
}

fn costed_compaction(
    (facts, spent): ((Box<Compacted>, SnapshotAdded), Vec<Spent>),
) -> Box<Compacted> {
    Compacted { spent, ..*grown(facts) }.into()
}

fn has_later_dialect(fact: &Fact) -> bool {
    let is_later = |dialect| match dialect {
        Dialect::Pi | Dialect::OpenaiChat | Dialect::OpenaiResponses | Dialect::Anthropic => false,
        Dialect::AiSdk | Dialect::Langchain => true,
    };
    let snapshot = match fact {
        Fact::Public(PublicFact::Message(it)) | Fact::Private(_, PrivateFact::Message(it)) => {
            return is_later(it.dialect);
        }
        Fact::Private(_, PrivateFact::Compacted(it)) => Some(&it.snapshot),
        _ => fact.snapshot(),
    };
    snapshot.is_some_and(|it| {
        is_later(it.standing.dialect) || it.summaries().any(|summary| is_later(summary.dialect))
    })
}

pub(super) fn encode(common: &Common, fact: &Fact) -> Result<(Envelope, Vec<u8>)> {
    let (kind, version, facts) = match fact {
        Fact::Public(fact) => match fact {
            PublicFact::Message(it) => costed(1, common, it, &it.spent),
            PublicFact::Compacted(it) => costed(2, common, it, &it.spent),
            PublicFact::Reset(it) => oldest(3, common, it),
            PublicFact::Rewound(it) => oldest(4, common, it),
            PublicFact::Popped(it) => match it.shortcut {
                Some(shortcut) => Ok((5, 3, to_bytes(&(common, it, it.added(), shortcut))?)),
                None => oldest(5, common, it),
            },
            PublicFact::Opaque => first(6, common),
            PublicFact::Imported(it) => first(7, (common, it)),
            PublicFact::Erased(it) => oldest(ERASED, common, it),
            PublicFact::Described(it) => first(9, (common, it)),
            PublicFact::Forked(it) => first(10, (common, it, it.added())),
            PublicFact::Edited(it) => first(11, (common, it, it.added())),
        },
        Fact::Private(flush, fact) => match fact {
            PrivateFact::Began(it) => oldest(32, (common, flush), it),
            PrivateFact::Message(it) => costed(33, (common, flush), it, &it.spent),
            PrivateFact::Compacted(it) => costed(34, (common, flush), it, &it.spent),
            PrivateFact::Note(it) => oldest(35, (common, flush), it),
            PrivateFact::NoteSaved(it) => first(36, (common, flush, it)),
            PrivateFact::Ended(it) => first(37, (common, flush, it)),
        },
        Fact::Store(fact) => match fact {
            StoreFact::Closed => first(64, common),
            StoreFact::Recovered { torn_bytes } => first(65, (common, torn_bytes)),
            StoreFact::Gap(it) => first(66, (common, it)),
            StoreFact::Pruned(it) => oldest(67, common, it),
            StoreFact::Rewritten => first(68, common),
            StoreFact::ClockSetBack { from_ms } => first(69, (common, from_ms)),
            StoreFact::Skipped { count } => first(70, (common, count)),
        },
    }?;
    let version = if has_later_dialect(fact) { version + LATER_DIALECT } else { version };
    Ok((Envelope { kind, version, private: matches!(fact, Fact::Private(..)) }, facts))
}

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

/// What reads the facts in such an envelope. It refuses an unknown kind or version by name.
pub(super) fn decoder(envelope: Envelope) -> Result<impl Fn(&[u8]) -> Result<(Common, Fact)>> {
    let version = match (envelope.kind, envelope.version) {
        (1..=5 | ERASED | 10 | 11 | 33 | 34, version @ LATER_DIALECT..) => version - LATER_DIALECT,
        (_, version) => version,
    };
    let decode: fn(&[u8]) -> Decoded = match (envelope.kind, version) {
        (1, 1) => |bytes| public(bytes, PublicFact::Message),
        (1, 2) => |bytes| public(bytes, |it| PublicFact::Message(grown(it))),
        (1, 3) => |bytes| public(bytes, |it| PublicFact::Message(costed_message(it))),
        (2, 1) => |bytes| public(bytes, PublicFact::Compacted),
        (2, 2) => |bytes| public(bytes, |it| PublicFact::Compacted(grown(it))),
        (2, 3) => |bytes| public(bytes, |it| PublicFact::Compacted(costed_compaction(it))),
        (3, 1) => |bytes| public(bytes, PublicFact::Reset),
        (3, 2) => |bytes| public(bytes, |it| PublicFact::Reset(grown(it))),
        (4, 1) => |bytes| public(bytes, PublicFact::Rewound),
        (4, 2) => |bytes| public(bytes, |it| PublicFact::Rewound(grown(it))),
        (5, 1) => |bytes| public(bytes, PublicFact::Popped),
        (5, 2) => |bytes| public(bytes, |it| PublicFact::Popped(grown(it))),
        (5, 3) => |bytes| {
            public(bytes, |(it, shortcut): ((Box<Branched>, _), _)| {
                PublicFact::Popped(Branched { shortcut: Some(shortcut), ..*grown(it) }.into())
            })
        },
        (6, 1) => |bytes| public(bytes, |()| PublicFact::Opaque),
        (7, 1) => |bytes| public(bytes, PublicFact::Imported),
        (8, 1) => |bytes| public(bytes, PublicFact::Erased),
        (8, 2) => |bytes| public(bytes, |it| PublicFact::Erased(grown(it))),
        (9, 1) => |bytes| public(bytes, PublicFact::Described),
        (10, 1) => |bytes| public(bytes, |it| PublicFact::Forked(grown(it))),
        (11, 1) => |bytes| public(bytes, |it| PublicFact::Edited(grown(it))),
        (32, 1) => |bytes| private(bytes, PrivateFact::Began),
        (32, 2) => |bytes| private(bytes, |it| PrivateFact::Began(grown(it))),
        (33, 1) => |bytes| private(bytes, PrivateFact::Message),
        (33, 2) => |bytes| private(bytes, |it| PrivateFact::Message(grown(it))),
        (33, 3) => |bytes| private(bytes, |it| PrivateFact::Message(costed_message(it))),
        (34, 1) => |bytes| private(bytes, PrivateFact::Compacted),
        (34, 2) => |bytes| private(bytes, |it| PrivateFact::Compacted(grown(it))),
        (34, 3) => |bytes| private(bytes, |it| PrivateFact::Compacted(costed_compaction(it))),
        (35, 1) => |bytes| private(bytes, PrivateFact::Note),
        (35, 2) => |bytes| private(bytes, |it| PrivateFact::Note(grown(it))),
        (36, 1) => |bytes| private(bytes, PrivateFact::NoteSaved),
        (37, 1) => |bytes| private(bytes, PrivateFact::Ended),
        (64, 1) => |bytes| store(bytes, |()| StoreFact::Closed),
        (65, 1) => |bytes| store(bytes, |torn_bytes| StoreFact::Recovered { torn_bytes }),
        (66, 1) => |bytes| store(bytes, StoreFact::Gap),
        (67, 1) => |bytes| store(bytes, StoreFact::Pruned),
        (67, 2) => |bytes| store(bytes, |it| StoreFact::Pruned(grown(it))),
        (68, 1) => |bytes| store(bytes, |()| StoreFact::Rewritten),
        (69, 1) => |bytes| store(bytes, |from_ms| StoreFact::ClockSetBack { from_ms }),
        (70, 1) => |bytes| store(bytes, |count| StoreFact::Skipped { count }),
        _ => {
            let Envelope { kind, version, .. } = envelope;
            let message =
                format!("its kind {kind}, version {version}, is unknown; upgrade turnstore");
            return Err(Error::new(ErrorCode::UnsupportedFormat, message));
        }
    };
    let coherent = move |(common, fact): &(Common, Fact)| {
        let of_store = matches!(fact, Fact::Store(_));
        matches!(fact, Fact::Private(..)) == envelope.private
            && (common.session.0 == 0) == of_store
            && (common.revision.0 == 0) == of_store
    };
    let undecodable = || Error::damaged("its facts cannot be decoded");
    Ok(move |bytes: &[u8]| decode(bytes).filter(coherent).ok_or_else(undecodable))
}
