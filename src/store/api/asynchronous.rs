//! The handles for tokio. Each call runs on the blocking pool, so a sync never stalls the executor.

use std::path::PathBuf;

use super::{Session, Store};
use crate::error::{Error, ErrorCode, Result};
use crate::policy::append::{Append, Appended};
use crate::store::Options;
use crate::view::entry::Entry;
use crate::view::row::Row;

/// Runs `work` on tokio's blocking pool, and passes on its panic.
pub(crate) async fn unblocked<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|stopped| {
        match stopped.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(_) => Err(Error::new(ErrorCode::MustReopen, "the runtime is shutting down")),
        }
    })
}

/// A [`Store`] for async code on tokio. Its calls run on the blocking pool, so waiting for the disk
/// never stalls other tasks. It is cheap to clone.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> turnstore::Result<()> {
/// # let folder = tempfile::tempdir().unwrap();
/// let store = turnstore::AsyncStore::open(folder.path()).await?;
/// let session = store.session("chat")?;
/// session.append([r#"{"role":"user","content":"Hello"}"#]).await?;
/// assert_eq!(session.context().await?.len(), 1);
/// store.close().await
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct AsyncStore(Store);

impl From<Store> for AsyncStore {
    fn from(store: Store) -> Self {
        Self(store)
    }
}

impl AsyncStore {
    /// Opens the store at `location`, or creates it. See [`Store::open`].
    pub async fn open(location: impl Into<PathBuf>) -> Result<Self> {
        Self::open_with(location, Options::default()).await
    }

    /// Opens the store at `location` with these options. See [`Store::open_with`].
    pub async fn open_with(location: impl Into<PathBuf>, options: Options) -> Result<Self> {
        let location = location.into();
        unblocked(move || Store::open_with(location, options).map(Self)).await
    }

    /// Returns a handle for the session with this key, without any I/O. See [`Store::session`].
    pub fn session(&self, key: impl AsRef<str>) -> Result<AsyncSession> {
        self.0.session(key).map(AsyncSession)
    }

    /// Runs `call` on the blocking pool. Use it for any method of [`Store`] that has no async form.
    pub async fn run<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.0.clone();
        unblocked(move || call(&store)).await
    }

    /// Closes the store for all of its handles. See [`Store::close`].
    pub async fn close(&self) -> Result<()> {
        self.run(Store::close).await
    }
}

/// A [`Session`] for async code on tokio. Its calls run on the blocking pool, and it is cheap to
/// clone. If the future of a write is dropped, that write still commits whole or not at all.
#[derive(Clone, Debug)]
pub struct AsyncSession(pub(crate) Session);

impl From<Session> for AsyncSession {
    fn from(session: Session) -> Self {
        Self(session)
    }
}

impl AsyncSession {
    /// Runs `call` on the blocking pool. Use it for any method of [`Session`] that has no async
    /// form, as in `session.run(|it| it.keyed("k").pop())`.
    pub async fn run<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let session = self.0.clone();
        unblocked(move || call(&session)).await
    }

    /// Appends messages in the pi dialect. See [`Session::append`].
    pub async fn append(
        &self,
        messages: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Appended> {
        self.append_with(messages, Append::default()).await
    }

    /// Appends messages in any dialect, with options. See [`Session::append_with`].
    pub async fn append_with(
        &self,
        messages: impl IntoIterator<Item = impl Into<String>>,
        how: Append,
    ) -> Result<Appended> {
        let messages: Vec<String> = messages.into_iter().map(Into::into).collect();
        self.run(move |session| session.append_with(&messages, &how)).await
    }

    /// Returns the session's row. See [`SessionView::row`](crate::SessionView::row).
    pub async fn row(&self) -> Result<Row> {
        self.run(|session| session.row()).await
    }

    /// Returns the conversation as the user sees it. See
    /// [`SessionView::transcript`](crate::SessionView::transcript).
    pub async fn transcript(&self) -> Result<Vec<Entry>> {
        self.run(|session| session.transcript()).await
    }

    /// Returns the messages to send to the model. See
    /// [`SessionView::context`](crate::SessionView::context).
    pub async fn context(&self) -> Result<Vec<Entry>> {
        self.run(|session| session.context()).await
    }
}
