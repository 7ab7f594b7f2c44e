//! A plain model of who owns each session, and of what each has spent.

use std::collections::BTreeMap;

use turnstore::{List, Order, Purpose, Reader, SessionKey, UsageTotal};

use super::requests::OWNERS;

/// Output tokens.
type Spent = BTreeMap<Purpose, u64>;

#[derive(Default)]
pub struct Ledger(BTreeMap<SessionKey, (Option<String>, Spent)>);

fn spent(totals: Vec<UsageTotal>) -> Spent {
    totals.into_iter().map(|it| (it.purpose, it.total)).collect()
}

impl Ledger {
    pub fn spend(&mut self, session: &SessionKey, purpose: Purpose, tokens: u64) {
        *self.0.entry(session.clone()).or_default().1.entry(purpose).or_default() += tokens;
    }

    pub fn give(&mut self, session: &SessionKey, owner: Option<&str>) {
        self.0.entry(session.clone()).or_default().0 = owner.map(Into::into);
    }

    pub fn assert_kept_by(&self, reader: &Reader) {
        for (key, (_, expected)) in &self.0 {
            assert_eq!(&spent(reader.session(key).unwrap().usage().unwrap()), expected, "{key}");
        }
        for owner in OWNERS {
            let owned = || self.0.iter().filter(|(_, (its, _))| its.as_deref() == Some(owner));
            let mut total = Spent::new();
            for (purpose, tokens) in owned().flat_map(|(_, (_, spent))| spent) {
                *total.entry(*purpose).or_default() += tokens;
            }
            assert_eq!(spent(reader.usage(owner).unwrap()), total);
            // Only the newest fork is ever changed, so the most recent is the one made last.
            let mut keys = Vec::from_iter(owned().map(|(key, _)| key));
            keys.sort_by_key(|key| std::cmp::Reverse((key.as_str().len(), *key)));
            let page = reader.list(&List::default().owner(owner).order(Order::Recent)).unwrap();
            assert_eq!(Vec::from_iter(page.sessions.iter().map(|row| &row.session)), keys);
        }
    }
}
