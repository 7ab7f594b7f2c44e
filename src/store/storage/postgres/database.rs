//! The pools of connections to one database, and what its failures mean.
//!
//! The client is asynchronous, and has a thread of its own. A caller only sleeps until its reply has
//! come, so it may be on any thread, also one of another runtime.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{ConfigConnectImpl, Manager, Pool, QueueMode};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio_postgres::error::SqlState;

use super::Address;
use super::hosts::Hosts;
use crate::error::{Error, ErrorCode, IoContext, Result};
use crate::store::storage::closed;

/// How long to wait for a connection, and for the reply to an ordinary statement.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Database {
    pub name: String,
    pub schema: String,
    /// For work that never waits for another's lock.
    pub quick: Pool,
    /// For work that does, and which meanwhile may need a connection from the other.
    pub patient: Pool,
    /// Why the last attempt did not reach the database.
    outage: Mutex<Option<Error>>,
    pub tasks: Handle,
    /// `None` only while it is being dropped.
    runtime: Option<Runtime>,
}

impl Database {
    /// It connects only when it is first used.
    pub(super) fn at(address: &Address) -> Result<Arc<Self>> {
        let Address { name, hosts, tls, schema, pool_size } = address;
        let tls = tls.connector()?;
        let pool = || {
            let mut earlier = hosts.clone();
            let last = earlier.pop().unwrap_or_default();
            let hosts = Hosts { earlier, plain: ConfigConnectImpl { tls: tls.clone() } };
            let builder = Pool::builder(Manager::from_connect(last, hosts, Default::default()));
            let pool = builder
                .max_size(*pool_size)
                .queue_mode(QueueMode::Lifo)
                .build()
                .map_err(io::Error::other);
            pool.or_cannot("use", name.as_ref())
        };
        let (quick, patient) = (pool()?, pool()?);
        let mut runtime = Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).thread_name("turnstore-postgres").enable_all();
        let runtime = runtime.build().or_cannot("start a thread for", name.as_ref())?;
        let (name, schema, tasks) = (name.clone(), schema.clone(), runtime.handle().clone());
        let (outage, runtime) = (Mutex::default(), Some(runtime));
        Ok(Arc::new(Self { name, schema, quick, patient, outage, tasks, runtime }))
    }

    pub(super) fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        let _ours = self.tasks.enter();
        // Unconstrained, or it could wait for ever for another runtime to renew the caller's budget.
        pollster::block_on(tokio::task::unconstrained(work))
    }

    /// SQL names our tables and functions as `turnstore.NAME`.
    pub(super) fn in_schema(&self, sql: &str) -> String {
        sql.replace("turnstore.", &format!("\"{}\".", self.schema))
    }

    pub(super) fn must_be_open(&self) -> Result<()> {
        if self.quick.is_closed() { Err(closed()) } else { Ok(()) }
    }

    pub(super) fn health(&self) -> Result<()> {
        self.must_be_open()?;
        self.outage.lock().clone().map_or(Ok(()), Err)
    }

    /// Notes why no connection could be made, for [`Self::health`] to report.
    pub(super) fn cannot_connect(&self, cause: &tokio_postgres::Error) -> Error {
        let error = self.explain(cause);
        *self.outage.lock() = Some(error.clone());
        error
    }

    pub(super) fn has_answered(&self) {
        *self.outage.lock() = None;
    }

    pub(super) fn failure(&self, cause: &str) -> Error {
        Error::new(ErrorCode::Io, format!("cannot use {}: {cause}", self.name))
    }

    /// The idle connections are given up, since they have most likely gone the same way.
    pub(super) fn unreachable(&self, cause: &str) -> Error {
        let error =
            Error::new(ErrorCode::Unreachable, format!("cannot reach {}: {cause}", self.name));
        *self.outage.lock() = Some(error.clone());
        [&self.quick, &self.patient].into_iter().for_each(|it| drop(it.retain(|_, _| false)));
        error
    }

    pub(super) fn explain(&self, cause: &tokio_postgres::Error) -> Error {
        match cause.code() {
            _ if is_outage(cause) => self.unreachable(&words(cause)),
            Some(&SqlState::DISK_FULL) => {
                let cause = io::Error::new(io::ErrorKind::StorageFull, words(cause));
                Error::io("write to", self.name.as_ref(), &cause)
            }
            Some(&SqlState::LOCK_NOT_AVAILABLE) => Error::new(
                ErrorCode::Locked,
                format!("another process holds a lock in {} for too long; try again", self.name),
            ),
            _ => self.failure(&words(cause)),
        }
    }

    pub(super) fn close(&self) {
        self.quick.close();
        self.patient.close();
    }
}

/// Whether the same may work on another connection, or later. A wrong password will not.
fn is_outage(error: &tokio_postgres::Error) -> bool {
    let source = std::error::Error::source(error).and_then(|it| it.downcast_ref::<io::Error>());
    match error.code().map(SqlState::code) {
        // A failed connection; a shutdown or a start; an idle transaction; and a
        // primary that has become a standby.
        Some(code) => ["08", "57P", "25P03", "25006"].iter().any(|it| code.starts_with(it)),
        // That kind is a certificate which is not trusted.
        None => {
            error.is_closed() || source.is_some_and(|it| it.kind() != io::ErrorKind::InvalidData)
        }
    }
}

/// Of an error from the server only its first line, since its details can quote a row.
pub(super) fn words(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // A plain drop would block, which no async caller may.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
