//! Giving a session a title, an owner, labels or a parent. None of them changes the conversation.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::decision::Decision;
use crate::error::{Error, ErrorCode, Result};
use crate::event::fact::{Fact, PublicFact};
use crate::event::session::{Described, Labels};
use crate::ids::SessionKey;
use crate::limits::{MAX_LABEL_BYTES, MAX_LABELS, MAX_OWNER_BYTES, MAX_TITLE_BYTES};

/// A change to a session's title, owner, labels or parent. Whatever is not set stays as it is.
#[derive(Clone, Debug, Default)]
pub struct Describe {
    pub(crate) title: Option<String>,
    pub(crate) owner: Option<String>,
    pub(crate) labels: Option<Labels>,
    pub(crate) parent: Option<String>,
}

impl Describe {
    setters! {
        /// The session's title. An empty text removes the title.
        title: into String,
        /// The user or tenant that the session belongs to. It must not be empty.
        owner: into String,
        /// Your own names and values, by which sessions can be listed. They replace all the labels
        /// that the session had.
        labels: into BTreeMap<String, String>,
        /// The key of the session that this one is a sub-agent of. That session must exist.
        parent: into String,
    }

    /// The title that is to be stored.
    pub(crate) fn content(&self) -> Option<&str> {
        self.title.as_deref().filter(|title| !title.is_empty())
    }

    /// Its facts, if it is within the limits.
    pub(crate) fn facts(&self) -> Result<Described> {
        check_bytes("title", self.content().unwrap_or_default(), 0..=MAX_TITLE_BYTES)?;
        self.owner.as_deref().map_or(Ok(()), check_owner)?;
        self.labels.as_ref().map_or(Ok(()), check_labels)?;
        Ok(Described {
            has_title: self.title.as_ref().map(|_| self.content().is_some()),
            owner: self.owner.clone(),
            labels: self.labels.clone(),
            parent: self.parent.as_deref().map(parent_key).transpose()?,
        })
    }
}

pub(crate) fn decide<'a>(decision: &mut Decision<'a>, facts: Described, title: Option<&'a str>) {
    let parts = title.map(Into::into).into_iter().collect();
    decision.push(Fact::Public(PublicFact::Described(facts.into())), parts);
}

/// An empty owner is refused, since it is more likely a user's id that was never filled in.
pub(crate) fn check_owner(owner: &str) -> Result<()> {
    check_bytes("owner", owner, 1..=MAX_OWNER_BYTES)
}

pub(crate) fn check_labels(labels: &Labels) -> Result<()> {
    if labels.len() > MAX_LABELS {
        let cause = format!("labels: there are {}; the limit is {MAX_LABELS}", labels.len());
        return Err(Error::new(ErrorCode::TooLarge, cause));
    }
    labels.iter().try_for_each(|(name, value)| {
        check_bytes("labels: a name", name, 1..=MAX_LABEL_BYTES)?;
        check_bytes(&format!("labels: {name:?}"), value, 0..=MAX_LABEL_BYTES)
    })
}

pub(crate) fn parent_key(parent: &str) -> Result<SessionKey> {
    SessionKey::new(parent).map_err(|error| error.at("parent"))
}

fn check_bytes(field: &str, text: &str, allowed: RangeInclusive<usize>) -> Result<()> {
    match text.len() {
        bytes if allowed.contains(&bytes) => Ok(()),
        0 => Err(Error::bad_request(format!("{field}: it is empty"))),
        bytes => {
            let cause = format!("{field}: it has {bytes} bytes; the limit is {}", allowed.end());
            Err(Error::new(ErrorCode::TooLarge, cause))
        }
    }
}
