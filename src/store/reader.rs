//! Reading a store, from any process.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::engine::Engine;
use super::options::Options;
use super::session_view::SessionView;
use crate::error::Result;
use crate::ids::SessionKey;
use crate::view::row::Row;

/// Reads a store beside its writer. It takes no lock, writes nothing, and sees whole commits only.
///
/// Opening folds the facts of the whole log, and keeps a row for each session and about three
/// bytes for each event. Content is read only when it is asked for. The reader then shows the
/// store as it was at that moment, until [`Reader::refresh`].
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = turnstore::Store::open(&folder)?;
/// # store.session("chat")?.append(&[r#"{"role":"user","content":"Hello"}"#])?;
/// let reader = turnstore::Reader::open(&folder)?;
/// assert_eq!(reader.session("chat")?.transcript()?[0].text(), "Hello");
/// # Ok::<(), turnstore::Error>(())
/// ```
#[derive(Clone)]
pub struct Reader {
    pub(crate) engine: Arc<Engine>,
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("folder", &self.engine.folder).finish_non_exhaustive()
    }
}

impl Reader {
    /// Opens the store in `folder`. It never creates one.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(folder, Options::default())
    }

    /// The same, with the settings that [`SessionView::explain`] judges by.
    pub fn open_with(folder: impl AsRef<Path>, options: Options) -> Result<Self> {
        Ok(Self { engine: Engine::for_reading(folder.as_ref(), options)?.into() })
    }

    /// Takes in what has been committed since. A reader from [`Store::reader`](crate::Store::reader)
    /// is always current.
    pub fn refresh(&self) -> Result<()> {
        self.engine.refresh()
    }

    /// The row of every session, in the order of their keys.
    pub fn sessions(&self) -> Result<Vec<Row>> {
        self.engine.with(|live| Ok(live.states()?.iter().map(Row::of).collect()))
    }

    /// The session with this key.
    pub fn session(&self, key: impl AsRef<str>) -> Result<SessionView> {
        Ok(SessionView::new(self.engine.clone(), SessionKey::new(key.as_ref())?))
    }
}
