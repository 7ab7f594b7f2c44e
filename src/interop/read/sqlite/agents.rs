//! The file of the Agents SDK's `SQLiteSession`. Its tables can have any names, so they are known
//! by their columns.

use std::sync::Arc;

use super::{Database, Rows};
use crate::error::Result;
use crate::interop::fields::quote;
use crate::interop::origin;
use crate::interop::read::entry::{Format, Header};
use crate::interop::read::source::Source;

/// Where `AdvancedSQLiteSession` says which branches each row is on.
const BRANCHES: &str = "message_structure";
const MAIN: &str = "main";

/// SQLite writes the time of a row in UTC.
fn time_ms(table: &str) -> String {
    format!("CAST(round(unixepoch({table}.created_at, 'subsec') * 1000) AS INTEGER)")
}

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Database {
    /// Each session that has items. `None` if the file has no table for them.
    pub fn agent_sessions(self: &Arc<Self>) -> Result<Option<Vec<Arc<dyn Source>>>> {
        let tables =
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0 ORDER BY 1";
        let mut found = None;
        for table in self.query(tables, [], |row| row.get::<_, String>(0))? {
            if self.has(&table, &["id", "session_id", "message_data", "created_at"])? {
                found.get_or_insert_with(Vec::new).extend(self.sessions_in(&table)?);
            }
        }
        Ok(found)
    }

    fn sessions_in(self: &Arc<Self>, table: &str) -> Result<Vec<Arc<dyn Source>>> {
        let refers = r#"SELECT "table" FROM pragma_foreign_key_list(?1)"#;
        let tables = |of: &str| self.query(refers, [of], |row| row.get::<_, String>(0));
        let (mut rows, mut branch) =
            (format!("{} AS item", identifier(table)), format!("'{MAIN}'"));
        if tables(BRANCHES)?.iter().any(|it| it == table) {
            rows += &format!(" LEFT JOIN {BRANCHES} AS place ON place.message_id = item.id");
            branch = format!("coalesce(place.branch_id, {branch})");
        }
        // A session that is cleared gets a new row there, and is then a new transcript.
        let began = match tables(table)?.first().map(|it| identifier(it)) {
            Some(sessions) => format!(
                "(SELECT {} FROM {sessions} AS own WHERE own.session_id = item.session_id)",
                time_ms("own")
            ),
            None => format!("min({})", time_ms("item")),
        };
        let all = format!(
            "SELECT CAST(item.session_id AS TEXT), {branch}, {began}, count(*) FROM {rows} GROUP BY 1, 2"
        );
        let query = format!(
            "SELECT item.id, item.message_data, NULL, {} FROM {rows} \
             WHERE item.id > ?1 AND item.session_id = ?2 AND {branch} = ?3 ORDER BY item.id",
            time_ms("item")
        );
        self.query(&all, [], |row| {
            let (session, branch, time_ms): (String, String, Option<i64>) =
                (row.get(0)?, row.get(1)?, row.get(2)?);
            let key = if branch == MAIN { session.clone() } else { format!("{session}@{branch}") };
            let header = Header {
                format: Format::Agents,
                id: Some(origin::stored_id(format!("{key}.{}", time_ms.unwrap_or(0)))),
                key: Some(key.clone()),
                parent: None,
                time_ms,
                json: format!(r#"{{"type":"sqlite-session","session_id":{}}}"#, quote(&session)),
            };
            Ok(Arc::new(Rows {
                database: self.clone(),
                query: query.clone(),
                keys: vec![session, branch],
                name: format!("session {key}"),
                unit: "row",
                count: row.get::<_, i64>(3)?.unsigned_abs(),
                header: Some(header),
            }) as _)
        })
    }
}
