//! What `exec` has acknowledged outlives it.

use std::io::{BufRead, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::support::{Cli, Writer, json_lines};

/// Two messages under a key, with text that does not compress.
fn append(number: usize) -> Value {
    let message = |half| {
        let noise = blake3::hash(format!("{number}{half}").as_bytes());
        json!({"role": "user", "content": format!("{number}{half} {noise}")})
    };
    let messages = [message("a"), message("b")];
    json!({"op": "append", "session": "s", "key": number.to_string(), "messages": messages})
}

/// How many requests a reading process finds. They must be whole, in order and there once.
fn stored(cli: &Cli) -> usize {
    let entries = cli.json(&["transcript", "s"]);
    for (number, pair) in entries.chunks(2).enumerate() {
        let messages: Value = pair.iter().map(|entry| entry["message"].clone()).collect();
        assert_eq!(messages, append(number)["messages"]);
    }
    entries.len() / 2
}

/// Sends requests from `first` on, as fast as they are taken, and kills it after `replies` replies.
/// Returns how many requests have been acknowledged in all.
fn load_and_kill(mut writer: Writer, first: usize, replies: usize) -> usize {
    let Writer { child, requests, replies: output } = &mut writer;
    thread::scope(|scope| {
        scope.spawn(|| {
            (first..).try_for_each(|it| requests.write_all(format!("{}\n", append(it)).as_bytes()))
        });
        let mut lines = output.lines().map(Result::unwrap);
        let mut answers: Vec<_> = lines.by_ref().take(replies).collect();
        thread::sleep(Duration::from_micros(replies as u64 * 37));
        child.kill().unwrap();
        answers.extend(lines);
        assert!(answers.len() >= replies, "the writer stopped by itself");
        for (number, answer) in (first..).zip(&answers) {
            assert_eq!(json_lines(answer)[0]["revision"], 2 * number + 2, "{answer}");
        }
        first + answers.len()
    })
}

#[test]
fn kill_9_under_load_loses_and_doubles_nothing_and_never_troubles_a_reader() {
    let (cli, is_over) = (Cli::new(), AtomicBool::new(false));
    cli.exec(&[append(0)]);
    thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let mut seen = vec![stored(&cli)];
            while !is_over.load(Ordering::SeqCst) {
                seen.push(stored(&cli));
            }
            seen
        });
        let writers = scope.spawn(|| {
            // Each writer starts at once, and first gets the last acknowledged request again.
            (0..20).fold(1, |done, round| load_and_kill(cli.writer(), done - 1, 2 + round * 7 % 30))
        });
        let acknowledged = writers.join();
        is_over.store(true, Ordering::SeqCst);
        assert!(reader.join().unwrap().is_sorted(), "a reader saw something taken back");
        let acknowledged = acknowledged.unwrap();
        assert!((acknowledged..=acknowledged + 1).contains(&stored(&cli)));
    });
}

#[test]
fn a_full_disk_refuses_writes_by_name_and_loses_nothing() {
    // In blocks of 512 bytes: too small for the index, and large enough for its first segment.
    for (limit, requests) in [(64, 200), (1100, 1600)] {
        let cli = Cli::new();
        let lines: String = (0..requests).map(|it| format!("{}\n", append(it))).collect();
        fs::write(cli.path("requests"), lines).unwrap();
        let ran = Command::new("sh")
            .args(["-c", &format!("ulimit -f {limit} && exec \"$0\" --store .turnstore exec")])
            .arg(env!("CARGO_BIN_EXE_turnstore"))
            .current_dir(&cli.0)
            .env_remove("TURNSTORE_SERVER")
            .stdin(fs::File::open(cli.path("requests")).unwrap())
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        let err = String::from_utf8_lossy(&ran.stderr);
        assert_eq!(ran.status.code(), Some(1), "{err}");
        assert!(!err.contains("panicked"), "{err}");

        let replies = json_lines(str::from_utf8(&ran.stdout).unwrap());
        assert_eq!(replies.len(), requests, "{err}");
        let taken = replies.iter().take_while(|reply| reply["ok"] == true).count();
        let first = &replies[taken]["error"];
        assert!(taken > 0 && first["code"] == "io", "{first}");
        assert!(first["message"].as_str().unwrap().contains(".seg: File too large"), "{first}");
        assert!(replies[taken + 1..].iter().all(|reply| reply["error"]["code"] == "must_reopen"));

        assert!((taken..=taken + 1).contains(&stored(&cli)));
        cli.exec(&[append(taken), append(taken + 1)]);
        assert_eq!(stored(&cli), taken + 2);
    }
}

#[test]
fn a_second_writer_is_told_what_is_in_its_way() {
    let cli = Cli::new();
    let mut first = cli.writer();
    first.ask(append(0));
    for args in [&["exec"][..], &["reset", "s"]] {
        let second = cli.run(args);
        assert_eq!(second.code, Some(1));
        assert!(second.err.contains("is locked: another writer has it open"), "{}", second.err);
    }
    assert_eq!(first.ask(append(1))["revision"], 4);
    assert_eq!(stored(&cli), 2);
}
