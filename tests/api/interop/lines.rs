//! Files as they are really found.

use super::*;

#[test]
fn a_file_as_editors_and_crashes_leave_it_gives_the_clean_result() {
    let clean = chain("t", &["один", "二", "three"]);
    let silent = [
        format!("\u{feff}{clean}").into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\n \n\n").into_bytes(),
        clean.trim_end().into(),
        zstd::encode_all(clean.as_bytes(), 3).unwrap(),
    ];
    let noted = [
        [b"\xff{junk", clean.as_bytes()].concat(),
        format!("junk\n{clean}").into_bytes(),
        clean.replacen('\n', "\n\0\0\0\0", 1).into_bytes(),
        clean.replacen('\n', "\0\0\0\0", 1).into_bytes(),
        clean.split_once('\n').unwrap().1.into(),
    ];
    for (files, warnings) in [(silent, 0), (noted, 1)] {
        for file in files {
            let bench = Bench::new();
            let report = bench.load(&file);
            assert_eq!(report.warnings.len(), warnings, "{report:?}");
            assert_eq!(bench.context("s"), ["один", "二", "three"]);
        }
    }
}

#[test]
fn a_version_that_another_tool_respelled_still_has_branches() {
    for version in ["3", "3.0", "\"3\""] {
        let bench = Bench::new();
        let header = format!("{{\"type\":\"session\",\"version\":{version}}}\n");
        bench.load([header, said("a", ""), said("dropped", "a"), said("b", "a")].concat());
        assert_eq!(bench.context("s"), ["a", "b"], "{version}");
    }
}

#[test]
fn each_unusable_line_is_named_and_the_rest_comes_in() {
    let bench = Bench::new();
    let roleless = entry("message", "x", "a", json!({"message": {"content": "x"}}));
    let lines = [chain("t", &["a"]), "{\"type\":\n[1]\n".into(), roleless, said("b", "x")].concat();
    let report = bench.load([lines.as_bytes(), b"\xe9\n"].concat());
    let places =
        report.warnings.iter().map(|it| it.split("t.jsonl:").nth(1).unwrap()[..1].to_owned());
    assert_eq!(places.collect::<Vec<_>>(), ["3", "4", "5", "7"]);
    assert_eq!(bench.context("s"), ["a", "b"]);
}

#[test]
fn a_message_keeps_its_bytes_and_its_lone_surrogate() {
    let bench = Bench::new();
    let message = r#"{ "content":"x\ud83d", "role":"user","n":1e999 }"#;
    bench.load(format!(
        "{}{{\"type\":\"message\",\"\\ud83d\":1,\"message\":{message}}}",
        header("t")
    ));
    assert_eq!(jsons(bench.session("s").transcript()), [message]);
    assert!(exported(&bench.session("s")).contains(message));
}

#[test]
fn an_entry_without_a_time_takes_the_one_before_it() {
    let bench = Bench::new();
    let at = |time: Value| {
        let message = json!({"role": "user", "content": "x"});
        format!("{}\n", json!({"type": "message", "timestamp": time, "message": message}))
    };
    let times = [json!(null), json!("2026-02-01T08:00:00+08:00"), json!("soon"), json!(86_400_000)];
    bench.load(header("t") + &times.map(at).concat());
    let entries = bench.session("s").transcript().unwrap();
    let days: Vec<_> =
        entries.iter().map(|it| it.time().unwrap().format("%F %H").to_string()).collect();
    assert_eq!(days, ["2026-01-01 00", "2026-02-01 00", "2026-02-01 00", "1970-01-02 00"]);
}

#[test]
fn another_format_is_refused_by_name_and_creates_no_session() {
    let utf16 =
        format!("\u{feff}{}", header("t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [(Vec<u8>, _); 6] = [
        (utf16, "UTF-16"),
        (b"{\n  \"messages\": []\n}".into(), "plain JSON"),
        (b"\x1f\x8b\x08\0".into(), "gzip"),
        (chain("t", &["a"]).replace('\n', "\r").into(), "carriage return"),
        (b"Dear diary".into(), "plain text"),
        (Vec::new(), "empty"),
    ];
    let bench = Bench::new();
    for (file, name) in files {
        assert_one(&bench.load(file).failures, name);
    }
    assert!(bench.keys().is_empty());
}
