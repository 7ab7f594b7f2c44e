//! Pages of sessions. The indexes narrow them down, and [`List::admits`] has the last word.

use std::cmp::Reverse;

use tokio_postgres::types::ToSql;

use super::connection::Params;
use super::rows::{MOST_ROWS, int, minute};
use crate::error::Result;
use crate::projection::listing::{List, Order, Place};
use crate::projection::session::SessionState;

/// `fetch` loads the sessions that the rest of a statement on the table of sessions selects.
pub(super) fn page(
    fetch: impl Fn(&str, Params<'_>) -> Result<Vec<SessionState>>,
    list: &List,
    after: Option<&Place>,
    limit: usize,
) -> Result<Vec<SessionState>> {
    let (mut found, mut after, mut count) = (Vec::new(), after.cloned(), limit.min(MOST_ROWS));
    loop {
        let states = candidates(&fetch, list, after.as_ref(), count)?;
        after = states.get(count - 1).map(|last| Place::of(last, list.order));
        found.extend(states.into_iter().filter(|it| list.admits(it)).take(limit - found.len()));
        if found.len() == limit || after.is_none() {
            return Ok(found);
        }
        count = (count * 4).min(MOST_ROWS);
    }
}

fn candidates(
    fetch: impl Fn(&str, Params<'_>) -> Result<Vec<SessionState>>,
    list: &List,
    after: Option<&Place>,
    count: usize,
) -> Result<Vec<SessionState>> {
    let mut params: Vec<Box<dyn ToSql + Sync>> = Vec::new();
    let mut bind = |value: Box<dyn ToSql + Sync>| {
        params.push(value);
        format!("${}", params.len())
    };
    let bytes = |text: &str| Box::new(text.as_bytes().to_vec());
    let mut sql = "where key is not null".to_owned();
    for (column, name) in [("owner", &list.owner), ("parent", &list.parent)] {
        sql.extend(name.as_ref().map(|it| format!(" and {column} = {}", bind(bytes(it)))));
    }
    if !list.prefix.is_empty() {
        // No text has the byte 255.
        sql += &format!(" and key between {0} and {0} || '\\xff'", bind(bytes(&list.prefix)));
    }
    match after {
        Some(Place::Key(key)) => sql += &format!(" and key > {}", bind(bytes(key.as_str()))),
        Some(&Place::Recent(Reverse((time_ms, sequence)))) => {
            let [minute, time_ms, sequence] =
                [minute(time_ms), time_ms, int(sequence.0)].map(|it| bind(Box::new(it)));
            sql += &format!(" and active_minute <= {minute}");
            sql += &format!(" and (active_ms, active_sequence) < ({time_ms}, {sequence})");
        }
        None => {}
    }
    let order = match list.order {
        Order::Key => "key",
        Order::Recent => "active_minute desc, active_ms desc, active_sequence desc",
    };
    sql += &format!(" order by {order} limit {}", bind(Box::new(int(count as u64))));
    fetch(&sql, &Vec::from_iter(params.iter().map(|it| &**it)))
}
