//! A store that many inputs share, since opening one costs more than any of them.

use std::sync::Mutex;

use tempfile::TempDir;
use turnstore::{Durability, Options, Store};

/// Keeps the log, and so the cost of passing over it, small.
const INPUTS_PER_STORE: u64 = 200;

/// The store, and a number that no other input to it has had.
pub fn store() -> (Store, u64) {
    static SHARED: Mutex<Option<(Store, TempDir, u64)>> = Mutex::new(None);
    let mut shared = SHARED.lock().unwrap();
    shared.take_if(|(.., inputs)| *inputs == INPUTS_PER_STORE);
    let (store, _, inputs) = shared.get_or_insert_with(|| {
        let folder = TempDir::new().unwrap();
        let options = Options::default().durability(Durability::Unsynced);
        (Store::open_with(&folder, options).unwrap(), folder, 0)
    });
    *inputs += 1;
    (store.clone(), *inputs)
}
