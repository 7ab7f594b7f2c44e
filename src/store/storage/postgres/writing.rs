//! One transaction of commits, in two round trips.
//!
//! An event's hash covers its sequence number, so the numbers must be known before it can be
//! encoded. The first round trip locks the sessions and takes the numbers. The second writes the rows
//! and commits. Numbers stay unused only if the transaction fails between the two.

use tokio_postgres::Row;

use super::connection::{Connection, only};
use super::fold::Fold;
use super::removal;
use super::rows::{Rows, STATEMENT_BYTES, each, int};
use crate::error::Result;
use crate::event::Event;
use crate::event::fact::StoreFact;
use crate::ids::{Revision, Sequence};
use crate::projection::clock::is_set_back;
use crate::projection::session::SessionState;
use crate::projection::store::Intents;
use crate::store::storage::commit::Commit;

pub(super) struct Write {
    pub base: Option<SessionState>,
    pub commit: Commit,
    /// The time by the caller's own clock, if it has given one.
    pub own_ms: Option<i64>,
}

/// For each write its events, or `None` if it met a conflict.
pub(super) type Written = Vec<Option<Vec<Event>>>;

/// What the first round trip has given.
pub(super) struct Claimed {
    fits: Vec<bool>,
    /// `None` if nothing fits.
    taken: Option<Taken>,
}

#[derive(Clone, Copy)]
struct Taken {
    first: Sequence,
    now_ms: i64,
    written_ms: i64,
}

impl Taken {
    fn read(rows: &[Row]) -> Result<Option<Self>> {
        let taken = only::<Option<Vec<i64>>>(rows, "taken")?;
        let Some(&[first, now_ms, written_ms]) = taken.as_deref() else { return Ok(None) };
        Ok(Some(Self { first: Sequence(first.unsigned_abs()), now_ms, written_ms }))
    }

    async fn new(connection: &Connection, count: u64, own_ms: Option<i64>) -> Result<Option<Self>> {
        let sql = "select turnstore.take($1, $2) as taken";
        Self::read(&connection.begin_with(sql, &[&int(count), &own_ms]).await?)
    }
}

/// The first round trip. Each write is to one session, and no two are to the same.
pub(super) async fn claim(connection: &Connection, writes: &[Write]) -> Result<Claimed> {
    let keys = each(writes, |it| it.base.as_ref().map(|it| it.key.as_str().as_bytes()));
    let chains = each(writes, |it| {
        it.base.as_ref().filter(|it| it.revision > Revision(0)).map(|it| &it.chain[..])
    });
    let requests = each(writes, |it| it.commit.request.as_ref().map(|it| &it.key[..]));
    let counts = each(writes, |it| int(it.commit.size().0));
    let own_ms = writes.iter().filter_map(|it| it.own_ms).max();
    let sql = "select * from turnstore.claim($1, $2, $3, $4, $5)";
    let rows = connection.begin_with(sql, &[&keys, &chains, &requests, &counts, &own_ms]).await?;
    Ok(Claimed { fits: only(&rows, "fits")?, taken: Taken::read(&rows)? })
}

/// The second round trip.
pub(super) async fn finish(
    connection: &Connection,
    writes: Vec<Write>,
    Claimed { fits, taken }: Claimed,
) -> Result<Written> {
    match taken {
        Some(taken) if !is_set_back(taken.written_ms, taken.now_ms) => {
            let fitting = writes.into_iter().zip(fits).map(|(it, fits)| fits.then_some(it));
            store(connection, fitting.collect(), taken).await
        }
        Some(_) => {
            connection.roll_back().await?;
            set_clock_back(connection, writes.iter().filter_map(|it| it.own_ms).max()).await?;
            Ok(vec![None; writes.len()])
        }
        None => Ok(vec![None; writes.len()]),
    }
}

/// One write under a hold. An erase or a prune is carried out in the transaction of its intent, so
/// nothing is ever hidden and yet still there.
pub(super) async fn alone(
    connection: &Connection,
    write: Write,
    intents: &Intents,
) -> Result<Option<Vec<Event>>> {
    let own_ms = write.own_ms;
    let mut writes = vec![write];
    let claimed = if intents.is_empty() && writes[0].base.is_some() {
        claim(connection, &writes).await?
    } else if removal::locks(connection, writes[0].base.as_ref(), &writes[0].commit).await? {
        // This comes first, since followers wait for as long as a number is taken.
        removal::carry_out(connection, intents).await?;
        let commit = Commit::of_store(StoreFact::Rewritten, None);
        writes.extend((!intents.is_empty()).then_some(Write { base: None, commit, own_ms }));
        let count = writes.iter().map(|it| it.commit.size().0).sum();
        Claimed { fits: vec![true; 2], taken: Taken::new(connection, count, own_ms).await? }
    } else {
        Claimed { fits: Vec::new(), taken: None }
    };
    Ok(finish(connection, writes, claimed).await?.into_iter().next().flatten())
}

async fn store(
    connection: &Connection,
    writes: Vec<Option<Write>>,
    taken: Taken,
) -> Result<Written> {
    let (mut fold, mut rows, mut written) = (Fold::default(), Rows::default(), Written::new());
    let mut next = taken.first;
    for write in writes {
        let Some(Write { base, commit, .. }) = write else {
            written.push(None);
            continue;
        };
        base.iter().chain(commit.other_bases()).for_each(|it| fold.resume(it));
        let (events, payloads) = commit.place(base.as_ref(), next, taken.written_ms)?;
        for (event, payload) in events.iter().zip(payloads) {
            payload.check_size()?;
            if rows.bytes >= STATEMENT_BYTES {
                rows.write(connection, false).await?;
            }
            rows.push(event, fold.apply(event)?, payload, event.sequence == next);
        }
        next.0 += events.len() as u64;
        written.push(Some(events));
    }
    fold.write_notes(connection).await?;
    rows.sessions = fold.session_rows().collect::<Result<_>>()?;
    rows.write(connection, true).await.map(|()| written)
}

/// The event is committed before the log's time goes back, so no earlier time can lack it.
async fn set_clock_back(connection: &Connection, own_ms: Option<i64>) -> Result<()> {
    let taken = Taken::new(connection, 1, own_ms).await?;
    let Some(taken) = taken.filter(|it| is_set_back(it.written_ms, it.now_ms)) else {
        return connection.roll_back().await;
    };
    let (from_ms, to_ms) = (taken.written_ms, taken.now_ms);
    let commit = Commit::of_store(StoreFact::ClockSetBack { from_ms }, None);
    let record = Some(Write { base: None, commit, own_ms });
    store(connection, vec![record], Taken { written_ms: to_ms, ..taken }).await?;
    connection.query("select turnstore.set_clock_back($1, $2)", &[&from_ms, &to_ms]).await.map(drop)
}
