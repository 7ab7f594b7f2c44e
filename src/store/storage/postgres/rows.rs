//! Events and sessions as rows, and the statement that writes them.

use tokio_postgres::Row;

use super::connection::{Connection, column};
use super::schema::other_version;
use crate::error::{Error, Result};
use crate::event::codec::{self, Record, from_bytes, to_bytes};
use crate::event::fact::{Fact, StoreFact};
use crate::event::{Event, content};
use crate::ids::{Sequence, SessionId, SessionKey};
use crate::log::frame::{Frame, Payload, Stamp};
use crate::projection::session::SessionState;
use crate::projection::{Landmark, VERSION};

/// The most rows in one reply.
pub(super) const MOST_ROWS: usize = 4096;

/// Rows are sent once they have this many bytes.
pub(super) const STATEMENT_BYTES: usize = 8 << 20;

/// A number as the database has it. One that is too large for that is past every event.
pub(super) fn int(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

pub(super) fn number(row: &Row, name: &str) -> Result<u64> {
    let negative = |_| Error::damaged(format!("the column {name} is negative"));
    column::<i64>(row, name)?.try_into().map_err(negative)
}

pub(super) fn key(bytes: &[u8]) -> Result<SessionKey> {
    let key = str::from_utf8(bytes).ok().and_then(|it| SessionKey::new(it).ok());
    key.ok_or_else(|| Error::damaged("a session's key is unreadable; run `turnstore rebuild`"))
}

/// What the column `landmark` files an event under: a session's landmark, or an event of the store
/// itself. The numbers are stored. They are those of one enum, so that no two can be the same.
#[derive(Clone, Copy)]
#[repr(i16)]
pub(super) enum Filing {
    Compaction = 1,
    Flush = 2,
    Aside = 3,
    Rewind = 4,
    Edit = 5,
    Gap = 6,
    SetBack = 7,
}

impl Filing {
    fn of(fact: &Fact) -> Option<Self> {
        match fact {
            Fact::Store(StoreFact::ClockSetBack { .. }) => Some(Self::SetBack),
            Fact::Store(StoreFact::Gap(_)) => Some(Self::Gap),
            fact => Landmark::of(fact).map(Self::from),
        }
    }

    pub(super) fn number(self) -> i16 {
        self as i16
    }
}

impl From<Landmark> for Filing {
    fn from(kind: Landmark) -> Self {
        match kind {
            Landmark::Compaction => Self::Compaction,
            Landmark::Flush => Self::Flush,
            Landmark::Aside => Self::Aside,
            Landmark::Rewind => Self::Rewind,
            Landmark::Edit => Self::Edit,
        }
    }
}

/// The bytes start with their version, since a server that is still running may meet a later one's
/// rows.
fn encode_state(state: &SessionState) -> Result<Vec<u8>> {
    Ok([&VERSION.to_le_bytes()[..], &to_bytes(state)?].concat())
}

pub(super) fn decode_state(bytes: &[u8]) -> Result<SessionState> {
    let unreadable = || Error::damaged("a session's row is unreadable; run `turnstore rebuild`");
    let (version, state) = bytes.split_first_chunk().ok_or_else(unreadable)?;
    match u32::from_le_bytes(*version) {
        VERSION => from_bytes(state).ok_or_else(unreadable),
        other => Err(other_version(other.into())),
    }
}

/// The columns by which an event is found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Derived {
    pub sequence: i64,
    pub session: i64,
    pub revision: Option<i64>,
    pub request: Option<Vec<u8>>,
    pub landmark: Option<i16>,
    pub has_snapshot: bool,
    pub milestone: Option<Vec<u8>>,
}

