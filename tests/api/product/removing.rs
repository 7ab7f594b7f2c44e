//! Erasing and pruning among forks, and deleting a user.

use std::time::Duration;

use turnstore::audit::verify;
use turnstore::{Check, Compact, Describe, ErrorCode, List, Prune, Revision, Session, SessionKey};

use super::{chat, fork, listed, open};
use crate::audit::{SECRET, flush, log_holds, summarise};
use crate::support::*;

fn pruned(it: &Fixture, which: &Prune) -> turnstore::Result<String> {
    let gone = it.store.prune(which)?;
    Ok(Vec::from_iter(gone.iter().map(|it| it.session.as_str())).join(" "))
}

fn named(keys: &[&str]) -> Prune {
    Prune::default().sessions(keys.iter().map(|key| SessionKey::new(key).unwrap()).collect())
}

fn assert_sound(it: &Fixture) {
    assert_eq!(verify(it.path(), None, |_| {}).unwrap().problems, []);
}

#[test]
fn an_erasure_reaches_every_session_that_has_the_message_from_any_of_them() {
    for asked_in in ["s", "child", "grandchild", "sibling"] {
        let it = Fixture::new();
        let source = it.session();
        source.append(&[user("Hello"), user(SECRET)]).unwrap();
        let (child, early) = (fork(&it, &source, "child", None), fork(&it, &source, "e", Some(1)));
        let grandchild = fork(&it, &child, "grandchild", None);
        let all = [fork(&it, &source, "sibling", None), source, child, grandchild];
        let context = |it: &Session| texts(it.context());
        assert!(all.iter().all(|it| context(it) == ["Hello", SECRET]));

        let erase = || open(&it, asked_in).keyed("k").erase(&[Revision(2)], "asked").unwrap();
        let erased = erase();
        assert_eq!((erased.elsewhere.len(), erase()), (3, erased));
        for session in &all {
            assert_eq!(context(session), ["Hello", "[erased]"]);
            assert_eq!(texts(session.at(Revision(2)).transcript())[1], "[erased]");
            let tokens = tokens(&session.context().unwrap());
            assert_eq!(session.row().unwrap().projected_tokens, tokens);
        }
        assert_eq!(early.row().unwrap().revision, Revision(2));
        assert_eq!(context(&fork(&it, &all[1], "later", Some(2))), ["Hello", "[erased]"]);
        assert!(!log_holds(it.path(), SECRET));
        assert_sound(&it);
    }
}

#[test]
fn it_takes_the_trimmed_copy_of_a_fork_and_names_its_summary() {
    let it = Fixture::new();
    let source = it.session();
    let long = format!("{SECRET}\n{}", format!("{}\n", filler(20)).repeat(400));
    source.append(&[user("Read it"), call(&["0"], "read", "a"), result("0", &long)]).unwrap();
    for id in ["1", "2", "3", "4"] {
        source.append(&[call(&[id], "read", "b"), result(id, "fine")]).unwrap();
    }
    let fork = fork(&it, &source, "fork", None);
    let plan = fork.plan_compaction(&Check::new(8192), Compact::Manual).unwrap();
    assert_eq!(fork.commit_compaction(&plan, &[""; 0], "test").unwrap().trimmed, [Revision(3)]);
    let summary = summarise(&fork, "A file was read.");

    let erased = source.erase(&[Revision(3)], "asked").unwrap();
    assert_eq!(erased.elsewhere[0].copies.summaries, [summary]);
    assert!(!log_holds(it.path(), SECRET));
    assert_sound(&it);
}

