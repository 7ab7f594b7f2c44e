//! The seam between commands and whatever keeps the events.
//!
//! A back end knows nothing of requests or policies. It keeps each session's events in order,
//! refuses a commit that was decided on an outdated state, and says when an event is durable.
//! `conformance` holds every back end to the promises that are written here.

mod cache;
pub(crate) mod changes;
pub(crate) mod commit;
#[cfg(test)]
mod conformance;
mod derived;
pub(crate) mod hold;
mod lineage;
pub(crate) mod local;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
mod session;

use std::any::Any;
use std::ops::ControlFlow;

use self::changes::Watch;
use self::commit::Commit;
use self::hold::{Claim, Hold};
pub(crate) use self::session::{Mark, SessionSource, StoredSession};
use crate::error::{Error, ErrorCode, Result};
use crate::event::Event;
use crate::ids::{Revision, Sequence, SessionId, SessionKey};
use crate::projection::clock::SetBack;
use crate::projection::listing::{List, Place};
use crate::projection::session::SessionState;
use crate::projection::store::Intents;
use crate::view::event::EventRecord;

/// What became of a commit.
#[derive(Debug)]
pub(crate) enum Outcome {
    /// The events have their places, and are durable once the mark is.
    Queued(Vec<Event>, Mark),
    /// Nothing was written, because a session is no longer as the caller saw it, or because another
    /// process holds it.
    Conflict,
}

/// Is told how much is done, and how much there is in all.
pub(crate) type Progress<'a> = &'a mut dyn FnMut(u64, u64);

/// How the index stands to the log.
#[derive(Debug)]
pub(crate) enum IndexState {
    Agrees,
    /// It would be trusted, and would mislead. These are the sessions whose rows are wrong.
    Differs(Vec<(SessionId, SessionKey)>),
    Missing,
    /// An erase or a prune is changing the log.
    Changing,
    /// A writer would throw it away, for this reason.
    Discarded(String),
}

fn closed() -> Error {
    Error::new(ErrorCode::MustReopen, "the store is closed")
}

/// A back end. No callback that is given to it may call it again.
pub(crate) trait Storage: SessionSource + Any + Send + Sync {
    /// The session as it stands, with commits that are not yet durable. One that does not exist has
    /// revision 0. Holding it keeps nobody waiting.
    fn session(&self, key: &SessionKey) -> Result<StoredSession<'_>>;

    /// The session as it probably stands, where loading it costs a round trip. Nothing may come of it
    /// but a commit, which is a conflict if the guess was wrong, or if its idempotency key is not new.
    fn guess(&self, _key: &SessionKey) -> Option<StoredSession<'_>> {
        None
    }

    /// Loads the sessions that a list has just given, and whose titles are about to be read.
    fn titled(&self, states: &[&SessionState]) -> Result<Vec<Option<StoredSession<'_>>>> {
        states.iter().map(|it| self.session_by_id(it.id)).collect()
    }

    /// Waits until no other process holds any of `claim`, and then keeps them from it. The caller
    /// orders the threads of its own process.
    fn hold(&self, claim: Claim<'_>) -> Result<Hold>;

    /// The time, by the clock that all writers of the store share. It does no I/O.
    fn now_ms(&self) -> i64;

    /// Queues events, whole or not at all, to follow the state `base` of their session. Events of
    /// the store itself have no base.
    fn commit(&self, base: Option<&SessionState>, commit: Commit) -> Result<Outcome>;

    /// Returns once all that has been queued is on the disk, whatever the store promises.
    fn sync(&self) -> Result<()>;

    /// The first event of the durable commit that had this idempotency key. Session 0 is the store.
    fn request(&self, session: SessionId, key: &[u8]) -> Result<Option<Event>>;

    /// Shows `visit` the durable state of each session, oldest first. Commits go on meanwhile.
    fn list(&self, visit: &mut dyn FnMut(SessionState)) -> Result<()>;

    /// The durable states of the first `limit` sessions after `after` that the list admits, in its
    /// order. With an owner or a parent, the cost does not depend on the other sessions.
    fn page(&self, list: &List, after: Option<&Place>, limit: usize) -> Result<Vec<SessionState>>;

    /// The durable states of the sessions whose source is one of these.
    fn forks(&self, sources: &[SessionId]) -> Result<Vec<SessionState>>;

    /// Gives `take` the durable events from `next` on, until it breaks or the log ends. `next` moves
    /// past each event that was taken or passed over, even if an error follows.
    fn feed(
        &self,
        next: &mut Sequence,
        private: bool,
        take: &mut dyn FnMut(EventRecord) -> ControlFlow<()>,
    ) -> Result<()>;

    /// The last event of the store that is durable, and before which no other can yet appear.
    fn last(&self) -> Result<Sequence>;

    /// The notes that are committed, but not known to be in their memory files.
    fn unsaved_notes(&self) -> Result<Vec<(SessionKey, Revision)>>;

    /// Each point at which the log's time went back.
    fn set_backs(&self) -> Result<Vec<SetBack>>;

    /// To be called before these intents are committed. It fails if they could not be
    /// carried out, as far as that can be known. `remove` must follow, even if nothing is committed.
    fn prepare_removal(&self, intents: &Intents) -> Result<()>;

    /// Removes for good whatever the erasures and prunes that are committed so far have hidden.
    /// Other commits and reads go on meanwhile, but no further intent may be committed. After a
    /// failure the content stays hidden, and this can be called again.
    fn remove(&self) -> Result<()>;

    /// Tells of commits to one session, or with `None` of all.
    fn changes(&self, session: Option<&SessionKey>) -> Watch;

    /// Takes in what another process has committed.
    fn refresh(&self) -> Result<()>;

    /// Fails if commits are being refused. It never waits for other work.
    fn health(&self) -> Result<()>;

    /// Takes commits again after a failure, if its cause has gone. Where it has not, reads and
    /// removals may work again all the same.
    fn reopen(&self) -> Result<()>;

    /// Every later call fails.
    fn close(&self) -> Result<()>;
}
