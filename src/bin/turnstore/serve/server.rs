//! The state that all of the server's connections share.

use std::sync::Arc;

use tokio::sync::{Semaphore, watch};
use turnstore::Store;

use super::body::Bodies;
use super::guard::Guard;
use super::metrics::{Gauges, Metrics};
use super::workers::Workers;

/// The most event streams. It is below the limit on connections, so a request can always connect.
pub const MAX_SUBSCRIBERS: usize = 512;

pub struct Server {
    pub store: Store,
    pub guard: Guard,
    pub metrics: Metrics,
    pub bodies: Bodies,
    /// For requests.
    pub workers: Workers,
    /// For event streams, so that they never take a thread from a request.
    pub followers: Workers,
    pub subscribers: Arc<Semaphore>,
    pub stopping: watch::Sender<bool>,
}

impl Server {
    pub fn new(store: Store, guard: Guard, metrics: Metrics) -> Self {
        Self {
            store,
            guard,
            metrics,
            bodies: Bodies::new(),
            // Requests that run together share a sync, so this is far more than there are cores.
            workers: Workers::new(128),
            followers: Workers::new(4),
            subscribers: Arc::new(Semaphore::new(MAX_SUBSCRIBERS)),
            stopping: watch::Sender::new(false),
        }
    }

    /// Like the health check, it takes no worker and does no I/O.
    pub fn gauges(&self) -> Gauges {
        Gauges {
            running: self.workers.busy(),
            streams: MAX_SUBSCRIBERS - self.subscribers.available_permits(),
            is_healthy: self.store.health().is_ok(),
        }
    }

    /// Ready once the server has been told to stop.
    pub async fn stopped(&self) {
        let _ = self.stopping.subscribe().wait_for(|stopping| *stopping).await;
    }
}
