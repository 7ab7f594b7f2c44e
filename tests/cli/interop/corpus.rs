//! Real transcripts through the command.

use super::*;

#[test]
#[ignore = "needs TURNSTORE_CORPUS"]
fn show_gives_the_totals_that_pi_compacted_at() {
    let (cli, file) = (Cli::new(), corpus("transcripts/pi-before-compaction.jsonl"));
    cli.ok(&["import", file.to_str().unwrap(), "--session", "s"]);
    let before = |compaction: &Value| {
        let at = (compaction["revision"].as_u64().unwrap() - 1).to_string();
        cli.json(&["show", "s", "--at", &at])[0]["projected_tokens"].clone()
    };
    let totals: Vec<_> = cli.json(&["compactions", "s"]).iter().map(before).collect();
    assert_eq!(totals, [175_004, 185_014]);
}

#[test]
#[ignore = "needs TURNSTORE_CORPUS"]
fn simulate_replays_every_message_of_a_transcript_that_was_compacted() {
    let (cli, file) = (Cli::new(), corpus("transcripts/pi-before-compaction.jsonl"));
    cli.ok(&["simulate", file.to_str().unwrap(), "--session", "s", "--window", "1000000"]);
    assert_eq!(cli.json(&["show", "s"])[0]["messages"], 990);
}
