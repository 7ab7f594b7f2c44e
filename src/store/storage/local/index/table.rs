//! A table: a file of sorted entries that is never changed once it is written.
//!
//! Its blocks form a tree. Each pointer to a block holds that block's checksum, so the root vouches
//! for the whole file, and a lookup reads and checks only the few blocks on its path.

use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::event::codec::from_bytes;
use crate::log::disk::DiskFile;
use crate::log::varint;
use crate::log::window::SEQUENTIAL;

const BLOCK_BYTES: usize = 2 << 10;
/// No key is longer. That bounds what a block can expand to.
const KEY_BYTES: usize = 1 << 10;
/// The memory for the blocks that lookups have read, of all tables together.
const KEPT_BYTES: u64 = 4 << 20;

/// A key and its value. `None` hides the key's value in older tables.
pub(super) type Entry<'a> = (&'a [u8], Option<&'a [u8]>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Pointer {
    offset: u64,
    bytes: u32,
    checksum: u32,
}

/// All that is needed to read a table.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Root {
    /// The table's file is named by it.
    pub number: u64,
    block: Pointer,
    /// The levels of blocks above the entries. An entry there has a block's last key, and its pointer.
    height: u8,
}

impl Root {
    /// The root is the last block.
    pub(super) fn bytes(&self) -> u64 {
        self.block.offset.saturating_add(self.block.bytes.into())
    }
}

pub(super) fn damaged() -> Error {
    Error::stale_index("the index is damaged")
}

/// Writes a table from entries that come in order.
pub(super) struct Builder<'a> {
    file: &'a dyn DiskFile,
    written: u64,
    queue: Vec<u8>,
    /// The block that is being filled at each level, from the entries up, and its last key.
    levels: Vec<(Vec<u8>, Vec<u8>)>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(file: &'a dyn DiskFile) -> Self {
        Self { file, written: 0, queue: Vec::new(), levels: vec![Default::default()] }
    }

    pub(super) fn push(&mut self, entry: Entry<'_>) -> io::Result<()> {
        self.push_at(0, entry);
        if self.queue.len() >= SEQUENTIAL {
            self.write()?;
        }
        Ok(())
    }

    /// Each key is stored without the start that it shares with the one before.
    fn push_at(&mut self, level: usize, (key, value): Entry<'_>) {
        if level == self.levels.len() {
            self.levels.push(Default::default());
        } else if self.levels[level].0.len() >= BLOCK_BYTES {
            self.pass_up(level);
        }
        let (block, last) = &mut self.levels[level];
        let shared = key.iter().zip(&*last).take_while(|(a, b)| a == b).count();
        for number in [shared, key.len() - shared, value.map_or(0, |it| it.len() + 1)] {
            varint::put(block, number as u64);
        }
        block.extend_from_slice(&key[shared..]);
        block.extend_from_slice(value.unwrap_or_default());
        last.clear();
        last.extend_from_slice(key);
    }

    fn close_block(&mut self, level: usize) -> Pointer {
        let (block, offset) = (&mut self.levels[level].0, self.written + self.queue.len() as u64);
        let pointer =
            Pointer { offset, bytes: block.len() as u32, checksum: crc32fast::hash(block) };
        self.queue.append(block);
        pointer
    }

    fn pass_up(&mut self, level: usize) {
        let Pointer { offset, bytes, checksum } = self.close_block(level);
        let (last, mut value) = (std::mem::take(&mut self.levels[level].1), Vec::new());
        [offset, bytes.into(), checksum.into()].iter().for_each(|it| varint::put(&mut value, *it));
        self.push_at(level + 1, (&last, Some(&value)));
    }

    /// An append's sync waits behind whatever the disk has been given, so it is given little.
    fn write(&mut self) -> io::Result<()> {
        self.file.write(self.written, &self.queue)?;
        self.written += self.queue.len() as u64;
        self.queue.clear();
        self.file.sync()
    }

    /// Ends the tree.
    pub(super) fn root(&mut self, number: u64) -> Root {
        let mut height = 0;
        while height + 1 < self.levels.len() {
            self.pass_up(height);
            height += 1;
        }
        Root { number, block: self.close_block(height), height: height as u8 }
    }

    /// Ends the file with `trailer`, its length and its checksum, and makes it durable.
    pub(super) fn finish(mut self, trailer: &[u8]) -> io::Result<()> {
        let (length, checksum) = (trailer.len() as u32, crc32fast::hash(trailer));
        self.queue.extend([trailer, &length.to_le_bytes(), &checksum.to_le_bytes()].concat());
        self.write()
    }
}

