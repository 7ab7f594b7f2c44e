use std::collections::HashSet;

use serde_json::json;
use turnstore::audit::{Anchor, Report, anchor, report, verify};
use turnstore::{
    Append, Cut, Describe, Dialect, Erase, ErrorCode, FlushOutcome, Revision, SessionView,
};

use super::{SECRET, begin, flush, summarise, trim};
use crate::support::{Fixture, call, code, filler, reply, result, user};

/// Also checks that ids are unique, and that every link leads to one.
fn page(session: &SessionView, private: bool) -> String {
    let page = report(session, &Report::default().private(private)).unwrap();
    let values = |start| page.split(start).skip(1).map(|rest| rest.split('"').next().unwrap());
    let mut ids = HashSet::new();
    values(" id=\"").for_each(|id| assert!(ids.insert(format!("#{id}")), "{id} twice"));
    values(" href=\"").for_each(|link| assert!(ids.contains(link), "{link} leads nowhere"));
    assert!(!page.contains("NaN"));
    page
}

fn block(page: &str, revision: u64) -> &str {
    let (_, rest) = page.split_once(&format!(" id=\"r{revision}\"")).unwrap();
    rest.split_once("</article>").unwrap().0
}

#[test]
fn markup_stays_text_wherever_it_is_stored() {
    let markup = |place: &str| format!("\"'></title></style><script>{place}</script><img src=x>");
    let fixture = Fixture::with(&format!(
        "memoryFlush: {{model: {}}}",
        json!(format!("p/{}", markup("model").replace(' ', "/")))
    ));
    let session = fixture.store.session(markup("key")).unwrap();
    let messages = [
        user(&markup("message")),
        call(&["1"], &markup("tool"), &markup("argument")),
        result("1", &markup("result").repeat(50)),
        json!({"role": markup("role"), "content": "x"}).to_string(),
    ];
    session.append(&messages).unwrap();
    let failed = begin(&session);
    session.end_flush(failed, FlushOutcome::Failed, Some(&markup("error"))).unwrap();
    flush(&session, &markup("note"));
    let summary = summarise(&session, &markup("summary"));
    session.erase(&[Revision(summary.0 - 1)], &markup("reason")).unwrap();

    let page = page(&session, true);
    for place in "key model message tool argument result role error note summary reason".split(' ')
    {
        assert!(page.contains(&format!("&#60;script&#62;{place}&#60;")), "{place}");
    }
    assert!(!page.contains("<script") && !page.contains("<img") && !page.contains("\"'>"));
    assert_eq!((page.matches("</title></").count(), page.matches("</style>").count()), (3, 1));
    assert!(page.contains("content=\"default-src 'none';"));
}

#[test]
fn characters_that_would_hide_or_reorder_text_are_shown() {
    let fixture = Fixture::new();
    fixture.session().append(&[user("a\0b\u{1b}c\u{202e}d\r\ne")]).unwrap();
    assert!(block(&page(&fixture.session(), false), 1).contains("a␀b␛c\\u{202e}d\ne"));
}

#[test]
fn the_content_of_a_flush_is_there_only_when_asked_for_and_then_apart() {
    let fixture = Fixture::new();
    let session = fixture.session();
    session.append(&[user("Hello")]).unwrap();
    let failed = begin(&session);
    session
        .append_with(&[user("Save"), reply("Saving")], &Append::default().flush(failed))
        .unwrap();
    session.cut(&Cut::new(SECRET, Revision(4)).flush(failed)).unwrap();
    session.end_flush(failed, FlushOutcome::Failed, Some(SECRET)).unwrap();
    flush(&session, SECRET);
    session.erase(&[Revision(3)], "asked").unwrap();

    let public = page(&session, false);
    assert!(!public.contains(SECRET) && !public.contains("NO_REPLY") && !public.contains("<aside"));
    assert!(block(&public, 2).contains("failed") && block(&public, 7).contains("completed"));

    let private = page(&session, true);
    let asides = private.split("<aside").skip(1).map(|it| it.split_once("</aside>").unwrap());
    let (inside, outside): (String, String) = asides.unzip();
    assert!(inside.matches(SECRET).count() >= 4 && inside.contains("NO_REPLY"));
    assert!(!outside.contains(SECRET));
}

