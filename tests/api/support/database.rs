//! A schema of a test's own, on the server that `TURNSTORE_POSTGRES` names.

use std::sync::atomic::{AtomicU32, Ordering};

use postgres::{Client, NoTls, SimpleQueryMessage};

pub struct Schema {
    server: String,
    pub name: String,
    pub url: String,
}

impl Schema {
    /// It does not exist yet.
    pub fn new() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let server = std::env::var("TURNSTORE_POSTGRES").expect("TURNSTORE_POSTGRES is not set");
        let name = format!("test_{}_{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        Self { url: format!("{server}?schema={name}"), server, name }
    }

    pub fn connect(&self) -> Client {
        let mut client = Client::connect(&self.server, NoTls).unwrap();
        client.batch_execute(&format!("set search_path = {}", self.name)).unwrap();
        client
    }

    /// The first column of each row.
    pub fn sql(&self, sql: &str) -> Vec<String> {
        let text = |message: &SimpleQueryMessage| match message {
            SimpleQueryMessage::Row(row) => Some(row.get(0).unwrap_or_default().to_owned()),
            _ => None,
        };
        self.connect().simple_query(sql).unwrap().iter().filter_map(text).collect()
    }
}

impl Drop for Schema {
    fn drop(&mut self) {
        let sql = format!("set lock_timeout = '10s'; drop schema if exists {} cascade", self.name);
        // On a thread of its own, since this client cannot run inside an async test.
        let drop = || Client::connect(&self.server, NoTls)?.batch_execute(&sql);
        let _ = std::thread::scope(|scope| scope.spawn(drop).join());
    }
}
