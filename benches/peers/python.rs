//! `TurnstoreSession` beside the OpenAI Agents SDK's `SQLiteSession`. `sessions.py` does the timing.

use std::process::Command;

use turnstore::Dialect;

use crate::results::Results;
use crate::{Bench, Result, dialects};

const ITEMS: usize = 200;

pub fn measure(bench: &Bench, results: &mut Results) -> Result {
    let Some(python) = std::env::var_os("TURNSTORE_PYTHON") else {
        eprintln!("left out: set TURNSTORE_PYTHON to a Python with turnstore and openai-agents");
        return Ok(());
    };
    let items = dialects::messages(&bench.corpus, Dialect::OpenaiResponses, ITEMS)?.join("\n");
    results.add("python_item_bytes", (items.len() / ITEMS) as f64, "the mean size of the items");
    for _ in 0..bench.rounds() {
        let folder = bench.folder()?;
        std::fs::write(folder.path().join("items.jsonl"), &items)?;
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/sessions.py");
        let output = Command::new(&python).args(["-I", script]).arg(folder.path()).output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        let [[add, get], [their_add, their_get]]: [[f64; 2]; 2] =
            serde_json::from_slice(&output.stdout)?;
        results.add("python_get", their_get / get, "get_items of 200 items, over SQLiteSession");
        results.add("python_get_us", get * 1e6, "one such call");
        results.add("python_add", their_add / add, "add_items of one item, over SQLiteSession");
        results.add("python_add_us", add * 1e6, "one such call");
    }
    Ok(())
}