#[test]
fn a_fork_cannot_erase_what_is_private_to_its_source_and_is_not_told_its_reasons() {
    let it = Fixture::new();
    let source = chat(&it, "s", "one");
    flush(&source, "A note");
    let fork = fork(&it, &source, "fork", None);
    for private in [1, 5] {
        let error = fork.erase(&[Revision(private)], "asked").unwrap_err();
        assert!(error.to_string().ends_with(r#"erase it in "s""#), "{error}");
        assert_eq!(source.erase(&[Revision(private)], "asked").unwrap().elsewhere, []);
    }
    source.erase(&[Revision(2)], SECRET).unwrap();
    let events = Vec::from_iter(fork.events(Revision(1)).private(true).map(Result::unwrap));
    assert!(events.len() == 2 && !format!("{events:?}").contains(SECRET));
}

#[test]
fn a_source_goes_only_with_its_forks() {
    let mut it = Fixture::new();
    let source = chat(&it, "s", "one");
    let child = fork(&it, &source, "child", None);
    fork(&it, &child, "grandchild", None);
    fork(&it, &source, "empty", Some(0));
    for (keys, needed_by) in
        [(&["s"][..], r#""child" is"#), (&["s", "child"], r#""grandchild" is"#)]
    {
        let error = pruned(&it, &named(keys)).unwrap_err();
        assert_eq!(error.code(), ErrorCode::HasForks);
        assert!(error.to_string().contains(needed_by), "{error}");
        assert_eq!(code(it.store.reader().prunable(&named(keys))), ErrorCode::HasForks);
    }
    assert_eq!(pruned(&it, &named(&["grandchild"])).unwrap(), "grandchild");
    it.restart();
    assert_eq!(texts(open(&it, "child").context()).len(), 2);
    assert_eq!(pruned(&it, &named(&["s", "child"])).unwrap(), "child s");
    chat(&it, "s", "two");
    assert_eq!(texts(open(&it, "empty").context()), [""; 0]);
    assert_sound(&it);
}

#[test]
fn a_session_is_old_only_if_its_forks_are() {
    let it = Fixture::new();
    let source = chat(&it, "s", "one");
    let child = fork(&it, &source, "child", None);
    fork(&it, &source, "sibling", None);
    it.wait(100);
    fork(&it, &child, "grandchild", None);
    let old = Prune::default().older_than(Duration::from_secs(50));
    assert_eq!(pruned(&it, &old).unwrap(), "sibling");
    it.wait(100);
    assert_eq!(pruned(&it, &old).unwrap(), "child grandchild s");
}

#[test]
fn an_owner_goes_whole_and_alone() {
    let it = Fixture::new();
    let (source, other) = (chat(&it, "s", SECRET), chat(&it, "other", "two"));
    source.append(&[user(SECRET)]).unwrap();
    let given = fork(&it, &source, "given", None);
    fork(&it, &source, "kept", None);
    fork(&it, &other, "taken", None).describe(&Describe::default().owner(SECRET)).unwrap();
    given.describe(&Describe::default().owner("two")).unwrap();

    let user = Prune::default().owner(SECRET);
    assert!(pruned(&it, &user).unwrap_err().to_string().contains(r#""given" is a fork of "s""#));
    assert_eq!(pruned(&it, &named(&["given", "kept"]).owner("two")).unwrap(), "given");
    assert_eq!(pruned(&it, &user).unwrap(), "kept s taken");
    assert_eq!(pruned(&it, &user).unwrap(), "");
    assert_eq!(listed(&it.store.reader(), &List::default()), "other");
    assert_eq!(crate::audit::files_holding(it.path(), SECRET), [""; 0]);
    assert!(!log_holds(it.path(), SECRET));
    assert_sound(&it);
}

#[test]
fn a_fork_that_races_a_prune_or_an_erasure_is_whole_or_refused() {
    let it = Fixture::new();
    for round in 0..20 {
        let (key, to) = (format!("s{round}"), format!("fork{round}"));
        let source = chat(&it, &key, "one");
        let (forked, removed) = std::thread::scope(|scope| {
            let forking = scope.spawn(|| source.fork(&to, None).map(drop));
            let removed = match round % 2 {
                0 => pruned(&it, &named(&[&key])).map(drop),
                _ => source.erase(&[Revision(2)], "asked").map(drop),
            };
            (forking.join().unwrap(), removed)
        });
        let fork = open(&it, &to);
        match (forked.map_err(|it| it.code()), removed.map_err(|it| it.code())) {
            (Err(ErrorCode::NoSuchSession), Ok(())) => assert!(fork.row().is_err()),
            (Ok(()), Ok(()) | Err(ErrorCode::HasForks)) => {
                assert_eq!(jsons(fork.context()), jsons(source.context()));
                let tokens = |it: &Session| it.row().unwrap().projected_tokens;
                assert_eq!(tokens(&fork), tokens(&source));
            }
            other => panic!("{other:?}"),
        }
    }
    assert_sound(&it);
}

#[test]
fn a_key_that_is_used_again_does_not_adopt_the_sub_agents_of_the_pruned_session() {
    let it = Fixture::new();
    let under = |parent: &str| Describe::default().parent(parent);
    let sub_agents = || listed(&it.store.reader(), &List::default().parent("p"));
    chat(&it, "p", "one");
    chat(&it, "old", "one").describe(&under("p")).unwrap();
    pruned(&it, &named(&["p"])).unwrap();
    assert_eq!(sub_agents(), "old");

    chat(&it, "p", "two");
    chat(&it, "new", "two").describe(&under("p")).unwrap();
    assert_eq!(sub_agents(), "new");
    open(&it, "p").describe(&under("old")).unwrap();
    assert_eq!(open(&it, "old").describe(&under("new")).unwrap_err().code(), ErrorCode::BadRequest);
}
