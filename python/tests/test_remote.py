"""What the client does when the network or the server misbehaves."""

import os

import pytest
from support import user

from turnstore import Store, TurnstoreError, errors


def test_a_write_whose_reply_is_lost_is_made_once(mock, embedded):
    def lose_every_other_reply(body):
        reply = embedded.respond(body)
        return None if len(received) % 2 else (200, reply)

    url, received = mock(lose_every_other_reply)
    chat = Store(url).session("chat")
    assert chat.append([user("One"), user("Two")])["revision"] == 2
    assert chat.pop() == user("Two")
    flush = chat.begin_flush(8000, "post_reply", force=True)["flush"]
    assert chat.end_flush(flush, "failed")["flush_failures"] == 1
    assert [entry["text"] for entry in chat.transcript()] == ["One"]
    assert len(received) == 10


def test_retries_are_bounded_and_the_error_has_the_key(mock):
    url, received = mock(lambda body: None)
    with pytest.raises(errors.Unreachable) as raised:
        Store(url, retries=2).session("chat").append([user("Hi")])
    assert [request["key"] for request in received] == [raised.value.key] * 3


def test_a_refusal_is_not_retried_and_keeps_a_code_of_a_later_version(mock):
    url, received = mock(lambda body: (409, '{"ok":false,"error":{"code":"new","message":"No"}}'))
    with pytest.raises(TurnstoreError) as raised:
        Store(url).sessions()
    assert (raised.value.code, len(received)) == ("new", 1)


@pytest.mark.parametrize(
    "answer", [(302, ""), (307, ""), (502, "<html>"), (200, "[]"), (200, '{"ok":false}')]
)
def test_a_redirect_or_another_programs_answer_is_an_error(mock, answer):
    url, received = mock(lambda body: answer)
    with pytest.raises(errors.Unreachable, match=f"answered {answer[0]}"):
        Store(url, retries=0).sessions()
    assert len(received) == 1


def test_loopback_is_never_reached_through_a_proxy(mock, serve, monkeypatch):
    proxy, received = mock(lambda body: None)
    monkeypatch.setenv("http_proxy", proxy)
    monkeypatch.setenv("no_proxy", "")
    assert Store(serve()).sessions() == []
    assert received == []


def test_only_the_administrators_token_prunes(serve):
    url = serve()
    runtime = Store(url, token=os.environ["TURNSTORE_TOKEN"] + "\r\n")
    runtime.session("chat").append([user("Hi")])
    with pytest.raises(errors.Forbidden):
        runtime.prune(["chat"])
    with pytest.raises(errors.Forbidden):
        Store(url, token="wrong").sessions()
    assert len(Store(url).prune(["chat"])) == 1


def test_wrong_options_are_refused_without_quoting_secrets(mock, tmp_path):
    url, received = mock(lambda body: None)
    for location, options in [
        (url.replace("http", "ftp"), {}),
        (url.replace("//", "//me:secret@"), {}),
        (url + "port", {}),
        (url, {"token": "secret\nOther: header"}),
        (url, {"config": tmp_path}),
        (url, {"retries": -1}),
    ]:
        with pytest.raises(errors.BadSettings) as raised:
            Store(location, **options)
        assert "secret" not in str(raised.value)
    assert received == []
