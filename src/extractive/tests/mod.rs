mod merging;
mod rules;
mod summaries;
mod transcripts;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{merge, notes, summarise};
use crate::message::{Dialect, Parsed, estimate, parse};

fn message(json: Value) -> Parsed {
    parse(&json.to_string(), Dialect::Pi).unwrap()
}

fn user(text: &str) -> Vec<Parsed> {
    vec![message(json!({"role": "user", "content": text}))]
}

fn reply(text: &str) -> Vec<Parsed> {
    vec![message(json!({"role": "assistant", "content": text}))]
}

/// A call with the words beside it, and its result.
fn round(said: &str, tool: &str, arguments: Value, output: &str, is_error: bool) -> Vec<Parsed> {
    let call = json!({"type": "toolCall", "id": "1", "name": tool, "arguments": arguments});
    vec![
        message(json!({"role": "assistant", "content": [{"type": "text", "text": said}, call]})),
        message(
            json!({"role": "toolResult", "toolCallId": "1", "content": output, "isError": is_error}),
        ),
    ]
}

fn bash(command: &str, output: &str, is_error: bool) -> Vec<Parsed> {
    round("", "bash", json!({"command": command}), output, is_error)
}

/// Any Unicode, mixed with the marks that the reader reacts to.
const TEXT: &str = "(?s)(.{0,12}|\\. |。|\n|\n- |\n1\\. |\n# |```|`|\\*\\*|\\]\\(|[(:/' …𠀀]|never \
    |because |I chose |User: |Error: |Passed: |git commit -m \"| && |word ){0,30}";

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_something_within_any_budget(
        [a, b, c] in [TEXT, TEXT, TEXT],
        tokens in prop_oneof![1..12u64, 12..200u64, 200..3000u64],
        is_error: bool,
    ) {
        let edit = round(&c, "edit", json!({"path": a}), &b, is_error);
        let messages = [user(&a), bash(&b, &c, is_error), edit, reply(&b)].concat();
        let summary = summarise(&messages, tokens);
        let merged = merge(&[&a, &summary, &b], tokens);
        let noted = notes(&messages, tokens).unwrap();
        for text in [&summary, &merged, &merge(&[&c], tokens), &summarise(&user(&c), tokens), &noted] {
            prop_assert!(!text.trim().is_empty() && estimate(text) <= tokens, "{text:?}");
            prop_assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
        }
        prop_assert!(noted.lines().all(|line| line.starts_with("- ")), "{noted:?}");
        prop_assert_eq!(summary, summarise(&messages, tokens));
    }
}
