import json
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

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
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@contextmanager
def serving(folder):
    command = [COMMAND, "--store", folder, "--json", "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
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


@pytest.fixture
def mock():
    """Starts a server whose `answer(body)` gives a status and a body, or None to hang up."""
    servers = []

    def start(answer):
        received = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                received.append(json.loads(body or "null"))
                if answered := answer(body):
                    self.send_response(answered[0])
                    self.send_header("Location", "/elsewhere")
                    self.send_header("Content-Type", "application/json")
                    self.end_headers()
                    self.wfile.write(answered[1].encode())

            do_GET = do_POST

        servers.append(HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=[0.01]).start()
        return f"http://127.0.0.1:{servers[-1].server_port}", received

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
