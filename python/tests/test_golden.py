"""The scripts that `turnstore exec` is held to give the same replies here."""

import json
import re

import pytest
from support import ROOT

SCRIPTS = sorted((ROOT / "tests/golden").iterdir())
assert SCRIPTS


def masked(value, wanted):
    """In a script, "*" stands for any value."""
    if wanted == "*":
        return wanted
    if isinstance(value, str):
        # The days of a summary's range.
        return re.sub(r" \(20[^)]*\)", " (*)", value)
    if isinstance(value, dict) and isinstance(wanted, dict):
        return {name: masked(field, wanted.get(name)) for name, field in value.items()}
    if isinstance(value, list) and isinstance(wanted, list) and len(value) == len(wanted):
        return list(map(masked, value, wanted))
    return value


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_a_script_gets_its_golden_replies(store, script):
    lines = script.read_text(encoding="utf-8").split("\n")
    requests = [line[2:] for line in lines if line.startswith("> ")]
    replies = [json.loads(line[2:]) for line in lines if line.startswith("< ")]
    assert requests
    for request, wanted in zip(requests, replies, strict=True):
        assert masked(json.loads(store.respond(request)), wanted) == wanted, request
