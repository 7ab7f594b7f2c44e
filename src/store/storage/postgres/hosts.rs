//! Making a connection, to the first host that gives one.

use std::pin::Pin;

use deadpool_postgres::{ConfigConnectImpl, Connect};
use tokio::task::JoinHandle;
use tokio_postgres::{Client, Config, Error};
use tokio_postgres_rustls::MakeRustlsConnect;

/// Less than we wait for an answer. A server goes on waiting for a lock after its client has gone.
pub(super) const LOCK_TIMEOUT: &str = "set lock_timeout = '20s'";

type Connected = Result<(Client, JoinHandle<()>), Error>;

pub(super) struct Hosts {
    /// The hosts that are tried before the pool's own.
    pub earlier: Vec<Config>,
    pub plain: ConfigConnectImpl<MakeRustlsConnect>,
}

impl Hosts {
    async fn connect_to(&self, config: &Config) -> Connected {
        let (client, task) = self.plain.connect(config).await?;
        client.batch_execute(LOCK_TIMEOUT).await.map(|()| (client, task))
    }
}

impl Connect for Hosts {
    /// The library's own time limit ends once a host has accepted, which a frozen one still does.
    fn connect(&self, last: &Config) -> Pin<Box<dyn Future<Output = Connected> + Send + '_>> {
        let (last, limit) = (last.clone(), last.get_connect_timeout().copied().unwrap_or_default());
        Box::pin(async move {
            for config in &self.earlier {
                if let Ok(Ok(connected)) =
                    tokio::time::timeout(limit, self.connect_to(config)).await
                {
                    return Ok(connected);
                }
            }
            self.connect_to(&last).await
        })
    }
}
