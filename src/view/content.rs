//! How a view reads the content of a session's events.

use std::sync::Arc;

use super::text::Text;
use crate::error::Result;
use crate::ids::Revision;
use crate::projection::History;

/// The text of each part of an event, or `None` where it was erased. Empty if the event was lost.
pub(crate) type Parts = Arc<[Option<Text>]>;

/// A session's events together with their content.
pub(crate) trait Content: History {
    fn parts(&self, revision: Revision) -> Result<Parts>;

    /// A copy of the parts.
    fn content(&self, revision: Revision) -> Result<Vec<Option<String>>> {
        Ok(self.parts(revision)?.iter().map(|part| part.as_deref().map(Into::into)).collect())
    }

    fn first_part(&self, revision: Revision) -> Result<Option<String>> {
        Ok(self.parts(revision)?.first().and_then(Option::as_deref).map(Into::into))
    }
}
