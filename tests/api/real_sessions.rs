//! Recorded conversations, from end to end through the housekeeper.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;
use turnstore::housekeeping::Housekeeper;
use turnstore::simulate::{Step, replay};
use turnstore::{Append, AsyncSession, Check, FlushOutcome, Select};

use crate::support::*;

const REAL: [(&str, usize); 2] =
    [("transcripts/pi-before-compaction.jsonl", 19), ("transcripts/pi-large-session.jsonl", 23)];

/// Replays a transcript, and holds each context that is handed out to the window.
async fn simulate(transcript: &Path, policy: &str, window: u64) -> Fixture {
    let it = Fixture::with(&format!("policy: '{policy}'"));
    let look = |step: Step<'_>| match step {
        Step::Prepared(prepared) => {
            assert!(
                tokens(&prepared.context) <= window,
                "{} tokens under {policy}",
                tokens(&prepared.context)
            );
            assert_valid(&prepared.context);
        }
        Step::Flushed(_) => {}
        other => panic!("{} at {window} under {policy}: {other:?}", transcript.display()),
    };
    replay(transcript, &it.session().into(), &Housekeeper::default(), &Check::new(window), look)
        .await
        .unwrap();

    let session = it.session();
    assert_eq!(
        jsons(session.transcript_with(&Select::default().silent(true))),
        recorded_messages(transcript)
    );
    let flushes = session.flushes().unwrap();
    for compaction in session.compactions().unwrap() {
        let weight = compaction.tokens_after + compaction.extra_tokens_after;
        assert!(Some(weight) <= compaction.target, "{compaction:?}");
        let own: Vec<_> = flushes.iter().filter(|flush| flush.cycle == compaction.cycle).collect();
        let [flush] = own[..] else { panic!("cycle {} had {own:?}", compaction.cycle) };
        assert!(
            flush.outcome == Some(FlushOutcome::Completed) && flush.flush.0 < compaction.revision.0
        );
        assert!(!it.memory(flush.path.as_ref().unwrap()).is_empty());
    }
    it
}

#[tokio::test]
async fn the_example_goes_through_several_cycles_under_both_policies() {
    for policy in ["reserve", "percent"] {
        assert!(simulate(&example(), policy, 8192).await.session().row().unwrap().compactions >= 3);
    }
}

async fn fits(window: u64) {
    for (transcript, _) in REAL {
        for policy in ["reserve", "percent"] {
            simulate(&corpus(transcript), policy, window).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs TURNSTORE_CORPUS"]
async fn every_context_of_a_real_session_fits_a_window_of_16k() {
    fits(16_384).await;
}

#[tokio::test]
#[ignore = "needs TURNSTORE_CORPUS"]
async fn every_context_of_a_real_session_fits_a_window_of_200k() {
    fits(200_000).await;
}

#[tokio::test]
#[ignore = "needs TURNSTORE_CORPUS"]
async fn at_32k_every_context_fits_and_every_modified_path_is_in_the_last() {
    for (transcript, count) in REAL {
        let messages = recorded_messages(&corpus(transcript))
            .into_iter()
            .map(|json| serde_json::from_str::<Value>(&json).unwrap());
        let blocks =
            messages.flat_map(|message| message["content"].as_array().cloned().unwrap_or_default());
        let edits = blocks.filter(|block| block["name"] == "edit" || block["name"] == "write");
        let paths: BTreeSet<_> = edits
            .filter_map(|block| block["arguments"]["path"].as_str().map(str::to_owned))
            .collect();
        assert_eq!(paths.len(), count);
        for policy in ["reserve", "percent"] {
            let it = simulate(&corpus(transcript), policy, 32_768).await;
            let context = jsons(it.session().context()).concat();
            assert!(paths.iter().all(|path| context.contains(path)));
            assert!(policy == "percent" || it.session().row().unwrap().projected_tokens < 24_576);
        }
    }
}

#[tokio::test]
#[ignore = "needs TURNSTORE_CORPUS"]
async fn a_large_system_prompt_causes_no_overflow_and_no_compaction_loop() {
    const OVERHEAD: u64 = 9000;
    for (transcript, _) in REAL {
        for policy in ["reserve", "percent"] {
            let (it, housekeeper, check) = (
                Fixture::with(&format!("policy: '{policy}'")),
                Housekeeper::default(),
                Check::new(32_768),
            );
            let (session, mut calls): (AsyncSession, u64) = (it.session().into(), 0);
            for message in recorded_messages(&corpus(transcript)) {
                let mut how = Append::default();
                if message.starts_with(r#"{"role":"assistant""#) {
                    let context =
                        housekeeper.before_model_call(&session, &check).await.unwrap().context;
                    assert!(
                        tokens(&context) + OVERHEAD <= 32_768,
                        "call {calls} has {}",
                        tokens(&context)
                    );
                    assert_valid(&context);
                    let alone = it.store.session(format!("weighing {calls}")).unwrap();
                    alone.append(&[&message]).unwrap();
                    how = how.usage_tokens(
                        OVERHEAD
                            + tokens(&context)
                            + alone.transcript_with(&Select::default().silent(true)).unwrap()[0]
                                .tokens(),
                    );
                    calls += 1;
                    it.wait(20);
                }
                session.append_with([message], how).await.unwrap();
            }
            let compactions = session.row().await.unwrap().compactions;
            println!("{transcript} under {policy}: {compactions} compactions in {calls} calls");
            assert!(compactions > 0 && compactions * 8 <= calls);
        }
    }
}
