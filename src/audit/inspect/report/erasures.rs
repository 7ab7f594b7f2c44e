//! What has been erased, why and when. An erasure hides content at every revision, so a page of an
//! earlier one needs the later erasures too.

use std::collections::{BTreeMap, BTreeSet};

use super::block::{Block, Fold, Tag};
use super::fates::Fates;
use super::finding::Finding;
use super::notices::{Parts, part};
use super::says::Says;
use super::words::{count, moment, opening};
use crate::error::Result;
use crate::event::Event;
use crate::event::fact::Erasure;
use crate::ids::Revision;
use crate::policy::erasure::{Copies, copies};
use crate::projection::{Landmark, landmarks};
use crate::view::{Content, ERASED};

#[derive(Default)]
pub(super) struct Erasures {
    /// The number of erasures that removed anything up to the page's revision.
    pub count: u64,
    /// For each event, the first erasure that took all of it, or else a part of it.
    of: BTreeMap<Revision, Cause>,
    /// Events whose content is gone, although no erasure on record took it.
    unexplained: BTreeSet<Revision>,
    copies: Copies,
}

#[derive(Clone)]
struct Cause {
    erasure: Revision,
    is_whole: bool,
    time: String,
    /// `None` if it was given in another session.
    reason: Option<String>,
}

impl Erasures {
    pub(super) fn of(
        content: &dyn Content,
        events: &[Event],
        shown: Revision,
        now: Revision,
    ) -> Result<Self> {
        let mut all = Self::default();
        for event in landmarks(content, &[Landmark::Aside], Revision(1), now)? {
            let event = event?;
            let Some(it) = event.fact.erasure() else { continue };
            let (erasure, time) = (event.common.revision, moment(event.time_ms()));
            let reason = content
                .content(erasure)?
                .first()
                .map(|it| opening(it.as_deref().unwrap_or(ERASED)));
            let taken = it
                .events
                .iter()
                .map(|it| (*it, true))
                .chain(it.in_part().into_iter().map(|it| (it, false)));
            let mut taken = taken.filter(|it| it.0 <= shown).peekable();
            all.count += u64::from(taken.peek().is_some());
            for (revision, is_whole) in taken {
                if all.of.get(&revision).is_none_or(|known| is_whole && !known.is_whole) {
                    all.of.insert(
                        revision,
                        Cause { erasure, is_whole, time: time.clone(), reason: reason.clone() },
                    );
                }
            }
        }
        let blank = events.iter().filter(|it| it.is_erased).map(|it| it.common.revision);
        all.unexplained = blank.filter(|it| !all.of.contains_key(it)).collect();
        let whole = Vec::from_iter(all.of.iter().filter(|it| it.1.is_whole).map(|it| *it.0));
        if !whole.is_empty() {
            all.copies = copies(content, &whole, now, None)?;
        }
        Ok(all)
    }

    pub(super) fn mark(&self, block: &mut Block, fates: &Fates) {
        if self.unexplained.contains(&block.revision) {
            block.tag("bad", "erased");
            block.erased.add("Content was erased, and the record of when and why is lost.");
        }
        if self.copies.summaries.binary_search(&block.revision).is_ok() {
            block.tag("warn", "may repeat erased content");
        }
        let Some(Cause { erasure, is_whole, time, reason }) = self.of.get(&block.revision) else {
            return;
        };
        let (tag, what) =
            if *is_whole { ("erased", "Erased") } else { ("partly erased", "A part was erased") };
        block.tags.push(Tag { class: "bad", text: tag.into(), link: fates.link(*erasure) });
        block.erased.add(format!("{what} on {time} UTC, by "));
        block.erased.link(format!("#{erasure}"), fates.link(*erasure));
        block.erased.add(match reason {
            Some(reason) => format!(". Reason: {reason}"),
            None => ". The reason is on record in the session where that was asked for.".into(),
        });
    }

    /// The card of one erasure.
    pub(super) fn block(&self, event: &Event, it: &Erasure, parts: &Parts, fates: &Fates) -> Block {
        let mut block = Block::new(event, "card erasure", "Erasure");
        for (what, revisions) in [("The content of ", &it.events), ("A part of ", &it.in_part())] {
            if !revisions.is_empty() {
                block.says.add(what);
                block.says.revisions(revisions, fates);
                block.says.add(" was removed from the store. ");
            }
        }
        self.warn_of_copies(&mut block.says, fates);
        match parts {
            [] => block.say("That was asked for in another session, which has the same events."),
            _ => block.quote("reason", part(parts, 0), Fold::IfVeryLong),
        }
        block
    }

    fn warn_of_copies(&self, says: &mut Says, fates: &Fates) {
        let flushes = self.copies.flushes.iter().map(|it| it.revision());
        let flushes = flushes.filter(|_| !self.copies.flush_events.is_empty());
        let all = BTreeSet::from_iter(self.copies.summaries.iter().copied().chain(flushes));
        if !all.is_empty() {
            says.add("Copies may remain: these compactions and flushes had erased content in sight, and may repeat it: ");
            says.revisions(&Vec::from_iter(all), fates);
            says.add(". ");
        }
    }

    pub(super) fn finding(&self, fates: &Fates) -> Finding {
        let mut says = Says::default();
        if self.count == 0 && self.unexplained.is_empty() {
            says.add("No content has been removed.");
            return Finding { topic: "Erasures", class: "good", word: count(0, "erasure"), says };
        }
        let taken = |is_whole| {
            self.of.iter().filter(|it| it.1.is_whole == is_whole).map(|it| *it.0).collect()
        };
        for (what, revisions) in [
            ("Erased: ", taken(true)),
            ("Single summaries, trimmed copies or lists of names were erased in ", taken(false)),
            (
                "Erased with no record of when or why: ",
                Vec::from_iter(self.unexplained.iter().copied()),
            ),
        ] {
            if !revisions.is_empty() {
                says.add(what);
                says.revisions(&revisions, fates);
                says.add(". ");
            }
        }
        self.warn_of_copies(&mut says, fates);
        let (class, more) =
            if self.unexplained.is_empty() { ("warn", "") } else { ("bad", " on record") };
        Finding { topic: "Erasures", class, word: count(self.count, "erasure") + more, says }
    }
}
