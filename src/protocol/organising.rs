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
    struct Description {
        /// Its title. An empty one takes the title away.
        title: Option<Text>,
        /// The user or tenant that it belongs to.
        owner: Option<String>,
        /// Its labels, in place of all that it had.
        labels: Option<BTreeMap<String, String>>,
        /// The key of the session of which it is a sub-agent.
        parent: Option<String>,
    }

    struct Filter {
        /// Only this owner's sessions.
        owner: Option<String>,
        /// Only those that have all of these labels, with these values.
        labels: Option<BTreeMap<String, String>>,
        /// Only the sub-agents of the session with this key.
        parent: Option<String>,
        /// Only those whose keys start with this.
        prefix: Option<String>,
        /// Their order. The default is `key`.
        order: Option<Order>,
        /// The most to return.
        limit: Option<usize>,
        /// The `next` of the page before.
        after: Option<String>,
    }

    struct Fork {
        /// The key of the new session.
        to: String,
        /// The revision or time from which it starts. The default is the present.
        at: Option<At>,
    }

    struct Spender {
        /// The key of the session to total.
        session: Option<String>,
        /// With `session`, total it as it was at this revision or time.
        at: Option<At>,
        /// In place of `session`, the owner whose sessions to total.
        owner: Option<String>,
    }
}

replies! {
    struct Sessions {
        /// In the order that was asked for.
        sessions: Vec<Row>,
        /// With `limit`, what to send as `after` for the next page. It is null on the last.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        next: Option<Option<String>>,
    }

    struct Branches {
        /// What rewinds have left behind, oldest first.
        branches: Vec<Branch>,
    }

    struct Totals {
        /// One for each purpose and model.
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