#[test]
fn each_message_says_what_became_of_it() {
    let fixture = Fixture::new();
    let session = fixture.session();
    session.append(&[user(SECRET), reply("NO_REPLY"), user("kept"), reply("undone")]).unwrap();
    session.rewind(Revision(1)).unwrap();
    // Going back to before a rewind brings back what it left out.
    session.rewind(Revision(3)).unwrap();
    session.append(&[reply("withdrawn")]).unwrap();
    session.pop().unwrap();
    session.erase(&[Revision(1)], "it was a key").unwrap();
    session.reset(None).unwrap();
    session.append(&[user("afresh")]).unwrap();

    let page = page(&session, false);
    let marks = |revision| {
        let has = |mark: &&str| block(&page, revision).contains(&format!(">{mark}<"));
        ["erased", "silent", "rewound", "popped"].into_iter().filter(has).collect::<String>()
    };
    assert_eq!([1, 2, 3, 4, 7, 11].map(marks), ["erased", "silent", "", "rewound", "popped", ""]);
    assert!(block(&page, 9).contains("it was a key") && !page.contains(SECRET));
    assert!(page.split_once("id=\"c1\"").unwrap().1.contains("afresh"));
}

#[test]
fn a_compaction_shows_what_the_model_had_before_and_after() {
    let fixture = Fixture::new();
    let session = fixture.session();
    let trimmed = trim(&session, SECRET);
    let summary = summarise(&session, "They read a file.");

    let page = page(&session, false);
    assert!(block(&page, 3).contains("<details") && !block(&page, 5).contains("<details"));
    let (before, after) = block(&page, trimmed.revision.0).split_once("<h4>After").unwrap();
    let thousands = format!("{},{:03}", trimmed.tokens_before / 1000, trimmed.tokens_before % 1000);
    assert!(before.contains(&format!("<small>{thousands} tokens")), "{before}");
    assert!(before.contains("11 messages, #1–11") && !before.contains("1 trimmed"));
    assert!(
        after.contains(&format!(
            "<small>{} tokens",
            trimmed.tokens_after + trimmed.extra_tokens_after
        ))
    );
    assert!(after.contains("1 trimmed") && after.contains(SECRET), "{after}");
    let (before, after) = block(&page, summary.0).split_once("<h4>After").unwrap();
    assert!(before.contains("13 messages, #1–14"));
    assert!(after.contains("Summary of #1–11") && after.contains("They read a file."));
    assert!(page.contains("Compact at 6,144") && page.contains("Window 8,192"));
}

#[test]
fn an_earlier_report_knows_nothing_of_later_events() {
    let fixture = Fixture::new();
    let session = fixture.session();
    assert_eq!(code(report(&session, &Report::default())), ErrorCode::NoSuchSession);
    session.append(&[user("first"), reply("second")]).unwrap();
    session.pop().unwrap();

    assert!(page(&session.at(Revision(0)), true).contains("There are no messages"));
    let early = page(&session.at(Revision(1)), true);
    assert!(early.contains("revision 1 of 3") && early.contains("No window is on record"));
    assert!(!early.contains(">second<"));
    assert!(!page(&session.at(Revision(2)), true).contains("popped"));
}

#[test]
fn results_and_the_words_beside_them_are_each_shown_once_under_their_tool() {
    let fixture = Fixture::new();
    let messages = [
        json!({"role": "assistant", "content":
            [{"type": "tool_use", "id": "1", "name": "weather", "input": {"city": "Oslo"}}]}),
        json!({"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "1", "content": "Sleet"},
            {"type": "text", "text": "And tomorrow?"}]}),
    ];
    let how = Append::default().dialect(Dialect::Anthropic);
    fixture.session().append_with(&messages.map(|it| it.to_string()), &how).unwrap();

    let page = page(&fixture.session(), false);
    assert!(block(&page, 1).contains("city: Oslo"));
    for text in ["weather", "Sleet", "And tomorrow?"] {
        assert_eq!(block(&page, 2).matches(text).count(), 1, "{text}");
    }
}

