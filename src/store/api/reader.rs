//! Reading a store, from any process.

use std::fmt;
use std::path::Path;

use super::{Events, SessionView};
use crate::error::Result;
use crate::ids::{Sequence, SessionKey};
use crate::message::ToolCall;
use crate::projection::listing::List;
use crate::projection::session::SessionState;
use crate::recall::reply::Recalled;
use crate::recall::request::Recall;
use crate::recall::tool::RecallLimits;
use crate::store::command::Shared;
use crate::store::command::following::Cursor;
use crate::store::location::Location;
use crate::store::storage::Storage;
use crate::store::storage::local::Local;
#[cfg(feature = "postgres")]
use crate::store::storage::postgres::Postgres;
use crate::store::{Erase, Erased, Listed, Options, Prune, Pruned};
use crate::view::row::Row;
use crate::view::usage::UsageTotal;

/// Reads a store beside its writer. It takes no lock, writes nothing, and sees whole commits only.
///
/// In a folder, it opens the index that the writer has published, and folds the few events after that. If the
/// index is missing or damaged, it folds the facts of the whole log, and keeps a row for each
/// session and a few bytes for each event. It then shows the store as it was at that moment, until
/// [`Reader::refresh`], or until it needs a file that an erase or a prune has replaced. In
/// PostgreSQL it is always current.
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
    pub(super) commands: Shared,
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("location", &self.commands.name).finish_non_exhaustive()
    }
}

impl Reader {
    /// Opens the store at `location`, a folder or a PostgreSQL URL. It never creates one.
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(location, Options::default())
    }

    /// The same, with the settings that [`SessionView::explain`] judges by.
    pub fn open_with(location: impl AsRef<Path>, options: Options) -> Result<Self> {
        let location = Location::of(location.as_ref())?;
        let storage: Box<dyn Storage> = match &location {
            Location::Folder(folder) => Box::new(Local::for_reading(folder, options.clone())?),
            #[cfg(feature = "postgres")]
            Location::Database(at) => Box::new(Postgres::for_reading(at, options.clone())?),
        };
        Ok(Self { commands: Shared::new(storage, &location, options) })
    }

    /// Takes in what has been committed since. A reader from [`Store::reader`](crate::Store::reader)
    /// is always current.
    pub fn refresh(&self) -> Result<()> {
        self.commands.storage.refresh()
    }

    /// The row of every session, in the order of their keys.
    pub fn sessions(&self) -> Result<Vec<Row>> {
        self.commands.rows()
    }

    /// The rows of some sessions, a page at a time.
    ///
    /// ```
    /// use turnstore::{Describe, List, Order};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = turnstore::Store::open(&folder)?;
    /// store.session("chat")?.describe(&Describe::default().owner("user-1").title("Tides"))?;
    ///
    /// let newest = List::default().owner("user-1").order(Order::Recent).limit(20);
    /// let page = store.reader().list(&newest)?;
    /// assert_eq!((page.sessions[0].title.as_deref(), page.next), (Some("Tides"), None));
    /// # Ok::<(), turnstore::Error>(())
    /// ```
    pub fn list(&self, list: &List) -> Result<Listed> {
        self.commands.page(list)
    }

    /// What the sessions that `owner` has now have spent together, by purpose and model.
    pub fn usage(&self, owner: &str) -> Result<Vec<UsageTotal>> {
        self.commands.usage_of(owner)
    }

    /// Answers a query from all the sessions that match the filters of a list, whoever owns them.
    pub fn recall(&self, among: &List, recall: &Recall) -> Result<Recalled> {
        self.commands.recall_among(among, recall)
    }

    /// As [`SessionView::answer_recall`], for a model that may read all of those sessions.
    pub fn answer_recall(
        &self,
        among: &List,
        call: &ToolCall,
        limits: &RecallLimits,
    ) -> Result<String> {
        self.commands.answer_among(among, call, limits)
    }

    /// The state of every session, in the order of their keys.
    pub(crate) fn states(&self) -> Result<Vec<SessionState>> {
        let mut states = Vec::new();
        self.commands.storage.list(&mut |state| states.push(state))?;
        states.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(states)
    }

    /// The last event of the store.
    pub(crate) fn last(&self) -> Result<Sequence> {
        self.commands.storage.last()
    }

    /// The session with this key.
    pub fn session(&self, key: impl AsRef<str>) -> Result<SessionView> {
        Ok(SessionView::new(self.commands.clone(), SessionKey::new(key.as_ref())?))
    }

    /// The public events of the whole store, from the sequence number `from` on.
    pub fn events(&self, from: Sequence) -> Events {
        Events::new(&self.commands, Cursor::of_store(from), self.commands.storage.changes(None))
    }

    /// What [`Store::erase`](crate::Store::erase) would do.
    pub fn erasable(&self, what: &Erase) -> Result<Erased> {
        self.commands.erasable(None, what)
    }

    /// The sessions that [`Store::prune`](crate::Store::prune) would remove.
    pub fn prunable(&self, which: &Prune) -> Result<Vec<Pruned>> {
        self.commands.prunable(which)
    }
}
