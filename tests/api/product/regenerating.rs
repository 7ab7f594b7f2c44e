//! The branches that "edit and regenerate" leaves, and switching among them.

use turnstore::{Cut, Describe, Revision, SessionView};

use super::{chat, fork, open};
use crate::audit::flush;
use crate::support::*;

/// Each as its shared, first and last revision.
fn branches(session: &SessionView) -> Vec<[u64; 3]> {
    let all = session.branches().unwrap();
    all.iter().map(|it| [it.shared.0, it.first.0, it.revision.0]).collect()
}

#[test]
fn each_answer_is_a_branch_until_it_is_switched_to() {
    let it = Fixture::new();
    let session = chat(&it, "s", "one");
    assert_eq!(branches(&session), [[0; 3]; 0]);
    for answer in ["At one.", "At two."] {
        it.wait(1);
        session.rewind(Revision(2)).unwrap();
        session.append(&[reply(answer)]).unwrap();
    }
    assert_eq!(branches(&session), [[2, 3, 3], [2, 5, 5]]);
    let second = session.branches().unwrap().remove(1);
    assert_eq!(second.time.to_rfc3339(), "2026-04-11T12:00:01+00:00");
    assert_eq!(texts(session.at(second.revision).transcript())[1], "At one.");

    session.rewind(second.revision).unwrap();
    assert_eq!(branches(&session), [[2, 3, 3], [2, 7, 7]]);
    session.append(&[user("Thanks")]).unwrap();
    session.rewind(Revision(3)).unwrap();
    assert_eq!(branches(&session), [[2, 7, 7], [2, 5, 9]]);
    assert_eq!(branches(&session.at(Revision(5))), [[2, 3, 3]]);
}

#[test]
fn an_edit_of_the_first_message_shares_nothing() {
    let it = Fixture::new();
    let session = chat(&it, "s", "one");
    session.rewind(Revision(1)).unwrap();
    session.append(&[user("When is low tide?")]).unwrap();
    assert_eq!(branches(&session), [[0, 2, 3]]);
}

#[test]
fn titles_flushes_pops_and_empty_rewinds_make_no_branch() {
    let it = Fixture::new();
    let session = chat(&it, "s", "one");
    flush(&session, "A note");
    session.describe(&Describe::default().title("Tides")).unwrap();
    session.rewind(Revision(3)).unwrap();
    session.pop().unwrap();
    session.rewind(Revision(3)).unwrap();
    assert_eq!(branches(&session), [[0; 3]; 0]);
}

#[test]
fn a_fork_has_the_branches_from_before_it_and_can_switch_to_one() {
    let it = Fixture::new();
    let session = chat(&it, "s", "one");
    session.rewind(Revision(2)).unwrap();
    session.append(&[reply("At one.")]).unwrap();
    let fork = fork(&it, &session, "fork", None);
    session.rewind(Revision(1)).unwrap();
    assert_eq!(branches(&fork), [[2, 3, 3]]);
    fork.rewind(Revision(3)).unwrap();
    assert_eq!(texts(fork.context()), ["When is high tide?", "At noon."]);
    assert_eq!(branches(&fork), [[2, 5, 5]]);
}

#[test]
fn it_names_only_messages_that_the_transcripts_have() {
    for (steps, expected) in [
        ("q a pop 1", &[][..]),
        ("q a pop a 2", &[[1, 4, 4]]),
        ("q a q pop pop a 1", &[[1, 6, 6]]),
        ("q a q a pop pop a 4", &[[2, 7, 7]]),
        ("q a compact q a 3 q", &[[2, 4, 5]]),
        ("q a reset q a 3 q", &[[0, 4, 5]]),
        ("q a q a reset 2", &[]),
        ("q a q a compact 2", &[[2, 3, 5]]),
        ("q a 1 a 2 reset q 4", &[[1, 2, 2], [0, 7, 7]]),
    ] {
        let it = Fixture::new();
        let session = open(&it, "s");
        for step in steps.split(' ') {
            match step {
                "q" => drop(session.append(&[user(&"Why? ".repeat(50))]).unwrap()),
                "a" => drop(session.append(&[reply("Because.")]).unwrap()),
                "pop" => drop(session.pop().unwrap()),
                "reset" => drop(session.reset(None).unwrap()),
                "compact" => drop(session.cut(&Cut::new("Asked.", Revision(2))).unwrap()),
                to => drop(session.rewind(Revision(to.parse().unwrap())).unwrap()),
            }
        }
        assert_eq!(branches(&session), expected, "{steps}");
    }
}
