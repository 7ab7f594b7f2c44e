//! A folder of exports, kept current.

use std::collections::HashSet;

use turnstore::interop::Mirror;
use turnstore::{Append, Dialect, Prune, Reader, Revision};

use super::*;

#[test]
fn any_key_gets_a_safe_folder_of_its_own_and_comes_back_from_it() {
    let bench = Bench::new();
    let long = ["é".repeat(256), "a".repeat(512)];
    let keys = [
        "s", "chat-1", "Chat-1", "../up", "/", ".", "..", "a:b", "a/b", "-rf", "\0\n", &long[0],
        &long[1],
    ];
    keys.iter().for_each(|key| drop(bench.session(key).append(&[user(key)]).unwrap()));
    let out = bench.sources.path();
    Mirror::new(&bench.fixture.store.reader(), out).update().unwrap();

    let name = |file: PathBuf| {
        file.parent().unwrap().strip_prefix(out).unwrap().to_str().unwrap().to_lowercase()
    };
    let names: HashSet<_> = files(out).into_iter().map(name).collect();
    assert_eq!(names.len(), keys.len());
    assert!(names.contains("s") && names.contains("chat-1"));
    let is_safe = |c: char| c.is_ascii_alphanumeric() || c == '-';
    assert!(names.iter().all(|name| name.len() <= 255 && name.chars().all(is_safe)), "{names:?}");

    let other = Bench::new();
    other.import(out, None);
    keys.iter().for_each(|key| assert_eq!(other.context(key), [*key]));
}

#[test]
fn an_update_follows_appends_erasures_and_prunes() {
    let bench = Bench::new();
    let (session, file) = (bench.session("s"), bench.sources.path().join("s/transcript.jsonl"));
    session.append(&[user("secret")]).unwrap();
    bench.session("quiet").append(&[user("a")]).unwrap();
    let mut mirror =
        Mirror::new(&Reader::open(bench.fixture.path()).unwrap(), bench.sources.path());
    assert_eq!(mirror.update().unwrap().len(), 2);
    assert!(mirror.update().unwrap().is_empty());

    let mut follow = || {
        assert_eq!(mirror.update().unwrap().len(), 1);
        assert_eq!(
            std::fs::read_to_string(&file).ok(),
            session.row().ok().map(|_| exported(&session))
        );
    };
    for text in ["one", "response"] {
        let item = json!({"role": "assistant", "content": text}).to_string();
        session.append_with(&[item], &Append::default().dialect(Dialect::OpenaiResponses)).unwrap();
        follow();
    }
    session.rewind(Revision(1)).unwrap();
    follow();
    session.erase(&[Revision(1)], "asked to").unwrap();
    follow();
    assert!(!std::fs::read_to_string(&file).unwrap().contains("secret"));
    bench.fixture.store.prune(&Prune::default().sessions(vec![session.key().clone()])).unwrap();
    follow();
}
