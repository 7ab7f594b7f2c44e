import asyncio
import functools
import json
import os
from pathlib import Path
from typing import get_type_hints

from agents import RunConfig, Runner, Usage
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

ROOT = Path(__file__).parents[2]
COMMAND = os.environ.get("TURNSTORE_COMMAND", ROOT / "target/debug/turnstore")
WINDOW = 8000
NOTE = "PRIVATE: the user wants tabs."


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def texts(entries):
    return [entry["text"] for entry in entries]


def shaped(kind, value):
    """The store's replies must have the fields that their types promise, and no others."""
    assert kind.__required_keys__ <= value.keys() <= get_type_hints(kind).keys()
    return value


def asynchronous(test):
    @functools.wraps(test)
    def run_it(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), 600))

    return run_it


def settings_file(folder, **compaction):
    path = folder / "settings.json5"
    path.write_text(json.dumps({"agents": {"defaults": {"compaction": compaction}}}))
    return path


async def run(agent, text, session, streamed=False, **options):
    if not streamed:
        return await Runner.run(agent, text, session=session, **options)
    result = Runner.run_streamed(agent, text, session=session, **options)
    async for _ in result.stream_events():
        pass
    return result


async def run_kept(agent, text, session, streamed=False, config=None, **options):
    """A run with the session's housekeeping."""
    config = RunConfig(call_model_input_filter=session.input_filter, **(config or {}))
    return await run(
        agent, text, session, streamed, hooks=session.hooks, run_config=config, **options
    )


def tokens(call):
    """The count of the tests' provider. It takes in the JSON, so it is above the estimate."""
    return (len(json.dumps(call.input)) + len(call.system_instructions or "")) // 4


def responding(respond, **options):
    """A model that answers each call with `respond(call)`, and reports its usage."""

    async def step(call):
        output = respond(call)
        output = await output if asyncio.iscoroutine(output) else output
        usage = Usage(requests=1, input_tokens=tokens(call), output_tokens=20)
        return ModelStep(output=output, usage=usage)

    return ScriptedModel([ModelStep.respond(step)] * 500, **options)


def keep_house(call):
    """Saves one note in a flush, and writes a summary when it has no tools."""
    if not call.tools:
        return [assistant_message(f"Summary of {len(call.input[0]['content'])} characters.")]
    if call.input[-1].get("type") == "function_call_output":
        return [assistant_message("NO_REPLY")]
    return [function_call("remember", {"text": NOTE}, call_id="note")]


def turns(count, size=800):
    """By default, 30 of them are past the compaction threshold of WINDOW."""
    return [
        item
        for turn in range(count)
        for item in (
            user(f"Question {turn}"),
            assistant(f"Answer {turn}. " + "word " * (size // 5)),
        )
    ]


def assert_paired(items):
    calls = [item["call_id"] for item in items if item.get("type") == "function_call"]
    results = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
    assert calls == results
    assert len(set(calls)) == len(calls)
