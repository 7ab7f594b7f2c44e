//! The log as a whole, within one transaction: to check it, copy it, fill it, or derive its rows again.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use tokio_postgres::Row;

use super::connection::{BEGIN, Connection, Params, only};
use super::database::Database;
use super::fold::Fold;
use super::hosts::LOCK_TIMEOUT;
use super::rows::{Derived, MOST_ROWS, Rows, STATEMENT_BYTES, SessionRow, each, number};
use super::scan::{SMALL_BODY, each_event, with_body};
use super::{Address, removal, schema};
use crate::error::{Error, ErrorCode, Result};
use crate::event::Event;
use crate::ids::{Revision, Sequence, SessionId, SessionKey};
use crate::log::frame::{Fault, Frame, Payload};
use crate::projection::store::{Intents, StoreState};
use crate::store::storage::{IndexState, Progress};

const ALL: (Sequence, Sequence) = (Sequence(0), Sequence(u64::MAX));

/// A wait for a table's lock holds up all who come after it, among them those whom it waits for. So
/// it is given up soon, and tried again this often.
const LOCK_ATTEMPTS: usize = 60;

/// The tables as they stand at one moment.
pub(crate) struct Tables(Arc<Connection>);

/// An event's number, its frame unless that is unsound, and its body.
pub(crate) type Stored<'a> = (Sequence, Result<Frame, Fault>, &'a [u8]);

impl Tables {
    /// It has every write that had returned before the call, and keeps no writer waiting.
    pub(crate) fn snapshot(address: &Address) -> Result<Self> {
        let database = Database::at(address)?;
        database.wait(async {
            let connection = database.connect(&database.patient).await?;
            connection.begin("begin isolation level repeatable read read only").await?;
            schema::must_be_current(&connection).await.map(|()| Self(connection.into()))
        })
    }

    /// Runs `first` in a transaction, and then locks the tables in this mode until that ends.
    fn locked(
        database: &Arc<Database>,
        mode: &str,
        first: impl AsyncFn(&Connection) -> Result<()>,
    ) -> Result<Self> {
        let lock = format!(
            "set local idle_in_transaction_session_timeout = '10s'; set local lock_timeout = '300ms';
            lock table turnstore.sessions, turnstore.events, turnstore.unsaved_notes in {mode} mode;
            {LOCK_TIMEOUT}"
        );
        let mut attempts = 1;
        database.wait(async {
            loop {
                let connection = Arc::new(database.connect(&database.patient).await?);
                connection.begin(BEGIN).await?;
                first(&connection).await?;
                match connection.script(&lock).await {
                    Err(cause) if cause.code() == ErrorCode::Locked && attempts < LOCK_ATTEMPTS => {
                    }
                    locked => {
                        return locked.map(|()| connection.keep_alive()).map(|()| Self(connection));
                    }
                }
                attempts += 1;
                drop(connection);
                tokio::time::sleep(Duration::from_millis(700)).await;
            }
        })
    }

    /// The sessions whose rows name a last event that is not there, by its number. The rows are the
    /// only sign of that, since a number can also have gone unused.
    pub(crate) fn cut_short(&self) -> Result<BTreeMap<Sequence, (SessionId, SessionKey)>> {
        let sql = "select * from turnstore.sessions
            where not exists (select from turnstore.events where sequence = last_sequence)";
        let named = |it: SessionRow| (Sequence(it.last_sequence.unsigned_abs()), it.session());
        self.ask(sql, &[])?.iter().map(|row| SessionRow::read(row).map(named)).collect()
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.database.name
    }

    fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.database.wait(work)
    }

    fn ask(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        self.wait(self.0.toil(sql, params))
    }

    /// The bytes of all frames.
    pub(crate) fn bytes(&self) -> Result<u64> {
        let sql = "select coalesce(sum(octet_length(head) + octet_length(body)), 0) as bytes
            from turnstore.events";
        Ok(only::<i64>(&self.ask(sql, &[])?, "bytes")?.unsigned_abs())
    }

    /// Shows `visit` each event in order, and the bytes of its frame.
    pub(crate) fn each(&self, visit: &mut dyn FnMut(Stored<'_>, u64) -> Result<()>) -> Result<()> {
        let ask = |sql: &str, params: Params<'_>| self.ask(sql, params);
        each_event(&ask, ALL, SMALL_BODY, |row| {
            if let Some(row) = with_body(&ask, row)? {
                let (head, body) = (row.head()?, row.body()?.unwrap_or_default());
                let (sequence, bytes) = (row.sequence()?, (head.len() + body.len()) as u64);
                visit((sequence, Frame::of_head(head, sequence), body), bytes)?;
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// A fresh fold, and for each event that is filed wrongly how it should be.
    fn fold(&self, progress: Progress<'_>) -> Result<(Fold, Vec<Derived>)> {
        let sql = "select coalesce(max(sequence), 0) as last from turnstore.events";
        let last = only::<i64>(&self.ask(sql, &[])?, "last")?.unsigned_abs();
        let (mut fold, mut misfiled) = (Fold::default(), Vec::new());
        each_event(&|sql, params| self.ask(sql, params), ALL, 0, |row| {
            let derived = fold.apply(&row.event().map_err(|cause| cause.at(self.name()))?)?;
            misfiled.extend((derived != Derived::read(&row.0)?).then_some(derived));
            progress(fold.last.0, last);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok((fold, misfiled))
    }

    /// Sets all that is derived against a fresh fold. The events must be sound.
    pub(crate) fn compare_index(&self, progress: Progress<'_>) -> Result<IndexState> {
        let (fold, misfiled) = self.fold(progress)?;
        let (mut wanted, mut wrong) = (BTreeMap::new(), BTreeMap::new());
        for row in fold.session_rows() {
            wanted.extend([row.map(|it| (it.id, it))?]);
        }
        let mut after = Some(i64::MIN);
        while let Some(id) = after {
            let sql = "select * from turnstore.sessions where id > $1 order by id limit $2";
            let rows = self.ask(sql, &[&id, &(MOST_ROWS as i64)])?;
            let rows: Vec<_> = rows.iter().map(SessionRow::read).collect::<Result<_>>()?;
            after = rows.get(MOST_ROWS - 1).map(|last| last.id);
            let differs = |row: &SessionRow| wanted.remove(&row.id).as_ref() != Some(row);
            wrong.extend(rows.into_iter().filter(differs).map(|it| it.session()));
        }
        let mut unsaved = BTreeSet::new();
        for row in self.ask("select * from turnstore.unsaved_notes", &[])? {
            unsaved
                .insert((Sequence(number(&row, "session")?), Revision(number(&row, "revision")?)));
        }
        let sessions = misfiled.iter().map(|it| it.session).chain(wanted.into_keys());
        let noting = unsaved.symmetric_difference(&fold.store.unsaved_notes).map(|it| it.0);
        for id in sessions.map(|id| Sequence(id.unsigned_abs())).chain(noting) {
            let key = fold.sessions.get(&id).map(|it| it.key.clone());
            wrong.insert(id, key.unwrap_or_else(|| SessionKey::lost(id)));
        }
        Ok(if wrong.is_empty() {
            IndexState::Agrees
        } else {
            IndexState::Differs(Vec::from_iter(wrong))
        })
    }
}

/// Derives all rows again: always, or only if they are outdated. Other writers wait meanwhile.
pub(super) fn rebuild(
    database: &Arc<Database>,
    always: bool,
    progress: Progress<'_>,
) -> Result<()> {
    let tables = Tables::locked(database, "exclusive", async |_| Ok(()))?;
    let connection = &tables.0;
    if !(tables.wait(schema::is_outdated(connection))? || always) {
        return tables.wait(connection.roll_back());
    }
    if let Some((sequence, _)) = tables.cut_short()?.first_key_value() {
        let remedy = "see `turnstore verify` and `turnstore salvage`";
        let cause = format!("nothing was rebuilt, since event {sequence} is missing; {remedy}");
        return Err(Error::damaged(cause).at(tables.name()));
    }
    let (fold, misfiled) = tables.fold(progress)?;
    // First out of each other's way, since no two may have one place.
    let sql = "update turnstore.events set revision = null where sequence = any($1)";
    tables.ask(sql, &[&each(&misfiled, |it| it.sequence)])?;
    for it in &misfiled {
        let sql = "update turnstore.events
            set (session, revision, request, landmark, has_snapshot, milestone) = ($2, $3, $4, $5, $6, $7)
            where sequence = $1";
        let Derived { sequence, session, revision, request, landmark, has_snapshot, milestone } =
            it;
        tables
            .ask(sql, &[sequence, session, revision, request, landmark, has_snapshot, milestone])?;
    }
    tables.wait(async {
        fold.replace_rows(connection).await?;
        connection.commit().await
    })
}

/// A new store that is being filled with another's events. Nothing of it remains unless it is finished.
pub(crate) struct Filling {
    pub tables: Tables,
    fold: Fold,
    rows: Rows,
    /// Every intent that has come so far. The source may have been read just before it carried one
    /// out.
    intents: Intents,
}

impl Filling {
    pub(crate) fn start(address: &Address) -> Result<Self> {
        let database = Database::at(address)?;
        let must_be_empty = async |connection: &Connection| {
            if connection.query("select from turnstore.events limit 1", &[]).await?.is_empty() {
                return Ok(());
            }
            let remedy = "name another database, or another schema with ?schema=NAME";
            Err(Error::bad_request(format!("{} is not empty; {remedy}", database.name)))
        };
        // Also before the lock, which would stop a store that is in use.
        let tables = Tables::locked(&database, "access exclusive", async |connection| {
            schema::migrate(connection).await?;
            must_be_empty(connection).await
        })?;
        tables.wait(must_be_empty(&tables.0))?;
        let (fold, rows, intents) = Default::default();
        Ok(Self { tables, fold, rows, intents })
    }

    pub(crate) fn push(
        &mut self,
        event: &Event,
        payload: Payload,
        starts_commit: bool,
    ) -> Result<()> {
        self.intents.add(event.common.session, &event.fact);
        self.rows.push(event, self.fold.apply(event)?, payload, starts_commit);
        if self.rows.bytes < STATEMENT_BYTES {
            return Ok(());
        }
        self.tables.wait(self.rows.write(&self.tables.0, false))
    }

    /// What the events so far say of the store.
    pub(crate) fn store(&self) -> &StoreState {
        &self.fold.store
    }

    /// Makes the tables whole, so that they can be checked. No number up to `last` is given out again.
    pub(crate) fn complete(&mut self, last: Sequence) -> Result<()> {
        self.fold.last = self.fold.last.max(last);
        let connection = &self.tables.0;
        self.tables.wait(async {
            self.rows.write(connection, false).await?;
            connection.script("analyze turnstore.events").await?;
            removal::carry_out(connection, &self.intents).await?;
            self.fold.replace_rows(connection).await
        })
    }

    pub(crate) fn finish(self) -> Result<()> {
        let connection = &self.tables.0;
        self.tables.wait(connection.script("set local synchronous_commit = on; commit"))
    }
}
