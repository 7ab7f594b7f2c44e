import json
import os
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from agents import set_trace_processors, set_tracing_disabled
from support import COMMAND

from turnstore import Store

# Without a processor, no trace can be exported even where a test turns tracing on.
set_trace_processors([])
set_tracing_disabled(True)


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    for name in ("TURNSTORE_TOKEN", "TURNSTORE_ADMIN_TOKEN", "TURNSTORE_SERVER"):
        monkeypatch.delenv(name, raising=False)


@contextmanager
def serving(folder):
    command = [COMMAND, "--store", folder, "--json", "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Starts a server of the test's own, and returns its URL."""
    monkeypatch.setenv("TURNSTORE_TOKEN", "token-of-the-runtime-in-a-test")
    monkeypatch.setenv("TURNSTORE_ADMIN_TOKEN", "token-of-the-administrator-in-a-test")
    with ExitStack() as servers:
        yield lambda: servers.enter_context(serving(tmp_path / "store"))


@pytest.fixture(params=["embedded", "served"])
def location(request, tmp_path):
    return tmp_path / "store" if request.param == "embedded" else request.getfixturevalue("serve")()


@pytest.fixture
def store(location):
    with Store(location) as store:
        yield store


@pytest.fixture
def embedded(tmp_path):
    with Store(tmp_path / "store") as store:
        yield store