impl Derived {
    pub(super) fn of(event: &Event, milestone: Option<&SessionState>) -> Result<Self> {
        Ok(Self {
            sequence: int(event.sequence.0),
            session: int(event.common.session.0),
            revision: Some(int(event.common.revision.0)).filter(|it| *it > 0),
            request: event.common.request.map(|it| it.key.to_vec()),
            landmark: Filing::of(&event.fact).map(Filing::number),
            has_snapshot: event.fact.snapshot().is_some(),
            milestone: milestone.map(encode_state).transpose()?,
        })
    }

    pub(super) fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            sequence: column(row, "sequence")?,
            session: column(row, "session")?,
            revision: column(row, "revision")?,
            request: column(row, "request")?,
            landmark: column(row, "landmark")?,
            has_snapshot: column(row, "has_snapshot")?,
            milestone: column(row, "milestone")?,
        })
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct SessionRow {
    pub id: i64,
    key: Option<Vec<u8>>,
    chain: Vec<u8>,
    pub last_sequence: i64,
    source: Option<i64>,
    owner: Option<Vec<u8>>,
    parent: Option<Vec<u8>>,
    active: [i64; 3],
    state: Vec<u8>,
}

pub(super) fn minute(time_ms: i64) -> i64 {
    time_ms.div_euclid(60_000)
}

impl SessionRow {
    pub(super) fn of(state: &SessionState, has_key: bool) -> Result<Self> {
        let description = &state.description;
        Ok(Self {
            id: int(state.id.0),
            key: has_key.then(|| state.key.as_str().into()),
            chain: state.chain.into(),
            last_sequence: int(state.sequence.0),
            source: state.source().map(|it| int(it.0)),
            owner: description.owner.as_deref().map(Into::into),
            parent: description.parent.as_ref().map(|it| it.as_str().into()),
            active: [minute(state.active_ms), state.active_ms, int(state.active_sequence.0)],
            state: encode_state(state)?,
        })
    }

    pub(super) fn read(row: &Row) -> Result<Self> {
        let [minute, ms, sequence] =
            ["active_minute", "active_ms", "active_sequence"].map(|it| column(row, it));
        Ok(Self {
            id: column(row, "id")?,
            key: column(row, "key")?,
            chain: column(row, "chain")?,
            last_sequence: column(row, "last_sequence")?,
            source: column(row, "source")?,
            owner: column(row, "owner")?,
            parent: column(row, "parent")?,
            active: [minute?, ms?, sequence?],
            state: column(row, "state")?,
        })
    }

    /// Its id and key as they have been stored, right or wrong.
    pub(super) fn session(&self) -> (SessionId, SessionKey) {
        let id = Sequence(self.id.unsigned_abs());
        let key = self.key.as_deref().and_then(|it| key(it).ok());
        (id, key.unwrap_or_else(|| SessionKey::lost(id)))
    }
}

/// A row with the columns `sequence`, `head` and `body`. The last may have been left out.
pub(super) struct Fetched(pub Row);

impl Fetched {
    pub(super) fn sequence(&self) -> Result<Sequence> {
        number(&self.0, "sequence").map(Sequence)
    }

    fn damage(&self, cause: impl std::fmt::Display) -> Error {
        Error::damaged(format!("event {}: {cause}", self.sequence().unwrap_or_default()))
    }

    pub(super) fn head(&self) -> Result<&[u8]> {
        column(&self.0, "head")
    }

    pub(super) fn frame(&self) -> Result<Frame> {
        Frame::of_head(self.head()?, self.sequence()?).map_err(|it| self.damage(it))
    }

    pub(super) fn event(&self) -> Result<Event> {
        codec::decode(&self.frame()?)
    }

    /// The event's body, whose checksum has not been checked. `None` if it was left out.
    pub(super) fn body(&self) -> Result<Option<&[u8]>> {
        column(&self.0, "body")
    }

    /// Its frame, and its body once that has been found sound.
    pub(super) fn whole(&self) -> Result<(Frame, &[u8])> {
        let frame = self.frame()?;
        let body = frame.check_body(self.body()?.unwrap_or_default());
        Ok((frame, body.map_err(|fault| self.damage(fault))?))
    }