fn read(file: &dyn DiskFile, length: u64, at: Pointer) -> Result<Vec<u8>> {
    if at.offset.saturating_add(at.bytes.into()) > length {
        return Err(damaged());
    }
    let mut bytes = vec![0; at.bytes as usize];
    file.read(at.offset, &mut bytes).map_err(unreadable)?;
    (crc32fast::hash(&bytes) == at.checksum).then_some(bytes).ok_or_else(damaged)
}

pub(super) fn unreadable(cause: io::Error) -> Error {
    Error::stale_index(format!("the index cannot be read: {cause}"))
}

/// What [`Builder::finish`] was given.
pub(super) fn trailer(file: &dyn DiskFile) -> Result<Vec<u8>> {
    let (end, mut words) = (file.length().map_err(unreadable)?.saturating_sub(8), [[0; 4]; 2]);
    file.read(end, words.as_flattened_mut()).map_err(unreadable)?;
    let [bytes, checksum] = words.map(u32::from_le_bytes);
    read(file, end, Pointer { offset: end.saturating_sub(bytes.into()), bytes, checksum })
}

/// A block with its keys written out.
struct Block {
    bytes: Vec<u8>,
    entries: Vec<Span>,
}

/// Where an entry's key starts, and where its value starts and ends.
struct Span {
    key: u32,
    value: u32,
    end: Option<u32>,
}

impl Block {
    fn decode(mut stored: &[u8]) -> Option<Self> {
        let (mut bytes, mut entries) = (Vec::with_capacity(2 * stored.len()), Vec::new());
        let mut last = 0..0;
        while !stored.is_empty() {
            let mut number = || usize::try_from(varint::take(&mut stored)?).ok();
            let (shared, own, value_bytes) = (number()?, number()?, number()?.checked_sub(1));
            let own = stored.split_off(..own)?;
            if shared > last.len() || shared + own.len() > KEY_BYTES {
                return None;
            }
            let key = bytes.len();
            bytes.extend_from_within(last.start..last.start + shared);
            bytes.extend_from_slice(own);
            last = key..bytes.len();
            bytes.extend_from_slice(stored.split_off(..value_bytes.unwrap_or(0))?);
            let end = u32::try_from(bytes.len()).ok()?;
            let end = value_bytes.map(|_| end);
            entries.push(Span { key: key as u32, value: last.end as u32, end });
        }
        Some(Self { bytes, entries })
    }

    fn entry(&self, index: usize) -> Option<Entry<'_>> {
        let Span { key, value, end } = *self.entries.get(index)?;
        let part = |from: u32, to: u32| &self.bytes[from as usize..to as usize];
        Some((part(key, value), end.map(|end| part(value, end))))
    }

    /// The first entry whose key is not before `key`.
    fn seek(&self, key: &[u8]) -> usize {
        self.entries.partition_point(|it| self.bytes[it.key as usize..it.value as usize] < *key)
    }

    fn child(&self, index: usize) -> Option<Result<Pointer>> {
        let mut value = self.entry(index)?.1.unwrap_or_default();
        let mut decode = || {
            let mut number = || varint::take(&mut value);
            let (offset, bytes) = (number()?, number()?.try_into().ok()?);
            Some(Pointer { offset, bytes, checksum: number()?.try_into().ok()? })
        };
        Some(decode().ok_or_else(damaged))
    }
}

