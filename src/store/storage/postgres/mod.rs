//! The back end for PostgreSQL, which any number of processes share.
//!
//! A process keeps nothing that another could make wrong: each read loads its session's row, the
//! cache is keyed by what that row says, and each commit is checked against it.
//! `migrations/postgres` has the tables and the locks.

mod address;
mod connection;
mod database;
mod fold;
mod guesses;
mod hosts;
mod lists;
mod lookout;
mod queue;
mod removal;
mod rows;
mod scan;
mod schema;
mod session;
mod tls;
pub(crate) mod whole;
mod writing;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Instant, SystemTime};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_postgres::Row;

pub(crate) use self::address::Address;
use self::connection::{BEGIN, Connection, Params, column};
use self::database::Database;
use self::guesses::Guesses;
use self::lookout::Lookout;
use self::queue::Queue;
use self::rows::{Fetched, Filing, MOST_ROWS, decode_state, each, int, number};
use self::writing::Write;
use super::cache::Cache;
use super::changes::Watch;
use super::commit::Commit;
use super::hold::{Claim, Guarded, Hold};
use super::{Mark, Outcome, Progress, SessionSource, Storage, StoredSession};
use crate::error::Result;
use crate::event::Event;
use crate::ids::{Revision, Sequence, SessionId, SessionKey};
use crate::projection::clock::SetBack;
use crate::projection::listing::{List, Place};
use crate::projection::session::SessionState;
use crate::projection::store::{Intents, StoreState};
use crate::store::Options;
use crate::view::event::EventRecord;

/// What the database says of itself with each session's row.
const BEARINGS: &str =
    "clock_timestamp() as now, pg_postmaster_start_time() as started, turnstore.id() as store";

pub(crate) struct Postgres {
    database: Arc<Database>,
    options: Options,
    queue: Arc<Queue>,
    lookout: Arc<Lookout>,
    guesses: Guesses,
    /// Forks can all be waiting for one removal, and may not take every connection for that.
    forking: Arc<Semaphore>,
    bearings: Mutex<Bearings>,
}

/// What a [`Hold`] is here: an open transaction that has the locks.
struct Held {
    connection: Arc<Connection>,
    _fork: Option<OwnedSemaphorePermit>,
}

struct Bearings {
    /// The database's time, and when we were told it.
    time: (SystemTime, Instant),
    /// After a restart or with new tables, a restore may have given old numbers to other events. So
    /// the cache is good only for one start of the server, and one making of the tables.
    cache_is_for: Option<(SystemTime, i32)>,
    cache: Arc<Cache>,
}

impl Postgres {
    pub(crate) fn for_reading(address: &Address, options: Options) -> Result<Self> {
        let database = Database::at(address)?;
        database.wait(async {
            schema::must_be_current(&database.connect(&database.quick).await?).await
        })?;
        Self::new(database, options)
    }

    pub(crate) fn for_writing(
        address: &Address,
        options: Options,
        rebuilds: bool,
        progress: Progress<'_>,
    ) -> Result<Self> {
        let database = Database::at(address)?;
        let connection = database.wait(database.connect(&database.quick))?;
        let is_outdated = database.wait(async {
            if !schema::is_current(&connection, options.create).await? {
                connection.begin(BEGIN).await?;
                schema::migrate(&connection).await?;
                connection.commit().await?;
            }
            schema::is_outdated(&connection).await
        })?;
        drop(connection);
        if rebuilds || is_outdated {
            whole::rebuild(&database, rebuilds, progress)?;
        }
        Self::new(database, options)
    }

    fn new(database: Arc<Database>, options: Options) -> Result<Self> {
        let (time, cache) = ((SystemTime::now(), Instant::now()), Cache::new(0, 0).into());
        let bearings = Bearings { time, cache_is_for: None, cache }.into();
        let (queue, lookout) = (Queue::new(database.clone()), Lookout::start(&database));
        let forking = Semaphore::new(database.patient.status().max_size.div_ceil(2)).into();
        let it =
            Self { database, options, queue, lookout, guesses: Guesses::new(), forking, bearings };
        it.ask_bearings().map(|()| it)
    }

    fn ask_bearings(&self) -> Result<()> {
        self.take_bearings(&self.database.read(&format!("select {BEARINGS}"), &[])?)
    }

