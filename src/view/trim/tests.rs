use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn bash(command: &str) -> ToolCall {
    ToolCall::new("1", "bash", json!({"command": command}).to_string())
}

fn read(path: &str) -> ToolCall {
    ToolCall::new("1", "read", json!({"path": path}).to_string())
}

fn output<'a>(call: Option<&'a ToolCall>, text: &'a str, is_error: bool, size: u64) -> Output<'a> {
    Output { call, text, is_error, size, revision: Revision(7) }
}

#[test]
fn an_abridged_result_has_its_ends_word_for_word_and_the_error_between_them() {
    let lines =
        |range: std::ops::Range<u32>| range.map(|n| format!("  line {n}\n")).collect::<String>();
    let text = format!("{}error: no space left\n{}", lines(0..3000), lines(3000..6000));
    let once = abridged(&output(None, &text, true, 18_000), 2000);
    let twice = abridged(&output(None, &once, true, 18_000), 1000);
    for (short, tokens) in [(once, 2000), (twice, 1000)] {
        let start =
            format!("[trimmed: tool result, failed, 18000 tokens, revision 7]\n{}", lines(0..100));
        assert!(short.starts_with(&start) && short.ends_with(&lines(5950..6000)), "{short}");
        assert!(short.contains("\nerror: no space left\n") && short.matches(OPENING).count() == 1);
        assert!((tokens - 200..=tokens).contains(&estimate(&short)));
    }
}

#[test]
fn a_placeholder_names_the_tool_target_size_failure_and_revision() {
    let call = bash("cd /some/long/folder && cargo test");
    assert_eq!(
        placeholder(&output(Some(&call), "", true, 5120)),
        "[trimmed: bash `cargo test`, failed, 5120 tokens, revision 7]"
    );
    let call = read("/home/someone/projects/shop/packages/api/src/orders/refund.ts");
    assert_eq!(
        placeholder(&output(Some(&call), "", false, 900)),
        "[trimmed: read `…/shop/packages/api/src/orders/refund.ts`, 900 tokens, revision 7]"
    );
    assert_eq!(
        placeholder(&output(None, "", false, 1)),
        "[trimmed: tool result, 1 token, revision 7]"
    );
}

#[test]
fn a_digest_finds_the_error_and_the_total_among_passing_tests() {
    let passing: String = (0..400).map(|n| format!("test case_{n} ... ok\n")).collect();
    let text = format!(
        "running 801 tests\n{passing}\u{1b}[31merror: left is 3, right is 4\u{1b}[0m\r\n{passing}\
         800 passed; 1 failed\n{passing}done"
    );
    assert_eq!(
        digest(&output(Some(&bash("cargo test")), &text, true, 7000), 200),
        "[trimmed: bash `cargo test`, failed, 7000 tokens, revision 7]\nrunning 801 tests\ntest case_0 ... ok\n\
         error: left is 3, right is 4\n800 passed; 1 failed\ntest case_399 ... ok\ndone"
    );
}

#[test]
fn a_digest_of_source_is_its_outline_and_not_its_error_handling() {
    let body = "    log(\"error: no luck\")\n    total += 1\n".repeat(50);
    let text = format!(
        "import os, sys, json, time\n\ndef load(path):\n{body}class Cart:\n    def add(self):\n{body}"
    );
    assert_eq!(
        digest(&output(Some(&read("cart.py")), &text, false, 900), 39),
        "[trimmed: read `cart.py`, 900 tokens, revision 7]\nimport os, sys, json, time\ndef load(path):\nclass Cart:\n\
         def add(self):\ntotal += 1"
    );
}

#[test]
fn one_long_line_gets_the_whole_budget() {
    let digest = digest(&output(None, &"word ".repeat(200_000), false, 250_000), 200);
    assert!((190..=200).contains(&estimate(&digest)) && digest.ends_with(" word…"), "{digest}");
}

#[test]
fn the_cause_of_a_failure_survives_a_digest() {
    let text = "Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 'id'\n\nExit code 1";
    let trimmed = digest(&output(Some(&bash("grep error: log")), text, true, 30), 200);
    assert_eq!(lines::cause(&trimmed).as_deref(), Some("KeyError: 'id'"));
    assert_eq!(lines::cause("(no output)\n\nCommand exited with code 1"), None);
}

#[test]
fn shortening_keeps_words_and_code_spans_whole() {
    assert_eq!(shorten("rename the configuration loader today", 8), "rename the configuration…");
    assert_eq!(shorten("run `cargo test --all --release` now", 6), "run `cargo test…`");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn trims_keep_to_their_budgets(
        text in "(?s)(.{0,30}|\n|error: |`|/| |\u{1b}\\[|𠀀|3 passed){0,40}",
        tokens in 0..120u64,
        is_error: bool,
    ) {
        for call in [bash(&text), read(&text), ToolCall::new("1", &text, &text)] {
            prop_assert!(estimate(&digest(&output(Some(&call), &text, is_error, 99_999), tokens)) <= tokens);
            let line = placeholder(&output(Some(&call), "", is_error, 99_999));
            prop_assert!(estimate(&line) <= 28 && !line.contains(char::is_control), "{line}");
        }
    }
}
