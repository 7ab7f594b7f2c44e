//! Which session a transcript goes to.
//!
//! A transcript stays in the session that it first came into, whatever its file or its key is called
//! later. That is what keeps a second copy, and with it erased content, out of the store.

use std::collections::HashMap;

use super::find::{Claim, Found};
use super::step::{Show, Step};
use crate::error::{Error, ErrorCode, Result};
use crate::event::Event;
use crate::event::fact::{Fact, PublicFact};
use crate::ids::{Revision, SessionId, SessionKey};
use crate::interop::origin;
use crate::projection::{History, events};
use crate::store::{Session, Store};

/// Where a transcript goes, and what is there.
pub(super) struct Home {
    pub session: Session,
    /// The session's revision when it was looked at.
    pub revision: Revision,
    /// Whether it has no conversation yet.
    pub is_empty: bool,
    /// The revision of the transcript's header, if it has come in before.
    pub header: Option<Revision>,
    /// The first event after that header which is not this transcript's, so that it cannot go on.
    pub closed_by: Option<Revision>,
    pub parent: Option<Parent>,
}

/// The session that a sub-agent belongs to.
pub(super) struct Parent {
    pub key: SessionKey,
    /// 0 if the parent has not been imported yet.
    pub id: SessionId,
}

/// A transcript within a session.
struct Held {
    /// The id in its header, or empty if it has none.
    id: String,
    header: Revision,
    started_ms: Option<i64>,
    closed_by: Option<Revision>,
}

#[derive(Default)]
struct Contents {
    revision: Revision,
    transcripts: Vec<Held>,
    /// Something other than an import, an erasure or a description has written to it.
    is_in_use: bool,
}

pub(super) struct Homes<'a> {
    store: &'a Store,
    /// Each session is read once, however many transcripts ask about it.
    sessions: HashMap<String, Contents>,
    /// The session of each transcript id. It is gathered when first needed.
    by_id: Option<HashMap<String, String>>,
}

