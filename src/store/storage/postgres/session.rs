//! Reading one session's events in few round trips: all at once where a read has said what it
//! expects, and else in stretches that grow while it goes on in one direction.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;
use tokio_postgres::Row;

use super::connection::{column, only};
use super::database::Database;
use super::rows::{Fetched, Filing, decode_state, each, int, number};
use super::scan::SMALL_BODY;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::ids::{Revision, SessionId, SessionKey, Stretch};
use crate::policy::decision::no_such_session;
use crate::projection::session::SessionState;
use crate::projection::{Expected, History, Landmark};
use crate::store::storage::lineage::within;
use crate::store::storage::session::SessionEvents;

const LONGEST_STRETCH: u64 = 256;

/// Past this, what has been fetched is dropped before the next stretch comes.
const HELD_BYTES: usize = 32 << 20;

const ANY_BODY: i32 = i32::MAX;
const NO_BODY: i32 = 0;

pub(super) struct Events<'a> {
    database: &'a Arc<Database>,
    id: SessionId,
    key: SessionKey,
    /// Its own revisions come after the first of these, up to the second.
    own: Stretch,
    held: RefCell<Held>,
}

#[derive(Default)]
struct Held {
    rows: HashMap<Revision, Fetched>,
    bytes: usize,
    /// It is fetched only once some of it is asked for, since the cache may have it all.
    expected: Option<Expected>,
    /// The last stretch that was fetched with nothing expected.
    last: Option<Stretch>,
}

impl<'a> Events<'a> {
    pub(super) fn new(database: &'a Arc<Database>, state: &SessionState) -> Self {
        let (own, held) = ((state.inherited(), state.revision), RefCell::default());
        Self { database, id: state.id, key: state.key.clone(), own, held }
    }

    /// For each of these sessions, with the event of its title fetched already.
    pub(super) fn with_titles(
        database: &'a Arc<Database>,
        states: &[&SessionState],
    ) -> Result<Vec<Self>> {
        let sql = "select place, sequence, revision, head, body
            from unnest($1::bigint[], $2::bigint[]) with ordinality wanted (session, revision, place)
            join turnstore.events using (session, revision)";
        let titles = each(states, |it| it.description.title.map(|it| int(it.0)));
        let mut all = each(states, |it| Self::new(database, it));
        for row in database.read(sql, &[&each(states, |it| int(it.id.0)), &titles])? {
            if let Some(events) = all.get_mut(number(&row, "place")? as usize - 1) {
                events.held.get_mut().take(vec![row])?;
            }
        }
        Ok(all)
    }

    /// Shows `read` the event's row. `None` if it was lost.
    fn with<T>(
        &self,
        revision: Revision,
        needs_body: bool,
        read: impl FnOnce(&Fetched) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut held = self.held.borrow_mut();
        let suffices = |it: &&Fetched| !needs_body || !matches!(it.body(), Ok(None));
        if !held.rows.contains_key(&revision)
            && let Some(rows) = self.expected(&mut held, revision)?
        {
            held.take(rows)?;
        }
        if held.rows.get(&revision).filter(suffices).is_none() {
            let stretch = held.stretch_for(revision);
            if held.bytes > HELD_BYTES {
                (held.rows, held.bytes) = Default::default();
            }
            held.rows.remove(&revision);
            held.take(self.fetch(&[stretch], SMALL_BODY, needs_body.then_some(revision))?)?;
        }
        match held.rows.get(&revision) {
            Some(row) => read(row).map(Some).map_err(|cause| cause.at(&self.database.name)),
            None => self.must_be_lost(revision).map(|()| None),
        }
    }

    /// All that is expected, if this revision is a part of it.
    fn expected(&self, held: &mut Held, revision: Revision) -> Result<Option<Vec<Row>>> {
        let covers = |it: &mut Expected| match it {
            Expected::SinceSnapshot(last) => revision <= *last,
            Expected::Stretches { all, .. } => {
                !within(all, revision.previous(), revision).is_empty()
            }
        };
        Ok(Some(match held.expected.take_if(covers) {
            None => return Ok(None),
            Some(Expected::Stretches { all, content }) => {
                self.fetch(&all, if content { ANY_BODY } else { NO_BODY }, None)?
            }
            Some(Expected::SinceSnapshot(last)) => {
                let sql = "select sequence, revision, head, body from turnstore.events
                    where session = $1 and revision <= $2 and revision >= (
                        select coalesce(max(revision), 0) from turnstore.events
                        where session = $1 and revision <= $2 and has_snapshot)";
                self.database.read(sql, &[&int(self.id.0), &int(last.0)])?
            }
        }))
    }

