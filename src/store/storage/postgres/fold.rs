//! Deriving the rows from events: from one commit, or from a whole log.

use std::collections::{BTreeMap, HashMap};

use super::connection::Connection;
use super::rows::{Derived, Rows, SessionRow, each, int};
use crate::error::Result;
use crate::event::Event;
use crate::event::fact::{Fact, PrivateFact, StoreFact};
use crate::ids::{Revision, Sequence, SessionId, SessionKey};
use crate::projection::session::SessionState;
use crate::projection::store::StoreState;
use crate::projection::{VERSION, is_milestone};

/// How many sessions are written in one statement.
const SESSIONS: usize = 1024;

#[derive(Default)]
pub(super) struct Fold {
    pub sessions: BTreeMap<SessionId, SessionState>,
    pub store: StoreState,
    /// The notes that these events call saved, and that came before them.
    saved: Vec<(SessionId, Revision)>,
    pub last: Sequence,
}

impl Fold {
    /// Goes on from this state of a session.
    pub(super) fn resume(&mut self, base: &SessionState) {
        self.sessions.extend((base.revision > Revision(0)).then(|| (base.id, base.clone())));
    }

    pub(super) fn apply(&mut self, event: &Event) -> Result<Derived> {
        let id = event.common.session;
        if let Fact::Private(_, PrivateFact::NoteSaved(note)) = event.fact
            && !self.store.unsaved_notes.contains(&(id, note))
        {
            self.saved.push((id, note));
        }
        self.store.apply(event);
        self.last = event.sequence;
        if let Fact::Store(fact) = &event.fact {
            if let StoreFact::Pruned(records) = fact {
                records.iter().for_each(|it| drop(self.sessions.remove(&it.id)));
            }
            return Derived::of(event, None);
        }
        let state =
            self.sessions.entry(id).or_insert_with(|| SessionState::new(SessionKey::lost(id)));
        state.apply(event);
        Derived::of(event, is_milestone(state.revision).then_some(state))
    }

    /// Of two sessions with one key, the later has it. A salvage has lost the other's prune.
    pub(super) fn session_rows(&self) -> impl Iterator<Item = Result<SessionRow>> {
        let holders: HashMap<_, _> = self.sessions.values().map(|it| (&it.key, it.id)).collect();
        self.sessions
            .values()
            .map(move |it| SessionRow::of(it, holders.get(&it.key) == Some(&it.id)))
    }

    pub(super) async fn write_notes(&self, connection: &Connection) -> Result<()> {
        let add =
            "insert into turnstore.unsaved_notes select * from unnest($1::bigint[], $2::bigint[])";
        let remove = "delete from turnstore.unsaved_notes
            where (session, revision) in (select * from unnest($1::bigint[], $2::bigint[]))";
        let unsaved = Vec::from_iter(self.store.unsaved_notes.iter().copied());
        for (sql, notes) in [(remove, &self.saved), (add, &unsaved)] {
            if !notes.is_empty() {
                let (sessions, revisions) =
                    (each(notes, |it| int(it.0.0)), each(notes, |it| int(it.1.0)));
                connection.query(sql, &[&sessions, &revisions]).await?;
            }
        }
        Ok(())
    }

    /// For the fold of a whole log: puts its rows in place of those that there are. No other
    /// transaction may be writing to the tables.
    pub(super) async fn replace_rows(&self, connection: &Connection) -> Result<()> {
        let clear = "delete from turnstore.sessions; delete from turnstore.unsaved_notes;
            delete from turnstore.derived";
        connection.script(clear).await?;
        let mut rows = Rows::default();
        for row in self.session_rows() {
            rows.sessions.push(row?);
            if rows.sessions.len() == SESSIONS {
                rows.write(connection, false).await?;
            }
        }
        rows.write(connection, false).await?;
        self.write_notes(connection).await?;
        connection.script("select pg_advisory_xact_lock(turnstore.id(), 0)").await?;
        let counters = "insert into turnstore.derived select $1 from
            setval('turnstore.numbers', greatest($2, (select last_value from turnstore.numbers))) a,
            setval('turnstore.clock', greatest($3, (select last_value from turnstore.clock))) b";
        let (version, last) = (i64::from(VERSION), int(self.last.0));
        connection.query(counters, &[&version, &last, &self.store.written_ms]).await.map(drop)
    }
}
