//! The writing commands, through `--server`.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use serde_json::json;

use super::server::{ADMIN_TOKEN, RUNTIME_TOKEN, Server, append};
use crate::support::{Cli, Ran, example, timeless};

fn run(cli: &Cli, variables: &[(&str, &str)], args: &[&str]) -> Ran {
    let output = cli.command(args).envs(variables.iter().copied()).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Ran { code: output.status.code(), out, err }
}

#[track_caller]
fn assert_fails(ran: Ran, code: i32, cause: &str) {
    assert!(ran.code == Some(code) && ran.err.contains(cause), "{ran:?}");
}

/// A socket of the test's own, which is to stay unvisited.
struct Bystander(TcpListener);

impl Bystander {
    fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    fn assert_unvisited(self) {
        self.0.set_nonblocking(true).unwrap();
        assert_eq!(self.0.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);
    }
}

#[test]
fn the_writing_commands_do_through_a_server_what_they_do_on_a_folder() {
    let (served, local, elsewhere, proxy) = (Cli::new(), Cli::new(), Cli::new(), Bystander::new());
    let history = [append("s", "One."), append("s", "Two."), append("old", "Three.")];
    for cli in [&served, &local] {
        cli.exec(&history);
    }
    let server = Server::with_tokens(&served, &[RUNTIME_TOKEN, ADMIN_TOKEN]);
    let (url, proxy_url) = (&*server.url, &*proxy.url());
    let variables =
        [RUNTIME_TOKEN, ADMIN_TOKEN, ("http_proxy", proxy_url), ("HTTP_PROXY", proxy_url)];
    let variables = [&variables[..], &[("NO_PROXY", ""), ("no_proxy", "")]].concat();
    let commands: [&[&str]; 7] = [
        &["reset", "s"],
        &["rewind", "s", "2"],
        &["rewind", "nobody", "1"],
        &["erase", "s", "1", "--reason", "asked"],
        &["prune", "old", "--dry-run"],
        &["prune", "--older-than", "90d"],
        &["prune", "old"],
    ];
    for (number, command) in commands.into_iter().enumerate() {
        let there = match number % 3 {
            0 => run(&elsewhere, &variables, &[&["--server", url], command].concat()),
            1 => {
                run(&elsewhere, &variables, &[command, &["--server", &format!("{url}/")]].concat())
            }
            _ => run(&elsewhere, &[&variables, &[("TURNSTORE_SERVER", url)][..]].concat(), command),
        };
        assert_eq!(format!("{there:?}"), format!("{:?}", local.run(command)), "{command:?}");
    }
    assert_eq!(served.json(&["sessions"]).len(), 1);
    let transcript = |cli: &Cli| timeless(&cli.ok(&["--json", "transcript", "s"]));
    assert_eq!(transcript(&served), transcript(&local));
    assert!(!elsewhere.path(".turnstore").exists());
    proxy.assert_unvisited();
}

#[test]
fn exec_reads_and_prints_the_same_lines_through_a_server() {
    let cli = Cli::new();
    let server = Server::start(&cli);
    let context = json!({"op": "context", "session": "s", "id": 7});
    let input = format!("\u{feff}{}\r\n\r\nnot JSON\n{context}", append("s", "Hello."));
    let there = cli.feed(&["exec", "--server", &server.url], input.as_bytes());
    assert_eq!((there.code, there.out.lines().count()), (Some(0), 3), "{there:?}");
    assert_eq!(timeless(&there.out), timeless(&Cli::new().feed(&["exec"], input.as_bytes()).out));
}

#[test]
fn a_missing_or_lesser_token_is_named() {
    let cli = Cli::new();
    let server = Server::with_tokens(&cli, &[RUNTIME_TOKEN, ADMIN_TOKEN]);
    server.ok(append("s", "Hello."));
    let prune = ["prune", "s", "--server", &server.url];
    assert_fails(run(&cli, &[], &prune), 1, "set TURNSTORE_TOKEN");
    assert_fails(
        run(&cli, &[RUNTIME_TOKEN], &prune),
        1,
        "administrator's token to prune [forbidden]",
    );
    assert_eq!(run(&cli, &[RUNTIME_TOKEN], &["reset", "s", "--server", &server.url]).code, Some(0));
}

#[test]
fn another_kind_of_server_is_reported_and_its_redirect_is_not_followed() {
    let target = Bystander::new();
    let head = |status: &str| format!("HTTP/1.1 {status}\r\nContent-Length: 2\r\n\r\n{{}}");
    let responses = [
        (head(&format!("307 Moved\r\nLocation: {}", target.url())), "redirects are not followed"),
        (head("200 OK"), "not with a turnstore reply"),
        (String::new(), "may have been applied"),
    ];
    for (response, cause) in responses {
        let mock = Bystander::new();
        let url = mock.url();
        let serving = thread::spawn(move || {
            let mut stream = mock.0.accept().unwrap().0;
            BufReader::new(&stream).skip_until(b'}').unwrap();
            stream.write_all(response.as_bytes()).unwrap();
        });
        assert_fails(run(&Cli::new(), &[ADMIN_TOKEN], &["reset", "s", "--server", &url]), 1, cause);
        serving.join().unwrap();
    }
    target.assert_unvisited();
}

#[test]
fn a_server_that_cannot_be_used_is_refused_rather_than_ignored() {
    let (cli, server, example) = (Cli::new(), Bystander::new(), example());
    let url = &*server.url();
    let variable = [("TURNSTORE_SERVER", url)];
    let simulate = ["simulate", example.to_str().unwrap(), "--session", "s", "--window", "32768"];
    for command in [&simulate[..], &["sessions"]] {
        let ran = cli.run(&[command, &["--server", url]].concat());
        assert_fails(ran, 2, "cannot go through a server: leave out --server");
    }
    assert_fails(run(&cli, &variable, &simulate), 2, "unset TURNSTORE_SERVER");
    assert_fails(run(&cli, &variable, &["prune", "s", "--store", "other"]), 2, "both --store");
    assert_fails(run(&cli, &variable, &["sessions"]), 1, "[no_store]");

    let with_password = url.replace("//", "//me:secret@");
    for wrong in ["", &url["http://".len()..], &url.replace("http", "ftp"), &with_password] {
        let ran = cli.run(&["reset", "s", "--server", wrong]);
        assert!(!ran.err.contains("secret"));
        assert_fails(ran, 2, "--server: ");
    }
    assert!(!cli.path(".turnstore").exists());
    server.assert_unvisited();
}
