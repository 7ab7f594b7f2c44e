//! What outlasts a compaction: the way back, the names, and what the agent cannot do without.

use serde_json::{Value, json};
use turnstore::housekeeping::{ChatMessage, chat_messages};
use turnstore::{Append, Check, Compact, Cut, Dialect, EntryKind, Revision, Session};

use crate::support::*;

fn compact(session: &Session) -> turnstore::Compaction {
    session.compact(&Check::new(32_768), Compact::Automatic).unwrap()
}

/// The lines of the list of names.
fn names(session: &Session) -> Vec<String> {
    let list = texts(session.context()).into_iter().find(|text| text.starts_with("Names "));
    list.unwrap_or_default().lines().skip(1).map(str::to_owned).collect()
}

/// A round whose result holds `text` where no trim quotes it.
fn shows(session: &Session, text: &str) {
    let text = format!("{} {text} {}", filler(500), filler(500));
    session.append(&[call(&["c"], "read", "a"), result("c", &text)]).unwrap();
}

#[test]
fn a_summary_names_its_range_and_its_days_in_the_users_time_zone() {
    let settings = "{agents: {defaults: {userTimezone: 'Pacific/Auckland'}}}";
    let settings = turnstore::Settings::parse(settings).unwrap();
    let mut it = Fixture::with_options(turnstore::Options::default().settings(settings));
    turns(&it.session(), 1, 900);
    it.set_time("2026-04-14T01:00:00Z");
    turns(&it.session(), 29, 900);
    let done = compact(&it.session());
    it.restart();
    let wanted =
        ["1 to 14 (2026-04-12 to 2026-04-14)", "15 to 28 (2026-04-14)", "29 to 38 (2026-04-14)"];
    assert_eq!(done.summarised.len(), wanted.len());
    for (entry, range) in it.session().context().unwrap().iter().zip(wanted) {
        let heading = format!("[From revisions {range}]");
        assert!(
            entry.text().starts_with(&heading) && entry.message().contains(&heading),
            "{entry:?}"
        );
    }
}

#[test]
fn a_callers_summary_comes_back_as_it_was_given_and_reaches_the_model_under_its_heading() {
    let it = Fixture::new();
    turns(&it.session(), 3, 100);
    it.session().cut(&Cut::new("Earlier.", Revision(5))).unwrap();
    let (context, headed) =
        (it.session().context().unwrap(), "[From revisions 1 to 4 (2026-04-11)]\nEarlier.");
    assert_eq!(context[0].text(), "Earlier.");
    assert_eq!(serde_json::from_str::<Value>(context[0].message()).unwrap()["summary"], headed);
    assert!(
        matches!(&chat_messages("", &context)[0], ChatMessage::User(text) if text.contains(headed))
    );
    assert_eq!((context[0].tokens(), context[0].extra_tokens()), (2, 10));
    let checked = it.session().check(&Check::new(32_768)).unwrap();
    assert_eq!(checked.projected_tokens, tokens(&context) + 10);
}

#[test]
fn names_that_left_are_listed_by_how_often_and_how_lately_they_came_up() {
    let it = Fixture::new();
    let session = it.session();
    let system = json!({"role": "system", "content": "Be careful."}).to_string();
    session.append(&[system, user("Mind still_here.")]).unwrap();
    for text in ["early_name often_name", "often_name still_here", "often_name", "later_name"] {
        shows(&session, text);
    }
    (0..22).for_each(|_| shows(&session, ""));
    let done = compact(&session);
    assert_eq!(names(&session), ["often_name", "later_name", "early_name"]);
    assert!(done.summarised.is_empty() && session.context().unwrap()[0].role() == "system");
    // The list stands for no message, so a runtime can still cut anywhere.
    assert_eq!(
        session.cut(&Cut::new("Go on.", Revision(5))).unwrap().summarised,
        [(Revision(2), Revision(4))]
    );
}

#[test]
fn paths_and_commands_outlast_many_cycles_within_the_bound() {
    let it = Fixture::new();
    let session = it.session();
    let command = "mix ecto.reset --quiet";
    for _ in 0..3 {
        session
            .append(&[call_with("c", "bash", json!({"command": command})), result("c", "ok")])
            .unwrap();
        shows(&session, "lib/shop/cart.ex:12");
    }
    for round in 0..60 {
        let noise: String = (0..40).map(|n| format!("value_{round}_{n} ")).collect();
        shows(&session, &noise);
        turns(&session, 1, 900);
        if session.check(&Check::new(32_768)).unwrap().compact {
            compact(&session);
        }
    }
    let names = names(&session);
    assert!(session.row().unwrap().compactions > 5);
    assert!(names.contains(&format!("$ {command}")) && names.contains(&"lib/shop/cart.ex".into()));
    assert!((2000..=12_288 / 5).contains(&(names.join("\n").len() / 4)));
}

#[test]
fn a_setting_turns_the_names_off() {
    let it = Fixture::with("summary: {namesPercent: 0}");
    (0..26).for_each(|_| shows(&it.session(), "some_name"));
    compact(&it.session());
    assert!(of_kind(&it.session().context().unwrap(), EntryKind::Summary).is_empty());
}

