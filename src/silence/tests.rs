use std::pin::pin;
use std::task::{Context, Poll, Waker};

use futures_core::Stream;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::Disposition::{Empty, Failed, Silent, Visible};
use super::*;

const CASES: [(&str, Disposition, &str); 16] = [
    ("NO_REPLY", Silent, ""),
    (" \tNO_REPLY\r\n", Silent, ""),
    ("\u{feff}NO_REPLY\u{3000}", Silent, ""),
    ("NO_REPLY\n\n ", Silent, ""),
    ("", Empty, ""),
    (" \n\u{a0}", Empty, ""),
    ("NO_REPLY\n\nHi", Visible, "\nHi"),
    ("NO_REPLY\nNO", Visible, "NO"),
    ("NO_REPLY\r\nHi", Visible, "NO_REPLY\r\nHi"),
    (" NO_REPLY\nHi", Visible, " NO_REPLY\nHi"),
    ("\u{85}NO_REPLY", Visible, "\u{85}NO_REPLY"),
    ("a NO_REPLY", Visible, "a NO_REPLY"),
    ("NO_REPLY.", Visible, "NO_REPLY."),
    ("no_reply", Visible, "no_reply"),
    ("NO _REPLY", Visible, "NO _REPLY"),
    (" NO", Visible, " NO"),
];

fn verdict(text: &str) -> (Disposition, &str) {
    let (disposition, shown) = classify(text, false);
    (disposition, shown.of(text))
}

/// What one filter releases, having checked that a filter resumed before every chunk agrees.
fn filtered<'a>(chunks: impl IntoIterator<Item = &'a str>) -> String {
    let (mut filter, mut held, mut seen) = (StreamFilter::default(), String::new(), String::new());
    for chunk in chunks {
        let mut resumed = StreamFilter::resume(&held);
        let released = filter.push(chunk);
        assert_eq!(resumed.push(chunk), released);
        seen += &released;
        assert_eq!([filter.typing(), resumed.typing()], [!seen.is_empty(); 2]);
        held = resumed.held();
    }
    let last = filter.finish();
    assert_eq!(StreamFilter::resume(&held).finish(), last);
    seen + &last
}

/// Cuts before each character whose bit is set in `cuts`.
fn chunks(text: &str, cuts: u64) -> Vec<&str> {
    let starts = text.char_indices().skip(1).zip(0..64).filter(|(_, bit)| cuts >> bit & 1 == 1);
    let ends = starts.map(|((at, _), _)| at).chain([text.len()]);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end])).collect()
}

/// Tries every way of making the first 12 cuts, which reach past the control line.
fn assert_shows(text: &str, visible: &str) {
    let places = text.chars().count().saturating_sub(1).min(12);
    for cuts in 0..1 << places {
        assert_eq!(filtered(chunks(text, cuts)), visible, "{:?}", chunks(text, cuts));
    }
}

#[test]
fn every_chunking_releases_exactly_the_visible_text() {
    for (text, disposition, visible) in CASES {
        assert_eq!(verdict(text), (disposition, visible), "{text:?}");
        assert_shows(text, visible);
    }
}

#[test]
#[ignore = "needs TURNSTORE_CORPUS"]
fn the_corpus_replies_are_classified_and_filtered_as_recorded() {
    let path = std::env::var("TURNSTORE_CORPUS").unwrap() + "/oracle/silence.json";
    let oracle: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let cases = oracle["cases"].as_array().unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let text = case["input"].as_str().unwrap();
        let expected = serde_json::json!([case["disposition"], case["text"]]);
        assert_eq!(serde_json::json!(verdict(text)), expected);
        assert_shows(text, verdict(text).1);
    }
}

#[test]
fn a_failed_reply_shows_what_had_been_streamed() {
    assert_eq!(classify("Half a", true), (Failed, Shown::All));
    assert_eq!(classify("NO_REPLY", true), (Failed, Shown::Nothing));
}

#[test]
fn silence_is_an_answer_and_emptiness_is_not() {
    let missed =
        |turn: Expects| [Visible, Silent, Empty, Failed].map(|reply| turn.is_missed_by(reply));
    assert_eq!(missed(Expects::Optional), [false; 4]);
    assert_eq!(missed(Expects::Required), [false, false, true, true]);
    assert_eq!(missed(Expects::Result), [false, true, true, true]);
}

#[test]
fn text_is_held_only_while_it_could_be_a_control_line() {
    let mut filter = StreamFilter::default();
    assert_eq!(filter.held(), "");
    assert_eq!((filter.push(" NO"), filter.held()), (String::new(), " NO".to_owned()));
    assert_eq!(filter.push(" "), " NO ");
    assert_eq!(StreamFilter::resume(&filter.held()).push(NO_REPLY), NO_REPLY);
}

#[test]
fn a_held_string_from_elsewhere_is_text_not_yet_released() {
    assert_eq!(StreamFilter::resume("Hello").push(", you"), "Hello, you");
    assert_eq!(StreamFilter::resume("NO_REPLY\nNO_REPLY").finish(), NO_REPLY);
}

#[test]
fn a_megabyte_of_blanks_can_arrive_one_at_a_time() {
    let mut filter = StreamFilter::default();
    assert!((0..1 << 20).all(|_| filter.push(" ").is_empty()));
    assert_eq!(filter.push("x").len(), (1 << 20) + 1);
}

/// Is pending at each `None`.
struct Script<T>(std::vec::IntoIter<Option<T>>);

impl<T: Unpin> Stream for Script<T> {
    type Item = T;

    fn poll_next(mut self: std::pin::Pin<&mut Self>, _: &mut Context) -> Poll<Option<T>> {
        self.0
            .next()
            .map_or(Poll::Ready(None), |step| step.map_or(Poll::Pending, |item| Some(item).into()))
    }
}

fn drain<S: Stream>(stream: S) -> Vec<S::Item> {
    let (mut stream, mut items) = (pin!(stream), Vec::new());
    loop {
        match stream.as_mut().poll_next(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(Some(item)) => items.push(item),
            Poll::Ready(None) => return items,
            Poll::Pending => {}
        }
    }
}

#[test]
fn an_async_stream_yields_only_visible_text() {
    let visible = |steps: Vec<_>| drain(VisibleStream::new(Script::<&str>(steps.into_iter())));
    assert_eq!(visible(vec![Some("NO_"), None, Some("REPLY")]), [""; 0]);
    assert_eq!(visible(vec![Some("NO"), None, Some("TE"), Some(""), Some("!")]), ["NOTE", "!"]);
    assert_eq!(visible([vec![Some(""); 3000], vec![Some("NO")]].concat()), ["NO"]);
}

#[test]
fn an_error_in_a_stream_releases_nothing() {
    let steps = vec![Some(Ok("NO_")), Some(Err("reset")), Some(Ok("REPLY"))];
    assert_eq!(drain(TryVisibleStream::new(Script(steps.into_iter()))), [Err("reset")]);
}

proptest! {
    #![proptest_config(Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn the_filter_agrees_with_the_classifier(
        text in "(NO_REPLY|NO_REPLY\n|NO_|N|REPLY|\\(visible\\)|[ \n\r\u{feff}\u{85}é]){0,5}",
        cuts: u64,
    ) {
        prop_assert_eq!(filtered(chunks(&text, cuts)), verdict(&text).1);
    }
}