    fn take_bearings(&self, rows: &[Row]) -> Result<()> {
        let Some(row) = rows.last() else { return Ok(()) };
        let is_for = Some((column(row, "started")?, column(row, "store")?));
        let mut bearings = self.bearings.lock();
        bearings.time = (column(row, "now")?, Instant::now());
        if std::mem::replace(&mut bearings.cache_is_for, is_for) != is_for {
            bearings.cache = Cache::new(self.options.cache_bytes, self.options.recall_bytes).into();
        }
        Ok(())
    }

    /// `which` is the rest of a statement on the table of sessions.
    fn states(&self, which: &str, params: Params<'_>) -> Result<Vec<SessionState>> {
        let sql = format!("select state, {BEARINGS} from turnstore.sessions {which}");
        let rows = self.database.read(&sql, params)?;
        self.take_bearings(&rows)?;
        let states = rows.iter().map(|row| decode_state(column(row, "state")?));
        states.collect::<Result<_>>().map_err(|cause| cause.at(&self.database.name))
    }

    fn cache(&self) -> Arc<Cache> {
        self.bearings.lock().cache.clone()
    }

    fn stored(&self, state: SessionState) -> StoredSession<'_> {
        let events = session::Events::new(&self.database, &state);
        self.stored_with(state, events)
    }

    /// Nobody can know that another process has crashed, so a flush dies only by its deadline.
    fn stored_with<'a>(
        &'a self,
        state: SessionState,
        events: session::Events<'a>,
    ) -> StoredSession<'a> {
        let (recovered, events) = (Sequence(0), Box::new(events));
        StoredSession::new(self, state, recovered, Mark::default(), events, self.cache())
    }

    fn held(&self, Claim { sessions, guarded }: Claim<'_>) -> Result<Held> {
        let turn = || self.database.wait(self.forking.clone().acquire_owned()).ok();
        let _fork = (guarded == Some(Guarded::Fork)).then(turn).flatten();
        let keys = each(sessions, |it| it.as_str().as_bytes());
        let guarded = guarded.map(|it| match it {
            Guarded::Fork => "fork",
            Guarded::Adoption => "adoption",
            Guarded::Removal => "removal",
        });
        let params: Params<'_> = &[&keys, &guarded];
        let holding = self.database.start(&self.database.patient, |it| async move {
            it.begin_with("select turnstore.hold($1, $2)", params).await
        });
        let connection = self.database.wait(holding)?.0;
        connection.keep_alive();
        Ok(Held { connection, _fork })
    }
}

impl SessionSource for Postgres {
    fn session_by_id(&self, id: SessionId) -> Result<Option<StoredSession<'_>>> {
        Ok(self.states("where id = $1", &[&int(id.0)])?.pop().map(|it| self.stored(it)))
    }

    /// The database shows a commit, to us or to anybody, only once it is durable.
    fn durable(&self, _: Mark) -> Result<()> {
        Ok(())
    }
}

