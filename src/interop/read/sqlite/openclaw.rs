//! OpenClaw's file. It also holds credentials, so it is never copied, and only `session_nodes`,
//! `session_windows` and `transcript_events` are read.

use std::sync::Arc;

use super::{Database, Rows};
use crate::error::Result;
use crate::interop::fields::Fields;
use crate::interop::read::row::Row;
use crate::interop::read::source::Source;

/// One transcript, and the key that owns it.
pub(in crate::interop) struct Window {
    pub id: String,
    pub key: Option<String>,
    /// `None` if it has no events here.
    pub source: Option<Arc<dyn Source>>,
}

impl Database {
    pub fn is_openclaws(&self) -> Result<bool> {
        self.has("transcript_events", &["session_id", "seq", "event_json"])
    }

    /// Nothing if this version of the schema has no such table.
    fn select<const N: usize>(&self, table: &str, columns: [&str; N]) -> Result<Vec<[String; N]>> {
        let present = self.columns(table)?;
        if present.is_empty() {
            return Ok(Vec::new());
        }
        let columns =
            columns.map(|it| if present.iter().any(|name| name == it) { it } else { "''" });
        self.query(&format!("SELECT {} FROM {table} ORDER BY 1", columns.join(", ")), [], |row| {
            Ok(std::array::from_fn(|index| row.get(index).unwrap_or_default()))
        })
    }

    /// Each key, with its row.
    pub fn rows(&self) -> Result<Vec<(String, Row)>> {
        let rows =
            self.select("session_nodes", ["session_key", "current_session_id", "entry_json"]);
        let read = |[key, id, json]: [String; 3]| {
            let mut row = Fields::parse(&json).map(|it| Row::read(&it)).unwrap_or_default();
            row.id = Some(id).filter(|id| !id.is_empty()).or(row.id);
            (key, row)
        };
        Ok(rows?.into_iter().map(read).collect())
    }

    pub fn windows(self: &Arc<Self>) -> Result<Vec<Window>> {
        let mut windows = std::collections::BTreeMap::<String, (Option<String>, u64)>::new();
        for [id, key] in self.select("session_windows", ["session_id", "session_key"])? {
            windows.insert(id, (Some(key).filter(|key| !key.is_empty()), 0));
        }
        let counts = "SELECT session_id, count(*) FROM transcript_events GROUP BY session_id";
        for (id, count) in self.query(counts, [], |row| Ok((row.get(0)?, row.get::<_, i64>(1)?)))? {
            windows.entry(id).or_default().1 = count.unsigned_abs();
        }
        let packed =
            if self.has("transcript_events", &["event_zstd"])? { "event_zstd" } else { "NULL" };
        let query = format!(
            "SELECT seq, event_json, {packed}, NULL FROM transcript_events \
             WHERE seq > ?1 AND session_id = ?2 ORDER BY seq"
        );
        let window = |(id, (key, count)): (String, (Option<String>, u64))| {
            let (database, query, keys) = (self.clone(), query.clone(), vec![id.clone()]);
            let name = format!("transcript {id}");
            let rows = Rows { database, query, keys, name, unit: "seq", count, header: None };
            Window { id, key, source: (count > 0).then(|| Arc::new(rows) as Arc<dyn Source>) }
        };
        Ok(windows.into_iter().map(window).collect())
    }
}
