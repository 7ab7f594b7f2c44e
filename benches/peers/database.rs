//! A store in PostgreSQL, beside the plain way on the same server: an insert and a row update in each
//! transaction, and a select of the context's rows. Both use prepared statements, and no TLS.

use std::sync::Mutex;

use postgres::{Client, NoTls, Statement};
use turnstore::{Options, Reader, Store};

use crate::appending::{WRITERS, run};
use crate::results::{Results, micros, quantile, timed};
use crate::resuming::CONTEXT_MESSAGES;
use crate::{Bench, Result};

/// With many writers, the plain way gets the better of one connection each and a pool of this size.
const POOL: usize = 8;
const TURNS: usize = 41;

/// A schema for one contender, which is dropped with this.
struct Schema {
    server: String,
    name: String,
}

impl Schema {
    fn new(server: &str) -> Result<Self> {
        let name = format!("bench_{:08x}", getrandom::u32().map_err(|cause| cause.to_string())?);
        let it = Self { server: server.to_owned(), name };
        // Or else one contender could pay for writing out the last one's pages.
        it.connect()?.batch_execute(&format!("create schema {}; checkpoint", it.name))?;
        Ok(it)
    }

    fn connect(&self) -> Result<Client> {
        let mut client = Client::connect(&self.server, NoTls)?;
        client.batch_execute(&format!("set search_path = {}", self.name))?;
        Ok(client)
    }

    fn url(&self) -> String {
        let joint = if self.server.contains('?') { '&' } else { '?' };
        format!("{}{joint}sslmode=disable&schema={}", self.server, self.name)
    }

    fn with_plain_tables(self) -> Result<Self> {
        self.connect()?.batch_execute(&format!(
            "create table sessions (id bigint primary key, revision bigint, updated timestamptz);
             create table messages (session bigint, revision bigint, json text,
                 primary key (session, revision));
             insert into sessions select generate_series(0, {WRITERS}), 0, now()"
        ))?;
        Ok(self)
    }
}

impl Drop for Schema {
    fn drop(&mut self) {
        if let Ok(mut client) = self.connect() {
            let _ = client.batch_execute(&format!("drop schema {} cascade", self.name));
        }
    }
}

struct Plain {
    client: Client,
    update: Statement,
    insert: Statement,
    select: Statement,
}

impl Plain {
    fn open(schema: &Schema) -> Result<Self> {
        let mut client = schema.connect()?;
        let update = client.prepare(
            "update sessions set revision = revision + 1, updated = now() where id = $1
             returning revision",
        )?;
        let insert = client.prepare("insert into messages values ($1, $2, $3)")?;
        let select =
            client.prepare("select json from messages where session = $1 order by revision")?;
        Ok(Self { client, update, insert, select })
    }

    fn append(&mut self, session: usize, json: &str) -> Result {
        let (session, mut transaction) = (session as i64, self.client.transaction()?);
        let revision: i64 = transaction.query_one(&self.update, &[&session])?.try_get(0)?;
        transaction.execute(&self.insert, &[&session, &revision, &json])?;
        Ok(transaction.commit()?)
    }

    fn context(&mut self, session: usize) -> Result<Vec<String>> {
        let rows = self.client.query(&self.select, &[&(session as i64)])?;
        rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }
}

/// Appends a second.
fn plain(
    bench: &Bench,
    server: &str,
    (threads, pool): (usize, usize),
    count: usize,
) -> Result<f64> {
    let schema = Schema::new(server)?.with_plain_tables()?;
    let pool =
        (0..pool).map(|_| Plain::open(&schema).map(Mutex::new)).collect::<Result<Vec<_>>>()?;
    let append = |thread: usize, index| {
        let mut plain = pool[thread % pool.len()].lock().map_err(|_| "a writer panicked")?;
        plain.append(thread, bench.corpus.get(index))
    };
    Ok(run(threads, count, append)?.per_second)
}

fn ours(bench: &Bench, server: &str, threads: usize, count: usize, is_keyed: bool) -> Result<f64> {
    let schema = Schema::new(server)?;
    let store = Store::open(schema.url())?;
    let append = |thread: usize, index: usize| {
        let session = store.session(thread.to_string())?;
        let session = if is_keyed { session.keyed(&index.to_string()) } else { session };
        Ok(session.append(&[bench.corpus.get(index)]).map(drop)?)
    };
    Ok(run(threads, count, append)?.per_second)
}

/// Each turn has a new session, whose context is read, added to, and read again.
fn contexts(bench: &Bench, server: &str, results: &mut Results) -> Result {
    let (ours, theirs) = (Schema::new(server)?, Schema::new(server)?.with_plain_tables()?);
    let (store, mut plain) = (Store::open(ours.url())?, Plain::open(&theirs)?);
    let uncached = Reader::open_with(ours.url(), Options::default().cache_bytes(0))?;
    let mut ratios = [const { Vec::new() }; 3];
    for turn in 0..bench.scaled(TURNS) {
        let messages =
            Vec::from_iter(bench.corpus.talk(turn * CONTEXT_MESSAGES).take(CONTEXT_MESSAGES));
        let (earlier, last) = messages.split_at(CONTEXT_MESSAGES - 1);
        let (session, cold) =
            (store.session(turn.to_string())?, uncached.session(turn.to_string())?);
        session.append(earlier)?;
        earlier.iter().try_for_each(|json| plain.append(turn, json))?;
        session.context()?;
        plain.context(turn)?;

        plain.append(turn, last[0])?;
        let rows = timed(|| plain.context(turn))?;
        session.append(last)?;
        ratios[0].push(rows / timed(|| Ok(session.context()?))?);
        let again = (0..5).map(|_| timed(|| plain.context(turn))).collect::<Result<Vec<_>>>()?;
        let rows = quantile(&again, 0.5) * 1e6;
        ratios[1].push(rows / micros(5, || Ok(session.context()?))?);
        ratios[2].push(rows / micros(5, || Ok(cold.context()?))?);
    }
    let kinds = [
        ("_appended", "the first read of a context after an append, over the plain select"),
        ("", "the same of a session that has not changed"),
        ("_cold", "the same with nothing in the cache"),
    ];
    for ((name, meaning), ratios) in kinds.into_iter().zip(ratios) {
        results.add(&format!("postgres_context{name}"), quantile(&ratios, 0.5), meaning);
    }
    Ok(())
}

pub fn measure(bench: &Bench, results: &mut Results) -> Result {
    let Ok(server) = &std::env::var("TURNSTORE_POSTGRES") else {
        eprintln!("left out, since TURNSTORE_POSTGRES names no server");
        return Ok(());
    };
    let (alone, together) = (bench.scaled(4000), bench.scaled(16_000));
    for _ in 0..bench.rounds() {
        for (threads, count) in [(1, alone), (WRITERS, together)] {
            let mut theirs = plain(bench, server, (threads, threads), count)?;
            let unkeyed = ours(bench, server, threads, count, false)?;
            if threads > POOL {
                theirs = theirs.max(plain(bench, server, (threads, POOL), count)?);
            }
            let keyed = ours(bench, server, threads, count, true)?;
            let name = format!("postgres_append_{threads}");
            results.add(&name, unkeyed / theirs, "appends, over the plain way");
            results.add(&format!("{name}_keyed"), keyed / theirs, "the same with idempotency keys");
            results.add(&format!("{name}_per_s"), unkeyed, "appends a second");
        }
        contexts(bench, server, results)?;
    }
    Ok(())
}
