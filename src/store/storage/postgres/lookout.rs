//! Noticing the commits of other processes, for all who watch in this one.
//!
//! It asks, and is not told: a transaction that sends a `NOTIFY` commits under a lock on the whole
//! server, so every writer would wait for the one before.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::connection::column;
use super::database::Database;
use super::rows::{each, key};
use super::scan::settled;
use crate::error::Result;
use crate::ids::{Sequence, SessionKey};
use crate::store::storage::changes::{POLL, Watchers};

/// How often an idle store makes sure of its database, for as long as its health is asked for.
const PING: Duration = Duration::from_secs(1);

pub(super) struct Lookout {
    database: Arc<Database>,
    pub watchers: Watchers,
    pub is_health_wanted: AtomicBool,
}

/// What the last look found.
#[derive(Default)]
struct Seen {
    chains: HashMap<SessionKey, Vec<u8>>,
    last: Sequence,
}

impl Lookout {
    pub(super) fn start(database: &Arc<Database>) -> Arc<Self> {
        let (watchers, is_health_wanted) = Default::default();
        let lookout = Arc::new(Self { database: database.clone(), watchers, is_health_wanted });
        database.tasks.spawn(Self::run(Arc::downgrade(&lookout)));
        lookout
    }

    async fn run(lookout: Weak<Self>) {
        let (mut seen, mut pinged) = (Seen::default(), Instant::now());
        loop {
            tokio::time::sleep(POLL).await;
            let Some(it) = lookout.upgrade() else { return };
            // Those who watch sleep through an outage, and are woken by the first commit after it.
            let _ = it.look(&mut seen).await;
            if pinged.elapsed() >= PING && it.is_health_wanted.swap(false, Ordering::Relaxed) {
                let _ = it.database.query("select", &[]).await;
                pinged = Instant::now();
            }
        }
    }

    async fn look(&self, seen: &mut Seen) -> Result<()> {
        let watched = self.watchers.watched();
        let (keys, mut chains) = (Vec::from_iter(watched.iter().flatten()), HashMap::new());
        if !keys.is_empty() {
            let sql = "select key, chain from turnstore.sessions where key = any($1)";
            for row in
                self.database.query(sql, &[&each(&keys, |it| it.as_str().as_bytes())]).await?
            {
                chains.insert(key(column(&row, "key")?)?, column(&row, "chain")?);
            }
        }
        let changed = keys.iter().filter(|key| chains.get(**key) != seen.chains.get(**key));
        changed.for_each(|key| self.watchers.wake(Some(key)));
        seen.chains = chains;
        if watched.contains(&None) {
            let last = settled(&self.database).await?;
            if std::mem::replace(&mut seen.last, last) != last {
                self.watchers.wake(None);
            }
        }
        Ok(())
    }
}
