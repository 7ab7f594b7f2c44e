//! Reading the events of all sessions in the order of their numbers, a page at a time.

use std::ops::ControlFlow;
use std::sync::Arc;

use tokio_postgres::Row;

use super::connection::{Params, column, only};
use super::database::Database;
use super::rows::{Fetched, int, key};
use crate::error::Result;
use crate::ids::Sequence;
use crate::view::event::EventRecord;

/// A larger body is fetched by itself, and only if it is wanted, which bounds the size of a page.
pub(super) const SMALL_BODY: i32 = 32 << 10;

/// Pages grow from the first size to the second, so that a caller who stops early pays little.
const PAGE: (i64, i64) = (16, 512);

/// Runs a statement: on any connection, or within one snapshot.
pub(super) type Ask<'a> = &'a dyn Fn(&str, Params<'_>) -> Result<Vec<Row>>;

/// Shows `visit` the events from `first` to `last`, with their sessions' keys, until it breaks.
pub(super) fn each_event(
    ask: Ask<'_>,
    (first, last): (Sequence, Sequence),
    most_bytes: i32,
    mut visit: impl FnMut(Fetched) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let sql =
        "select sequence, session, revision, request, landmark, has_snapshot, milestone, head,
            case when octet_length(body) <= $4 then body end as body,
            (select key from turnstore.sessions where id = session) as key
        from turnstore.events where sequence between $1 and $2 order by sequence limit $3";
    let (mut next, mut size) = (first, PAGE.0);
    while next <= last {
        let rows = ask(sql, &[&int(next.0), &int(last.0), &size, &most_bytes])?;
        let is_last = (rows.len() as i64) < size;
        for row in rows.into_iter().map(Fetched) {
            next.0 = row.sequence()?.0 + 1;
            if visit(row)?.is_break() {
                return Ok(());
            }
        }
        if is_last {
            break;
        }
        size = (size * 4).min(PAGE.1);
    }
    Ok(())
}

/// The row with its body, as it is now. `None` if it has been pruned since.
pub(super) fn with_body(ask: Ask<'_>, row: Fetched) -> Result<Option<Fetched>> {
    if row.body()?.is_some() {
        return Ok(Some(row));
    }
    let sql = "select sequence, head, body from turnstore.events where sequence = $1";
    Ok(ask(sql, &[&int(row.sequence()?.0)])?.pop().map(Fetched))
}

/// The last event before which no other can yet appear.
pub(super) async fn settled(database: &Arc<Database>) -> Result<Sequence> {
    let found = database.query("select turnstore.settled()", &[]).await?;
    Ok(Sequence(only::<i64>(&found, "settled")?.unsigned_abs()))
}

pub(super) fn feed(
    database: &Arc<Database>,
    next: &mut Sequence,
    private: bool,
    take: &mut dyn FnMut(EventRecord) -> ControlFlow<()>,
) -> Result<()> {
    let last = database.wait(settled(database))?;
    let ask: Ask<'_> = &|sql, params| database.read(sql, params);
    each_event(ask, (*next, last), SMALL_BODY, |row| {
        let (sequence, mut flow) = (row.sequence()?, ControlFlow::Continue(()));
        let key = column::<Option<&[u8]>>(&row.0, "key")?.map(key).transpose()?;
        if (private || !row.frame()?.envelope.private)
            && let Some(row) = with_body(ask, row)?
        {
            flow = take(EventRecord::new(row.event()?, key, row.content()?));
        }
        next.0 = sequence.0 + 1;
        Ok(flow)
    })
}
