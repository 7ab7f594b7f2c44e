//! Reading settings.

use serde_json::Value;
use turnstore::{Append, Check, Compact, ErrorCode, Options, Settings};

use crate::support::*;

fn compaction(inside: &str) -> turnstore::Result<Settings> {
    Settings::parse(&format!("{{agents: {{defaults: {{compaction: {{{inside}}}}}}}}}"))
}

fn byte_guard(value: &str) -> Option<u64> {
    let settings =
        compaction(&format!("memoryFlush: {{forceFlushTranscriptBytes: {value}}}")).ok()?;
    let it = Fixture::with_options(Options::default().settings(settings));
    Some(it.session().check(&Check::new(1000)).unwrap().byte_guard)
}

const OPENCLAW: &str = r#"// A whole configuration, most of which is another program's.
{
  gateway: { port: 18789, auth: { token: "not ours" } },
  models: { providers: { anthropic: { api: "anthropic-messages", apiKey: "sk-secret" }, odd: 7 } },
  agents: {
    list: [{ id: "main" }],
    defaults: {
      model: { primary: "anthropic/large", fallbacks: ['openai/small',] },
      userTimezone: "Asia/Shanghai",
      compaction: {
        mode: "safeguard", model: "an-alias", keepRecentTokens: 20000,
        reserveTokens: 0x1000, /* 4096 */
        memoryFlush: { enabled: true, softThresholdTokens: 6e3, forceFlushTranscriptBytes: "1.5mb", prompt: "记下来" },
      },
    },
  },
}"#;

#[test]
fn keys_of_other_programs_are_passed_over() {
    let settings = Settings::parse(OPENCLAW).unwrap();
    assert!(!format!("{settings:?}").contains("sk-secret"));
    let verdict = Fixture::with_options(Options::default().settings(settings))
        .session()
        .check(&Check::new(32_768))
        .unwrap();
    assert_eq!(
        (verdict.flush_at, verdict.compact_at, verdict.byte_guard),
        (22_672, 28_672, 1_572_864)
    );
}

#[test]
fn a_file_as_editors_save_it_reads_the_same() {
    let saved = format!("\u{feff}\r\n{}\r\n\r\n", OPENCLAW.replace('\n', "\r\n"));
    assert_eq!(Settings::parse(&saved).unwrap(), Settings::parse(OPENCLAW).unwrap());
}

#[test]
fn a_wrong_value_names_its_key() {
    let cases = [
        ("policy: 'eager'", "policy must be \"reserve\" or \"percent\", not \"eager\""),
        ("reserveTokens: -1", "reserveTokens must be a whole number, 0 or more, not -1"),
        ("memoryFlush: true", "memoryFlush must be an object, not true"),
        ("memoryFlush: {enabled: 'no'}", "memoryFlush.enabled must be true or false, not \"no\""),
        (
            "memoryFlush: {file: '../x'}",
            "memoryFlush.file must be \"daily\" or \"MEMORY.md\", not \"../x\"",
        ),
        ("percent: {flush: 0.85}", "percent.flush must be a whole number from 1 to 100, not 0.85"),
    ];
    for (inside, message) in cases {
        assert_eq!(
            compaction(inside).unwrap_err().to_string(),
            format!("agents.defaults.compaction.{message}")
        );
    }
    let model = compaction("memoryFlush: {model: 'ollama/'}").unwrap_err().to_string();
    assert!(model.contains("memoryFlush.model must be an exact provider/model"), "{model}");
    let zone = Settings::parse("{agents: {defaults: {userTimezone: 'Mars/Base'}}}")
        .unwrap_err()
        .to_string();
    assert!(zone.starts_with("agents.defaults.userTimezone must be"), "{zone}");
    let unset = Settings::parse("{agents: {defaults: {userTimezone: ' '}}}").unwrap();
    assert_eq!(format!("{unset:?}"), format!("{:?}", Settings::parse("{}").unwrap()));
}

