//! The requests with which a product names, finds, forks and bills its sessions.

use std::collections::BTreeMap;

use super::Call;
use super::groups::{At, Reading, Text, Writing};
use super::reading::OneRow;
use crate::error::{Error, Result};
use crate::policy::describe::Describe;
use crate::projection::listing::{List, Order};
use crate::store::Listed;
use crate::view::branch::Branch;
use crate::view::row::Row;
use crate::view::usage::UsageTotal;

fields! {
    /// What to change in a session's description. Whatever is left out stays as it is.
    struct Description {
        /// The session's new title. An empty one removes the title.
        title: Option<Text>,
        /// The user or tenant that the session belongs to.
        owner: Option<String>,
        /// The session's labels, as names and values. They replace all that it had.
        labels: Option<BTreeMap<String, String>>,
        /// The key of the session of which this one is a sub-agent. That session must exist.
        parent: Option<String>,
    }

    /// Which sessions to list.
    struct Filter {
        /// List only the sessions of this owner.
        owner: Option<String>,
        /// List only the sessions that have all of these labels, with these values.
        labels: Option<BTreeMap<String, String>>,
        /// List only the sub-agents of the session with this key.
        parent: Option<String>,
        /// List only the sessions whose keys start with this text.
        prefix: Option<String>,
        /// The order in which to list them. The default is `key`.
        order: Option<Order>,
        /// The most sessions to return. Without it, all are returned.
        limit: Option<usize>,
        /// To get the next page, the `next` from the reply with the previous one.
        after: Option<String>,
    }

    /// The fork to create.
    struct Fork {
        /// The key of the new session.
        to: String,
        /// The revision or time in the source session from which the fork starts. The default is
        /// the present.
        at: Option<At>,
    }

    /// Whose usage to total.
    struct Spender {
        /// The key of the session whose usage to total. Give either this or `owner`.
        session: Option<String>,
        /// With `session`, total its usage up to this revision or time. The default is the present.
        at: Option<At>,
        /// In place of `session`, the owner whose sessions to total together.
        owner: Option<String>,
    }
}

replies! {
    /// One page of sessions.
    struct Sessions {
        /// The row of each session, in the order that was asked for.
        sessions: Vec<Row>,
        /// If the request had a `limit`, what to send as `after` for the next page. It is null on
        /// the last page.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        next: Option<Option<String>>,
    }

    /// The branches of a session.
    struct Branches {
        /// The versions of the conversation that rewinds have left behind, oldest first.
        branches: Vec<Branch>,
    }

    /// The usage of a session or an owner.
    struct Totals {
        /// The tokens that were used, with one total for each purpose and model.
        totals: Vec<UsageTotal>,
    }
}

pub(super) fn describe(call: &Call<'_>, to: Writing, it: Description) -> Result<OneRow> {
    let Description { title, owner, labels, parent } = it;
    let title = title.map(|Text(title)| title);
    to.session(call)?.describe(&Describe { title, owner, labels, parent }).map(OneRow::from)
}

pub(super) fn sessions(call: &Call<'_>, it: Filter) -> Result<Sessions> {
    let Filter { owner, labels, parent, prefix, order, limit, after } = it;
    let (labels, prefix) = (labels.unwrap_or_default(), prefix.unwrap_or_default());
    let order = order.unwrap_or_default();
    let list = List { owner, labels, parent, prefix, order, limit, after, ..List::default() };
    let Listed { sessions, next } = call.reader.list(&list)?;
    Ok(Sessions { sessions, next: limit.map(|_| next) })
}

pub(super) fn fork(call: &Call<'_>, from: Writing, it: Fork) -> Result<OneRow> {
    let source = from.session(call)?;
    let at = it.at.map(|at| at.revision(&source)).transpose()?;
    source.fork(it.to, at).map(OneRow::from)
}

pub(super) fn branches(call: &Call<'_>, of: Reading) -> Result<Branches> {
    Ok(Branches { branches: of.view(call)?.branches()? })
}

pub(super) fn usage(call: &Call<'_>, it: Spender) -> Result<Totals> {
    let totals = match (it.session, it.owner, it.at) {
        (Some(session), None, at) => Reading { session, at }.view(call)?.usage(),
        (None, Some(owner), None) => call.reader.usage(&owner),
        (None, Some(_), Some(_)) => Err(Error::bad_request("at: it goes with `session`")),
        _ => Err(Error::bad_request("`usage` takes either `session` or `owner`")),
    };
    Ok(Totals { totals: totals? })
}
