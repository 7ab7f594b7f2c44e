//! The folder of the index, in which a writer publishes tables for itself and for every reader.
//!
//! To publish is to write one new table, from the batches that wait and from the newest tables for
//! as long as those are not much larger. So there are few tables, and an entry is rewritten few
//! times. The new table's trailer names all that now count, and how far they cover the log.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;

use super::checkpoint::Checkpoint;
use super::keys::Owner;
use super::layers::{Batch, Changes, Layers};
use super::table::{self, Blocks, Builder, Root, Table, decode, unreadable};
use crate::error::{Error, IoContext, Result};
use crate::event::codec::to_bytes;
use crate::log::disk::{Access, Disk};
use crate::log::segments::Segments;
use crate::projection;

const EXTENSION: &str = ".table";
const DRAFT: &str = "table.tmp";
/// A table is merged into the new one unless it is more than this many times as large.
const TIER: u64 = 3;

#[derive(Default)]
pub(crate) struct Shelf {
    /// Where tables are published. A reader has none.
    disk: Option<Arc<dyn Disk>>,
    blocks: Arc<Blocks>,
    layers: Mutex<Arc<Layers>>,
    /// Held while a table is written. True once the tables' files have been deleted.
    publishing: Mutex<bool>,
}

fn name(number: u64) -> String {
    format!("{number:020}{EXTENSION}")
}

fn number(name: &str) -> Option<u64> {
    name.strip_suffix(EXTENSION)?.parse().ok()
}

fn newest(disk: &dyn Disk) -> Option<u64> {
    disk.list().ok()?.iter().filter_map(|name| number(name)).max()
}

/// Deletes all tables but `kept`, durably. Other files are left, in case they are the user's.
fn clear(disk: &dyn Disk, kept: &[Arc<Table>]) -> Result<()> {
    let is_kept = |number| kept.iter().any(|table| table.root.number == number);
    let mut names = disk.list().or_cannot("list", disk.path())?;
    names.retain(|name| name == DRAFT || number(name).is_some_and(|it| !is_kept(it)));
    for name in &names {
        disk.remove(name).or_cannot("remove", &disk.path().join(name))?;
    }
    disk.sync().or_cannot("sync", disk.path())
}

/// The first release kept its index in sled's files, which hold the keys of sessions.
fn clear_sled(disk: &dyn Disk) -> io::Result<()> {
    for name in disk.list()? {
        let path = disk.path().join(&name);
        if name == "blobs" && path.is_dir() {
            fs::remove_dir_all(path)?;
        } else if ["conf", "db", "state"].contains(&&*name) || name.starts_with("snap.") {
            disk.remove(&name)?;
        }
    }
    Ok(())
}

impl Shelf {
    /// Opens the newest tables, and gives their checkpoint. `None` if there are none.
    pub(super) fn open(disk: &dyn Disk) -> Result<Option<(Self, Checkpoint)>> {
        while let Some(number) = newest(disk) {
            match Self::open_at(disk, number) {
                // A writer has merged some of them away.
                Err(_) if newest(disk) != Some(number) => {}
                opened => return opened.map(Some),
            }
        }
        Ok(None)
    }

    fn open_at(disk: &dyn Disk, number: u64) -> Result<(Self, Checkpoint)> {
        let open = |number| disk.open(&name(number), Access::Read).map_err(unreadable);
        let trailer = table::trailer(&*open(number)?)?;
        let Some(trailer) = trailer.strip_prefix(&projection::VERSION.to_le_bytes()) else {
            return Err(Error::stale_index("the index is of another version"));
        };
        let ((roots, checkpoint), shelf) = (decode::<(Vec<Root>, _)>(trailer)?, Self::default());
        let table = |root: Root| Table::new(root, open(root.number)?, &shelf.blocks).map(Arc::new);
        let tables = roots.into_iter().map(table).collect::<Result<_>>()?;
        *shelf.layers.lock() = Layers { tables, batches: Vec::new() }.into();
        Ok((shelf, checkpoint))
    }

    /// Makes it the writer's, and deletes every table in `disk` that is not its own.
    pub(super) fn take_over(&mut self, disk: Arc<dyn Disk>) -> Result<()> {
        clear_sled(&*disk).or_cannot("clear", disk.path())?;
        clear(&*disk, &self.layers().tables)?;
        self.disk = Some(disk);
        Ok(())
    }

    pub(crate) fn can_publish(&self) -> bool {
        self.disk.is_some()
    }

    pub(super) fn layers(&self) -> Arc<Layers> {
        self.layers.lock().clone()
    }