#[test]
fn a_broken_file_is_named_with_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("settings.json5");
    std::fs::write(&path, "{\n  agents: {\n    defaults: ]\n}").unwrap();
    let error = Settings::load(&path).unwrap_err().to_string();
    assert!(error.contains("settings.json5") && error.contains("line 3"), "{error}");
}

#[test]
fn deep_nesting_is_an_error_and_no_crash() {
    for open in ["[", "{a:"] {
        assert_eq!(
            code(Settings::parse(&format!("{{a:{}", open.repeat(200_000)))),
            ErrorCode::BadSettings
        );
    }
}

#[test]
fn sizes_are_in_base_1024() {
    let sizes = ["500", "'1kb'", "' 2 MiB '", "'0.5'", "'1.mb'", "'-1'", "'8192tb'", "null"]
        .map(byte_guard);
    assert_eq!(sizes, [Some(500), Some(1024), Some(2 << 20), Some(1), None, None, None, None]);
}

#[test]
#[ignore = "needs TURNSTORE_CORPUS"]
fn sizes_agree_with_the_oracle() {
    let oracle: Value =
        serde_json::from_slice(&std::fs::read(corpus("oracle/byte_size.json")).unwrap()).unwrap();
    let cases = oracle["cases"].as_array().unwrap();
    assert!(cases.len() > 50);
    for case in cases {
        let also_accepted = case["input"] == "2 mb" || case["input"] == "2mib";
        let wanted = if also_accepted { Some(2 << 20) } else { case["bytes"].as_u64() };
        assert_eq!(byte_guard(&case["input"].to_string()), wanted, "{case}");
    }
}

#[test]
fn the_shipped_file_selects_the_percent_policy_and_one_memory_file() {
    let shipped = Settings::load(example().with_file_name("percent.json5")).unwrap();
    assert_eq!(shipped, compaction("policy: 'percent', memoryFlush: {file: 'MEMORY.md'}").unwrap());
    assert_ne!(shipped, Settings::default());
}

#[test]
fn variables_are_filled_in_but_never_in_a_prompt() {
    let parse = |size: &str| {
        Settings::parse(&format!(
            "{{env: {{vars: {{SIZE: '3', WRONG: 'hunter2'}}}}, agents: {{defaults: {{compaction: {{
              memoryFlush: {{forceFlushTranscriptBytes: '{size}', prompt: 'Keep ${{SIZE}}'}}}}}}}}}}"
        ))
    };
    let settings = parse("${SIZE}kb").unwrap();
    let shown = format!("{settings:?}");
    assert!(shown.contains("Keep ${SIZE}") && !shown.contains("hunter2"), "{shown}");
    let it = Fixture::with_options(Options::default().settings(settings));
    assert_eq!(it.session().check(&Check::new(1000)).unwrap().byte_guard, 3072);
    let error = |size| parse(size).unwrap_err().to_string();
    assert!(error("${WRONG}").ends_with("not \"${WRONG}\""));
    assert!(error("${NEVER_SET}").contains("Bytes needs the variable NEVER_SET"));
}

