"""Imports real sessions of Claude Code and Codex, and holds each against its file.

Usage: imports.py COMMAND FOLDER, where FOLDER has other-agents/ and tools/provider_rules.py.
"""

import json
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Problems = Callable[[str, list[Json]], list[str]]

PROVIDERS = ("anthropic", "openai-chat", "openai-responses")
COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
# Samples of each type of line, which are no conversation.
CATALOGUE = "catalogue"


@dataclass
class Store:
    command: str
    folder: Path

    def run(self, *arguments: object, sent: str = "") -> list[Json]:
        words = [self.command, "--store", str(self.folder), "--json", *map(str, arguments)]
        ran = subprocess.run(words, input=sent, capture_output=True, text=True)
        if ran.returncode != 0:
            raise RuntimeError(f"{arguments}: {ran.stderr}")
        return [json.loads(line) for line in ran.stdout.split("\n") if line]

    def messages(self, op: str, key: str, **fields: object) -> list[Json]:
        [reply] = self.run("exec", sent=json.dumps({"op": op, "session": key, **fields}))
        return [entry["message"] for entry in reply["entries"]]

    def views(self, key: str) -> object:
        return (
            self.messages("transcript", key),
            self.messages("context", key),
            self.run("usage", key),
        )


def results(messages: list[Json]) -> list[Json]:
    blocks = [it for m in messages if isinstance(m.get("content"), list) for it in m["content"]]
    return [it for it in messages + blocks if it.get("type", "").endswith(("_result", "_output"))]


def spent(lines: list[Json]) -> int:
    """The tokens that the file's own calls took."""
    last = {it["message"]["id"]: it["message"] for it in lines if it["type"] == "assistant"}
    events = [it["payload"] for it in lines if it["type"] == "event_msg"]
    if lines[0].get("payload", {}).get("forked_from_id"):
        own = max(n for n, it in enumerate(events) if it["type"] == "task_started")
    else:
        own = 0
    totals = [(it.get("info") or {}).get("total_token_usage", {}) for it in events]
    before, after = (
        max([0, *(it.get("total_tokens", 0) for it in part)]) for part in (totals[:own], totals)
    )
    return int(after - before + sum(it["usage"][name] for it in last.values() for name in COUNTS))


def faults(store: Store, key: str, file: Path, problems: Problems) -> Iterator[str]:
    texts = [line + b"\n" for line in file.read_bytes().splitlines()]
    lines = [json.loads(line) for line in texts]
    items = [it.get("message") or it.get("payload") or {} for it in lines]
    events = store.run("events", key)
    stored = results([it["message"] for it in events if "message" in it])
    if any(it not in stored for it in results(items)):
        yield "a tool result is lost"
    if CATALOGUE in str(file):
        return
    ends = [it["revision"] for it in events if it["kind"] in ("compacted", "rewound")]
    for at in (*ends, len(events) // 3, len(events)):
        for provider in PROVIDERS:
            context = store.messages("context", key, at=at, **{"as": provider})
            yield from (f"at {at}, as {provider}: {it}" for it in problems(provider, context))
    if (total := sum(it["total"] for it in store.run("usage", key))) != spent(lines):
        yield f"{total} tokens are on record, not {spent(lines)}"
    with tempfile.TemporaryDirectory() as folder:
        growing, copy = Store(store.command, Path(folder, "store")), Path(folder, file.name)
        for end in (*range(7, len(texts), len(texts) // 6 + 1), len(texts)):
            copy.write_bytes(b"".join(texts[:end]))
            growing.run("import", copy, "--session", "s")
        if growing.views("s") != store.views(key):
            yield "it comes out otherwise when it is imported while it grows"


def main(command: str, folder: Path) -> int:
    problems = runpy.run_path(str(folder / "tools/provider_rules.py"))["problems"]
    files, found = sorted(folder.glob("other-agents/c*/**/*.jsonl")), list[str]()
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(command, Path(scratch, "store"))
        rows = {Path(it["source"]): it for it in store.run("import", folder / "other-agents")}
        for file in files:
            found += [
                f"{file.name}: {it}" for it in faults(store, rows[file]["session"], file, problems)
            ]
        found += [f"{file}: lines were skipped" for file, it in rows.items() if it["skipped"]]
        again = store.run("import", folder / "other-agents")
        found += [f"{it['source']}: it came in twice" for it in again if it["added"]]
        store.run("verify")
        store.run("report", "--all", "--to", Path(scratch, "reports"))
        if len(list(Path(scratch, "reports").iterdir())) != len(rows) + 1:
            found.append("a session has no report")
    print(*found, f"imports: {len(files)} files, {len(found)} faults", sep="\n")
    return int(bool(found) or not files)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