impl Storage for Postgres {
    fn session(&self, key: &SessionKey) -> Result<StoredSession<'_>> {
        let found = self.states("where key = $1", &[&key.as_str().as_bytes()])?.pop();
        let state = found.unwrap_or_else(|| SessionState::new(key.clone()));
        self.guesses.loaded(&state);
        Ok(self.stored(state))
    }

    fn guess(&self, key: &SessionKey) -> Option<StoredSession<'_>> {
        self.guesses.get(key).map(|it| self.stored(it))
    }

    fn titled(&self, states: &[&SessionState]) -> Result<Vec<Option<StoredSession<'_>>>> {
        let all = session::Events::with_titles(&self.database, states)?;
        let stored =
            states.iter().zip(all).map(|(state, it)| self.stored_with((*state).clone(), it));
        Ok(stored.map(Some).collect())
    }

    fn hold(&self, claim: Claim<'_>) -> Result<Hold> {
        Ok(Hold(Some(Box::new(self.held(claim)?))))
    }

    fn now_ms(&self) -> i64 {
        self.options.own_time_ms().unwrap_or_else(|| {
            let (then, told) = self.bearings.lock().time;
            DateTime::<Utc>::from(then + told.elapsed()).timestamp_millis()
        })
    }

    fn commit(&self, base: Option<&SessionState>, mut commit: Commit) -> Result<Outcome> {
        let hold = commit.hold.0.take().and_then(|it| it.downcast::<Held>().ok());
        let others: Vec<_> = commit.other_bases().map(|it| it.key.clone()).collect();
        let intents = commit.intents(base);
        let write = Write { base: base.cloned(), commit, own_ms: self.options.own_time_ms() };
        let written = match hold {
            None if base.is_some() && intents.is_empty() => self.queue.commit(write)?,
            hold => {
                let removal = Claim { sessions: &[], guarded: Some(Guarded::Removal) };
                let held = hold.map_or_else(|| self.held(removal), |it| Ok(*it))?;
                self.database.wait(writing::alone(&held.connection, write, &intents))?
            }
        };
        let Some(events) = written else { return Ok(Outcome::Conflict) };
        match base {
            Some(base) if intents.is_empty() => self.guesses.committed(base, &events),
            _ => self.cache().forget(&intents),
        }
        self.lookout.watchers.wake_for(base, &others);
        Ok(Outcome::Queued(events, Mark::default()))
    }

    fn sync(&self) -> Result<()> {
        self.database.must_be_open()
    }

    fn request(&self, session: SessionId, key: &[u8]) -> Result<Option<Event>> {
        let sql = "select sequence, head from turnstore.events where session = $1 and request = $2";
        let found = self.database.read(sql, &[&int(session.0), &key])?.pop();
        found.map(|row| Fetched(row).event()).transpose()
    }

    fn list(&self, visit: &mut dyn FnMut(SessionState)) -> Result<()> {
        let mut after = Some(0);
        while let Some(id) = after {
            let page =
                self.states("where id > $1 order by id limit $2", &[&id, &(MOST_ROWS as i64)])?;
            after = page.get(MOST_ROWS - 1).map(|last| int(last.id.0));
            page.into_iter().for_each(&mut *visit);
        }
        Ok(())
    }

    fn page(&self, list: &List, after: Option<&Place>, limit: usize) -> Result<Vec<SessionState>> {
        lists::page(|which, params| self.states(which, params), list, after, limit)
    }

    fn forks(&self, sources: &[SessionId]) -> Result<Vec<SessionState>> {
        self.states("where source = any($1) order by id", &[&each(sources, |it| int(it.0))])
    }

    fn feed(
        &self,
        next: &mut Sequence,
        private: bool,
        take: &mut dyn FnMut(EventRecord) -> ControlFlow<()>,
    ) -> Result<()> {
        scan::feed(&self.database, next, private, take)
    }

    fn last(&self) -> Result<Sequence> {
        self.database.wait(scan::settled(&self.database))
    }

    fn unsaved_notes(&self) -> Result<Vec<(SessionKey, Revision)>> {
        let sql = "select key, revision from turnstore.unsaved_notes
            join turnstore.sessions on id = session where key is not null";
        let note =
            |row: &Row| Ok((rows::key(column(row, "key")?)?, Revision(number(row, "revision")?)));
        self.database.read(sql, &[])?.iter().map(note).collect()
    }

    fn set_backs(&self) -> Result<Vec<SetBack>> {
        self.ask_bearings()?;
        let sql = "select sequence, head from turnstore.events
            where session = 0 and landmark = $1 order by sequence";
        let mut store = StoreState::default();
        for row in self.database.read(sql, &[&Filing::SetBack.number()])? {
            store.apply(&Fetched(row).event()?);
        }
        Ok(store.set_backs)
    }

    /// A removal is a part of its intent's transaction, so there is nothing to do before or after.
    fn prepare_removal(&self, _: &Intents) -> Result<()> {
        Ok(())
    }

    fn remove(&self) -> Result<()> {
        Ok(())
    }

    fn changes(&self, session: Option<&SessionKey>) -> Watch {
        self.lookout.watchers.watch(session, None)
    }

    fn refresh(&self) -> Result<()> {
        self.database.must_be_open()
    }

    fn health(&self) -> Result<()> {
        self.lookout.is_health_wanted.store(true, Ordering::Relaxed);
        self.database.health()
    }

    fn reopen(&self) -> Result<()> {
        self.database.health().or_else(|_| self.ask_bearings())
    }

    fn close(&self) -> Result<()> {
        self.database.close();
        self.lookout.watchers.wake_all();
        Ok(())
    }
}