    pub(super) fn push(&self, batch: Batch) {
        Arc::make_mut(&mut self.layers.lock()).batches.push(batch.into());
    }

    /// Writes the batches that wait. After a failure they go on waiting, and nothing is lost.
    /// `settle` must make durable all of the log that they cover.
    pub(crate) fn publish(
        &self,
        segments: &Segments,
        settle: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut are_deleted = self.publishing.lock();
        let mut merged = Layers::clone(&self.layers());
        let (Some(disk), Some(last)) = (&self.disk, merged.batches.last().cloned()) else {
            return Ok(());
        };
        settle()?;
        let number = merged.tables.last().map_or(0, |table| table.root.number).wrapping_add(1);
        let is_whole = *are_deleted || merged.batches.iter().any(|it| !it.pruned.is_empty());
        let kept = if is_whole { 0 } else { merged.larger_tables() };
        let mut tables: Vec<_> = merged.tables.drain(..kept).collect();
        let table = self.write(&**disk, number, &tables, &merged, &last.checkpoint, segments);
        tables.push(table.inspect_err(|_| drop(disk.remove(DRAFT)))?.into());
        // Without this sync, a power loss could leave neither the old tables nor the new one.
        if !merged.tables.is_empty() {
            disk.sync().or_cannot("sync", disk.path())?;
        }
        clear(&**disk, &tables)?;
        *are_deleted = false;
        let mut layers = self.layers.lock();
        let batches = layers.batches[merged.batches.len()..].to_vec();
        *layers = Layers { tables, batches }.into();
        Ok(())
    }

    /// Writes `merged` as the table with this number, to lie over `older`.
    fn write(
        &self,
        disk: &dyn Disk,
        number: u64,
        older: &[Arc<Table>],
        merged: &Layers,
        checkpoint: &Checkpoint,
        segments: &Segments,
    ) -> Result<Table> {
        let pruned: HashSet<_> = merged.batches.iter().flat_map(|it| &it.pruned).collect();
        let current: HashSet<_> =
            segments.known().iter().map(|it| (it.first, it.generation)).collect();
        let path = disk.path().join(DRAFT);
        let file = disk.open(DRAFT, Access::Create).or_cannot("create", &path)?;
        let mut builder = Builder::new(&*file);
        let below = Layers { tables: older.to_vec(), batches: Vec::new() };
        merged.scan(&Changes::new(), &[], &mut |entry| {
            let is_needed = match Owner::of(entry) {
                // A removal is kept only if it hides an older entry. Otherwise a busy session would
                // leave one in every list for each batch.
                _ if entry.1.is_none() => below.get(entry.0)?.is_some(),
                Some(Owner::Session(id)) => !pruned.contains(&id),
                Some(Owner::Segment(first, generation)) => current.contains(&(first, generation)),
                None => return Err(table::damaged()),
            };
            if is_needed { builder.push(entry).or_cannot("write", &path) } else { Ok(()) }
        })?;
        let root = builder.root(number);
        let roots: Vec<_> = older.iter().map(|table| table.root).chain([root]).collect();
        let trailer = [&projection::VERSION.to_le_bytes()[..], &to_bytes(&(roots, checkpoint))?];
        builder.finish(&trailer.concat()).or_cannot("write", &path)?;
        disk.rename(DRAFT, &name(number)).or_cannot("rename", &path)?;
        Table::new(root, file, &self.blocks)
    }

    /// Deletes the tables' files. They can still be read here, until they are all written again.
    pub(crate) fn withdraw(&self) -> Result<()> {
        let mut are_deleted = self.publishing.lock();
        *are_deleted = true;
        self.disk.as_ref().map_or(Ok(()), |disk| clear(&**disk, &[]))
    }

    /// Whether a table's file may still hold something of a pruned session.
    pub(crate) fn holds_pruned(&self) -> bool {
        self.layers().batches.iter().any(|batch| !batch.pruned.is_empty())
    }
}

impl Layers {
    /// How many tables are too large to be merged with the batches and the tables after them.
    fn larger_tables(&self) -> usize {
        let changes = self.batches.iter().flat_map(|batch| &batch.changes);
        let mut bytes: u64 =
            changes.map(|(_, it)| 8 + it.as_ref().map_or(0, Vec::len) as u64).sum();
        let is_larger = |table: &Arc<Table>| {
            let (own, newer) = (table.root.bytes(), bytes);
            bytes += own;
            own > TIER * newer.max(1 << 10)
        };
        self.tables.iter().rposition(is_larger).map_or(0, |index| index + 1)
    }
}
