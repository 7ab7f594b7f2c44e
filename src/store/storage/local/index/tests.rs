//! Tables and layers, held against a map in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;

use super::layers::{Changes, Layers};
use super::table::{Blocks, Builder, Table, trailer};
use crate::log::disk::DiskFile;

/// Long keys that start alike, so that a few thousand make three levels of blocks.
fn key(random: &mut Rng) -> Vec<u8> {
    let start = vec![random.u8(..3); random.usize(..3)];
    [start, vec![random.u8(..)], vec![7; 100 * random.usize(..4)], vec![random.u8(..4)]].concat()
}

fn changes(random: &mut Rng, count: usize) -> Changes {
    let change = |_| {
        let bytes = random.choice([0, 1, 30, 5000]).unwrap();
        (key(random), (random.u8(..5) > 0).then(|| vec![random.u8(..); bytes]))
    };
    (0..count).map(change).collect()
}

fn write(changes: &Changes, number: u64) -> (Table, Arc<dyn DiskFile>) {
    let file: Arc<dyn DiskFile> = Arc::new(tempfile::tempfile().unwrap());
    let mut builder = Builder::new(&*file);
    changes.iter().for_each(|(key, value)| builder.push((key, value.as_deref())).unwrap());
    let root = builder.root(number);
    builder.finish(b"trailer").unwrap();
    (Table::new(root, file.clone(), &Arc::new(Blocks::default())).unwrap(), file)
}

fn scanned(layers: &Layers, newest: &Changes, prefix: &[u8]) -> crate::Result<Changes> {
    let mut found = Vec::new();
    layers.scan(newest, prefix, &mut |(key, value)| {
        found.push((key.to_vec(), value.map(<[u8]>::to_vec)));
        Ok(())
    })?;
    assert!(found.is_sorted_by(|a, b| a.0 < b.0));
    Ok(found.into_iter().collect())
}

#[test]
fn lookups_and_scans_give_the_newest_value_of_each_key() {
    for seed in 0..6 {
        let (random, mut layers) = (&mut Rng::with_seed(seed), Layers::default());
        let mut all = BTreeMap::new();
        for number in 0..4 {
            let count = random.choice([0, 1, 40, 3000]).unwrap();
            let changes = changes(random, count);
            layers.tables.push(write(&changes, number).0.into());
            all.extend(changes);
        }
        for key in all.keys().cloned().chain((0..500).map(|_| key(random))) {
            assert_eq!(layers.get(&key).unwrap(), all.get(&key).cloned().flatten(), "seed {seed}");
        }
        let newest = changes(random, 20);
        all.extend(newest.clone());
        for prefix in [&[][..], &[1], &[2, 2, 9], &[255, 255]] {
            let mut wanted = all.clone();
            wanted.retain(|key, _| key.starts_with(prefix));
            assert!(scanned(&layers, &newest, prefix).unwrap() == wanted, "seed {seed}");
        }
    }
}

#[test]
fn a_flip_of_any_byte_of_a_table_is_noticed() {
    let changes: Changes = (0..=255).map(|it| (vec![it], Some(vec![it; 20]))).collect();
    let (sound, file) = write(&changes, 1);
    let read = || {
        let table = Table::new(sound.root, file.clone(), &Arc::default())?;
        let layers = Layers { tables: vec![table.into()], batches: Vec::new() };
        trailer(&*file).and(scanned(&layers, &Changes::new(), &[]))
    };
    assert!(read().unwrap() == changes);
    for offset in 0..file.length().unwrap() {
        let mut byte = [0];
        file.read(offset, &mut byte).unwrap();
        file.write(offset, &[byte[0] ^ 1 << (offset % 8)]).unwrap();
        assert!(read().is_err_and(|why| why.is_stale_index()), "byte {offset}");
        file.write(offset, &byte).unwrap();
    }
}