#[derive(Clone)]
struct ByBytes;

impl quick_cache::Weighter<(u64, Pointer), Arc<Block>> for ByBytes {
    fn weight(&self, _: &(u64, Pointer), block: &Arc<Block>) -> u64 {
        (128 + block.bytes.capacity() + size_of::<Span>() * block.entries.capacity()) as u64
    }
}

/// The blocks that lookups have read lately.
pub(super) struct Blocks(quick_cache::sync::Cache<(u64, Pointer), Arc<Block>, ByBytes>);

impl Default for Blocks {
    fn default() -> Self {
        Self(quick_cache::sync::Cache::with_weighter(1 << 10, KEPT_BYTES, ByBytes))
    }
}

pub(super) struct Table {
    pub root: Root,
    file: Arc<dyn DiskFile>,
    blocks: Arc<Blocks>,
}

impl Table {
    pub(super) fn new(root: Root, file: Arc<dyn DiskFile>, blocks: &Arc<Blocks>) -> Result<Self> {
        let is_whole = file.length().map_err(unreadable)? >= root.bytes();
        is_whole.then(|| Self { root, file, blocks: blocks.clone() }).ok_or_else(damaged)
    }

    fn block(&self, at: Pointer) -> Result<Arc<Block>> {
        let stored = read(&*self.file, self.root.bytes(), at)?;
        Block::decode(&stored).map(Arc::new).ok_or_else(damaged)
    }

    fn kept_block(&self, at: Pointer) -> Result<Arc<Block>> {
        let key = (self.root.number, at);
        self.blocks.0.get(&key).map_or_else(
            || self.block(at).inspect(|block| self.blocks.0.insert(key, block.clone())),
            Ok,
        )
    }

    /// The outer `None` says that this table knows nothing of the key.
    pub(super) fn get(&self, key: &[u8]) -> Result<Option<Option<Vec<u8>>>> {
        let mut block = self.kept_block(self.root.block)?;
        for _ in 0..self.root.height {
            let Some(child) = block.child(block.seek(key)) else { return Ok(None) };
            block = self.kept_block(child?)?;
        }
        let found = block.entry(block.seek(key)).filter(|(found, _)| *found == key);
        Ok(found.map(|(_, value)| value.map(<[u8]>::to_vec)))
    }

    /// Stands on the first entry whose key is not before `key`.
    pub(super) fn cursor(&self, key: &[u8]) -> Result<Cursor<'_>> {
        let root = self.kept_block(self.root.block)?;
        let mut cursor = Cursor { table: self, path: vec![(root.seek(key), root)] };
        cursor.settle(key).map(|()| cursor)
    }
}

/// Passes over a table's entries in order. It keeps for lookups only the blocks in which it starts.
pub(super) struct Cursor<'a> {
    table: &'a Table,
    /// The place in each block, from the root down. Empty at the end.
    path: Vec<(usize, Arc<Block>)>,
}

impl Cursor<'_> {
    pub(super) fn entry(&self) -> Option<Entry<'_>> {
        self.path.last().and_then(|(index, block)| block.entry(*index))
    }

    pub(super) fn advance(&mut self) -> Result<()> {
        self.path.last_mut().into_iter().for_each(|(index, _)| *index += 1);
        self.settle(&[])
    }

    /// Goes up from the end of a block, and down to the next entry from `key` on.
    fn settle(&mut self, key: &[u8]) -> Result<()> {
        while let Some((index, block)) = self.path.last() {
            if *index == block.entries.len() {
                self.path.pop();
                self.path.last_mut().into_iter().for_each(|(index, _)| *index += 1);
            } else if self.path.len() > self.table.root.height.into() {
                break;
            } else {
                let read = if key.is_empty() { Table::block } else { Table::kept_block };
                let child = read(self.table, block.child(*index).ok_or_else(damaged)??)?;
                self.path.push((child.seek(key), child));
            }
        }
        Ok(())
    }
}

pub(super) fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    from_bytes(bytes).ok_or_else(damaged)
}