#[test]
fn the_page_grows_with_the_history_even_when_every_compaction_keeps_nearly_all() {
    let fixture = Fixture::new();
    let session = fixture.session();
    let mut sizes = Vec::new();
    for round in 0..40 {
        session.append(&vec![[user(&filler(20)), reply(&filler(20))]; 5].concat()).unwrap();
        session.cut(&Cut::new("So far", Revision(round + 2))).ok();
        if round % 20 == 19 {
            sizes.push(page(&session, false).len());
        }
    }
    assert!(session.row().unwrap().compactions > 30);
    assert!(sizes[1] < sizes[0] * 21 / 10, "{sizes:?}");
}

fn top(page: &str) -> &str {
    page.split_once("class=\"trust\"").unwrap().1.split_once("</dl>").unwrap().0
}

#[test]
fn invisible_characters_are_shown_but_emoji_and_joined_scripts_are_left_alone() {
    let tags: String = "obey".chars().filter_map(|c| char::from_u32(0xe0000 + c as u32)).collect();
    let (fixture, intact) = (Fixture::new(), "👩\u{200d}💻 ❤\u{fe0f}\u{200d}🔥 می\u{200c}روم");
    let text =
        format!("a{tags}b pa\u{200b}ss\u{200d}\u{ad}\u{3164} 😀\u{fe0f}\u{fe0f}\u{e0100} {intact}");
    fixture.session().append(&[user(&text), reply("Yes")]).unwrap();
    fixture.session().describe(&Describe::default().title(&*tags)).unwrap();
    let page = page(&fixture.session(), false);
    let shown =
        r"a⟦hidden in Unicode tags from \u{e006f}: obey⟧b pa\u{200b}ss\u{200d}\u{ad}\u{3164}";
    assert!(
        block(&page, 1).contains(shown)
            && block(&page, 1).contains(&format!("\u{fe0f}\\u{{fe0f}}\\u{{e0100}} {intact}"))
    );
    assert!(!page.contains(|c| c > '\u{e0000}' || c == '\u{200b}'));
}

#[test]
fn the_top_says_what_was_verified_and_against_which_anchor() {
    let (fixture, other) = (Fixture::new(), Fixture::new());
    for it in [&fixture, &other] {
        it.session().append(&[user("Hello")]).unwrap();
    }
    let [own, foreign] = [&fixture, &other].map(|it| anchor(it.path(), |_| {}).unwrap());
    fixture.session().append(&[reply("Hi")]).unwrap();
    fixture.store.session("later").unwrap().append(&[user("Hello")]).unwrap();
    let checked = |key, anchor: Option<&Anchor>| {
        let what = Report::default().verified(verify(fixture.path(), anchor, |_| {}).unwrap());
        let what =
            anchor.into_iter().fold(what, |what, it| what.anchor("monday.jsonl", it.clone()));
        report(&fixture.store.session(key).unwrap(), &what).unwrap()
    };
    for (page, expected) in [
        (page(&fixture.session(), false), [">not verified<", "No anchor was checked"]),
        (checked("s", None), [">verified<", "No anchor was checked"]),
        (
            checked("s", Some(&own)),
            [
                "monday.jsonl: up to #1, this session is what it was",
                "Later events are not anchored",
            ],
        ),
        (checked("later", Some(&own)), [">verified<", ">not covered<"]),
        (checked("s", Some(&foreign)), [">verification failed<", ">does not hold<"]),
    ] {
        assert!(
            expected.iter().all(|it| top(&page).contains(it)),
            "{expected:?} in {}",
            top(&page)
        );
    }
}

