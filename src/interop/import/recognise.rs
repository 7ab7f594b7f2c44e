//! Whether an entry is in the session already, and what to do where the two differ.

use super::earlier::{Earlier, Likeness, Written};
use super::home::Home;
use crate::error::{Error, ErrorCode, Result};
use crate::event::Event;
use crate::event::fact::{Fact, PublicFact};
use crate::ids::Revision;
use crate::interop::origin;
use crate::interop::read::entry::{Body, Entry, Format};

pub(super) enum Recognised {
    Known(Written),
    /// The stored entry differs and is kept. The error is the warning to show.
    Differs(Written, Error),
    New,
    /// This and all that came in after it is outdated, and the entries from here on are new.
    Outdates(Written),
    /// The rest of this copy of the file is older than what came in.
    Behind,
}

pub(super) struct Recogniser<'a> {
    home: &'a Home,
    format: Format,
    /// In a database, the transcript's last row.
    reach: u64,
    /// `None` once all that was there has been recognised.
    earlier: Option<Earlier<'a>>,
    is_behind: bool,
    /// Where the earlier import left the conversation, if that is not its last entry.
    pub rewound_to: Option<Revision>,
}

impl<'a> Recogniser<'a> {
    pub fn new(home: &'a Home, format: Format, reach: u64) -> Result<Self> {
        Ok(Self {
            home,
            format,
            reach,
            earlier: Some(Earlier::new(home)?),
            is_behind: false,
            rewound_to: None,
        })
    }

    /// An error refuses the rest of the transcript.
    pub fn entry(
        &mut self,
        entry: &Entry,
        body: &Body,
        place: &dyn Fn() -> String,
    ) -> Result<Recognised> {
        if self.is_behind {
            return Ok(Recognised::Behind);
        }
        let key = self.home.session.key().as_str();
        let refuse = |cause: String| {
            let cause = format!("{cause}; to have it all, import it into another session");
            Err(Error::new(ErrorCode::RevisionConflict, cause).at(place()))
        };
        let closed = |revision| {
            refuse(format!(
                "the entries from here on are new, but are not added, since {key:?} has other \
                 history from revision {revision} on"
            ))
        };
        let (Some(written), Some(earlier)) = (self.next()?, &self.earlier) else {
            return self.home.closed_by.map_or(Ok(Recognised::New), closed);
        };
        let revision = written.revision;
        let differs = || format!("it is not what came into {key:?} at revision {revision}");
        let kept = |written, why| {
            Ok(Recognised::Differs(
                written,
                Error::bad_request(format!("{}, which is kept{why}", differs())),
            ))
        };
        match (written.likeness(entry, body), self.format) {
            (Likeness::Same, _) => return Ok(Recognised::Known(written)),
            (Likeness::Edited, _) => return kept(written, ""),
            // Its rows can be popped, and their numbers are never used again.
            (_, Format::Agents) => {
                let last_row = |source: &str| {
                    let (first, extent) = origin::extent(source);
                    first.parse().ok().map(|first: u64| first.saturating_add(extent))
                };
                if earlier.any_from(&written, |_, source| last_row(source) > Some(self.reach))? {
                    self.is_behind = true;
                    return Ok(Recognised::Behind);
                }
                let is_still_there =
                    |source: &str| last_row(source).is_none_or(|it| it >= entry.number);
                if earlier
                    .any_from(&written, |it, source| it.is_erased && is_still_there(source))?
                {
                    return refuse(format!(
                        "{}, and adding it could bring back what was erased",
                        differs()
                    ));
                }
            }
            (Likeness::Other, _) => return refuse(format!("{}, so nothing is added", differs())),
            (Likeness::Shrunk, _) => {
                self.is_behind = true;
                return Ok(Recognised::Behind);
            }
            (Likeness::Grown, _) => {
                let is_later_reply = |it: &Event| {
                    it.common.revision > written.last
                        && matches!(&it.fact, Fact::Public(PublicFact::Message(it)) if it.reply.is_some())
                };
                if earlier.any_from(&written, |it, _| it.is_erased || is_later_reply(it))? {
                    return kept(
                        written,
                        ": the response has grown, but has been followed by another or by an erasure",
                    );
                }
            }
        }
        self.earlier = None;
        self.home.closed_by.map_or(Ok(Recognised::Outdates(written)), closed)
    }

    /// Whether the session has entries beyond those that have been recognised.
    pub fn is_behind(&mut self) -> Result<bool> {
        Ok(self.is_behind || self.next()?.is_some())
    }

    fn next(&mut self) -> Result<Option<Written>> {
        let written = self.earlier.as_mut().map_or(Ok(None), Earlier::next)?;
        if written.is_none()
            && let Some(earlier) = self.earlier.take()
        {
            self.rewound_to = earlier.rewound_to;
        }
        Ok(written)
    }
}
