import json
import pickle
import re
import sys
from datetime import datetime, timedelta, timezone

import pytest
from support import ROOT, WINDOW, assistant, settings_file, shaped, texts, turns, user

from turnstore import Store, TurnstoreError, errors, types


def test_views_follow_appends_pops_rewinds_and_resets(store):
    chat = store.session("chat")
    appended = shaped(types.Appended, chat.append([user("News?"), assistant("NO_REPLY")]))
    assert appended["dispositions"] == [None, "silent"]
    assert texts(chat.transcript()) == ["News?"]
    assert shaped(types.Entry, chat.context(limit=1)[0])["message"] == assistant("NO_REPLY")
    assert chat.pop() == assistant("NO_REPLY")
    assert chat.rewind(2) == 4
    assert len(chat.transcript(silent=True)) == 2
    assert chat.reset() == 5
    assert chat.context(at=datetime.now(timezone.utc) + timedelta(days=1)) == []
    assert texts(chat.context(at=1)) == ["News?"]
    assert store.sessions() == [shaped(types.Row, chat.row())]


def test_a_whole_cycle_runs_through_the_methods(store, tmp_path):
    chat = store.session("chat")
    chat.append(turns(32))
    assert shaped(types.Verdict, chat.check(WINDOW))["compact"]
    assert not chat.check(WINDOW, workspace_access="ro")["flush"]
    flush = shaped(types.Begun, chat.begin_flush(WINDOW, "post_reply"))["flush"]
    chat.append([user("Private")], flush=flush)
    assert chat.context(flush=flush)[-1]["text"] == "Private"
    path = chat.remember(flush, "first", "Use tabs.")
    assert chat.end_flush(flush, "completed")["flush_marker"]["outcome"] == "completed"
    assert "Use tabs." in (tmp_path / "store/workspace" / path).read_text()
    assert shaped(types.FlushNotes, chat.notes(flush))["notes"] == ["Use tabs."]
    assert shaped(types.Flush, chat.flushes()[0])["notes"] == 1

    plan = shaped(types.CompactionPlan, chat.plan_compaction(WINDOW))
    summaries = ["Talk." for it in plan["segments"] if shaped(types.Segment, it)]
    compaction = shaped(types.Compaction, chat.commit_compaction(plan, summaries))
    assert chat.compactions() == [compaction]
    assert "Talk." in shaped(types.Entry, chat.context()[0])["text"]
    chat.append(turns(32))
    assert chat.compact(WINDOW)["summarised_by"] == "extractive"
    chat.cut("All of it.", chat.transcript(limit=2)[0]["revision"])
    assert len(chat.context()) == 3


def test_events_are_read_across_pages(store):
    store.session("chat").append([user(str(number)) for number in range(1005)])
    events = list(store.events("chat", start=2))
    assert [event["revision"] for event in events] == list(range(2, 1006))
    assert shaped(types.Event, events[0])["message"] == user("1")


def test_a_text_is_erased_from_one_session_or_from_all(store):
    for key in "abc":
        store.session(key).append([{"role": "user", "content": "My pin is 4411."}])
    plan = shaped(types.Erased, store.erase(text="4411", dry_run=True))
    assert [shaped(types.Hit, hit)["session"] for hit in plan["found"]] == ["a", "b", "c"]
    assert store.session("a").erase(text="4411", reason="asked")["erased"] == [1]
    erased = store.erase(text="4411", reason="asked")
    assert (erased["session"], erased["elsewhere"][0]["session"]) == ("b", "c")


def test_erase_and_prune_remove_for_good(store):
    chat = store.session("chat")
    chat.append([user("A secret"), assistant("Noted")])
    shaped(types.Copies, shaped(types.Erased, chat.erase([1], reason="asked"))["copies"])
    assert "secret" not in str(list(store.events()))
    assert store.prune(older_than=timedelta(days=1)) == []
    assert shaped(types.Pruned, store.prune(["chat"])[0])["session"] == "chat"
    assert store.sessions() == []


def test_the_filter_holds_back_a_control_line(store):
    first = shaped(types.Filtered, store.filter("NO_RE"))
    last = store.filter("PLY\nHello", held=first["held"], final=True)
    assert (first["release"], last["release"]) == ("", "Hello")


def test_guards_apply_to_writes_and_leave_reads_alone(store):
    chat = store.session("chat")
    once = chat.keyed("once")
    assert once.append([user("Hi")]) == once.append([user("Hi")])
    with pytest.raises(errors.KeyConflict):
        once.append([user("Other")])
    with pytest.raises(errors.RevisionConflict):
        chat.keyed("other").expecting(0).append([user("Late")])
    assert texts(once.expecting(0).transcript()) == ["Hi"]


def test_any_text_comes_back_as_it_was(store):
    chat, message = store.session("../键\n"), user('\\ud83d "日本語" \0 \u2028 😀 \ud83d')
    chat.append([message])
    assert chat.transcript()[0]["message"] == message