#[test]
fn an_erased_message_says_why_and_when_at_any_revision_and_its_copies_are_named() {
    let fixture = Fixture::new();
    let session = fixture.session();
    session.append(&[user(SECRET)]).unwrap();
    let summary = summarise(&session, SECRET);
    fixture.set_time("2031-05-06T07:08:09Z");
    session.erase(&[Revision(1)], "Asked for").unwrap();
    for view in [session.at(Revision(1)), session.at(Revision(5))] {
        let page = page(&view, false);
        assert!(
            block(&page, 1).contains("Erased on 2031-05-06 07:08:09 UTC")
                && block(&page, 1).contains("Reason: Asked for")
        );
        assert!(top(&page).contains("1 erasure") && top(&page).contains("Copies may remain"));
    }
    assert!(block(&page(&session, false), summary.0).contains("may repeat erased content"));
    session.erase_with(&Erase::text(SECRET), "Again").unwrap();
    let page = page(&session, false);
    assert!(
        top(&page).contains("2 erasures")
            && !page.contains("Copies may remain")
            && !page.contains(SECRET)
    );
}

#[test]
fn compactions_are_numbered_and_files_usage_and_relatives_are_listed() {
    let fixture = Fixture::new();
    let session = fixture.session();
    let failed = json!({"role": "toolResult", "toolCallId": "2", "content": "No", "isError": true});
    let billed = json!({"role": "assistant", "content": "Done", "model": "m1", "usage": {"input": 1200, "output": 34}});
    let messages = [
        user("Fix it"),
        call(&["1"], "edit", "a.rs"),
        result("1", "ok"),
        call(&["2"], "write", "a.rs"),
        failed.to_string(),
        billed.to_string(),
    ];
    session.append(&messages).unwrap();
    let [first, second] = ["One", "Two"].map(|it| summarise(&session, it).0);
    flush(&session, "A note");
    session.fork("copy", None).unwrap();
    fixture.store.session("helper").unwrap().describe(&Describe::default().parent("s")).unwrap();

    let page = page(&session, false);
    let section = |id| {
        page.split_once(&format!("id=\"{id}\"")).unwrap().1.split_once("</section>").unwrap().0
    };
    assert!(
        block(&page, first).contains("Compaction 1")
            && block(&page, first).contains("Dropped from the context: 6 messages")
    );
    assert!(block(&page, second).contains("Compaction 2") && block(&page, second).contains("#7–8"));
    assert!(
        section("files").contains(
            r##"<a href="#r2">#2</a> <a href="#r4">#4</a> <span class="tag bad">failed"##
        ),
        "{}",
        section("files")
    );
    assert!(["m1", ">1,200<", ">1,234<"].iter().all(|it| section("usage").contains(it)));
    assert!(
        section("relatives").contains("Fork <b>copy")
            && section("relatives").contains("Sub-agent <b>helper")
    );
    assert!(block(&page, second + 1).contains("withheld"));
    assert!(page.contains("The provider counted 1,200 tokens of input."));
    session.erase(&[Revision(2)], "asked").unwrap();
    assert!(self::page(&session, false).contains("erased replies are not known, and there are 1"));
    // What a fork does not inherit is no gap.
    assert!(top(&self::page(&fixture.store.session("copy").unwrap(), false)).contains("0 gaps"));
}

#[test]
fn many_rewinds_of_a_long_context_keep_the_page_small() {
    let fixture = Fixture::with_options(
        turnstore::Options::default().durability(turnstore::Durability::Unsynced),
    );
    let session = fixture.session();
    let last = session.append(&vec![user("Hello"); 2000]).unwrap().revision;
    for _ in 0..100 {
        session.append(&[reply("A draft")]).unwrap();
        session.rewind(last).unwrap();
    }
    let page = page(&session, false);
    assert!(page.len() < 1 << 20 && page.contains("1,990 earlier messages"), "{}", page.len());
}
