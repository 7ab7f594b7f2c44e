//! sled, held at arm's length. It keeps only what can be derived again, and is trusted only as far
//! as it can be checked: on damaged files it may fail, panic, or quietly forget keys.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use super::files::{self, Left};
use crate::error::{Error, Result};

/// Holds the sum of the hashes of all other entries. It sorts before every key that callers use.
const DIGEST: &[u8] = b"\0digest";
const CAPACITY_BYTES: u64 = 4 << 20;
/// sled copies a node for each entry of a batch, and frees none of the copies until the batch ends.
const BATCH_ENTRIES: usize = 256;

/// New values by key. `None` removes.
pub(crate) type Batch = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

pub(crate) struct Database {
    /// `None` only while it is being dropped.
    db: Option<sled::Db>,
    folder: PathBuf,
}

/// Any failure in sled means the same: derive it again.
fn guarded<T>(work: impl FnOnce() -> sled::Result<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(cause)) => Err(Error::stale_index(format!("the index failed: {cause}"))),
        Err(_) => Err(Error::stale_index("the index panicked")),
    }
}

fn weigh(key: &[u8], value: &[u8]) -> u128 {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&(key.len() as u64).to_le_bytes()).update(key).update(value);
    digest_in(Some(hasher.finalize().as_bytes()))
}

fn digest_in(bytes: Option<&[u8]>) -> u128 {
    bytes.and_then(|bytes| bytes.first_chunk()).map_or(0, |bytes| u128::from_le_bytes(*bytes))
}

impl Database {
    /// Opens what is in `folder`, if it proves whole.
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let unusable =
            |cause| Error::stale_index(format!("cannot use {}: {cause}", folder.display()));
        let left = files::claim(folder).map_err(unusable)?;
        if left == Left::Damaged {
            return Err(Error::stale_index("the index is damaged"));
        }
        let config =
            sled::Config::new().path(folder).cache_capacity(CAPACITY_BYTES).flush_every_ms(None);
        let database = Self { db: Some(guarded(|| config.open())?), folder: folder.to_owned() };
        if left == Left::Unclosed && !database.with(is_whole)? {
            return Err(Error::stale_index("the index has lost entries"));
        }
        files::opened(folder).map_err(unusable)?;
        Ok(database)
    }

    pub(crate) fn discard(folder: &Path) -> Result<()> {
        files::remove(folder).map_err(|cause| {
            Error::stale_index(format!("cannot clear {}: {cause}", folder.display()))
        })
    }

    fn with<T>(&self, work: impl FnOnce(&sled::Db) -> sled::Result<T>) -> Result<T> {
        let db = self.db.as_ref().ok_or_else(|| Error::stale_index("the index is closed"))?;
        guarded(|| work(db))
    }

    pub(crate) fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.with(|db| Ok(db.get(key)?.map(|value| value.to_vec())))
    }

    /// Shows `visit` each entry whose key starts with `prefix`.
    pub(crate) fn scan(
        &self,
        prefix: &[u8],
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut entries = self.with(|db| Ok(db.scan_prefix(prefix)))?;
        while let Some((key, value)) = guarded(|| entries.next().transpose())? {
            visit(&key, &value)?;
        }
        Ok(())
    }

    /// If a crash leaves only some of `changes`, the digest shows it at the next opening.
    pub(crate) fn apply(&self, changes: Batch) -> Result<()> {
        self.with(|db| {
            let mut digest = digest_in(db.get(DIGEST)?.as_deref());
            let (mut batch, mut count) = (sled::Batch::default(), 0);
            for (key, value) in changes {
                let old = db.get(&key)?;
                if old.as_deref() == value.as_deref() {
                    continue;
                }
                digest = digest.wrapping_sub(old.map_or(0, |old| weigh(&key, &old)));
                digest = digest.wrapping_add(value.as_ref().map_or(0, |new| weigh(&key, new)));
                match value {
                    Some(value) => batch.insert(key, value),
                    None => batch.remove(key),
                }
                count += 1;
                if count % BATCH_ENTRIES == 0 {
                    db.apply_batch(std::mem::take(&mut batch))?;
                }
            }
            batch.insert(DIGEST, &digest.to_le_bytes());
            db.apply_batch(batch)?;
            db.flush().map(drop)
        })
    }

    /// Closes it, and records its files' checksum so that the next open need not read its entries.
    pub(crate) fn close(self) {
        let (flushed, folder) = (self.with(|db| db.flush()), self.folder.clone());
        drop(self);
        if flushed.is_ok()
            && let Err(cause) = files::seal(&folder)
        {
            tracing::debug!("the index in {} is left unsealed: {cause}", folder.display());
        }
    }
}

fn is_whole(db: &sled::Db) -> sled::Result<bool> {
    let mut sum = 0u128;
    for entry in db.iter() {
        let (key, value) = entry?;
        sum = match key == DIGEST {
            true => sum.wrapping_sub(digest_in(Some(&value))),
            false => sum.wrapping_add(weigh(&key, &value)),
        };
    }
    Ok(sum == 0)
}

impl Drop for Database {
    fn drop(&mut self) {
        let db = self.db.take();
        // sled flushes as it is dropped, which can panic like any other call.
        let _ = catch_unwind(AssertUnwindSafe(|| drop(db)));
        files::await_release(&self.folder);
    }
}