#[test]
fn an_erased_messages_names_go_with_it_and_do_not_return() {
    let it = Fixture::new();
    let session = it.session();
    shows(&session, "secret_canary");
    shows(&session, "other_name");
    (0..24).for_each(|_| shows(&session, ""));
    compact(&session);
    session.erase(&[Revision(52)], "a message that was kept whole").unwrap();
    assert_eq!(names(&session), ["other_name", "secret_canary"]);
    let erased = session.erase(&[Revision(2)], "a secret").unwrap();
    let all = format!("{:?}", session.at(Revision(53)).context().unwrap());
    assert!(!all.contains("secret_canary") && erased.copies.summaries.is_empty());
    (0..15).for_each(|_| shows(&session, ""));
    compact(&session);
    assert_eq!(names(&session), ["other_name"]);
}

#[test]
fn the_files_of_a_patch_are_listed_though_its_text_was_trimmed_first() {
    let it = Fixture::new();
    let patch =
        format!("*** Begin Patch\n*** Add File: a.txt\n{}\n*** Add File: b.txt\n", filler(30_000));
    it.session()
        .append(&[call_with("c", "apply_patch", json!({"input": patch})), result("c", "ok")])
        .unwrap();
    assert_eq!(compact(&it.session()).trimmed, [Revision(1)]);
    turns(&it.session(), 30, 900);
    compact(&it.session());
    assert!(texts(it.session().context()).iter().any(|text| text.ends_with(":\n- a.txt\n- b.txt")));
}

#[test]
fn an_exempt_tools_result_is_not_trimmed_and_outlasts_its_round() {
    for (settings, tool, stays) in [
        ("", "Skill", true),
        ("", "guide", false),
        ("trim: {exemptTools: ['guide']}", "mcp__docs__guide", true),
        ("trim: {exemptTools: []}", "skill", false),
    ] {
        let it = Fixture::with(settings);
        let (session, text) = (it.session(), format!("Always ask first. {}", filler(2500)));
        session
            .append(&[user("Tidy up."), call(&["k"], tool, "tidy"), result("k", &text)])
            .unwrap();
        tool_rounds(&session, 12, 2200);
        for _ in 0..3 {
            compact(&session);
            let context = session.context().unwrap();
            assert_eq!(
                context.iter().any(|entry| entry.text() == text),
                stays,
                "{settings} {tool}"
            );
            assert!(context[0].role() != "assistant" && tokens(&context) <= 12_288);
            assert_valid(&context);
            turns(&session, 30, 900);
        }
    }
}

#[test]
fn what_exempt_tools_loaded_has_a_bound_and_the_newest_stays() {
    let it = Fixture::new();
    for skill in 0..30 {
        let text = format!("Skill {skill}. {}", filler(1000));
        it.session().append(&[call(&["k"], "skill", "a"), result("k", &text)]).unwrap();
    }
    turns(&it.session(), 30, 900);
    assert!(compact(&it.session()).tokens_after <= 12_288);
    let kept = texts(it.session().context()).into_iter().filter(|text| text.starts_with("Skill"));
    assert_eq!(
        kept.map(|text| text[..8].to_owned()).collect::<Vec<_>>(),
        ["Skill 27", "Skill 28", "Skill 29"]
    );
}

#[test]
fn the_users_words_beside_a_result_reach_the_summariser_and_the_flush() {
    let it = Fixture::new();
    let (session, words) = (it.session(), "Never touch prod.db, always use staging.");
    let round = [
        json!({"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "read", "input": {}}]}),
        json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "ok"}, {"type": "text", "text": words}]}),
    ];
    session
        .append_with(
            &round.map(|it| it.to_string()),
            &Append::default().dialect(Dialect::Anthropic),
        )
        .unwrap();
    let for_flush = chat_messages("", &session.context().unwrap());
    assert!(matches!(for_flush.last(), Some(ChatMessage::User(text)) if text == words));
    turns(&session, 30, 900);
    let plan = session.plan_compaction(&Check::new(32_768), Compact::Automatic).unwrap();
    assert!(plan.segments()[0].text().contains(&format!("Result: ok\n\nUser: {words}")));
    compact(&session);
    assert!(texts(session.context())[0].contains(&format!("User rule: {words}")));
}

#[test]
fn a_background_prompt_is_not_the_users_word() {
    let it = Fixture::new();
    let prompt = "Read the checklist. Never repeat old tasks.";
    it.session()
        .append_with(&[user(prompt), reply("NO_REPLY")], &Append::default().background(true))
        .unwrap();
    turns(&it.session(), 30, 900);
    let plan = it.session().plan_compaction(&Check::new(32_768), Compact::Automatic).unwrap();
    assert!(plan.segments()[0].text().starts_with(&format!("Background prompt: {prompt}")));
    compact(&it.session());
    assert!(!texts(it.session().context()).concat().contains("old tasks"));
}

#[test]
fn names_of_messages_that_were_taken_back_are_not_carried_on() {
    let it = Fixture::new();
    shows(&it.session(), "old_name");
    (0..25).for_each(|_| shows(&it.session(), ""));
    compact(&it.session());
    assert_eq!(names(&it.session()), ["old_name"]);
    (0..52).for_each(|_| drop(it.session().pop().unwrap()));
    shows(&it.session(), "new_name");
    (0..25).for_each(|_| shows(&it.session(), ""));
    compact(&it.session());
    assert_eq!(names(&it.session()), ["new_name"]);
}
