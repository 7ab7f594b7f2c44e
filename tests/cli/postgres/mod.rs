//! The command on a store in PostgreSQL. These tests are ignored unless they are asked for.

mod crash;

use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::golden::{assert_replies, scripts};
use crate::support::*;

/// A server of the test's own, which it may stop.
struct Cluster {
    folder: TempDir,
    url: String,
}

impl Cluster {
    fn new() -> Self {
        // The server's own user must be able to reach it.
        let mut it = Self { folder: TempDir::new_in("/tmp").unwrap(), url: String::new() };
        it.url = it.tell("start").expect("the server did not start");
        it
    }

    fn tell(&self, action: &str) -> Option<String> {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/postgres");
        let ran =
            Command::new("bash").args([script, action]).arg(self.folder.path()).output().unwrap();
        eprint!("{}", String::from_utf8_lossy(&ran.stderr));
        ran.status.success().then(|| String::from_utf8(ran.stdout).unwrap().trim().to_owned())
    }

    fn password(&self) -> &str {
        self.url.split([':', '@']).nth(2).unwrap()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.tell("stop");
    }
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn the_golden_replies_come_from_two_processes_in_turn() {
    for path in scripts() {
        let (cli, schema) = (Cli::new(), Schema::new());
        let mut writers = [(); 2].map(|()| cli.writer_with(&["--store", &schema.url]));
        assert_replies(&path, |request| {
            writers.reverse();
            writers[0].ask(request)
        });
        assert!(cli.ok(&["--store", &schema.url, "verify"]).contains("the index agrees"));
        assert_eq!(files(cli.0.path()), [] as [std::path::PathBuf; 0]);
    }
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn the_commands_of_an_auditor_work_and_an_anchor_survives_two_moves() {
    let (cli, schema, example) = (Cli::new(), Schema::new(), example());
    let (url, example) = (&*schema.url, example.to_str().unwrap());
    let there = |args: &[&str]| cli.ok(&[&["--store", url], args].concat());
    cli.ok(&["simulate", example, "--window", "8192", "--session", "s"]);
    std::fs::write(cli.path("anchor"), cli.ok(&["anchor"])).unwrap();
    let mut printed = cli.ok(&["backup", "--to", url]);
    for args in
        [&["export", "s"][..], &["search", "the", "--private"], &["anchor"], &["memory", "s"]]
    {
        assert_eq!(there(args), cli.ok(args), "{args:?}");
    }
    printed += &there(&["simulate", example, "--window", "8192", "--session", "again"]);
    printed += &there(&["import", example, "--session", "imported"]);
    printed += &there(&["export", "--all", "--to", "all"]);
    printed += &there(&["report", "again", "--output", "report.html"]);
    printed += &std::fs::read_to_string(cli.path("report.html")).unwrap();
    assert_eq!(files(&cli.path("all")).len(), 3);
    printed += &there(&["backup", "--to", "back"]);
    for store in [url, "back"] {
        let verified = cli.ok(&["--store", store, "verify", "--anchor", "anchor"]);
        assert!(
            verified.contains("3 sessions") && verified.contains("holds for 1 session"),
            "{verified}"
        );
    }
    assert!(!printed.contains(url.split([':', '@']).nth(2).unwrap()), "{printed}");
}

#[test]
#[ignore = "needs Debian's postgresql"]
fn tls_checks_what_sslmode_asks_for_and_no_failure_shows_the_password() {
    let (cli, cluster) = (Cli::new(), Cluster::new());
    let (url, password) = (&cluster.url, cluster.password());
    let root = format!("sslrootcert={}", cluster.folder.path().join("data/server.crt").display());
    let by_name = url.replace("127.0.0.1", "localhost");
    let mut admin = postgres::Client::connect(url, postgres::NoTls).unwrap();
    for (url, is_encrypted) in [
        (url.clone(), true),
        (format!("{url}?sslmode=disable"), false),
        (format!("{url}?sslmode=require&channel_binding=require"), true),
        (format!("{url}?sslmode=verify-ca&{root}"), true),
        (format!("{by_name}?sslmode=verify-full&{root}"), true),
    ] {
        let mut writer = cli.writer_with(&["--store", &url]);
        assert_eq!(writer.ask(json!({"op": "sessions"}))["ok"], true, "{url}");
        let sql = "select ssl from pg_stat_ssl join pg_stat_activity using (pid)
            where application_name = 'turnstore' order by backend_start desc limit 1";
        assert_eq!(admin.query_one(sql, &[]).unwrap().get::<_, bool>(0), is_encrypted, "{url}");
    }
    let bare = url.replace(&format!(":{password}"), "");
    let mut by_variable = cli.command(&["--store", &bare, "sessions"]);
    assert!(by_variable.env("PGPASSWORD", password).output().unwrap().status.success());

    let assert_refused = |url: String, cause: &str| {
        let ran = cli.run(&["--store", &url, "exec"]);
        assert!(ran.code == Some(1) && ran.err.contains(cause), "{ran:?}");
        assert!(!format!("{ran:?}").contains(password), "{ran:?}");
    };
    assert_refused(format!("{url}?sslmode=verify-full"), "invalid peer certificate");
    assert_refused(format!("{url}?sslmode=verify-full&{root}"), "not valid for name");
    assert_refused(
        format!("{url}?sslmode=verify-ca&sslrootcert=none"),
        "sslrootcert: cannot use none",
    );
    assert_refused(url.replace(password, &format!("{password}x")), "authentication failed");
    assert_refused(format!("{url}_other"), "\"postgres_other\" does not exist [io]");
    cluster.tell("stop").unwrap();
    assert_refused(url.clone(), "[unreachable]");
}

#[test]
fn a_url_that_is_misplaced_or_malformed_is_not_shown_or_taken_for_a_folder() {
    let (cli, url) = (Cli::new(), "postgres://me:hunter2@db.invalid/app");
    let flag = format!("--older-than={url}");
    let wrong = ["postgres:/me:hunter2@db.invalid/app", "postgresql://me:hunter2@@db.invalid"];
    for args in [
        &["verify", url][..],
        &["prune", &flag],
        &["--server", url, "exec"],
        &["verify", "--anchor", url],
        &["salvage", "--to", url],
        &["--store", wrong[0], "exec"],
        &["backup", "--to", wrong[1]],
        &["--store", "postgresql+psycopg://me:hunter2@db.invalid/app", "exec"],
        &["--store", "jdbc:postgresql://db.invalid/app?password=hunter2", "exec"],
        &["--store", "host=db.invalid password=hunter2", "exec"],
        &["--store", &format!("\"{url}\""), "exec"],
    ] {
        let ran = cli.run(args);
        assert!(ran.code != Some(0) && !format!("{ran:?}").contains("hunter2"), "{ran:?}");
    }
    let help = cli.command(&["--help"]).env("TURNSTORE_STORE", url).output().unwrap();
    assert!(help.status.success() && !String::from_utf8(help.stdout).unwrap().contains("hunter2"));
    assert_eq!(std::fs::read_dir(&cli.0).unwrap().count(), 0);
}
