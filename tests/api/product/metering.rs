//! Usage, kept whole and totalled.

use serde_json::{Value, json};
use turnstore::housekeeping::{Housekeeper, ModelReply};
use turnstore::{
    Append, AsyncSession, Check, Cut, Describe, ErrorCode, Purpose, Revision, Session, UsageTotal,
};

use super::{chat, fork, open};
use crate::support::*;

/// Input, output, cache reads, cache writes, reasoning and the total.
fn split(it: &UsageTotal) -> [u64; 6] {
    [it.input, it.output, it.cache_read, it.cache_write, it.reasoning, it.total]
}

fn brief(totals: turnstore::Result<Vec<UsageTotal>>) -> Vec<String> {
    let line = |it: UsageTotal| {
        let model = it.model.unwrap_or_else(|| "-".into());
        format!("{:?} {model} {}x {}", it.purpose, it.calls, it.total)
    };
    totals.unwrap().into_iter().map(line).collect()
}

fn spend(session: &Session, model: &str, usage: &Value) {
    let how = Append::default().model(model).usage(usage.to_string());
    session.append_with(&[user("Go on"), reply("Going on")], &how).unwrap();
}

#[test]
fn the_same_call_counts_the_same_in_every_spelling() {
    let it = Fixture::new();
    let (read_only, with_writes) = ([40, 20, 60, 0, 15, 120], [30, 20, 60, 10, 0, 120]);
    let cases = [
        (
            read_only,
            json!({"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120, "prompt_tokens_details": {"cached_tokens": 60}, "completion_tokens_details": {"reasoning_tokens": 15}}),
        ),
        (
            read_only,
            json!({"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 120, "prompt_cache_hit_tokens": 60, "completion_tokens_details": {"reasoning_tokens": 15}}),
        ),
        (
            read_only,
            json!({"input_tokens": 100, "output_tokens": 20, "input_tokens_details": {"cached_tokens": 60}, "output_tokens_details": {"reasoning_tokens": 15}}),
        ),
        (
            read_only,
            json!({"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 5, "thoughtsTokenCount": 15, "totalTokenCount": 120}),
        ),
        (
            read_only,
            json!({"inputTokens": 100, "outputTokens": 20, "cachedInputTokens": 60, "reasoningTokens": 15}),
        ),
        (
            read_only,
            json!({"input": 40, "output": 5, "reasoning": 15, "cache": {"read": 60, "write": 0}}),
        ),
        (
            with_writes,
            json!({"input_tokens": 30, "output_tokens": 20, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 10}),
        ),
        (
            with_writes,
            json!({"input": 30, "output": 20, "cacheRead": 60, "cacheWrite": 10, "totalTokens": 120}),
        ),
        (
            with_writes,
            json!({"inputTokens": 30, "outputTokens": 20, "cacheReadInputTokens": 60, "cacheWriteInputTokens": 10}),
        ),
        (
            with_writes,
            json!({"input_tokens": 100, "output_tokens": 20, "input_token_details": {"cache_read": 60, "cache_creation": 10}}),
        ),
        ([0, 0, 0, 0, 0, 120], json!({"total_tokens": 120})),
    ];
    for (expected, usage) in cases {
        let session = open(&it, &usage.to_string());
        spend(&session, "m", &usage);
        let inside = json!({"role": "assistant", "content": "Yes", "model": "n", "usage": usage});
        session.append(&[inside.to_string()]).unwrap();
        let totals = session.usage().unwrap();
        assert_eq!(Vec::from_iter(totals.iter().map(split)), [expected; 2], "{usage}");
    }
}

#[test]
fn every_inner_call_is_billed_though_only_the_last_sizes_the_context() {
    let it = Fixture::new();
    let call = |kind, input| json!({"type": kind, "input_tokens": input, "output_tokens": 10});
    let iterations = [call("compaction", 900), call("message", 90)];
    spend(
        &it.session(),
        "m",
        &json!({"input_tokens": 90, "output_tokens": 10, "iterations": iterations}),
    );
    assert_eq!(brief(it.session().usage()), ["Reply m 1x 1010"]);
    assert_eq!(it.session().row().unwrap().reported_tokens, 100);
}

#[test]
fn nothing_refunds_it_and_a_fork_starts_from_none() {
    let mut it = Fixture::new();
    let (source, usage) = (chat(&it, "s", "one"), json!({"input": 90, "output": 10}));
    spend(&source, "small", &usage);
    let fork = fork(&it, &source, "fork", None);
    assert_eq!(fork.usage().unwrap(), []);
    assert_eq!(fork.at(Revision(5)).usage().unwrap(), []);
    spend(&fork, "small", &usage);
    source.pop().unwrap();
    source.rewind(Revision(3)).unwrap();
    spend(&source, "large", &usage);
    source.erase(&[Revision(5)], "asked").unwrap();
    source.reset(None).unwrap();
    spend(&chat(&it, "other", "two"), "small", &usage);
    it.crash();

    assert_eq!(brief(it.session().usage()), ["Reply large 1x 100", "Reply small 1x 100"]);
    assert_eq!(brief(it.session().at(Revision(5)).usage()), ["Reply small 1x 100"]);
    assert_eq!(brief(it.store.reader().usage("one")), ["Reply large 1x 100", "Reply small 2x 200"]);
    open(&it, "fork").describe(&Describe::default().owner("two")).unwrap();
    assert_eq!(brief(it.store.reader().usage("two")), ["Reply small 2x 200"]);
    assert_eq!(it.store.reader().usage("nobody").unwrap(), []);
}

#[tokio::test]
async fn the_housekeepers_calls_are_totalled_apart() {
    let it = Fixture::new();
    turns(&it.session(), 30, 900);
    let model = Scripted::new("test/main", None, |_| {
        let mut reply = ModelReply::new("NO_REPLY", Vec::new());
        reply.usage = Some(r#"{"prompt_tokens":30000,"completion_tokens":5}"#.into());
        Some(Ok(reply))
    });
    let session = AsyncSession::from(it.session());
    let housekeeper = Housekeeper::default().model(model.clone());
    housekeeper.before_model_call(&session, &Check::new(32_768)).await.unwrap();

    let totals = it.session().usage().unwrap();
    let purposes = Vec::from_iter(totals.iter().map(|it| it.purpose));
    assert_eq!(purposes, [Purpose::Flush, Purpose::Summary]);
    assert!(totals.iter().all(|it| it.model.as_deref() == Some("test/main")));
    let output: u64 = totals.iter().map(|it| it.output).sum();
    assert_eq!(output, 5 * model.requests().len() as u64);
}

#[test]
fn past_the_limit_on_models_tokens_are_still_counted() {
    let it = Fixture::new();
    let said = |model: usize| json!({"role": "assistant", "content": "Yes", "model": model.to_string(), "usage": {"input": 1}});
    it.session().append(&Vec::from_iter((0..300).map(|it| said(it).to_string()))).unwrap();
    let totals = it.session().usage().unwrap();
    assert_eq!((totals.len(), &totals[0].model, totals[0].total), (257, &None, 44));
}

#[test]
fn usage_that_would_be_lost_is_refused_by_name() {
    let it = Fixture::new();
    let session = chat(&it, "s", "one");
    let cut = |usage: &str| Cut::new("Earlier.", Revision(3)).usage(vec![usage.into()]);
    for usage in ["7", "{", r#"{"jetons": 7}"#] {
        let error = session.cut(&cut(usage)).unwrap_err();
        assert!(error.to_string().starts_with("usage: "), "{error}");
    }
    let long = "m".repeat(257);
    assert_eq!(code(session.cut(&cut("{}").model(&long))), ErrorCode::TooLarge);
    let error = session.append_with(&[reply("Yes")], &Append::default().model(long)).unwrap_err();
    assert!(error.to_string().starts_with("model: "), "{error}");
    assert_eq!(session.row().unwrap().revision, Revision(3));
}
