"""The examples, run as they are, with the real packages against strict mocks."""

import difflib
import json
import subprocess
import sys

import pytest
from providers import LAST_QUESTION, SECRET, Anthropic, OpenAI
from support import ROOT, assistant, user

from turnstore import Store

RUNS = pytest.mark.parametrize(
    ("name", "kind", "arguments"),
    [
        ("anthropic", Anthropic, []),
        ("openai", OpenAI, []),
        ("langchain", Anthropic, ["anthropic:claude-sonnet-5-5"]),
        ("langchain", OpenAI, ["openai:gpt-5.1"]),
    ],
    ids=["anthropic", "openai", "langchain-anthropic", "langchain-openai"],
)


def example(name):
    return ROOT / f"examples/{name}_agent.py"


def bare(name):
    return ROOT / f"python/tests/bare/{name}_agent.py"


def questions(folder):
    """A hundred, each of which takes a tool. One file is much longer than it looks."""
    for number in range(99):
        (folder / f"file{number}.txt").write_text(f"Page {number}.\n" + "A plain line.\n" * 80)
    (folder / "file3.txt").write_text(f"{SECRET}\n" + "A plain line.\n" * 80)
    (folder / "file60.txt").write_text("გრძელი წერილი\n" * 1200, encoding="utf-8")
    asked = [f"Read file{number}.txt." for number in range(99)]
    asked[9::10] = [f"Read file0.txt and file{number}.txt." for number in range(9, 99, 10)]
    return [*asked, LAST_QUESTION]


def run(script, arguments, url, folder, lines):
    environment = {"PYTHONUTF8": "1", "HOME": str(folder)}
    for provider in ("ANTHROPIC", "OPENAI"):
        environment |= {f"{provider}_BASE_URL": url, f"{provider}_API_KEY": "unused"}
    command = [sys.executable, "-I", "-X", "utf8", script, *arguments]
    options = {"cwd": folder, "env": environment, "capture_output": True, "text": True}
    return subprocess.run(command, input="\n".join(lines), **options)


@RUNS
def test_100_rounds_flush_compact_recover_and_recall(name, kind, arguments, mock, tmp_path):
    provider, asked = kind(), questions(tmp_path)
    done = run(example(name), arguments, mock(provider.answer)[0], tmp_path, asked)
    assert (provider.broken_rules, done.returncode, done.stderr) == ([], 0, "")
    answers = done.stdout.splitlines()
    assert [it[:15] for it in answers] == ["I have read it."] * 99 + [SECRET[:15]]

    with Store(tmp_path / "chats", read_only=True) as store:
        chat = store.session("reader")
        flushes, compactions, transcript = chat.flushes(), chat.compactions(), chat.transcript()
        spent = {total["purpose"]: total["calls"] for total in chat.usage()}
    saved = [it for it in flushes if it["outcome"] == "completed" and it["notes"]]
    memory = "".join(it.read_text() for it in tmp_path.glob("chats/workspace/memory/*"))
    assert memory.count("is worth keeping") >= len(saved) >= 2
    assert len(compactions) >= 3
    assert (spent["reply"], spent["summary"]) == (200, provider.summaries)
    assert provider.too_long >= sum(it["trigger"] == "overflow" for it in compactions) >= 1

    # The last answer came from a message that a summary had replaced.
    source = next(it["revision"] for it in transcript if SECRET in it["text"])
    assert any(first <= source <= last for it in compactions for first, last in it["summarised"])
    assert provider.saw_secret is False
    assert [it["text"].strip() for it in transcript if it["role"] == "user"] == asked


@RUNS
def test_the_bare_loop_works_until_its_context_is_too_long(name, kind, arguments, mock, tmp_path):
    provider = kind()
    done = run(bare(name), arguments, mock(provider.answer)[0], tmp_path, questions(tmp_path))
    assert (provider.broken_rules, provider.too_long, done.returncode) == ([], 1, 1)
    assert 10 < done.stdout.count("I have read it.") < 99


@pytest.mark.parametrize(("name", "lines"), [("anthropic", 13), ("openai", 15), ("langchain", 2)])
def test_an_example_adds_or_changes_at_most_15_lines(name, lines):
    def code(path):
        after_docstring = path.read_text().split('"""', 2)[2].splitlines()
        return [it for it in after_docstring if it.strip() and not it.strip().startswith("#")]

    assert "turnstore" not in str(code(bare(name)))
    changes = difflib.ndiff(code(bare(name)), code(example(name)))
    assert sum(line.startswith("+") for line in changes) == lines <= 15


CALL = {"id": "a", "type": "function", "function": {"name": "read", "arguments": "{}"}}
USE = {"type": "tool_use", "id": "a", "name": "read", "input": {}}


@pytest.mark.parametrize(
    ("kind", "request_"),
    [
        (OpenAI, {"messages": [user("Hi")], "tools": []}),
        (OpenAI, {"messages": [{"role": "assistant", "tool_calls": [CALL]}, user("Hi")]}),
        (OpenAI, {"messages": [{"role": "tool", "tool_call_id": "a", "content": "Lost"}]}),
        (Anthropic, {"messages": [user(" ")]}),
        (Anthropic, {"messages": [{"role": "system", "content": "Be brief."}, user("Hi")]}),
        (Anthropic, {"messages": [user("Hi"), assistant([USE]), user("Well?")]}),
        (Anthropic, {"messages": [user("Hi"), {**assistant("Yes"), "usage": {}}, user("So?")]}),
    ],
)
def test_the_mocks_refuse_a_broken_request(kind, request_):
    provider = kind()
    assert provider.answer(json.dumps({"max_tokens": 9, **request_}))[0] == 400
    assert len(provider.broken_rules) == 1
