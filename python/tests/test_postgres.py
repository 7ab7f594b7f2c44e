"""A store in PostgreSQL, on the server that TURNSTORE_POSTGRES names."""

import asyncio
import os
import uuid
from pathlib import Path

import pytest
from support import texts, user

from turnstore import Store, errors
from turnstore.openai_agents import TurnstoreSession


@pytest.fixture
def url():
    if "TURNSTORE_POSTGRES" not in os.environ:
        pytest.skip("TURNSTORE_POSTGRES is not set")
    return f"{os.environ['TURNSTORE_POSTGRES']}?schema=test_{uuid.uuid4().hex}"


def test_two_writers_and_a_reader_share_it(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Store(url) as one, Store(url + "&pool_size=1", cache_bytes=0) as other:
        one.session("chat").append([user("secret")])
        other.session("chat").append([user("kept")])
        with Store(url, read_only=True) as reader:
            assert texts(reader.session("chat").context()) == ["secret", "kept"]
            other.session("chat").erase([1], reason="asked")
            assert "secret" not in texts(reader.session("chat").context())
    assert list(tmp_path.iterdir()) == []


def test_a_session_of_the_agents_sdk_takes_the_url(url):
    session = TurnstoreSession("chat", url)
    asyncio.run(session.add_items([user("Hello")]))
    session.close()
    with Store(url) as store:
        assert texts(store.session("chat").transcript()) == ["Hello"]


def test_the_password_is_never_shown(url):
    password = url.split("@")[0].rsplit(":", 1)[1]
    with Store(url) as store:
        shown = [repr(store)]
        for location, options, kind in [
            (url, {"cache_bytes": 1}, errors.BadSettings),
            (url.replace(password, password + "x"), {}, errors.TurnstoreError),
            (Path(url), {}, errors.BadRequest),
        ]:
            with pytest.raises(kind) as raised:
                Store(location, **options)
            shown.append(str(raised.value))
    assert all("postgres://" in text and password not in text for text in shown)
