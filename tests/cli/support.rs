//! What the tests of the command share.

#[allow(dead_code)]
#[path = "../api/support/database.rs"]
mod database;
#[allow(dead_code)]
#[path = "../api/support/files.rs"]
mod files;
#[allow(dead_code)]
#[path = "../api/support/messages.rs"]
mod messages;
#[allow(dead_code)]
#[path = "../api/support/wreck.rs"]
mod wreck;

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub use self::database::Schema;
pub use self::files::*;
pub use self::messages::*;
pub use self::wreck::frames;

/// A folder to run the command in. Its store is `.turnstore` there.
pub struct Cli(pub TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Replies as they were printed, with the times of their entries blanked: two stores differ there.
pub fn timeless(replies: &str) -> String {
    let mut pieces = replies.split(r#""time":""#);
    let head = pieces.next().unwrap().to_owned();
    pieces.fold(head, |all, piece| all + r#""time":"*""# + piece.split_once('"').unwrap().1)
}

impl Cli {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_turnstore"));
        command.args(args).current_dir(&self.0).env("TZ", "UTC");
        for name in ["STORE", "SERVER", "TOKEN", "ADMIN_TOKEN"] {
            command.env_remove(format!("TURNSTORE_{name}"));
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.feed(args, b"")
    }

    pub fn feed(&self, args: &[&str], input: &[u8]) -> Ran {
        let mut child = self.command(args).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        });
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { code: output.status.code(), out, err }
    }

    /// The output of a command that must succeed.
    pub fn ok(&self, args: &[&str]) -> String {
        let ran = self.run(args);
        assert_eq!(ran.code, Some(0), "{args:?}: {}", ran.err);
        ran.out
    }

    pub fn json(&self, args: &[&str]) -> Vec<Value> {
        json_lines(&self.ok(&[&["--json"], args].concat()))
    }

    /// The replies of one run of `exec`.
    pub fn exec(&self, requests: &[Value]) -> Vec<Value> {
        let ran = self.feed(
            &["exec"],
            requests.iter().map(|it| format!("{it}\n")).collect::<String>().as_bytes(),
        );
        assert_eq!(ran.code, Some(0), "{}", ran.err);
        json_lines(&ran.out)
    }

    /// Starts `exec`, and keeps it running.
    pub fn writer(&self) -> Writer {
        self.writer_with(&[])
    }

    pub fn writer_with(&self, flags: &[&str]) -> Writer {
        let mut child =
            self.command(&["exec"]).args(flags).stderr(Stdio::inherit()).spawn().unwrap();
        Writer {
            requests: child.stdin.take().unwrap(),
            replies: BufReader::new(child.stdout.take().unwrap()),
            child,
        }
    }
}

/// A running `exec`. Dropping it is a kill -9.
pub struct Writer {
    pub child: Child,
    pub requests: ChildStdin,
    pub replies: BufReader<ChildStdout>,
}

impl Writer {
    pub fn ask(&mut self, request: impl std::fmt::Display) -> Value {
        self.requests.write_all(format!("{request}\n").as_bytes()).unwrap();
        let mut reply = String::new();
        self.replies.read_line(&mut reply).unwrap();
        serde_json::from_str(&reply).unwrap()
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
