"""A store that only reads, beside its writer."""

import pytest
from support import WINDOW, texts, user

from turnstore import Store, errors


def test_a_reader_keeps_up_with_a_writer_here_or_in_another_process(store, tmp_path):
    store.session("chat").append([user("One secret")])
    with Store(tmp_path / "store", read_only=True) as reader:
        chat = reader.session("chat")
        assert texts(chat.transcript()) == ["One secret"]
        store.session("chat").append([user("Two")])
        assert texts(chat.recall("two")["hits"]) == ["Two"]
        assert reader.sessions() == store.sessions()
        store.session("chat").erase([1], reason="asked")
        assert "secret" not in str(chat.context())
    assert store.session("chat").append([user("Three")])["revision"] == 4


def test_a_reader_refuses_writes_and_keeps_no_writer_out(tmp_path):
    with Store(tmp_path) as writer:
        writer.session("chat").append([user("One")])
    with Store(tmp_path, read_only=True) as reader:
        chat = reader.session("chat")
        for write in (
            lambda: chat.append([user("Two")]),
            lambda: chat.compact(WINDOW),
            lambda: reader.prune(["chat"]),
            chat.reset,
        ):
            with pytest.raises(errors.Forbidden, match="reading only"):
                write()
        with Store(tmp_path) as writer:
            assert writer.session("chat").append([user("Two")])["revision"] == 2
        assert chat.row()["revision"] == 2
    with pytest.raises(errors.MustReopen):
        chat.row()


def test_a_reader_needs_a_folder_with_a_store(tmp_path):
    with pytest.raises(errors.NoStore):
        Store(tmp_path / "missing", read_only=True)
    assert not (tmp_path / "missing").exists()
    with pytest.raises(errors.BadSettings, match="read_only"):
        Store("http://127.0.0.1:1", read_only=True)
