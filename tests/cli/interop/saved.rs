//! Transcripts and settings as people and editors save them.

use super::*;

const TEXT: &str = "Привет, 潮 👩‍🎨";

fn variants(clean: &str) -> [String; 4] {
    [
        clean.to_owned(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\n\n \t\n"),
        clean.trim_end().to_owned(),
    ]
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn import_and_simulate_read_a_transcript_alike_or_name_its_encoding() {
    let clean = transcript("a", &format!("{{\"type\":\"message\",\"message\":{}}}\n", user(TEXT)));
    for command in [&["import"][..], &["simulate", "--window", "32768"]] {
        let args = [command, &["мой файл.jsonl", "--session", "s"]].concat();
        let run = |file: &[u8]| {
            let cli = Cli::new();
            fs::write(cli.path("мой файл.jsonl"), file).unwrap();
            (cli.run(&args), cli)
        };
        for file in variants(&clean) {
            let (ran, cli) = run(file.as_bytes());
            assert_eq!((ran.code, ran.err.as_str()), (Some(0), ""), "{file:?}");
            let entries = cli.json(&["transcript", "s"]);
            assert_eq!(entries.iter().map(|it| &it["text"]).collect::<Vec<_>>(), ["Hello", TEXT]);
        }
        let (ran, _) = run(&utf16(&clean));
        assert!(ran.code == Some(1) && ran.err.contains("save it as UTF-8"), "{ran:?}");
    }
}

#[test]
fn a_settings_file_applies_alike_or_its_encoding_is_named() {
    let clean = format!(
        "// {TEXT}\n{{\nagents: {{defaults: {{compaction: {{reserveTokens: 9000}}}}}},\n}}\n"
    );
    let cli = Cli::new();
    cli.exec(&[json!({"op": "append", "session": "s", "messages": [{"role": "user"}]})]);
    let args = ["--config", "c.json", "explain", "s", "--window", "100000"];
    for file in variants(&clean) {
        fs::write(cli.path("c.json"), &file).unwrap();
        assert_eq!(cli.json(&args)[0]["compact_at"], 91_000, "{file:?}");
    }
    fs::write(cli.path("c.json"), utf16(&clean)).unwrap();
    let ran = cli.run(&args);
    assert!(ran.code == Some(1) && ran.err.contains("UTF-8"), "{ran:?}");
}

#[test]
fn settings_files_on_both_sides_of_the_command_add_up() {
    let cli = Cli::new();
    cli.exec(&[json!({"op": "append", "session": "s", "messages": [{"role": "user"}]})]);
    let files = [
        ("a", "reserveTokens: 1, memoryFlush: {softThresholdTokens: 500}"),
        ("b", "reserveTokens: 2"),
        ("c", "reserveTokens: 9000"),
    ];
    for (name, inside) in files {
        let text = format!("{{agents: {{defaults: {{compaction: {{{inside}}}}}}}}}");
        fs::write(cli.path(name), text).unwrap();
    }
    let args = "--config a --config b explain s --window 100000 --config c";
    assert_eq!(cli.json(&args.split(' ').collect::<Vec<_>>())[0]["flush_at"], 90_500);
}