def test_the_settings_file_and_workspaces_are_used(tmp_path):
    config = settings_file(tmp_path, reserveTokens=1000, memoryFlush={"file": "MEMORY.md"})
    folders = {"workspace": tmp_path / "main", "workspaces": {"other": tmp_path / "other"}}
    with Store(tmp_path / "store", config=config, **folders) as store:
        for key, name in [("main", None), ("other", "other")]:
            chat = store.session(key)
            chat.append([user("Hi")])
            assert chat.check(WINDOW)["compact_at"] == WINDOW - 1000
            begun = chat.begin_flush(WINDOW, "post_reply", force=True, workspace=name)
            chat.remember(begun["flush"], "note", f"In {key}.")
            assert f"In {key}." in (tmp_path / key / "MEMORY.md").read_text()


def test_an_error_keeps_its_code_and_its_flush_through_pickling(store):
    chat = store.session("chat")
    chat.append([user("Hi")])
    flush = chat.begin_flush(WINDOW, "post_reply", force=True)["flush"]
    with pytest.raises(errors.FlushOpen) as raised:
        chat.begin_flush(WINDOW, "post_reply", force=True)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), copy.code, copy.flush) == (errors.FlushOpen, "flush_open", flush)
    assert str(copy) == f"flush {flush} is still open"


def test_every_code_of_the_crate_has_an_exception():
    codes = set(re.findall(r'Self::\w+ => "(\w+)"', (ROOT / "src/error.rs").read_text()))
    assert {kind.code for kind in TurnstoreError.__subclasses__()} == codes | {"unreachable"}


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("content", "kind", "cause"),
    [
        (lambda: b"bytes", errors.BadRequest, "type bytes"),
        (lambda: float("nan"), errors.BadRequest, "float"),
        (lambda: nested(200), errors.TooLarge, "128"),
        (lambda: nested(200_000), errors.TooLarge, "deep"),
        (lambda: "x" * (64 << 20), errors.TooLarge, "limit"),
    ],
)
def test_a_bad_message_is_refused_with_its_cause(store, content, kind, cause):
    with pytest.raises(kind, match=cause):
        store.session("chat").append([user("Fine"), user(content())])
    with pytest.raises(errors.NoSuchSession):
        store.session("chat").row()


def test_a_store_that_cannot_be_opened_says_why(tmp_path):
    with pytest.raises(errors.BadSettings, match="reserveTokens"):
        Store(tmp_path / "store", config=settings_file(tmp_path, reserveTokens="many"))
    with pytest.raises(errors.Io, match=r"missing\.json"):
        Store(tmp_path / "store", config=tmp_path / "missing.json")
    with pytest.raises(errors.BadSettings, match="on disk"):
        Store(":memory:")


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
def test_a_full_disk_is_told_from_other_failures(store, tmp_path):
    chat = store.session("chat")
    chat.append([user("Hi")])
    begun = chat.begin_flush(8000, "post_reply", force=True)
    file = tmp_path / "store/workspace" / begun["path"]

    def is_full():
        with pytest.raises(errors.Io) as raised:
            chat.remember(begun["flush"], "k", "Tea.")
        return pickle.loads(pickle.dumps(raised.value)).disk_full

    file.mkdir(parents=True)
    assert not is_full()
    file.rmdir()
    file.symlink_to("/dev/full")
    assert is_full()


@pytest.mark.parametrize("cache_bytes", [None, 0, 4096])
def test_messages_alone_are_those_of_the_entries_with_any_cache(tmp_path, cache_bytes):
    with Store(tmp_path, cache_bytes=cache_bytes) as store:
        chat, messages = store.session("chat"), turns(3)
        chat.append(messages)
        assert chat.context(messages_only=True) == messages
        assert chat.transcript(limit=1, messages_only=True) == messages[-1:]
        assert [entry["message"] for entry in chat.context()] == messages


@pytest.mark.parametrize("cache_bytes", [-1, 1.5, "64", 1 << 70])
def test_a_cache_size_must_be_a_number_of_bytes(tmp_path, cache_bytes):
    with pytest.raises(errors.BadSettings, match="cache_bytes"):
        Store(tmp_path, cache_bytes=cache_bytes)


@pytest.mark.parametrize(
    "value",
    [
        r'"\ud800 alone"',
        r'"\ud83d\ude00 \u0000 é ✓"',
        "123456789012345678901234567890",
        "[1e999, -0, -0.0, 1E2, 0.1, 5e-324, 1.7976931348623157e308]",
        '{"k": 1, "k": 2}',
        "[" * 120 + "]" * 120,
    ],
)
def test_a_reply_has_the_values_that_the_json_module_would_give(store, value):
    message = f'{{"role": "user", "content": "A", "details": {value}}}'
    reply = store.respond(f'{{"op": "append", "session": "chat", "messages": [{message}]}}')
    assert json.loads(reply)["ok"]
    read = store.session("chat").transcript(messages_only=True)
    assert repr(read) == repr([json.loads(message)])