impl<'a> Homes<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, sessions: HashMap::new(), by_id: None }
    }

    pub fn choose(&mut self, found: &Found, show: Show<'_>) -> Result<Home> {
        let key = self.key(found, &mut *show).map_err(|error| error.at(found.source.name()))?;
        if let Some(id) =
            found.id.as_ref().filter(|_| found.is_misnamed && found.claim != Claim::Chosen)
        {
            let cause =
                format!("the header's id {id:?} is not the file's name; its session is {key:?}");
            show(Step::Warning(&Error::bad_request(cause).at(found.source.name())));
        }
        let session = self.store.session(&key)?;
        let contents = self.contents(&key)?;
        let held = contents.holding(found);
        let (header, closed_by) = (held.map(|it| it.header), held.and_then(|it| it.closed_by));
        let (revision, is_empty) = (contents.revision, contents.is_empty());
        if let (Some(by_id), Some(id)) = (&mut self.by_id, &found.id) {
            by_id.insert(id.clone(), key);
        }
        let parent = found.parent.as_deref().map(|id| self.parent(id)).transpose()?;
        let parent = parent.filter(|it| it.key != *session.key());
        if let Some(Parent { key, .. }) = parent.as_ref().filter(|it| it.id == SessionId::default())
        {
            let cause = format!(
                "its parent {:?} is not in the store; import the two together to list it there",
                key.as_str()
            );
            show(Step::Warning(&Error::bad_request(cause).at(found.source.name())));
        }
        Ok(Home { session, revision, is_empty, header, closed_by, parent })
    }

    /// The session of the transcript with this id, or else the one that it would get.
    fn parent(&mut self, id: &str) -> Result<Parent> {
        let key = self.by_id()?.get(id).cloned().unwrap_or_else(|| id.to_owned());
        let session = self.store.session(key)?;
        let id = match session.read(|stored, _| Ok(stored.state.id)) {
            Err(error) if error.code() == ErrorCode::NoSuchSession => SessionId::default(),
            id => id?,
        };
        Ok(Parent { key: session.key().clone(), id })
    }

    fn key(&mut self, found: &Found, show: Show<'_>) -> Result<String> {
        let aside = format!("{}@{}", found.key, found.id.as_deref().unwrap_or_default());
        let wanted = if found.claim == Claim::Earlier { &aside } else { &found.key };
        let mut tell = |what: String| {
            show(Step::Warning(&Error::bad_request(what).at(found.source.name())));
        };
        if self.contents(wanted)?.holding(found).is_some() {
            return Ok(wanted.clone());
        }
        if let Some(id) = found.id.as_ref().filter(|_| found.claim != Claim::Chosen)
            && let Some(key) = self.by_id()?.get(id).cloned()
            && self.contents(&key)?.holding(found).is_some()
        {
            if found.claim == Claim::Current {
                tell(format!("it came in as {key:?} before, and stays there, not in {wanted:?}"));
            }
            return Ok(key);
        }
        let contents = self.contents(wanted)?;
        if contents.is_empty() {
            return Ok(wanted.clone());
        }
        if found.claim == Claim::Current {
            let is_older = |held: &Held| held.started_ms <= found.started_ms.or(held.started_ms);
            if !contents.is_in_use && contents.transcripts.last().is_some_and(is_older) {
                tell(format!(
                    "{wanted:?} has a new transcript, which follows the old after a reset"
                ));
                return Ok(wanted.clone());
            }
            if self.contents(&aside)?.is_empty() {
                tell(format!("{wanted:?} holds other history, so this comes in as {aside:?}"));
                return Ok(aside);
            }
        }
        // A replay is named for its file, which Claude Code names for its id.
        let beside = format!("{wanted}@imported");
        if found.claim == Claim::Guessed
            && !found.is_openclaws
            && found.id.is_some()
            && self.contents(&beside)?.is_empty()
        {
            tell(format!("{wanted:?} holds other history, so this comes in as {beside:?}"));
            return Ok(beside);
        }
        let cause = format!("the session {wanted:?} holds other history: choose another session");
        Err(Error::new(ErrorCode::RevisionConflict, cause))
    }

    /// Reads the events that have come since it was last asked for.
    fn contents(&mut self, key: &str) -> Result<&Contents> {
        let contents = self.sessions.entry(key.to_owned()).or_default();
        let read = self.store.session(key)?.read(|stored, last| {
            // What a fork inherits was imported into its source.
            contents.revision = contents.revision.max(stored.state.inherited());
            contents.read(stored, last)
        });
        match read {
            Err(error) if error.code() != ErrorCode::NoSuchSession => Err(error),
            _ => Ok(contents),
        }
    }

    fn by_id(&mut self) -> Result<&HashMap<String, String>> {
        if self.by_id.is_none() {
            let mut by_id = HashMap::new();
            for state in self.store.reader().states()? {
                let first = self.store.session(&state.key)?.read(|it, last| {
                    let is_description = |event: &Result<Event>| {
                        matches!(
                            event,
                            Ok(Event { fact: Fact::Public(PublicFact::Described(_)), .. })
                        )
                    };
                    events(it, state.inherited().next(), last)
                        .find(|it| !is_description(it))
                        .transpose()
                })?;
                let Some(id) = first.as_ref().and_then(origin::opened_by) else { continue };
                let key = state.key.to_string();
                // A further transcript follows a reset, and only ever under a key from a row.
                if state.standing.branched > Revision(0) && id != key {
                    let held = &self.contents(&key)?.transcripts;
                    by_id.extend(held.iter().map(|held| (held.id.clone(), key.clone())));
                }
                by_id.insert(id.to_owned(), key);
            }
            self.by_id = Some(by_id);
        }
        Ok(self.by_id.get_or_insert_default())
    }
}

impl Contents {
    fn is_empty(&self) -> bool {
        !self.is_in_use && self.transcripts.is_empty()
    }

    fn read(&mut self, history: &dyn History, last: Revision) -> Result<()> {
        for event in events(history, self.revision.next(), last) {
            let event = event?;
            self.revision = event.common.revision;
            let is_use = event.common.source.is_none()
                && !matches!(
                    event.fact,
                    Fact::Public(PublicFact::Erased(_) | PublicFact::Described(_))
                );
            let opened = origin::opened_by(&event);
            self.is_in_use |= is_use;
            if let Some(open) = self.transcripts.last_mut().filter(|_| is_use || opened.is_some()) {
                open.closed_by.get_or_insert(self.revision);
            }
            if let Some(id) = opened.filter(|_| event.fact == Fact::Public(PublicFact::Opaque)) {
                let (id, started_ms) = (id.to_owned(), event.common.recorded_ms);
                self.transcripts.push(Held {
                    id,
                    header: self.revision,
                    started_ms,
                    closed_by: None,
                });
            }
        }
        self.revision = last;
        Ok(())
    }

    /// Where either has no id, it is for the entries to show whether they are the same.
    fn holding(&self, found: &Found) -> Option<&Held> {
        let same = self.transcripts.iter().rfind(|held| found.id.as_ref() == Some(&held.id));
        same.or(self.transcripts.last().filter(|held| held.id.is_empty() || found.id.is_none()))
    }
}
