"""Runs outside request scripts through the command, and has an outside checker judge each context.

Usage: contexts.py COMMAND FOLDER, where FOLDER has cases/, data/transcripts/ and
tools/provider_rules.py. Each context is also judged as every provider would get it.
"""

import gzip
import json
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PROVIDERS = ("anthropic", "openai-chat", "openai-responses")
CHANGES = ("append", "compact", "erase", "pop", "reset", "rewind")


def read(path: Path) -> list[Json]:
    data = path.read_bytes()
    lines = (gzip.decompress(data) if path.suffix == ".gz" else data).splitlines()
    # One real transcript has a line that was cut off.
    return [json.loads(line) for line in lines if line.endswith(b"}")]


def scripts(folder: Path) -> Iterator[tuple[str, list[Json]]]:
    """The cases, and a script for each real transcript that appends it piece by piece."""
    for script in sorted(folder.glob("cases/co*/*.jsonl*")):
        yield script.name, read(script)
    for transcript in sorted(folder.glob("data/transcripts/*.jsonl")):
        messages = [entry["message"] for entry in read(transcript) if entry["type"] == "message"]
        requests: list[Json] = []
        for start in range(0, len(messages), 50):
            requests.append({"op": "append", "messages": messages[start : start + 50]})
            requests.append({"op": "compact", "window": 32_768})
        yield transcript.name, [{**request, "session": "s"} for request in requests]


def contexts(command: str, script: list[Json]) -> Iterator[tuple[str, list[Json]]]:
    """The context after each request of the script that changes it, and each that it asks for."""
    requests: list[Json] = []
    for request in script:
        requests.append(request)
        if request["op"] in CHANGES:
            asked = {"op": "context", "session": request["session"]}
            requests += [asked, *({**asked, "as": provider} for provider in PROVIDERS)]
    with tempfile.TemporaryDirectory() as store:
        sent = "\n".join(map(json.dumps, requests)).encode()
        # A script may hold a request that is meant to be refused.
        ran = subprocess.run([command, "--store", store, "exec"], input=sent, capture_output=True)
    dialects: dict[str, str] = {}
    for request, reply in zip(requests, map(json.loads, ran.stdout.splitlines()), strict=True):
        if "dialect" in request:
            dialects[request["session"]] = request["dialect"]
        dialect = request.get("as") or dialects.get(request["session"], "pi")
        if request["op"] != "context" or dialect not in PROVIDERS:
            continue
        if reply["ok"] or reply["error"]["code"] != "no_such_session":
            yield dialect, [entry["message"] for entry in reply["entries"]]


def main(command: str, folder: Path) -> int:
    problems = runpy.run_path(str(folder / "tools/provider_rules.py"))["problems"]
    checked = failed = 0
    for name, script in scripts(folder):
        for dialect, messages in contexts(command, script):
            checked += 1
            if found := problems(dialect, messages):
                failed += 1
                print(f"{name}, as {dialect}: {found}")
    print(f"contexts: {checked - failed} passed, {failed} failed")
    return int(failed > 0 or checked == 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
