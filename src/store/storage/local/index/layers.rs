//! The entries of the index at one moment: batches in memory over tables on the disk. Of the
//! values for one key, that in the newest layer counts.

use std::collections::{BTreeMap, btree_map};
use std::ops::Bound::{Included, Unbounded};
use std::ops::ControlFlow;
use std::sync::Arc;

use super::checkpoint::Checkpoint;
use super::table::{Cursor, Entry, Table};
use crate::error::Result;
use crate::ids::SessionId;

/// New values by key. `None` removes.
pub(super) type Changes = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

/// The changes that a stretch of the log has made, on their way to a table.
pub(super) struct Batch {
    pub changes: Changes,
    /// The sessions of which nothing may be left in any table.
    pub pruned: Vec<SessionId>,
    pub checkpoint: Checkpoint,
}

/// Each list has its oldest first.
#[derive(Clone, Default)]
pub(super) struct Layers {
    pub tables: Vec<Arc<Table>>,
    pub batches: Vec<Arc<Batch>>,
}

enum Source<'a> {
    Memory(Option<Entry<'a>>, btree_map::Range<'a, Vec<u8>, Option<Vec<u8>>>),
    Table(Cursor<'a>),
}

impl<'a> Source<'a> {
    fn of(changes: &'a Changes, from: &[u8]) -> Result<Self> {
        let mut source = Self::Memory(None, changes.range::<[u8], _>((Included(from), Unbounded)));
        source.advance().map(|()| source)
    }

    fn entry(&self) -> Option<Entry<'_>> {
        match self {
            Self::Memory(entry, _) => *entry,
            Self::Table(cursor) => cursor.entry(),
        }
    }

    fn advance(&mut self) -> Result<()> {
        match self {
            Self::Memory(entry, rest) => {
                *entry = rest.next().map(|(key, value)| (key.as_slice(), value.as_deref()));
                Ok(())
            }
            Self::Table(cursor) => cursor.advance(),
        }
    }
}

impl Layers {
    pub(super) fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        if let Some(value) = self.batches.iter().rev().find_map(|batch| batch.changes.get(key)) {
            return Ok(value.clone());
        }
        let mut found = self.tables.iter().rev().filter_map(|table| table.get(key).transpose());
        found.next().unwrap_or(Ok(None))
    }

    /// Shows `visit` each key that starts with `prefix`, in order, with its newest value.
    /// `newest` lies over all the layers.
    pub(super) fn scan(
        &self,
        newest: &Changes,
        prefix: &[u8],
        visit: &mut dyn FnMut(Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        self.scan_from(newest, prefix, prefix, &mut |entry| visit(entry).map(ControlFlow::Continue))
    }

    /// The same from the key `from` on, until `visit` breaks.
    pub(super) fn scan_from(
        &self,
        newest: &Changes,
        prefix: &[u8],
        from: &[u8],
        visit: &mut dyn FnMut(Entry<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let in_memory = [newest].into_iter().chain(self.batches.iter().rev().map(|it| &it.changes));
        let on_disk = self.tables.iter().rev().map(|it| it.cursor(from).map(Source::Table));
        let sources = in_memory.map(|changes| Source::of(changes, from)).chain(on_disk);
        let (mut sources, mut key) = (sources.collect::<Result<Vec<_>>>()?, Vec::new());
        // Of equal keys, `min_by_key` takes the first, which is the newest.
        while let Some(entry) = sources.iter().filter_map(Source::entry).min_by_key(|it| it.0)
            && entry.0.starts_with(prefix)
            && visit(entry)?.is_continue()
        {
            entry.0.clone_into(&mut key);
            for source in &mut sources {
                if source.entry().is_some_and(|(own, _)| *own == key) {
                    source.advance()?;
                }
            }
        }
        Ok(())
    }
}