    pub(super) fn content(&self) -> Result<Vec<Option<String>>> {
        let (frame, body) = self.whole()?;
        content::unpack(&Record::of(&frame)?.parts, body).map_err(|cause| self.damage(cause))
    }
}

/// Rows that wait to be written.
#[derive(Default)]
pub(super) struct Rows {
    events: Vec<(Derived, Vec<u8>, Vec<u8>)>,
    pub sessions: Vec<SessionRow>,
    pub bytes: usize,
}

/// In a `from` clause, each `unnest` would be stored before it is read.
const WRITE: &str = "
    with added as (
        insert into turnstore.events
            (sequence, session, revision, request, landmark, has_snapshot, milestone, head, body)
        select unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::bigint[]),
            unnest($4::bytea[]), unnest($5::smallint[]), unnest($6::boolean[]),
            unnest($7::bytea[]), unnest($8::bytea[]), unnest($9::bytea[]))
    insert into turnstore.sessions
        (id, key, chain, source, owner, parent, active_minute, active_ms, active_sequence, state,
            last_sequence)
    select unnest($10::bigint[]), unnest($11::bytea[]), unnest($12::bytea[]),
            unnest($13::bigint[]), unnest($14::bytea[]), unnest($15::bytea[]),
            unnest($16::bigint[]), unnest($17::bigint[]), unnest($18::bigint[]),
            unnest($19::bytea[]), unnest($20::bigint[])
    on conflict (id) do update set
        (chain, owner, parent, active_minute, active_ms, active_sequence, state, last_sequence) =
        (excluded.chain, excluded.owner, excluded.parent, excluded.active_minute,
            excluded.active_ms, excluded.active_sequence, excluded.state, excluded.last_sequence)";

/// One column of some rows, as a parameter.
pub(super) fn each<'a, R, T>(rows: &'a [R], column: impl Fn(&'a R) -> T) -> Vec<T> {
    rows.iter().map(column).collect()
}

impl Rows {
    /// An erasure is stored as a commit by itself, since others of its commit may be pruned.
    pub(super) fn push(&mut self, event: &Event, derived: Derived, payload: Payload, starts: bool) {
        let alone = Stamp::alone(event.sequence);
        let stamp = match event.fact.erasure() {
            Some(_) => alone,
            None => Stamp { starts_commit: starts, ends_commit: event.ends_commit, ..alone },
        };
        let head = payload.head(stamp);
        self.bytes += head.len() + payload.body.len();
        self.events.push((derived, head, payload.body));
    }

    /// Writes the rows that wait, and leaves none.
    pub(super) async fn write(&mut self, connection: &Connection, commits: bool) -> Result<()> {
        let Self { events, sessions, bytes } = &std::mem::take(self);
        connection.allow_for(*bytes).await?;
        let params: [&(dyn tokio_postgres::types::ToSql + Sync); 20] = [
            &each(events, |it| it.0.sequence),
            &each(events, |it| it.0.session),
            &each(events, |it| it.0.revision),
            &each(events, |it| &it.0.request),
            &each(events, |it| it.0.landmark),
            &each(events, |it| it.0.has_snapshot),
            &each(events, |it| &it.0.milestone),
            &each(events, |it| &it.1),
            &each(events, |it| &it.2),
            &each(sessions, |it| it.id),
            &each(sessions, |it| &it.key),
            &each(sessions, |it| &it.chain),
            &each(sessions, |it| it.source),
            &each(sessions, |it| &it.owner),
            &each(sessions, |it| &it.parent),
            &each(sessions, |it| it.active[0]),
            &each(sessions, |it| it.active[1]),
            &each(sessions, |it| it.active[2]),
            &each(sessions, |it| &it.state),
            &each(sessions, |it| it.last_sequence),
        ];
        match commits {
            true => connection.commit_with(WRITE, &params).await,
            false => connection.query(WRITE, &params).await.map(drop),
        }
    }
}
