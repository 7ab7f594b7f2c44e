//! The sentences here are made up and model-labelled.

use super::*;

fn rules_in(text: &str) -> Vec<String> {
    let summary = summarise(&user(text), 1000);
    summary.lines().filter_map(|line| Some(line.strip_prefix("User rule: ")?.to_owned())).collect()
}

#[test]
fn a_lasting_instruction_is_a_rule() {
    for rule in [
        "Never touch prod.db, always use staging.",
        "Always answer in French.",
        "Please do not email the customer.",
        "From now on, quote prices in euros.",
        "Don't ever force-push.",
        "Never commit secrets to the repo!",
        "Always be concise.",
        "Never make up facts.",
        "Never give medical advice.",
        "Make sure you always write tests first.",
        "Always ping me before deploying.",
        "The public API must not change.",
        "A refund must never exceed its order.",
        "I prefer tabs in this repository.",
        "Bitte antworte immer auf Deutsch.",
        "必ず敬語にしてください。",
    ] {
        assert_eq!(rules_in(rule), [rule]);
    }
}

#[test]
fn small_talk_has_the_words_of_rules_and_none_of_their_force() {
    for chat in [
        "They must have had so much fun!",
        "That must be hard on your family.",
        "The server must have crashed overnight.",
        "Never give up on your dreams.",
        "Don't forget to take breaks!",
        "Don't worry about the tests.",
        "Always happy to help a friend.",
        "Never tried sushi before.",
        "Never went to Paris.",
        "Don't commit yet, I want to look first.",
        "Don't bother, I found it.",
        "My mother said, never talk to strangers.",
        "I go running at six and never skip breakfast.",
        "We always look forward to the camping trip.",
        "I prefer the mountains to the beach.",
        "From now on I'll eat more greens.",
        "I don't want to miss the concert.",
        "Siempre me alegra verte por aquí.",
        "他总是迟到，真是没办法。",
        "Should we never deploy on Fridays?",
    ] {
        assert_eq!(rules_in(chat), [""; 0], "{chat}");
    }
}

#[test]
fn what_was_pasted_or_quoted_or_scheduled_is_not_the_users_rule() {
    for text in [
        "Error: 400 invalid request. Each `tool_use` block must have a result.",
        "I get this:\r\n\r\nValueError: bad config\r\nDo not call load_all twice.",
        "It fails with\nsrc/a.c:3:1: bad type\n\nThe `id` field must not be null.",
        "Their guide says:\n> Never use global variables.",
        "Read the checklist. Do not repeat old tasks. If there is nothing, answer NO_REPLY.",
    ] {
        assert_eq!(rules_in(text), [""; 0], "{text}");
    }
    let both = "TypeError: x must not be null\n\nFix it, and never edit the vendor folder.";
    assert_eq!(rules_in(both), ["Fix it, and never edit the vendor folder."]);
}

#[test]
#[ignore = "reads TURNSTORE_CORPUS"]
fn long_chats_between_friends_have_no_rules() {
    let folder = std::env::var("TURNSTORE_CORPUS").expect("TURNSTORE_CORPUS names the corpus");
    let chats = std::fs::read_to_string(format!("{folder}/../locomo/chats.json")).unwrap();
    let chats: Vec<Value> = serde_json::from_str(&chats).unwrap();
    let sessions = chats.iter().flat_map(|chat| chat["conversation"].as_object().unwrap().values());
    let turns: Vec<_> = sessions.filter_map(Value::as_array).flatten().collect();
    let rules: Vec<_> =
        turns.iter().flat_map(|it| rules_in(it["text"].as_str().unwrap())).collect();
    assert_eq!((turns.len(), rules), (2760, vec![]));
}
