//! The start of a fork or a sub-agent, which is a copy of its parent's lines. The calls that those
//! count were the parent's.

use crate::interop::fields::Fields;
use crate::interop::origin::id;
use crate::interop::read::entry::Header;
use crate::interop::read::output::Raw;

/// The copy is written all at once, and a call of a model takes longer than this.
const PAUSE_MS: i64 = 250;

pub(super) struct Inherited {
    id: String,
    /// The `ordinal` of the first line of its own, in the versions that say.
    own_from: Option<u64>,
    /// The time of the latest line. `None` until there has been one.
    latest_ms: Option<i64>,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Copy,
    /// In a turn whose id shows that it is older than the session.
    OlderTurn,
    Own,
}

/// Such ids are in the order of their times.
fn is_uuid_7(id: &str) -> bool {
    id.len() == 36 && id.as_bytes()[14] == b'7'
}

impl Inherited {
    pub fn new(header: &Header, meta: &Fields<'_>) -> Self {
        let own_from = meta.count("subagent_history_start_ordinal");
        Self {
            id: header.id.clone().unwrap_or_default(),
            own_from,
            latest_ms: None,
            state: State::Own,
        }
    }

    pub fn is_copy(&self) -> bool {
        self.state != State::Own
    }

    pub fn observe(&mut self, line: &Raw<'_>, payload: &Fields<'_>) {
        let now_ms = line.time_ms.unwrap_or(0);
        let turn = || payload.text("turn_id").filter(|it| is_uuid_7(it) && is_uuid_7(&self.id));
        self.state = match (self.own_from.zip(line.fields.count("ordinal")), self.latest_ms) {
            (Some((own_from, ordinal)), _) if ordinal < own_from => State::Copy,
            // The copy starts with the parent's own header.
            (None, None)
                if line.fields.is("type", "session_meta")
                    && id(payload, "id").as_ref() != Some(&self.id) =>
            {
                State::Copy
            }
            (None, Some(latest_ms)) if self.is_copy() => match turn() {
                Some(turn) if turn < self.id => State::OlderTurn,
                None if self.state == State::OlderTurn || now_ms - latest_ms < PAUSE_MS => {
                    self.state
                }
                _ => State::Own,
            },
            _ => State::Own,
        };
        self.latest_ms = self.latest_ms.max(Some(now_ms));
    }
}
