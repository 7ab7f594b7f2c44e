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

/// A read-only handle for a store, which works beside a writer in any process. It takes no lock,
/// writes nothing, and sees only whole commits. It is cheap to clone.
///
/// A reader that is opened on a folder shows the store as it was at that moment. It catches up at
/// [`Reader::refresh`], and whenever it needs a file that an erase or a prune has replaced. A
/// reader of a store in PostgreSQL is always current.
///
/// Opening is quick, because it uses the index that the writer has published. If that index is
/// missing or damaged, the reader reads the whole log instead, and keeps in memory a row for each
/// session and a few bytes for each event.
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
    /// Opens the store at `location`, which is a folder or a PostgreSQL URL. It fails with
    /// [`NoStore`](crate::ErrorCode::NoStore) if there is none.
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(location, Options::default())
    }

    /// Like [`Reader::open`], with options. Give it the writer's settings, since
    /// [`SessionView::explain`] judges by them.
    pub fn open_with(location: impl AsRef<Path>, options: Options) -> Result<Self> {
        let location = Location::of(location.as_ref())?;
        let storage: Box<dyn Storage> = match &location {
            Location::Folder(folder) => Box::new(Local::for_reading(folder, options.clone())?),
            #[cfg(feature = "postgres")]
            Location::Database(at) => Box::new(Postgres::for_reading(at, options.clone())?),
        };
        Ok(Self { commands: Shared::new(storage, &location, options) })
    }

    /// Catches up with all that has been committed since the reader was opened or last refreshed. A
    /// reader from [`Store::reader`](crate::Store::reader) is always current, and does not need
    /// this.
    pub fn refresh(&self) -> Result<()> {
        self.commands.storage.refresh()
    }

    /// Returns the row of every session, in the order of their keys.
    pub fn sessions(&self) -> Result<Vec<Row>> {
        self.commands.rows()
    }

    /// Returns the rows of the sessions that match the filters of `list`, a page at a time.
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

    /// Returns the tokens that an owner's sessions have used together, with one total for each
    /// purpose and model. It counts the sessions that belong to `owner` now.
    pub fn usage(&self, owner: &str) -> Result<Vec<UsageTotal>> {
        self.commands.usage_of(owner)
    }

    /// Searches all the sessions that match the filters of `among`, whoever owns them. To search
    /// one session or one owner's, use [`SessionView::recall`].
    pub fn recall(&self, among: &List, recall: &Recall) -> Result<Recalled> {
        self.commands.recall_among(among, recall)
    }

    /// Like [`SessionView::answer_recall`], for a model that may read all the sessions that match
    /// the filters of `among`.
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

    /// The sequence number of the store's last event.
    pub(crate) fn last(&self) -> Result<Sequence> {
        self.commands.storage.last()
    }

    /// Returns a read-only handle for the session with this key. The session need not exist yet.
    pub fn session(&self, key: impl AsRef<str>) -> Result<SessionView> {
        Ok(SessionView::new(self.commands.clone(), SessionKey::new(key.as_ref())?))
    }

    /// Returns the public events of the whole store, starting at the sequence number `from`. The
    /// first event of a store has the number 1.
    pub fn events(&self, from: Sequence) -> Events {
        Events::new(&self.commands, Cursor::of_store(from), self.commands.storage.changes(None))
    }

    /// Returns what [`Store::erase`](crate::Store::erase) would erase, and changes nothing.
    pub fn erasable(&self, what: &Erase) -> Result<Erased> {
        self.commands.erasable(None, what)
    }

    /// Returns the sessions that [`Store::prune`](crate::Store::prune) would remove, and changes
    /// nothing.
    pub fn prunable(&self, which: &Prune) -> Result<Vec<Pruned>> {
        self.commands.prunable(which)
    }
}