    /// Fetches the events in these stretches. A body comes too if it has at most `most_bytes`, or
    /// if its revision is `whole`.
    fn fetch(&self, all: &[Stretch], most_bytes: i32, whole: Option<Revision>) -> Result<Vec<Row>> {
        // The offset keeps the planner from reading all of the session once, and joining to that.
        let sql = "select sequence, revision, head,
                case when octet_length(body) <= $4 or revision = $5 then body end as body
            from unnest($2::bigint[], $3::bigint[]) wanted (first, last), lateral (
                select * from turnstore.events
                where session = $1 and revision between first and last offset 0) events";
        let all = within(all, self.own.0, self.own.1);
        let (firsts, lasts) = (each(&all, |it| int(it.0.0)), each(&all, |it| int(it.1.0)));
        let whole = whole.map(|it| int(it.0));
        self.database.read(sql, &[&int(self.id.0), &firsts, &lasts, &most_bytes, &whole])
    }

    /// An event may be missing only if a salvage has recorded a gap.
    fn must_be_lost(&self, revision: Revision) -> Result<()> {
        let sql = "select exists(select from turnstore.sessions where id = $1) as is_there,
            exists(select from turnstore.events where session = 0 and landmark = $2) as has_gaps";
        let found = self.database.read(sql, &[&int(self.id.0), &Filing::Gap.number()])?;
        match (only(&found, "is_there")?, only(&found, "has_gaps")?) {
            (false, _) => Err(no_such_session(&self.key)),
            (true, true) => Ok(()),
            (true, false) => Err(Error::damaged(format!(
                "{}: revision {revision} of {:?} is missing; see `turnstore verify`",
                self.database.name,
                self.key.as_str()
            ))),
        }
    }
}

impl Held {
    fn take(&mut self, rows: Vec<Row>) -> Result<()> {
        for row in rows {
            self.bytes += row.raw_size_bytes();
            self.rows.insert(Revision(number(&row, "revision")?), Fetched(row));
        }
        Ok(())
    }

    /// A stretch that follows on from the last is four times as long as that.
    fn stretch_for(&mut self, revision: Revision) -> Stretch {
        let (first, last) = self.last.unwrap_or((revision, revision));
        let (at, length) = (revision.0, (4 * (last.0 - first.0 + 1)).min(LONGEST_STRETCH));
        let stretch = if revision > last && at - last.0 <= length {
            (revision, Revision(at + length - 1))
        } else if revision < first && first.0 - at <= length {
            (Revision(at.saturating_sub(length - 1)), revision)
        } else if (first..=last).contains(&revision) && self.last.is_some() {
            // Only its body is missing.
            return (revision, revision);
        } else {
            (revision, revision)
        };
        *self.last.insert(stretch)
    }
}

impl History for Events<'_> {
    fn event(&self, revision: Revision) -> Result<Option<Event>> {
        self.with(revision, false, |row| {
            let event = row.event()?;
            let cause = "it is filed under another revision; run `turnstore rebuild`";
            match (event.common.session, event.common.revision) == (self.id, revision) {
                true => Ok(event),
                false => Err(Error::damaged(format!("event {}: {cause}", event.sequence))),
            }
        })
    }

    fn expect(&self, expected: &Expected) -> Result<()> {
        self.held.borrow_mut().expected = Some(expected.clone());
        Ok(())
    }

    fn milestone(&self, revision: Revision) -> Result<Option<SessionState>> {
        let sql = "select milestone from turnstore.events
            where session = $1 and revision = $2 and milestone is not null";
        let found = self.database.read(sql, &[&int(self.id.0), &int(revision.0)])?;
        found.first().map(|row| decode_state(column(row, "milestone")?)).transpose()
    }

    fn landmarks(&self, kind: Landmark) -> Result<Vec<Revision>> {
        let sql = "select array(select revision from turnstore.events
                where session = $1 and landmark = $2 order by revision) as revisions
            from turnstore.sessions where id = $1";
        let found = self.database.read(sql, &[&int(self.id.0), &Filing::from(kind).number()])?;
        let row = found.first().ok_or_else(|| no_such_session(&self.key))?;
        Ok(each(&column::<Vec<i64>>(row, "revisions")?, |it| Revision(it.unsigned_abs())))
    }
}

impl SessionEvents for Events<'_> {
    fn content(&self, revision: Revision) -> Result<Vec<Option<String>>> {
        Ok(self.with(revision, true, Fetched::content)?.unwrap_or_default())
    }
}
