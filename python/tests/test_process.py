"""An embedded store among threads, forks and the interpreter's exit."""

import json
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import COMMAND, WINDOW, settings_file, user

from turnstore import Store, errors


def python(folder, script):
    start = "import os, sys\nfrom turnstore import Store, errors\nfolder = sys.argv[1]\n"
    command = [sys.executable, "-I", "-c", start + textwrap.dedent(script), folder]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def is_locked(folder):
    writer = subprocess.run([COMMAND, "--store", folder, "exec"], input=b"", capture_output=True)
    return b"is locked" in writer.stderr


def test_handles_on_one_folder_share_a_store_until_the_last_is_closed(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    first, second = Store(tmp_path / "store"), Store(tmp_path / "link/store")
    with pytest.raises(errors.BadSettings, match="already open"):
        Store(tmp_path / "store", config=settings_file(tmp_path))
    first.session("chat").append([user("Hi")])
    first.close()
    first.close()
    with pytest.raises(errors.MustReopen):
        first.sessions()
    assert second.session("chat").row()["messages"] == 1
    assert is_locked(tmp_path / "store")
    second.close()
    assert not is_locked(tmp_path / "store")


def test_a_store_that_another_process_writes_is_locked(serve, tmp_path):
    serve()
    with pytest.raises(errors.Locked):
        Store(tmp_path / "store")


def test_threads_lose_no_append(store):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: store.session("chat").append([user(str(n))]), range(80)))
    assert sorted(int(it["text"]) for it in store.session("chat").transcript()) == list(range(80))


def lets_another_thread_run(work):
    """With switching off, the other thread runs only if `work` gives up the GIL."""
    gate, ran, interval = threading.Lock(), [], sys.getswitchinterval()
    gate.acquire()
    other = threading.Thread(target=lambda: ran.append(gate.acquire()))
    sys.setswitchinterval(1000)
    try:
        other.start()
        gate.release()
        return any(work() and ran for _ in range(5000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_request_releases_the_gil(embedded):
    request = {"op": "append", "session": "chat", "messages": [user("Hi")]}
    assert lets_another_thread_run(lambda: embedded.request(request))
    assert not lets_another_thread_run(lambda: json.dumps(request))


def test_opening_releases_the_gil(tmp_path):
    # The settings come down a pipe from a thread, which could not write while the GIL was held.
    script = """
        import threading, pathlib
        pipe = pathlib.Path(folder, "settings")
        os.mkfifo(pipe)
        threading.Thread(target=pipe.write_text, args=["{}"]).start()
        print(Store(folder + "/store", config=pipe).sessions())
    """
    assert python(tmp_path, script) == ["[]"]


@pytest.mark.parametrize(("ending", "outcome"), [("", None), ("os._exit(0)", "failed")])
def test_the_interpreters_exit_is_no_crash(tmp_path, ending, outcome):
    script = f"""
        import ctypes
        chat = Store(folder).session("chat")
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(chat))  # so that only the exit can close it
        chat.append([{{"role": "user", "content": "Hi"}}])
        chat.begin_flush(8000, "post_reply", force=True)
        {ending}
    """
    python(tmp_path, script)
    with Store(tmp_path) as store:
        store.session("chat").check(WINDOW)
        assert store.session("chat").flushes()[0]["outcome"] == outcome


@pytest.mark.parametrize("ending", ["store.close()", "del store", "pass"])
def test_a_forked_child_is_refused_and_leaves_the_parents_store_open(tmp_path, ending):
    script = f"""
        import subprocess
        store = Store(folder)
        store.session("chat").append([{{"role": "user", "content": "Before"}}])
        if os.fork() == 0:
            for use in (lambda: store.sessions(), lambda: Store(folder)):
                try:
                    use()
                except errors.MustReopen as error:
                    print("fork" in str(error))
            {ending}
            sys.exit()
        print(os.wait()[1])
        other = [{str(COMMAND)!r}, "--store", folder, "exec"]
        print(b"is locked" in subprocess.run(other, input=b"", capture_output=True).stderr)
        print(store.session("chat").append([{{"role": "user", "content": "After"}}])["revision"])
    """
    assert python(tmp_path, script) == ["True", "True", "0", "True", "2"]


def test_the_crates_warnings_reach_logging(tmp_path, caplog):
    script = """
        Store(folder).session("chat").append([{"role": "user", "content": "Hi"}])
        os._exit(0)
    """
    python(tmp_path, script)
    segment = max((tmp_path / "log").iterdir(), key=lambda path: path.stat().st_size)
    with segment.open("ab") as file:
        file.write(b"half a write")
    with Store(tmp_path) as store:
        assert store.session("chat").row()["messages"] == 1
    assert {(it.name, it.levelname) for it in caplog.records} == {("turnstore", "WARNING")}


def test_the_package_needs_only_the_standard_library(tmp_path):
    script = """
        loaded = {name.partition(".")[0] for name in sys.modules if not name.startswith("_")}
        print(*loaded - sys.stdlib_module_names - {"sitecustomize"})
    """
    assert python(tmp_path, script) == ["turnstore"]
