//! Taking a connection from a pool, and using it. It goes back only if it is as clean as it came.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use deadpool_postgres::{Object, Pool, PoolError};
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, ToSql};
use tokio_postgres::{Row, Statement};

use super::database::{Database, PATIENCE, words};
use crate::error::{Error, ErrorCode, Result};
use crate::store::storage::closed;

/// For a statement whose work grows with the store.
const LONG_PATIENCE: Duration = Duration::from_secs(3600);

/// The slowest network on which a large write must get through.
const BYTES_A_SECOND: usize = 256 << 10;

/// Each statement must see what was committed before it, whatever the server's default is.
pub(super) const BEGIN: &str = "begin isolation level read committed";

pub(super) type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

pub(super) struct Connection {
    pub database: Arc<Database>,
    /// `None` only while it is being dropped.
    client: Option<Object>,
    is_in_transaction: AtomicBool,
    has_failed: AtomicBool,
    is_lost: AtomicBool,
    /// What is added to each wait, once much is being sent.
    more_seconds: AtomicU64,
}

/// A column of a row. It has another type only if somebody has changed our tables.
pub(super) fn column<'a, T: FromSql<'a>>(row: &'a Row, name: &str) -> Result<T> {
    row.try_get(name)
        .map_err(|cause| Error::damaged(format!("the column {name}: {}", words(&cause))))
}

/// A column from a statement that gives exactly one row.
pub(super) fn only<'a, T: FromSql<'a>>(rows: &'a [Row], name: &str) -> Result<T> {
    column(rows.first().ok_or_else(|| Error::damaged(format!("no row has the {name}")))?, name)
}

impl Database {
    pub(super) async fn connect(self: &Arc<Self>, pool: &Pool) -> Result<Connection> {
        let mut is_full = false;
        let get = async {
            loop {
                match pool.get().await {
                    // One of our own, or of another process's, may soon be free.
                    Err(PoolError::Backend(it))
                        if it.code() == Some(&SqlState::TOO_MANY_CONNECTIONS) =>
                    {
                        is_full = true;
                        let other = if std::ptr::eq(pool, &self.quick) {
                            &self.patient
                        } else {
                            &self.quick
                        };
                        drop(other.retain(|_, _| false));
                        tokio::time::sleep(Duration::from_millis(100)).await;
                    }
                    got => return got,
                }
            }
        };
        match timeout(PATIENCE, get).await {
            Ok(Ok(client)) => Ok(Connection::new(self.clone(), client)),
            Ok(Err(PoolError::Closed)) => Err(closed()),
            Ok(Err(PoolError::Backend(cause))) => Err(self.cannot_connect(&cause)),
            Ok(Err(cause)) => Err(self.failure(&cause.to_string())),
            Err(_) if is_full => Err(self.unreachable("it has too many connections already")),
            Err(_) => Err(self.unreachable(&format!("no connection came within {PATIENCE:?}"))),
        }
    }

    /// Takes a connection and runs `first` on it, which must change nothing for good. A connection
    /// can die unnoticed while it is idle, so `first` is then run again on a new one.
    pub(super) async fn start<T, F: Future<Output = Result<T>>>(
        self: &Arc<Self>,
        pool: &Pool,
        first: impl Fn(Arc<Connection>) -> F,
    ) -> Result<(Arc<Connection>, T)> {
        let mut is_last = false;
        loop {
            let connection = Arc::new(self.connect(pool).await?);
            match first(connection.clone()).await {
                Err(_) if connection.is_lost() && !is_last => is_last = true,
                done => return done.map(|it| (connection, it)),
            }
        }
    }

    /// One statement that only reads.
    pub(super) async fn query(self: &Arc<Self>, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        Ok(self.start(&self.quick, |it| async move { it.query(sql, params).await }).await?.1)
    }

    pub(super) fn read(self: &Arc<Self>, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        self.wait(self.query(sql, params))
    }
}

impl Connection {
    fn new(database: Arc<Database>, client: Object) -> Self {
        let (is_in_transaction, has_failed, is_lost, more_seconds) = Default::default();
        Self {
            database,
            client: Some(client),
            is_in_transaction,
            has_failed,
            is_lost,
            more_seconds,
        }
    }

    fn is_lost(&self) -> bool {
        self.is_lost.load(Relaxed)
    }

    fn client(&self) -> Result<&Object> {
        self.client.as_ref().ok_or_else(closed)
    }

