//! Many clients and three servers, of which one is killed, while the database crashes.

use std::collections::BTreeMap;
use std::fs::File;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Cluster;
use crate::serve::http::{self, Call, JSON};
use crate::serve::server::{SERVE, Server, append};
use crate::support::{Cli, json_lines};

const CLIENTS: usize = 64;
/// So that some clients share a session, through different servers.
const SESSIONS: usize = 48;
/// The appends of each stage: before the kill, before the crash, and after the restart.
const STAGE: usize = 500;
const LAST: &str = "the last";

/// Its session and revision, by its text.
type Places = BTreeMap<String, (Value, Value)>;

/// Dropping it is a kill -9.
struct Ended(std::process::Child);

impl Drop for Ended {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// The limit is only so that a fault fails the test rather than hangs it.
fn until<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(done) = attempt() {
            return done;
        }
        assert!(start.elapsed() < Duration::from_secs(120));
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Sends it under a key, to one server after another, until one acknowledges it.
fn insist(
    servers: &[SocketAddr],
    client: usize,
    text: &str,
    failures: &AtomicUsize,
) -> (Value, Value) {
    let mut request = append(&format!("s{}", client % SESSIONS), text);
    request["key"] = text.into();
    let mut addresses = servers.iter().cycle().skip(client + text.len());
    until(|| {
        let response = http::post(*addresses.next()?, &[JSON], &request.to_string()).ok()?;
        if response.status != 200 {
            response.assert_refused(503, "unreachable", "cannot reach postgres://");
            failures.fetch_add(1, SeqCst);
            return None;
        }
        assert_eq!(response.json()["ok"], true, "{response:?}");
        Some((request["session"].clone(), response.json()["revision"].clone()))
    })
}

/// Follows the store as a browser does: after any break, on from the last id.
fn follow(servers: &[SocketAddr]) -> Places {
    let (mut seen, mut last, mut addresses) = (Places::new(), 0, servers.iter().cycle());
    until(|| {
        let headers = [("Last-Event-ID", &*last.to_string())];
        let mut call = Call::start(*addresses.next()?, "GET /v1/events", &headers).ok()?;
        call.head().ok().filter(|it| it.status == 200)?;
        while !seen.contains_key(LAST) {
            let line = call.line().ok().filter(|it| !it.starts_with("event: failure"))?;
            let Some(data) = line.strip_prefix("data: ") else { continue };
            let event: Value = serde_json::from_str(data).unwrap();
            let sequence = event["sequence"].as_u64().unwrap();
            assert!(std::mem::replace(&mut last, sequence) < sequence);
            let text = event["message"]["content"].as_str().unwrap().to_owned();
            assert_eq!(
                seen.insert(text, (event["session"].clone(), event["revision"].clone())),
                None
            );
        }
        Some(())
    });
    seen
}

#[test]
#[ignore = "needs Debian's postgresql"]
fn nothing_acknowledged_is_lost_or_doubled_and_a_follower_sees_each_event_once() {
    let (cli, cluster) = (Cli::new(), Cluster::new());
    let start = || Server::spawn(cli.command(&SERVE).env("TURNSTORE_STORE", &cluster.url));
    let [doomed, second, third] = [(); 3].map(|()| start());
    let mut tail = cli.command(&["--store", &cluster.url, "--json", "events", "--follow"]);
    let tail = Ended(tail.stdout(File::create(cli.path("tail")).unwrap()).spawn().unwrap());
    let servers = &[doomed.address, second.address, third.address];
    let (count, failures, is_over) =
        (&AtomicUsize::new(0), &AtomicUsize::new(0), &AtomicBool::new(false));
    let one_stage = || {
        let goal = count.load(SeqCst) + STAGE;
        until(|| (count.load(SeqCst) >= goal).then_some(()));
    };
    let are = |status| {
        until(|| {
            [&second, &third].iter().all(|it| it.get("/health", &[]).status == status).then_some(())
        })
    };
    let (acknowledged, followed) = std::thread::scope(|scope| {
        let follower = scope.spawn(|| follow(servers));
        let write = |client| {
            let texts = (0..100 * STAGE)
                .map(|it| format!("{client}-{it}"))
                .take_while(|_| !is_over.load(SeqCst));
            let sent = texts.map(|text| (text.clone(), insist(servers, client, &text, failures)));
            sent.inspect(|_| _ = count.fetch_add(1, SeqCst)).collect::<Places>()
        };
        let clients: Vec<_> =
            (0..CLIENTS).map(|client| scope.spawn(move || write(client))).collect();
        one_stage();
        drop(doomed);
        one_stage();
        cluster.tell("stop").unwrap();
        are(503);
        assert!(second.get("/metrics", &[]).body.contains("turnstore_store_healthy 0"));
        cluster.tell("start").unwrap();
        are(200);
        one_stage();
        is_over.store(true, SeqCst);
        let mut all: Places = clients.into_iter().flat_map(|it| it.join().unwrap()).collect();
        all.insert(LAST.into(), insist(servers, 0, LAST, failures));
        (all, follower.join().unwrap())
    });
    let (appends, failures) = (acknowledged.len(), failures.load(SeqCst));
    println!("{appends} appends were acknowledged, and {failures} attempts met the outage");
    assert!(failures > 0 && followed == acknowledged);
    let stored = cli.json(&["--store", &cluster.url, "events"]);
    assert_eq!(stored.len(), appends);
    let printed = || std::fs::read_to_string(cli.path("tail")).ok();
    let printed = until(|| printed().filter(|it| it.contains(LAST) && it.ends_with('\n')));
    assert!(json_lines(&printed) == stored);
    drop(tail);
    for event in stored {
        let place = &acknowledged[event["message"]["content"].as_str().unwrap()];
        assert_eq!((&event["session"], &event["revision"]), (&place.0, &place.1));
    }
    let verified = &cli.json(&["--store", &cluster.url, "verify"])[0];
    assert_eq!((&verified["events"], &verified["index_checked"]), (&json!(appends), &json!(true)));
    cli.ok(&["--store", &cluster.url, "backup", "--to", "copy"]);
}
