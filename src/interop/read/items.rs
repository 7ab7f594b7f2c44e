//! Items of OpenAI's Responses API, one to a line. Nothing in them says which came in one
//! response, so that is a run of the model's items.

use super::entry::{Body, Entry, Message};
use super::output::{Output, Raw, Reader};
use crate::message::{self, Dialect, Parsed, Role};

pub(super) const DIALECT: Dialect = Dialect::OpenaiResponses;

/// Reports an item that cannot be used.
pub(super) fn parse(json: &str, line: &Raw<'_>, out: &mut Output) -> Option<Parsed> {
    let parsed = message::parse_new(json, DIALECT, None);
    parsed.map(|it| it.0).map_err(|cause| out.skip(line.number, cause)).ok()
}

/// The rows of one `SQLiteSession`.
#[derive(Default)]
pub(super) struct Rows {
    /// The first row of the open response.
    first: u64,
}

impl Reader for Rows {
    fn read(&mut self, row: &Raw<'_>, out: &mut Output) {
        let Some(parsed) = parse(row.json, row, out) else { return };
        let is_reply = parsed.role == Role::Assistant;
        if let Some((response, _)) = out.response().filter(|_| is_reply) {
            response.items.push((row.json.to_owned(), row.time_ms));
            response.extent = Some(row.number.saturating_sub(self.first));
            return;
        }
        let message =
            Message { extent: Some(0), ..Message::one(DIALECT, row.json.to_owned(), row.time_ms) };
        let entry =
            Entry { id: Some(row.number.to_string()), ..row.entry(Ok(Body::Message(message))) };
        self.first = row.number;
        out.release();
        if is_reply {
            out.open(entry)
        } else {
            out.push(entry)
        };
    }
}