#[test]
fn later_files_lie_over_earlier_ones_and_an_error_names_the_right_one() {
    let folder = tempfile::tempdir().unwrap();
    let load = |under: &str, over: &str| {
        Settings::load_all([("under.json", under), ("over.json5", over)].map(|(name, inside)| {
            let (path, text) = (folder.path().join(name), format!("{{compaction: {{{inside}}}}}"));
            std::fs::write(&path, format!("\u{feff}{{agents: {{defaults: {text}}}}}\r\n")).unwrap();
            path
        }))
    };
    let layered = load(
        "reserveTokens: 1, trim: {keepNewest: 2, exemptTools: ['a']}",
        "reserveTokens: 5, trim: {exemptTools: ['b']}",
    );
    let merged = compaction("reserveTokens: 5, trim: {keepNewest: 2, exemptTools: ['b']}");
    assert_eq!(layered.unwrap(), merged.unwrap());

    let (right, wrong) = ("trim: {emptyAfter: 9}", "trim: {keepNewest: -1}");
    let cases = [
        (wrong, right, "under.json: agents.defaults.compaction.trim.keepNewest must be"),
        (right, wrong, "over.json5: agents.defaults.compaction.trim.keepNewest must be"),
        ("trim: 7", right, "under.json: agents.defaults.compaction.trim must be an object"),
        (right, "]", "over.json5: not valid JSON5"),
    ];
    for (under, over, cause) in cases {
        let error = load(under, over).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(Settings::load_all([""; 0]).unwrap(), Settings::default());
}

#[cfg(feature = "openai")]
#[test]
fn a_provider_adds_up_from_several_files() {
    use turnstore::housekeeping::{Model, openai::OpenAiModel};

    let folder = tempfile::tempdir().unwrap();
    let entries = [
        ("a.json", "p: {baseUrl: 'http://localhost:1'}, q: {baseUrl: '${NEVER_SET}'}"),
        ("b.json", "p: {models: [{id: 'm', contextTokens: 99}]}, q: {apiKey: 'k'}"),
    ];
    let settings = Settings::load_all(entries.map(|(name, entries)| {
        let path = folder.path().join(name);
        std::fs::write(&path, format!("{{models: {{providers: {{{entries}}}}}}}")).unwrap();
        path
    }));
    let model = |name| OpenAiModel::from_settings(name, settings.as_ref().unwrap());
    assert_eq!(model("p/m").unwrap().window(), Some(99));
    let error = model("q/m").unwrap_err().to_string();
    assert!(error.contains("a.json: models.providers.q.baseUrl needs"), "{error}");
}

#[test]
fn with_compaction_off_only_an_overflow_or_a_request_compacts() {
    let at = |settings: &str, tokens| {
        let it = Fixture::with(settings);
        turns(&it.session(), 40, 300);
        let usage = Append::default().usage_tokens(tokens);
        it.session().append_with(&[user("Go"), reply("Done")], &usage).unwrap();
        it
    };
    let check = Check::new(32_768);
    let it = at("enabled: false", 26_000);
    let verdict = it.session().check(&check).unwrap();
    assert_eq!((verdict.flush, verdict.compact, verdict.compact_at), (true, false, 28_672));
    assert!(verdict.reasons[2].contains("compaction.enabled is false"), "{verdict:?}");
    assert_eq!(code(it.session().compact(&check, Compact::Automatic)), ErrorCode::NoProgress);
    let manual = it.session().compact(&check, Compact::Manual).unwrap();
    assert!(manual.tokens_after < manual.tokens_before);

    let due = [
        ("enabled: true", 26_000),
        ("enabled: 'no', model: 7", 26_000),
        ("enabled: false", 28_672),
        ("enabled: false, context: {compactAtBytes: 1000}", 100),
    ];
    for (settings, tokens) in due {
        assert!(at(settings, tokens).session().check(&check).unwrap().compact, "{settings}");
    }
}

#[cfg(feature = "openai")]
#[tokio::test]
async fn a_bare_flush_model_is_called_at_the_sessions_provider() {
    use turnstore::housekeeping::{Housekeeper, openai::OpenAiModel};

    use crate::support::chat_server::{ChatServer, Response};

    let server = ChatServer::answering(|_| Response::text("NO_REPLY"));
    let settings = serde_json::json!({
        "models": {"providers": {"local": {"baseUrl": server.base_url()}}},
        "agents": {"defaults": {"compaction": {"memoryFlush": {"model": "small"}}}},
    });
    let settings = Settings::parse(&settings.to_string()).unwrap();
    let model = OpenAiModel::from_settings("local/large", &settings).unwrap();
    let it = Fixture::with_options(Options::default().settings(settings));
    let usage = Append::default().usage_tokens(21_000);
    it.session().append_with(&[user("Go"), reply("Done")], &usage).unwrap();
    let housekeeper = Housekeeper::default().model(std::sync::Arc::new(model));
    housekeeper.after_reply(&it.session().into(), &Check::new(32_768)).await.unwrap();
    assert_eq!(server.requests()[0].body["model"], "small");
}
