use proptest::prelude::*;
use serde_json::Value;

use super::{DIALECTS, seeded, value};
use crate::ErrorCode;
use crate::limits::{MAX_JSON_DEPTH, MAX_MESSAGE_BYTES};
use crate::message::json::{Document, Patch};
use crate::message::{Dialect, edit, form, parse};

#[test]
fn nesting_is_limited_even_in_fields_that_are_not_read() {
    let nested = |depth: usize| {
        format!(r#"{{"role":"user","details":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1))
    };
    assert!(parse(&nested(MAX_JSON_DEPTH), Dialect::Pi).is_ok());
    for depth in [MAX_JSON_DEPTH + 1, 100_000] {
        assert_eq!(parse(&nested(depth), Dialect::Pi).unwrap_err().code(), ErrorCode::TooLarge);
    }
    let brackets_in_text = format!(r#"{{"role":"user","content":"\"{}"}}"#, "[".repeat(200));
    assert!(parse(&brackets_in_text, Dialect::Pi).is_ok());
}

#[test]
fn a_message_may_be_as_long_as_the_limit_and_no_longer() {
    let padding = MAX_MESSAGE_BYTES - r#"{"role":"user","x":""}"#.len();
    let message = format!(r#"{{"role":"user","x":"{}"}}"#, "a".repeat(padding));
    assert!(parse(&message, Dialect::Pi).is_ok());
    assert_eq!(parse(&(message + " "), Dialect::Pi).unwrap_err().code(), ErrorCode::TooLarge);
}

#[test]
fn broken_json_is_refused_with_its_place_wherever_it_is() {
    for field in ["01", "[1,]", r#""\x""#, r#""\u12""#, "\"\n\"", "tru", "1} {", "NaN"] {
        let error =
            parse(&format!(r#"{{"role":"user","details":{field}}}"#), Dialect::Pi).unwrap_err();
        assert_eq!(error.code(), ErrorCode::BadRequest);
        assert!(error.to_string().contains("column"), "{error}");
    }
}

#[test]
fn messages_are_read_as_javascript_reads_them() {
    let message = r#" {"role":7, "\udc00":1e999, "content":"old", "r\u006fle":"user",
        "content":"x\ud83d \ud83d\ude00\ud83d\u0041\ude00\\"} "#;
    assert_eq!(parse(message, Dialect::Pi).unwrap().text, "x\u{fffd} 😀\u{fffd}A\u{fffd}\\");
}

#[test]
fn arguments_are_compacted_as_javascript_would() {
    for (written, compact) in [
        (r#"{ "a" : [ 1 , true , null ] , "b" : { } }"#, r#"{"a":[1,true,null],"b":{}}"#),
        (r#"{"a":1,"\u0061":2}"#, r#"{"a":2}"#),
        (r#""\u00e9\/\u000a\u001F\u0022\ud83d\ude00\\u0041""#, r#""é/\n\u001f\"😀\\u0041""#),
        (r#""\ud83d""#, r#""\ufffd""#),
        ("[1.0,1E2,-0,1e999,0.000001,1e-7,-1.5e21]", "[1,100,0,null,0.000001,1e-7,-1.5e+21]"),
        ("[12345678901234567890,1e20]", "[12345678901234567000,100000000000000000000]"),
    ] {
        assert_eq!(Document::parse(written).unwrap().root().compact(), compact);
    }
}

#[test]
fn only_lone_surrogates_are_mended() {
    let mended = edit::well_formed(r#"["\ud83d\ud83d\ude00\uDE00", "\\ud83d", "\\\ud83d"]"#);
    assert_eq!(mended, r#"["\ufffd\ud83d\ude00\ufffd", "\\ud83d", "\\\ufffd"]"#);
    for untouched in [r#""\ud83d\ude00""#, r"\u", r"\ud8é3", r"\ué€x"] {
        assert!(matches!(edit::well_formed(untouched), std::borrow::Cow::Borrowed(_)));
    }
}

/// Mostly made of the dialects' own words, so that it reaches their readers.
fn any_json() -> impl Strategy<Value = Value> {
    let word = "user|assistant|tool|toolResult|bashExecution|text|image|toolCall|tool_use|tool_result|\
        function_call|shell_call_output|mcp_approval_response|[\\\\\"/\n\u{1}é😀{\\[:,a]{0,6}";
    let leaf = prop_oneof![
        1 => Just(Value::Null),
        1 => any::<bool>().prop_map(Value::from),
        1 => any::<i32>().prop_map(Value::from),
        6 => word.prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 40, 6, |inner| {
        let key = "role|type|content|text|id|output|arguments|details|tool_calls|usage|[\"é\n]";
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(key, inner, 0..7).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn reading_agrees_with_serde_json(json in any_json()) {
        let pretty = format!("{json:#}");
        let document = Document::parse(&pretty).unwrap();
        prop_assert_eq!(document.root().compact(), json.to_string());
        for (key, field) in json.as_object().into_iter().flatten() {
            let found = document.root().get(key);
            prop_assert_eq!(&value(found.raw()), field);
            prop_assert_eq!(found.text(), field.as_str().unwrap_or(""));
        }
    }

    #[test]
    fn a_stored_message_that_is_no_json_is_read_without_a_panic(
        pieces in prop::collection::vec(
            r#"[\[\]{}:,"\\é ]|"role":"(user|assistant|tool)"|"(content|tool_calls|arguments)":|"type":"text"|null|\\u"#,
            0..16,
        ),
    ) {
        let text = pieces.concat();
        for dialect in DIALECTS {
            let (tidied, parts) = form::read(&text, dialect);
            prop_assert!(parts.len() <= 1 + tidied.len());
        }
    }

    #[test]
    fn any_items_can_be_dropped(items in prop::collection::vec(any::<bool>(), 0..6)) {
        let pretty = format!("{:#}", Value::from(items.clone()));
        let mut patch = Patch::default();
        let kept = patch.drop_items(Document::parse(&pretty).unwrap().root(), |item| item.is_true());
        prop_assert_eq!(kept, items.iter().filter(|dropped| !**dropped).count());
        prop_assert_eq!(value(&patch.apply(&pretty)), Value::from(vec![false; kept]));
    }

    #[test]
    fn whatever_is_accepted_can_be_edited_and_exported(
        role in "user|assistant|tool|toolResult|bashExecution",
        blocks in prop::collection::vec(any_json(), 0..4),
        rest in any_json(),
    ) {
        let mut message = serde_json::json!({"role": role, "content": blocks});
        message.as_object_mut().unwrap().extend(rest.as_object().cloned().unwrap_or_default());
        let json = format!("{message:#}");
        for dialect in DIALECTS {
            let Ok(parsed) = parse(&json, dialect) else { continue };
            let count = parsed.results.len();
            let trimmed = edit::replace_results(&json, dialect, &vec![Some("cut".into()); count]).unwrap();
            prop_assert_eq!(parse(&trimmed, dialect).unwrap().results.len(), count);
            let shrunk = edit::shrink_arguments(&json, dialect, &vec![Some(0); parsed.calls.len()], "[cut]").unwrap();
            prop_assert_eq!(parse(&shrunk, dialect).unwrap().calls.len(), parsed.calls.len());
            let sendable = parse(&form::read(&json, dialect).0, dialect).unwrap();
            prop_assert_eq!(sendable.calls, parsed.calls);
            for exported in edit::to_pi(&json, dialect, 0).unwrap() {
                prop_assert!(parse(&exported, Dialect::Pi).is_ok());
            }
        }
    }
}
