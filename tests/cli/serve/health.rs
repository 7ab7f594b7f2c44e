//! Failed writes, and what the health check and the log say of them.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::http::JSON;
use super::server::{SERVE, Server, append};
use crate::support::Cli;

/// No file of this server can grow past a few MiB. It logs to the file `said`.
fn cramped(cli: &Cli) -> Server {
    let mut limited = Command::new("sh");
    let script = r#"ulimit -f 4096 && exec "$@" 2>said"#;
    limited.args(["-c", script, "sh", env!("CARGO_BIN_EXE_turnstore")]);
    Server::spawn(limited.args(SERVE).current_dir(&cli.0).env_clear())
}

/// Hex that compresses to no less than half.
fn noise(bytes: u32) -> String {
    (0..bytes / 64).map(|n| blake3::hash(&n.to_le_bytes()).to_string()).collect()
}

/// The limit only ends a test that hangs.
fn await_words(cli: &Cli, words: &str) -> String {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let said = fs::read_to_string(cli.path("said")).unwrap();
        if said.contains(words) {
            return said;
        }
        assert!(Instant::now() < deadline, "{said}");
        thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn the_server_is_unhealthy_for_as_long_as_the_cause_of_a_failed_write_remains() {
    let cli = Cli::new();
    let (server, text) = (cramped(&cli), noise(200_000));
    let request = |number: usize| {
        let mut request = append("s", &text);
        request["key"] = number.to_string().into();
        request
    };
    assert_eq!(server.get("/v1/health", &[]).status, 200);
    let mut responses = (0..).map(|number| server.post(&[JSON], request(number))).enumerate();
    let (written, refusal) = responses.find(|(_, response)| response.status != 200).unwrap();
    refusal.assert_refused(500, "io", "cannot write");
    await_words(&cli, "cannot be reopened yet");
    server.get("/v1/health", &[]).assert_refused(503, "must_reopen", "the server's log");
    server.post(&[JSON], append("s", "Late.")).assert_refused(503, "must_reopen", "cannot write");

    drop(server);
    assert_eq!(Server::start(&cli).ok(request(written))["revision"], written + 1);
}

#[test]
fn the_server_logs_a_failed_write_and_goes_on_by_itself() {
    let cli = Cli::new();
    let server = cramped(&cli);
    assert_eq!(server.post(&[JSON], append("s", "It fits.")).status, 200);
    server.post(&[JSON], append("s", &noise(10_000_000))).assert_refused(500, "io", "cannot write");
    let said = await_words(&cli, "takes writes again");
    assert!(said.contains("a request failed: cannot write"), "{said}");
    assert_eq!(server.get("/v1/health", &[]).status, 200);
    assert_eq!(server.post(&[JSON], append("s", "Later.")).json()["revision"], 2);
}
