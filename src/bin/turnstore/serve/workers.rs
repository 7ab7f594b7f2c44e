//! A bounded share of tokio's blocking threads, on which the store is called.

use std::sync::Arc;

use axum::body::Bytes;
use tokio::sync::{OwnedSemaphorePermit, RwLock, Semaphore};
use turnstore::ErrorCode;

use super::answer::Refusal;
use super::body::SMALL_BYTES;

pub struct Workers {
    count: usize,
    places: Arc<Semaphore>,
    /// Shared by all work that is running.
    running: Arc<RwLock<()>>,
}

/// One worker's place. Other work can have it once this is dropped.
pub struct Place {
    _permit: OwnedSemaphorePermit,
}

fn failed(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(ErrorCode::Io, format!("the server could not finish the request: {cause}"))
}

impl Workers {
    pub fn new(places: usize) -> Self {
        Self { count: places, places: Arc::new(Semaphore::new(places)), running: Arc::default() }
    }

    pub fn busy(&self) -> usize {
        self.count - self.places.available_permits()
    }

    /// Once `work` has started it runs to its end, even if the client has gone.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(Place) -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let place = Place { _permit: self.places.clone().acquire_owned().await.map_err(failed)? };
        let running = self.running.clone().read_owned().await;
        let work = move || {
            let _running = running;
            work(place)
        };
        tokio::task::spawn_blocking(work).await.map_err(failed)
    }

    /// Waits for the work that is running, and lets no more start while the result is held.
    pub async fn pause(&self) -> impl Sized {
        self.running.write().await
    }
}

impl Place {
    /// A large reply keeps its place until it has been sent, so that clients which do not read
    /// cannot pile up more such replies than there are places.
    pub fn sending(self, reply: String) -> Bytes {
        struct Held {
            reply: String,
            _place: Place,
        }

        impl AsRef<[u8]> for Held {
            fn as_ref(&self) -> &[u8] {
                self.reply.as_bytes()
            }
        }

        match reply.len() > SMALL_BYTES {
            true => Bytes::from_owner(Held { reply, _place: self }),
            false => reply.into(),
        }
    }
}
