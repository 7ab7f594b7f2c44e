//! Giving the commits of one process to its connections.
//!
//! A commit takes a free connection at once. Those that find none share the next one's transaction,
//! and so its round trips and its sync. None of them can hold up another, since a session that is
//! locked elsewhere is a conflict, and is not waited for.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::connection::Connection;
use super::database::Database;
use super::rows::STATEMENT_BYTES;
use super::writing::{self, Write, Written};
use crate::error::Result;
use crate::event::Event;
use crate::store::storage::closed;

/// Each new session in a transaction takes one of the server's locks, which are few.
const MOST_TOGETHER: usize = 48;

type Reply = oneshot::Sender<Result<Option<Vec<Event>>>>;

pub(super) struct Queue {
    database: Arc<Database>,
    /// The most transactions at a time. The rest of the pool is left for reading.
    lanes: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<(Write, Reply)>,
    busy_lanes: usize,
}

impl Queue {
    pub(super) fn new(database: Arc<Database>) -> Arc<Self> {
        let lanes = database.quick.status().max_size.div_ceil(2);
        Arc::new(Self { database, lanes, state: Mutex::default() })
    }

    /// Returns once it is durable. `None` for a conflict.
    pub(super) fn commit(self: &Arc<Self>, write: Write) -> Result<Option<Vec<Event>>> {
        let ((reply, replied), mut state) = (oneshot::channel(), self.state.lock());
        state.waiting.push_back((write, reply));
        let has_lane = state.busy_lanes < self.lanes;
        state.busy_lanes += usize::from(has_lane);
        drop(state);
        if has_lane {
            self.database.tasks.spawn(self.clone().drain());
        }
        self.database.wait(replied).unwrap_or_else(|_| Err(closed()))
    }

    async fn drain(self: Arc<Self>) {
        while let Some((writes, replies)) = self.next() {
            let mut written = self.write(writes).await.map(Written::into_iter);
            for reply in replies {
                let its = written.as_mut().map(|all| all.next().flatten());
                let _ = reply.send(its.map_err(|cause| cause.clone()));
            }
        }
    }

    /// `None` gives the lane up.
    fn next(&self) -> Option<(Vec<Write>, Vec<Reply>)> {
        let (mut state, mut bytes) = (self.state.lock(), 0);
        if state.waiting.is_empty() {
            state.busy_lanes -= 1;
            return None;
        }
        let fitting = state.waiting.iter().take(MOST_TOGETHER).take_while(|(write, _)| {
            bytes += write.commit.size().1;
            bytes < STATEMENT_BYTES
        });
        let count = fitting.count().max(1);
        Some(state.waiting.drain(..count).unzip())
    }

    async fn write(&self, writes: Vec<Write>) -> Result<Written> {
        let all = &writes;
        let claim = |it: Arc<Connection>| async move { writing::claim(&it, all).await };
        let (connection, claimed) = self.database.start(&self.database.quick, claim).await?;
        writing::finish(&connection, writes, claimed).await
    }
}
