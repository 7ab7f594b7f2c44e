//! Who writes the summaries, and what they are given.

use turnstore::housekeeping::{Housekeeper, ModelReply, ModelSummarizer, Summarizer};
use turnstore::{Check, Compact, Cut, EntryKind, ErrorCode, Revision};

use crate::support::*;

fn check() -> Check {
    Check::new(32_768)
}

#[test]
fn the_second_compaction_is_given_the_first_summary_and_what_the_first_kept() {
    let it = Fixture::new();
    it.session()
        .append(&[user("Dropped"), reply("Yes"), user("KEPT BY THE FIRST"), reply("Yes")])
        .unwrap();
    it.session().cut(&Cut::new(format!("FIRST SUMMARY {}", filler(4000)), Revision(3))).unwrap();
    turns(&it.session(), 25, 900);
    let plan = it.session().plan_compaction(&check(), Compact::Automatic).unwrap();
    let [merged, next, ..] = plan.segments() else { panic!("{plan:?}") };
    assert!(merged.merges() && merged.text().contains("FIRST SUMMARY"));
    let heading = 14;
    assert_eq!(
        (merged.target_tokens() + heading, merged.covers()),
        (12_288 / 4, (Revision(1), Revision(2)))
    );
    assert!(
        next.text().starts_with("User: KEPT BY THE FIRST") && next.prompt().contains("decisions")
    );
}

#[test]
fn a_small_earlier_summary_stays_as_it_is() {
    let it = Fixture::new();
    turns(&it.session(), 2, 10);
    it.session().cut(&Cut::new("FIRST SUMMARY", Revision(3))).unwrap();
    turns(&it.session(), 30, 900);
    it.session().compact(&check(), Compact::Automatic).unwrap();
    assert_eq!(texts(it.session().context())[0], "FIRST SUMMARY");
}

#[tokio::test]
async fn each_request_fits_the_summarising_models_own_window_however_much_it_writes() {
    let it = Fixture::new();
    for turn in 0..30 {
        it.session()
            .append(&[user(&format!("MARK{turn}. {}", filler(900))), reply("Yes")])
            .unwrap();
    }
    let plan = it.session().plan_compaction(&check(), Compact::Automatic).unwrap();
    let segment = &plan.segments()[0];
    for window in [512, 2048, 100_000] {
        let model = Scripted::new("test/wordy", Some(window), |_| {
            Some(Ok(ModelReply::new(filler(50_000), Vec::new())))
        });
        let summary = ModelSummarizer::new(model.clone(), 32_768).summarize(segment).await.unwrap();
        assert!((1..=segment.target_tokens()).contains(&(summary.len() as u64).div_ceil(4)));
        let requests = model.requests();
        assert!(
            requests
                .iter()
                .all(|it| said(it).len() as u64 / 4 + it.max_tokens.unwrap() <= window * 4 / 5)
        );
        let all: String = requests.iter().map(said).collect();
        assert!((0..segment.entries().len() / 2).all(|turn| all.contains(&format!("MARK{turn}."))));
        assert_eq!(requests.len() == 1, window == 100_000);
    }
}

#[tokio::test]
async fn a_failing_or_empty_summary_leaves_the_log_unchanged() {
    for model in [Scripted::failing("test/dead"), Scripted::saying("test/mute", " \n")] {
        let it = Fixture::with("memoryFlush: {enabled: false}");
        turns(&it.session(), 30, 900);
        let prepared = Housekeeper::default()
            .model(model)
            .before_model_call(&it.session().into(), &check())
            .await;
        assert_eq!(
            (code(prepared), it.session().row().unwrap().revision),
            (ErrorCode::ModelFailed, Revision(60))
        );
    }
}

#[tokio::test]
async fn the_settings_can_name_a_model_for_summaries() {
    let it = Fixture::with("memoryFlush: {enabled: false}, summary: {model: 'test/cheap'}");
    turns(&it.session(), 30, 900);
    let housekeeper = Housekeeper::default()
        .model(Scripted::failing("test/main"))
        .named_model(Scripted::saying("test/cheap", "Tides."));
    let prepared = housekeeper.before_model_call(&it.session().into(), &check()).await.unwrap();
    assert_eq!(prepared.compaction.unwrap().summarised_by, "test/cheap");
    assert_eq!(of_kind(&prepared.context, EntryKind::Summary)[0].text(), "Tides.");
}
