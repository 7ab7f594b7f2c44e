use super::*;
use crate::message::build;
use crate::view::trim::{Output, digest, placeholder};

fn session() -> Vec<Parsed> {
    [
        user("Hi! Make the export stream its rows. Never touch the `legacy` folder."),
        round("Let me check the tests first:", "bash", json!({"command": "pytest -v a.py"}), "collected 3 items\nKeyError: 'id'\n1 failed", true),
        round("I'll use a cursor because the table has 9 million rows.", "edit", json!({"path": "export.py"}), "Edited.", false),
        bash("cd app && pytest", "3 passed", false),
        bash("git commit -m 'Stream exported rows'", "", false),
        user("ok"),
        reply("Perfect! ✅\n\n## Result\n\nThe export **now** runs in [constant memory](http://a.example).\n\n```py\nx = 1\n```\n| a | b |\n\nWould you like more?"),
    ]
    .concat()
}

#[test]
fn a_summary_keeps_what_matters_in_order_and_no_noise() {
    assert_eq!(
        summarise(&session(), 300),
        "User: Make the export stream its rows.\n\
         User rule: Never touch the `legacy` folder.\n\
         Error (fixed): bash `pytest -v a.py`: KeyError: 'id'\n\
         Decided: I'll use a cursor because the table has 9 million rows.\n\
         Passed: bash `pytest`: 3 passed\n\
         Committed: Stream exported rows\n\
         Agent: The export now runs in constant memory.\n\
         Modified: export.py"
    );
}

#[test]
fn a_tight_budget_goes_to_the_rule_and_the_decision() {
    assert_eq!(
        summarise(&session(), 30),
        "User rule: Never touch the `legacy` folder.\n\
         Decided: I'll use a cursor because the table has 9 million rows."
    );
}

#[test]
fn an_error_is_fixed_only_by_a_success_of_the_same_thing() {
    let failure = bash("cargo test", "error: no method `len`", true);
    for other in [
        bash("cargo build", "Finished", false),
        bash("cargo test one_case", "1 passed", false),
        bash("cargo test | tail", "error: no method `len`", false),
    ] {
        let summary = summarise(&[failure.clone(), other].concat(), 100);
        assert!(summary.starts_with("Error: bash `cargo test"), "{summary}");
        assert_eq!(summary.matches("no method").count(), 1, "{summary}");
    }
}

#[test]
fn retried_edits_and_empty_searches_are_not_errors_worth_a_line() {
    let edit = |output, is_error| round("", "edit", json!({"path": "a.rs"}), output, is_error);
    let search = bash("grep x a.rs", "Command exited with code 1", true);
    let messages = [edit("Text not found", true), search, edit("Edited.", false)].concat();
    assert_eq!(summarise(&messages, 100), "Modified: a.rs");
}

#[test]
fn trimmed_results_still_tell_of_their_errors() {
    let summary = |output: String| summarise(&bash("make", &output, true), 100);
    let (text, revision) = ("cc a.c\na.c:3:1: error: no type\nstop", crate::Revision(7));
    let output = Output { call: None, text, is_error: true, size: 3000, revision };
    let digest = digest(&output, 200);
    assert_eq!(summary(digest), "Error: bash `make`: a.c:3:1: error: no type");
    assert_eq!(summary(placeholder(&output)), "Error: bash `make` failed");
}

#[test]
fn sentences_end_where_their_script_ends_them() {
    let messages = [
        user("你好。请把导出改成流式处理。永远不要修改旧目录。"),
        reply("导出已经改成流式处理了。还需要别的吗？"),
    ];
    assert_eq!(
        summarise(&messages.concat(), 200),
        "User: 请把导出改成流式处理。\nUser rule: 永远不要修改旧目录。\nAgent: 导出已经改成流式处理了。"
    );
}

#[test]
fn a_language_without_cues_keeps_the_request_and_the_outcome() {
    let messages = [
        user("Διόρθωσε την εξαγωγή των παραγγελιών."),
        round("Ας δω πρώτα το αρχείο:", "bash", json!({"command": "ls"}), "a", false),
        reply("Η εξαγωγή γράφει πλέον μία γραμμή τη φορά."),
    ];
    assert_eq!(
        summarise(&messages.concat(), 200),
        "User: Διόρθωσε την εξαγωγή των παραγγελιών.\nAgent: Η εξαγωγή γράφει πλέον μία γραμμή τη φορά."
    );
}

#[test]
fn the_question_after_a_long_paste_is_kept() {
    let paste: String = (0..3000).map(|n| format!("worker {n} has started\n")).collect();
    let summary = summarise(&user(&format!("See this log.\n{paste}Why is startup slow?")), 100);
    assert!(
        summary.starts_with("User: See this log.") && summary.ends_with("Why is startup slow?")
    );
}

#[test]
fn a_huge_line_is_cut_between_words() {
    let summary = summarise(&user(&"alpha beta ".repeat(50_000)), 100);
    assert!(summary.ends_with(" alpha…") || summary.ends_with(" beta…"), "{summary}");
}

#[test]
fn notes_are_a_list_of_what_lasts() {
    let notes = notes(&session(), 300).unwrap();
    assert!(notes.contains("- User rule: Never touch") && notes.contains("\n- Decided: I'll use"));
    assert!(!notes.contains("Passed"), "{notes}");
}

#[test]
fn notes_are_none_only_without_words_or_calls() {
    assert_eq!(notes(&[], 100), None);
    assert_eq!(notes(&user(" … "), 100), None);
    assert_eq!(notes(&user("ok"), 100).unwrap(), "- User: ok");
    assert_eq!(notes(&bash("ls", "", false), 100).unwrap(), "- Used: bash `ls`");
}

#[test]
fn an_earlier_summary_is_summarised_but_not_noted_again() {
    for dialect in [Dialect::Pi, Dialect::OpenaiChat, Dialect::OpenaiResponses, Dialect::Anthropic]
    {
        let earlier =
            parse(&build::summary(dialect, "Decided: Orders go in Postgres.", 0), dialect);
        let messages = [vec![earlier.unwrap()], user("Add refunds.")].concat();
        assert_eq!(
            summarise(&messages, 100),
            "Decided: Orders go in Postgres.\nUser: Add refunds."
        );
        assert_eq!(notes(&messages, 100).unwrap(), "- User: Add refunds.");
    }
}

#[test]
fn a_list_stays_with_its_lead_and_shows_where_it_was_cut() {
    let list = "Left to do:\n\n1. Apply both of the migrations on the staging database.\n\
                2. Remove the old retry setting from the deployment.\n3. Tell every shop about it.";
    assert_eq!(
        summarise(&reply(list), 44),
        "Agent: Left to do: (1) Apply both of the migrations on the staging database. \
         (2) Remove the old retry setting from the deployment. …"
    );
}

#[test]
fn a_guess_or_a_passing_step_is_no_decision() {
    for said in
        ["Maybe it loads A instead of B because of the cache.", "Let me pass A instead of B:"]
    {
        let summary = summarise(&round(said, "bash", json!({"command": "ls"}), "", false), 100);
        assert!(!summary.contains("Decided"), "{summary}");
    }
}
