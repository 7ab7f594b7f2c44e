//! Reading many sessions: their rows, a page at a time, and what an owner has spent.

use serde::Serialize;

use super::Commands;
use crate::error::{Error, ErrorCode, Result};
use crate::policy::describe::{check_labels, check_owner, parent_key};
use crate::projection::listing::{List, Order, Place};
use crate::projection::session::SessionState;
use crate::view::row::{self, Row};
use crate::view::usage::{Sum, UsageTotal};

/// One page of sessions, from [`Reader::list`](crate::Reader::list).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Listed {
    /// The rows of the sessions on this page, in the order that was asked for.
    pub sessions: Vec<Row>,
    /// What to give to [`List::after`] for the next page, or `None` if this is the last.
    pub next: Option<String>,
}

impl Commands {
    /// The row of every session, in the order of their keys.
    pub(crate) fn rows(&self) -> Result<Vec<Row>> {
        let (mut rows, mut titled) = (Vec::new(), Vec::new());
        self.storage.list(&mut |state| match state.description.title {
            Some(_) => titled.push(state),
            None => rows.push(Row::of(&state, None)),
        })?;
        rows.extend(self.rows_of(&titled)?);
        rows.sort_by(|a, b| a.session.cmp(&b.session));
        Ok(rows)
    }

    pub(crate) fn page(&self, list: &List) -> Result<Listed> {
        // One pass over all rows is quicker than looking each of them up.
        if *list == List::default() {
            return Ok(Listed { sessions: self.rows()?, next: None });
        }
        let list = self.resolved(list)?;
        let after = list.after.as_deref().map(|it| Place::from_text(it, list.order)).transpose()?;
        let limit @ 1.. = list.limit.unwrap_or(usize::MAX) else {
            return Err(Error::bad_request("limit: it must be at least 1"));
        };
        // One more, to know whether there is a next page.
        let mut states = self.storage.page(&list, after.as_ref(), limit.saturating_add(1))?;
        let has_more = states.len() > limit;
        states.truncate(limit);
        let next = states.last().filter(|_| has_more).map(|it| Place::of(it, list.order).to_text());
        Ok(Listed { sessions: self.rows_of(&states)?, next })
    }

    /// The forks of a session, and its sub-agents.
    #[cfg(feature = "report")]
    pub(crate) fn relatives(&self, key: &crate::ids::SessionKey) -> Result<(Vec<Row>, Vec<Row>)> {
        let id = self.read(key)?.state.id;
        let mut agents = self.page(&List::default().parent(key.as_str()))?.sessions;
        agents.sort_by_key(|row| row.created);
        Ok((self.rows_of(&self.storage.forks(&[id])?)?, agents))
    }

    /// The list, checked, and with the session that has its parent's key.
    pub(super) fn resolved(&self, list: &List) -> Result<List> {
        list.owner.as_deref().map_or(Ok(()), check_owner)?;
        let mut list = list.clone();
        if let Some(parent) = &list.parent {
            let stored = self.storage.session(&parent_key(parent)?)?;
            list.parent_id = stored.state.id;
        }
        check_labels(&list.labels).map(|()| list)
    }

    pub(crate) fn usage_of(&self, owner: &str) -> Result<Vec<UsageTotal>> {
        check_owner(owner)?;
        let mut sum = Sum::default();
        self.each_listed(&List::default().owner(owner), |state| sum.add(&state.usage))?;
        Ok(sum.finish())
    }

    /// Shows `visit` every session that matches the list's filters. It holds one page at a time.
    pub(super) fn each_listed(
        &self,
        list: &List,
        mut visit: impl FnMut(SessionState),
    ) -> Result<()> {
        const PAGE: usize = 4096;
        let (list, mut after) = (list.clone().order(Order::Key), None);
        loop {
            let page = self.storage.page(&list, after.as_ref(), PAGE)?;
            after = page.get(PAGE - 1).map(|last| Place::of(last, list.order));
            page.into_iter().for_each(&mut visit);
            if after.is_none() {
                return Ok(());
            }
        }
    }

    /// It leaves out a session that has been pruned before its title could be read.
    fn rows_of(&self, states: &[SessionState]) -> Result<Vec<Row>> {
        const TITLES: usize = 256;
        let mut rows = Vec::with_capacity(states.len());
        for states in states.chunks(TITLES) {
            let titled = Vec::from_iter(states.iter().filter(|it| it.description.title.is_some()));
            let loaded =
                if titled.is_empty() { Vec::new() } else { self.storage.titled(&titled)? };
            let mut loaded = loaded.into_iter();
            for state in states {
                if state.description.title.is_none() {
                    rows.push(Row::of(state, None));
                } else if let Some(stored) = loaded.next().flatten() {
                    match row::title(state, &stored) {
                        Err(cause) if cause.code() == ErrorCode::NoSuchSession => {}
                        title => rows.push(Row::of(state, title?)),
                    }
                }
            }
        }
        Ok(rows)
    }
}
