//! The requests that remove something for good.

use std::time::Duration;

use serde::Deserialize;

use super::Call;
use super::fields::excerpt;
use super::groups::{Text, Writing};
use crate::error::{Error, Result};
use crate::ids::{Revision, SessionKey};
use crate::store::{Erase, Erased, Prune, Pruned};

fields! {
    /// What to erase.
    struct Erasure {
        /// The key of the session to erase from. Without it, `text` is erased from every session.
        session: Option<String>,
        /// The revisions of the events whose content is to be erased. Give either these or `text`.
        revisions: Option<Vec<Revision>>,
        /// With `revisions`, also erase the verbatim copies of those events, such as summaries and
        /// notes that quote them. The default is false.
        copies: Option<bool>,
        /// In place of `revisions`, erase every event that holds this text.
        text: Option<Text>,
        /// The reason for the erasure, which is kept in the log. It is required, except in a dry
        /// run.
        reason: Option<Text>,
        /// Report what would be erased, and change nothing. The default is false.
        dry_run: Option<bool>,
        /// With `session`, fail with `revision_conflict` if the conversation has changed since this
        /// revision.
        expected_revision: Option<Revision>,
        /// With `session`, an idempotency key. The same request with the same key writes nothing,
        /// and gets the first reply.
        key: Option<String>,
    }

    /// Which sessions to prune.
    struct Choice {
        /// The keys of the sessions to remove, which must all exist.
        #[serde(alias = "keys")]
        sessions: Option<Vec<String>>,
        /// The key of one session to remove, in addition to any in `sessions`.
        session: Option<String>,
        /// Remove only the sessions of this owner.
        owner: Option<String>,
        /// Remove only the sessions whose conversation has not changed for this long. A session is
        /// kept if one of its forks has changed more recently.
        older_than: Option<Age>,
        /// Report which sessions would be removed, and change nothing. The default is false.
        dry_run: Option<bool>,
        /// Fail with `revision_conflict` if the conversation of a chosen session has changed since
        /// this revision.
        expected_revision: Option<Revision>,
        /// An idempotency key. The same request with the same key removes nothing more, and gets
        /// the first reply.
        key: Option<String>,
    }
}

/// A length of time: a number of seconds, or text such as `"90d"`.
#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "it must be a number of seconds, or an age such as \"90d\"")]
pub(super) enum Age {
    Seconds(u64),
    Text(String),
}

replies! {
    /// The reply to a prune.
    struct PrunedSessions {
        /// The sessions that were removed, or with `dry_run` would be.
        pruned: Vec<Pruned>,
    }
}

pub(super) fn erase(call: &Call<'_>, it: Erasure) -> Result<Erased> {
    call.needs_full_access("erase")?;
    let Erasure { session, expected_revision, key, .. } = it;
    let what = match (it.revisions, it.text) {
        (Some(revisions), None) if it.copies == Some(true) => Erase::with_copies(&revisions),
        (Some(revisions), None) => Erase::revisions(&revisions),
        (None, Some(text)) => Erase::text(text.0),
        (None, None) => return Err(Error::bad_request("missing field `revisions`, or `text`")),
        (Some(_), Some(_)) => {
            return Err(Error::bad_request("text: give it or `revisions`, not both"));
        }
    };
    if session.is_none() && expected_revision.is_some() {
        return Err(Error::bad_request(
            "expected_revision: it belongs to one session, so give `session` too",
        ));
    }
    match (session, it.dry_run.unwrap_or_default(), it.reason) {
        (Some(session), true, _) => call.reader.session(session)?.erasable(&what),
        (None, true, _) => call.reader.erasable(&what),
        (_, false, None) => Err(Error::bad_request("missing field `reason`")),
        (Some(session), false, Some(reason)) => {
            Writing { session, expected_revision, key }.session(call)?.erase_with(&what, &reason.0)
        }
        (None, false, Some(reason)) => call.store()?.erase(&what, &reason.0),
    }
}

pub(super) fn prune(call: &Call<'_>, it: Choice) -> Result<PrunedSessions> {
    call.needs_full_access("prune")?;
    // With an age, an empty list taken as "no list" would remove every old session.
    if it.sessions.as_ref().is_some_and(Vec::is_empty) && it.session.is_none() {
        return Err(Error::bad_request(
            "sessions: the list is empty; leave it out to choose by owner or age alone",
        ));
    }
    let keys = it.sessions.iter().flatten().chain(&it.session).map(|key| SessionKey::new(key));
    let older_than = it.older_than.map(|age| match age {
        Age::Seconds(seconds) => Ok(Duration::from_secs(seconds)),
        Age::Text(text) => humantime::parse_duration(&text).map_err(|_| {
            Error::bad_request(format!(
                "older_than: {} is not an age such as \"90d\"",
                excerpt(&text)
            ))
        }),
    });
    let which = Prune {
        sessions: keys.collect::<Result<_>>()?,
        owner: it.owner,
        older_than: older_than.transpose()?,
        expected: it.expected_revision,
        key: it.key,
    };
    let pruned = match it.dry_run.unwrap_or_default() {
        true => call.reader.prunable(&which),
        false => call.store()?.prune(&which),
    };
    Ok(PrunedSessions { pruned: pruned? })
}