    async fn answer<T>(
        &self,
        patience: Duration,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        let patience = patience + Duration::from_secs(self.more_seconds.load(Relaxed));
        let error = match timeout(patience, request).await {
            Ok(Ok(answer)) => {
                self.database.has_answered();
                return Ok(answer);
            }
            Ok(Err(cause)) => {
                let error = self.database.explain(&cause);
                self.is_lost.fetch_or(error.code() == ErrorCode::Unreachable, Relaxed);
                error
            }
            Err(_) => self.database.unreachable(&format!("no answer came within {patience:?}")),
        };
        self.has_failed.store(true, Relaxed);
        Err(error)
    }

    async fn prepare(&self, sql: &str) -> Result<Statement> {
        self.answer(PATIENCE, self.client()?.prepare_cached(&self.database.in_schema(sql))).await
    }

    pub(super) async fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        self.answer(PATIENCE, self.client()?.query(&self.prepare(sql).await?, params)).await
    }

    /// Like [`Self::query`], for a statement that may take long.
    pub(super) async fn toil(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        self.answer(LONG_PATIENCE, self.client()?.query(&self.prepare(sql).await?, params)).await
    }

    /// Runs several statements that have no parameters.
    pub(super) async fn script(&self, sql: &str) -> Result<()> {
        self.answer(LONG_PATIENCE, self.client()?.batch_execute(&self.database.in_schema(sql)))
            .await
    }

    async fn say(&self, command: &str) -> Result<()> {
        self.answer(PATIENCE, self.client()?.batch_execute(command)).await
    }

    pub(super) async fn begin(&self, how: &str) -> Result<()> {
        self.is_in_transaction.store(true, Relaxed);
        self.say(how).await
    }

    /// To the server, a transaction is idle until the whole of its next statement has arrived.
    pub(super) async fn allow_for(&self, bytes: usize) -> Result<()> {
        let seconds @ 2.. = (bytes / BYTES_A_SECOND) as u64 else { return Ok(()) };
        self.more_seconds.store(seconds, Relaxed);
        self.say(&format!("set local idle_in_transaction_session_timeout = '{}s'", 10 + seconds))
            .await
    }

    /// Begins a transaction, unless one is open, and runs a statement in the same round trip.
    pub(super) async fn begin_with(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        if self.is_in_transaction.load(Relaxed) {
            return self.query(sql, params).await;
        }
        let statement = self.prepare(sql).await?;
        let query = self.answer(PATIENCE, self.client()?.query(&statement, params));
        let (begun, rows) = tokio::join!(biased; self.begin(BEGIN), query);
        begun.and(rows)
    }

    /// Runs a statement and commits, in one round trip.
    pub(super) async fn commit_with(&self, sql: &str, params: Params<'_>) -> Result<()> {
        let statement = self.prepare(sql).await?;
        let query = self.answer(PATIENCE, self.client()?.execute(&statement, params));
        // After a failed statement, the server takes this for a rollback.
        let (written, committed) = tokio::join!(biased; query, self.commit());
        written.and(committed).map_err(|cause| match cause.code() {
            ErrorCode::Unreachable => cause.at("the write may or may not have been made"),
            _ => cause,
        })
    }

    pub(super) async fn commit(&self) -> Result<()> {
        self.say("commit").await.inspect(|()| self.is_in_transaction.store(false, Relaxed))
    }

    pub(super) async fn roll_back(&self) -> Result<()> {
        self.say("rollback").await.inspect(|()| self.is_in_transaction.store(false, Relaxed))
    }

    /// Keeps the server from ending a transaction as idle, for as long as this process is alive.
    pub(super) fn keep_alive(self: &Arc<Self>) {
        let connection = Arc::downgrade(self);
        self.database.tasks.spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(2)).await;
                let Some(it) = connection.upgrade() else { return };
                let Ok(client) = it.client() else { return };
                let _ = timeout(PATIENCE, client.batch_execute("select")).await;
            }
        });
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some(client) = self.client.take() else { return };
        if *self.has_failed.get_mut() {
            // Closing it frees whatever lock the failed statement had taken.
            drop(Object::take(client));
        } else if *self.is_in_transaction.get_mut() {
            self.database.tasks.spawn(async move {
                if !matches!(timeout(PATIENCE, client.batch_execute("rollback")).await, Ok(Ok(())))
                {
                    drop(Object::take(client));
                }
            });
        }
    }
}
