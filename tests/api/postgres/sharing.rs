//! What one process promises holds among several.

use std::time::Duration;

use turnstore::housekeeping::Housekeeper;
use turnstore::{
    AsyncStore, Compact, Cut, Describe, EndedBy, ErrorCode, FlushOutcome, List, Options, Order,
    Prune, Reader, Recall, Sequence, SessionKey,
};

use super::*;

fn prune(store: &Store, key: &str) -> Result<usize> {
    let which = Prune::default().sessions(vec![SessionKey::new(key).unwrap()]);
    store.prune(&which).map(|pruned| pruned.len())
}

fn winners<T>(results: &[Result<T>], refusals: &[ErrorCode]) -> usize {
    let mut errors = results.iter().filter_map(|it| it.as_ref().err());
    assert_eq!(errors.find(|it| !refusals.contains(&it.code())).map(ToString::to_string), None);
    results.iter().flatten().count()
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn processes_that_start_together_make_the_tables_once() {
    let schema = Schema::new();
    assert_eq!(code(Reader::open(&schema.url)), ErrorCode::NoStore);
    assert_eq!(
        code(Store::open_with(&schema.url, Options::default().create(false))),
        ErrorCode::NoStore
    );
    std::thread::scope(|scope| {
        (0..6).for_each(|_| drop(scope.spawn(|| say(&open::<1>(&schema)[0], "s", "Hello"))));
    });
    assert_eq!(schema.sql("select name from migrations"), ["0001_tables"]);
    assert_eq!(heard(&open::<1>(&schema)[0], "s").len(), 6);
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn of_the_same_request_through_four_processes_one_counts() {
    let schema = Schema::new();
    let stores = open::<4>(&schema);
    for round in 0..10 {
        let session = |store: &Store| store.session(round.to_string()).unwrap();
        let keyed = at_once(&stores, |_, it| session(it).keyed("k").append(&[user("Once")]));
        assert!(keyed.iter().all(|it| it.as_ref().unwrap().revision == Revision(1)));
        let guarded =
            at_once(&stores, |_, it| session(it).expecting(Revision(1)).append(&[reply("A")]));
        assert_eq!(winners(&guarded, &[ErrorCode::RevisionConflict]), 1);

        let flushes = at_once(&stores, |_, it| {
            let flush = begin(&session(it))?;
            session(it).end_flush(flush, FlushOutcome::Completed, None)
        });
        assert_eq!(winners(&flushes, &[ErrorCode::FlushOpen, ErrorCode::AlreadyFlushed]), 1);
        let which = Prune::default().sessions(vec![session(&stores[0]).key().clone()]);
        let pruned =
            at_once(&stores, |_, it| it.prune(&which.clone().key(round.to_string())).unwrap());
        assert!(pruned.iter().all(|it| it.len() == 1 && *it == pruned[0]));
    }
    assert_sound(&schema.url);
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn a_session_that_all_fight_over_loses_nothing_and_can_be_erased_from() {
    let schema = Schema::new();
    let stores = open::<5>(&schema);
    say(&stores[0], "s", "secret");
    at_once(&stores, |index, store| match index {
        0 => drop(store.session("s").unwrap().erase(&[Revision(1)], "asked").unwrap()),
        _ => (0..40).for_each(|count| _ = say(store, "s", &format!("{index} {count:02}"))),
    });
    let heard = heard(&stores[1], "s");
    assert!(heard.len() == 161 && !heard[0].contains("secret"));
    assert!(
        ["1", "2", "3", "4"]
            .iter()
            .all(|by| heard.iter().filter(|it| it.starts_with(by)).is_sorted())
    );
    // A conflict uses up no number.
    assert_eq!(schema.sql("select max(sequence) - count(*) from events"), ["0"]);
    assert_sound(&schema.url);
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn no_fork_slips_past_a_removal_and_no_two_parents_close_a_circle() {
    let schema = Schema::new();
    let stores = open::<2>(&schema);
    for round in 0..12 {
        let [a, b, c, d] = ["a", "b", "c", "d"].map(|it| format!("{it}{round}"));
        say(&stores[0], &a, &"secret ".repeat(50));
        at_once(&stores, |index, store| match index {
            0 => drop(store.session(&a).unwrap().erase(&[Revision(1)], "asked").unwrap()),
            _ => drop(store.session(&a).unwrap().fork(&b, None).unwrap()),
        });
        let fork = stores[1].session(&b).unwrap();
        assert_eq!(fork.row().unwrap().projected_tokens, tokens(&fork.context().unwrap()));
        assert!(!heard(&stores[1], &b).concat().contains("secret"));

        stores[0].session(&a).unwrap().fork(&d, None).unwrap();
        at_once(&stores, |index, store| match index {
            0 => drop(store.session(&a).unwrap().erase(&[Revision(1)], "again").unwrap()),
            _ => _ = prune(store, &d).unwrap(),
        });

        say(&stores[0], &c, "Hello");
        let raced = at_once(&stores, |index, store| match index {
            0 => prune(store, &c).map(drop),
            _ => store.session(&c)?.fork(&d, None).map(drop),
        });
        assert_eq!(winners(&raced, &[ErrorCode::HasForks, ErrorCode::NoSuchSession]), 1);

        let adopted = at_once(&stores, |index, store| {
            store.session([&a, &b][index])?.describe(&Describe::default().parent([&b, &a][index]))
        });
        assert_eq!(winners(&adopted, &[ErrorCode::BadRequest]), 1);
    }
    assert_sound(&schema.url);
}

#[tokio::test]
#[ignore = "needs TURNSTORE_POSTGRES"]
async fn a_message_through_another_process_interrupts_a_flush() {
    let (schema, model) = (Schema::new(), Scripted::new("stalling", None, |_| None));
    // The blocking handles work, and are dropped, on a runtime's own thread.
    let [here, there] = open(&schema);
    here.session("s").unwrap().append(&[user(&filler(21_000)), reply("Noted.")]).unwrap();
    let session = AsyncStore::from(here).session("s").unwrap();
    let (housekeeper, check) = (Housekeeper::default().model(model.clone()), Check::new(32_768));
    let interruption = async {
        model.called.notified().await;
        say(&there, "s", "Wait!");
    };
    let flushing = housekeeper.after_reply(&session, &check);
    let both = tokio::time::timeout(Duration::from_secs(60), async {
        tokio::join!(flushing, interruption)
    });
    assert_eq!(both.await.unwrap().0.unwrap().unwrap().flush.ended_by, Some(EndedBy::UserMessage));
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn no_cache_serves_what_another_process_has_removed_and_notes_need_no_disk() {
    let schema = Schema::new();
    let [here, there] = open(&schema);
    let session = here.session("s").unwrap();
    session.describe(&Describe::default().owner("o").title("walrus title")).unwrap();
    say(&here, "s", "walrus message");
    let flush = begin(&session).unwrap();
    for _ in ["first", "again"] {
        session.remember(flush, "k", "walrus note").unwrap();
    }
    session.end_flush(flush, FlushOutcome::Completed, None).unwrap();
    session.fork("fork", None).unwrap();
    let shown = |store: &Store| {
        let (fork, rows) = (store.session("fork").unwrap(), store.reader().sessions());
        let views = [
            format!("{:?}", fork.context()),
            format!("{:?}", fork.recall(&Recall::query("walrus")).map(|it| it.hits)),
            format!("{:?}", fork.memory(1000)),
            format!("{rows:?}"),
        ];
        views.map(|it| it.contains("walrus"))
    };
    assert_eq!([shown(&here), shown(&there)], [[true; 4]; 2]);
    let erased = session.erase(&[1, 2, flush.0 + 1].map(Revision), "asked").unwrap();
    assert_eq!((erased.copies.memory_files, shown(&there)), (vec![], [false; 4]));
    assert_eq!(
        schema.sql("select sum(length(body)) from events where sequence in (1, 2, 4)"),
        ["0"]
    );

    here.prune(&Prune::default().owner("o")).unwrap();
    assert_eq!(code(there.session("fork").unwrap().context()), ErrorCode::NoSuchSession);
    assert_eq!(schema.sql("select count(*) from events where session > 0"), ["0"]);
    assert_sound(&schema.url);
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn processes_that_are_given_a_workspace_keep_its_files() {
    let (schema, folder) = (Schema::new(), tempfile::tempdir().unwrap());
    let options = Options::default().workspace(folder.path());
    let stores = [(); 3].map(|()| Store::open_with(&schema.url, options.clone()).unwrap());
    let saved = at_once(&stores, |index, store| {
        say(store, &index.to_string(), "Hello");
        let session = store.session(index.to_string()).unwrap();
        session.remember(begin(&session).unwrap(), "k", &format!("note {index}")).unwrap()
    });
    let file = || std::fs::read_to_string(folder.path().join(&saved[0])).unwrap();
    assert_eq!(["note 0", "note 1", "note 2"].map(|it| file().matches(it).count()), [1; 3]);
    assert_eq!(schema.sql("select count(*) from events"), ["12"]);
    stores[1].session("0").unwrap().erase(&[Revision(3)], "asked").unwrap();
    assert!(!file().contains("note 0") && file().contains("note 1"));
    let [without] = open(&schema);
    let unreached = without.session("1").unwrap().erase(&[Revision(3)], "asked").unwrap().copies;
    assert!(file().contains("note 1") && unreached.memory_files[0].path == saved[0]);
    assert_sound(&schema.url);
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn an_open_transaction_holds_up_its_session_and_the_followers_but_no_other_writer() {
    let schema = Schema::new();
    let [store, follower] = open(&schema);
    say(&store, "held", "one");
    let mut events = follower.reader().events(Sequence(2));
    let mut stalled = schema.connect();
    let claim = "begin; select claim(array[key], array[chain], null, '{1}', null) from sessions;
        set local idle_in_transaction_session_timeout = 0";
    stalled.batch_execute(claim).unwrap();
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| say(&store, "held", "last"));
        (0..20).for_each(|count| _ = say(&store, "free", &count.to_string()));
        // Number 2 may yet be committed.
        assert!(!events.wait(Duration::from_millis(200)).unwrap() && !waiting.is_finished());
        assert_eq!(follower.session("free").unwrap().events(Revision(1)).count(), 20);
        stalled.batch_execute("rollback").unwrap();
    });
    assert!(events.wait(Duration::from_secs(60)).unwrap());
    assert!(events.map(|it| it.unwrap().sequence.0).eq(3..=23));
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn a_clock_that_is_set_back_is_on_record() {
    let schema = Schema::new();
    let [store] = open(&schema);
    let next_year = chrono::Utc::now() + chrono::Duration::days(365);
    say(
        &Store::open_with(&schema.url, Options::default().clock(move || next_year)).unwrap(),
        "s",
        "A",
    );
    say(&store, "s", "B");
    let events: Vec<_> = store.reader().events(Sequence(1)).map(Result::unwrap).collect();
    let seen = events.iter().map(|it| (it.kind, it.time < next_year - chrono::Duration::days(1)));
    assert!(seen.eq([("message", false), ("clock_set_back", true), ("message", true)]));
    assert_sound(&schema.url);
}

#[test]
#[ignore = "needs TURNSTORE_POSTGRES"]
fn lists_and_long_sessions_read_as_in_a_folder() {
    let schema = Schema::new();
    let both = [Fixture::new(), Fixture::at(&schema.url, Options::default())];
    let [folder, database] = both.map(|it| {
        let keys = ["é", "a\0b", "a'; --", "B", "a", "a\u{10ffff}", "turnstore.", "b"];
        for (index, key) in keys.into_iter().enumerate() {
            it.wait([0, 25, 70][index % 3]);
            let labels = [("odd".to_owned(), (index % 2).to_string())];
            let about = Describe::default().owner(["o", "p"][index / 6]).labels(labels).title(key);
            let about = if index > 3 { about.parent("é") } else { about };
            it.store.session(key).unwrap().describe(&about).unwrap();
            say(&it.store, key, "Hello");
        }
        let mut seen = Vec::new();
        let all = List::default().limit(2);
        let odd = all.clone().labels([("odd".to_owned(), "1".to_owned())]);
        for list in
            [all.clone().owner("o"), all.clone().prefix("a"), all.clone().parent("é"), odd, all]
        {
            for order in [Order::Key, Order::Recent] {
                let mut next = Some(list.clone().order(order));
                while let Some(list) = next.take() {
                    let page = it.store.reader().list(&list).unwrap();
                    seen.push(format!("{page:?}"));
                    next = page.next.map(|after| list.after(after));
                }
            }
        }
        let session = it.session();
        let text =
            |count: usize| format!("{count} {:x?}", Vec::from_iter(0..count % 97 / 96 * 30_000));
        session.append(&Vec::from_iter((0..600).map(|count| user(&text(count))))).unwrap();
        session.cut(&Cut::new("Numbers.", Revision(590))).unwrap();
        session.append(&[reply("Done.")]).unwrap();
        session.compact(&Check::new(8192), Compact::Manual).ok();
        let cold = Reader::open(it.path()).unwrap().session("s").unwrap();
        seen.push(format!(
            "{:?}",
            (cold.at(Revision(300)).row(), cold.context(), cold.compactions())
        ));
        seen.extend(texts(cold.transcript()));
        seen.extend(it.store.reader().events(Sequence(1)).filter_map(|it| it.unwrap().message));
        seen
    });
    assert!(folder.len() > 1200 && folder == database);
}
