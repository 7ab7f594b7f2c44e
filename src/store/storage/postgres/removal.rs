//! Taking erased content and pruned sessions out of the tables.

use std::collections::{BTreeMap, BTreeSet};

use super::connection::{Connection, column};
use super::rows::{Fetched, each, int, number};
use crate::error::Result;
use crate::event::codec::Record;
use crate::event::content;
use crate::event::fact::{Erasure, Fact, StoreFact};
use crate::event::snapshot::PartRef;
use crate::ids::{Revision, SessionId};
use crate::projection::session::SessionState;
use crate::projection::store::Intents;
use crate::store::storage::commit::Commit;

/// How many events are edited in one statement.
const EDITS: usize = 256;

/// Locks every session that the commit names, and says whether each is still as it was seen.
pub(super) async fn locks(
    connection: &Connection,
    base: Option<&SessionState>,
    commit: &Commit,
) -> Result<bool> {
    let bases = base.into_iter().chain(commit.other_bases());
    let mut seen: BTreeMap<_, _> = bases.map(|it| (it.id.0, &it.chain)).collect();
    for fact in commit.facts() {
        if let Fact::Store(StoreFact::Pruned(records)) = fact {
            seen.extend(records.iter().map(|it| (it.id.0, &it.chain)));
        }
    }
    let sql = "select id, chain from turnstore.sessions where id = any($1) order by id for update";
    let ids = Vec::from_iter(seen.keys().copied().map(int));
    for row in connection.toil(sql, &[&ids]).await? {
        let (id, chain) = (number(&row, "id")?, column::<&[u8]>(&row, "chain")?);
        if seen.remove(&id).is_none_or(|it| it != chain) {
            return Ok(false);
        }
    }
    Ok(seen.is_empty())
}

/// What is gone already is passed over.
pub(super) async fn carry_out(connection: &Connection, intents: &Intents) -> Result<()> {
    for (session, erasure) in &intents.to_erase {
        let in_part = erasure.parts.iter().map(|it| it.revision);
        let revisions = BTreeSet::from_iter(erasure.events.iter().copied().chain(in_part));
        for revisions in Vec::from_iter(revisions).chunks(EDITS) {
            erase(connection, *session, erasure, revisions).await?;
        }
    }
    if !intents.to_prune.is_empty() {
        let sql = "with events as (delete from turnstore.events where session = any($1)),
            notes as (delete from turnstore.unsaved_notes where session = any($1))
            delete from turnstore.sessions where id = any($1)";
        let ids = Vec::from_iter(intents.to_prune.iter().map(|it| int(it.0)));
        connection.toil(sql, &[&ids]).await?;
    }
    Ok(())
}

async fn erase(
    connection: &Connection,
    session: SessionId,
    erasure: &Erasure,
    revisions: &[Revision],
) -> Result<()> {
    // A body of which nothing stays is not read, so damage to it cannot keep it there.
    let sql = "select sequence, revision, head, case when not is_whole then body end as body
        from unnest($2::bigint[], $3::boolean[]) wanted (revision, is_whole)
        join turnstore.events using (revision) where session = $1";
    let are_whole = each(revisions, |it| erasure.events.binary_search(it).is_ok());
    let revisions = each(revisions, |it| int(it.0));
    let (mut sequences, mut heads, mut bodies) = (Vec::new(), Vec::new(), Vec::new());
    for row in connection.query(sql, &[&int(session.0), &revisions, &are_whole]).await? {
        let (revision, row) = (Revision(number(&row, "revision")?), Fetched(row));
        let frame = row.frame()?;
        let record = Record::of(&frame)?;
        let is_doomed = |index| erasure.covers(PartRef { revision, index });
        let left = match row.body()? {
            Some(_) => content::erase(&record.parts, row.whole()?.1, is_doomed)?,
            None => content::erase_all(&record.parts),
        };
        if left.parts != record.parts {
            let payload = record.with_content(left);
            sequences.push(int(frame.stamp.sequence.0));
            heads.push(payload.head(frame.stamp));
            bodies.push(payload.body);
        }
    }
    connection.allow_for(bodies.iter().map(Vec::len).sum()).await?;
    let sql = "update turnstore.events set (head, body) = (new.head, new.body)
        from unnest($1::bigint[], $2::bytea[], $3::bytea[]) new (sequence, head, body)
        where events.sequence = new.sequence";
    connection.toil(sql, &[&sequences, &heads, &bodies]).await.map(drop)
}
