"""Each way in which a flush under the runner can end."""

import asyncio
import json
import threading
from unittest.mock import Mock

import pytest
from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    TracingProcessor,
    set_trace_processors,
    set_tracing_disabled,
)
from agents.testing import ScriptedModel, assistant_message, function_call
from openai import AsyncOpenAI
from support import (
    NOTE,
    WINDOW,
    asynchronous,
    keep_house,
    responding,
    run_kept,
    settings_file,
    tokens,
    turns,
    user,
)

from turnstore import Session, Store
from turnstore.openai_agents import TurnstoreSession


async def full_session(store, model, **options):
    session = TurnstoreSession("chat", store, window=WINDOW, model=model, **options)
    await session.add_items(turns(32))
    return session


def answer(session, streamed=False):
    agent = Agent(
        name="agent", model=ScriptedModel([[assistant_message("Yes.")]], emit_traces=True)
    )
    return run_kept(agent, "Go", session, streamed)


def outcomes(store):
    assert store.session("chat").row()["open_flush"] is None
    return [flush["outcome"] for flush in store.session("chat").flushes()]


def hanging_once():
    """A model whose first call never returns, and the event of that call."""
    called = asyncio.Event()

    async def respond(call):
        if not called.is_set():
            called.set()
            await asyncio.Event().wait()
        return keep_house(call)

    return responding(respond), called


@asynchronous
async def test_a_failed_flush_is_recorded_privately_and_the_turn_goes_on(store, caplog):
    def fail(call):
        if call.tools:
            raise RuntimeError(NOTE)
        return keep_house(call)

    assert (await answer(await full_session(store, responding(fail)))).final_output == "Yes."
    chat = store.session("chat")
    assert (outcomes(store), chat.row()["compactions"]) == (["failed"], 1)
    assert chat.notes(chat.flushes()[0]["flush"])["error"] == f"RuntimeError: {NOTE}"
    assert "failed" in caplog.text
    assert NOTE not in caplog.text


@asynchronous
async def test_a_flush_may_say_nothing_and_a_failed_summary_raises_the_models_error(embedded):
    def respond(call):
        if not call.tools:
            raise ConnectionError("No route")
        return []

    with pytest.raises(ConnectionError, match="No route"):
        await answer(await full_session(embedded, responding(respond)))
    assert (outcomes(embedded), embedded.session("chat").compactions()) == (["completed"], [])


@asynchronous
async def test_a_cancelled_run_interrupts_its_flush(store):
    model, called = hanging_once()
    running = asyncio.create_task(answer(await full_session(store, model)))
    await called.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert outcomes(store) == ["interrupted"]


@asynchronous
async def test_cancelling_while_the_flush_is_claimed_leaves_nothing_open(embedded, monkeypatch):
    reached, cancelled, begin = threading.Event(), threading.Event(), Session.housekeep

    def slow_begin(*args, **kwargs):
        reached.set()
        cancelled.wait()
        return begin(*args, **kwargs)

    monkeypatch.setattr(Session, "housekeep", slow_begin)
    session = await full_session(embedded, responding(keep_house))
    flushing = asyncio.create_task(session.after_reply())
    await asyncio.to_thread(reached.wait)
    flushing.cancel()
    cancelled.set()
    with pytest.raises(asyncio.CancelledError):
        await flushing
    assert outcomes(embedded) == ["interrupted"]


def test_a_loop_that_ends_during_a_flush_leaves_nothing_open(embedded):
    async def main():
        model, called = hanging_once()
        flushing = asyncio.create_task((await full_session(embedded, model)).after_reply())
        await called.wait()
        return flushing

    assert asyncio.run(main()).cancelled()
    assert outcomes(embedded) == ["interrupted"]


@asynchronous
async def test_a_flush_fails_at_its_deadline(tmp_path):
    config = settings_file(tmp_path, memoryFlush={"timeoutSeconds": 1})
    with Store(tmp_path / "store", config=config) as store:
        assert await (await full_session(store, hanging_once()[0])).after_reply() == "failed"
        assert store.session("chat").flushes()[0]["ended_by"] == "deadline"


@pytest.mark.parametrize(
    ("name", "works", "outcome"),
    [("local/small", True, "completed"), ("local/small", False, "failed"), ("x/y", True, "failed")],
)
@asynchronous
async def test_an_exact_model_is_never_replaced(tmp_path, name, works, outcome):
    paid, local = responding(keep_house), responding(keep_house) if works else ScriptedModel()
    config = settings_file(tmp_path, memoryFlush={"model": "local/small"})
    with Store(tmp_path / "store", config=config) as store:
        session = await full_session(store, paid, named_models={name: local}, flush_window=4000)
        assert await session.after_reply() == outcome
        assert not paid.calls
        assert bool(local.calls) == (name == "local/small")
        assert all(tokens(call) <= 4000 for call in local.calls)
        assert await session.get_items() == turns(32)


@asynchronous
async def test_a_flush_after_the_reply_spares_the_next_run_one(embedded):
    session = TurnstoreSession("chat", embedded, window=WINDOW, model=responding(keep_house))
    assert await session.after_reply() is None
    await session.add_items(turns(32))
    assert [await session.after_reply(), await session.after_reply()] == ["completed", None]
    await answer(session)
    assert (outcomes(embedded), embedded.session("chat").row()["cycle"]) == (["completed"], 1)


@pytest.mark.parametrize("streamed", [False, True])
@asynchronous
async def test_the_next_run_interrupts_a_flush_after_the_reply(embedded, streamed):
    model, called = hanging_once()
    session = await full_session(embedded, model)
    flushing = asyncio.create_task(session.after_reply())
    await called.wait()
    await answer(session, streamed)
    assert await flushing == "interrupted"
    assert outcomes(embedded) == ["interrupted", "completed"]


@asynchronous
async def test_wrong_calls_are_answered_and_endless_ones_fail_the_flush(embedded):
    wrong = [("other", "{}"), ("remember", "{"), ("remember", "[]"), ("remember", '{"text":" "}')]
    calls = [function_call(*call, call_id=str(index)) for index, call in enumerate(wrong)]
    model = responding(lambda call: calls)
    assert await (await full_session(embedded, model)).after_reply() == "failed"
    assert [item["output"][:6] for item in model.calls[1].input[-4:]] == ["Error:"] * 4
    assert embedded.session("chat").flushes()[0]["notes"] == 0


@asynchronous
async def test_the_flush_model_gets_none_of_the_runners_own_fields(embedded):
    model = responding(keep_house)
    session = await full_session(embedded, model)
    call = {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}"}
    await session.add_items([user("Read"), {**call, "_agents_tool_title": "Read"}])
    await session.after_reply()
    assert call in model.calls[0].input


@asynchronous
async def test_housekeeping_leaves_no_span_in_the_runs_trace(embedded):
    processor, keeper = Mock(TracingProcessor), responding(keep_house, emit_traces=True)
    set_trace_processors([processor])
    set_tracing_disabled(False)
    try:
        await answer(await full_session(embedded, keeper))
    finally:
        set_tracing_disabled(True)
        set_trace_processors([])
    spans = [call.args[0].export() for call in processor.on_span_end.call_args_list]
    assert [span["span_data"]["type"] for span in spans].count("generation") == 1
    assert NOTE not in str(spans)
    assert outcomes(embedded) == ["completed"]
    assert all(call.tracing.is_disabled() for call in keeper.calls)


@asynchronous
async def test_the_sdks_chat_model_can_flush_and_summarise(embedded, mock):
    def complete(body):
        request, message = json.loads(body), {"role": "assistant", "content": "A summary."}
        if request.get("tools") and request["messages"][-1]["role"] == "user":
            name = request["tools"][0]["function"]["name"]
            function = {"name": name, "arguments": json.dumps({"text": NOTE})}
            message["tool_calls"] = [{"id": "a", "type": "function", "function": function}]
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return 200, json.dumps({"id": "1", "created": 0, "model": "small", "choices": [choice]})

    url, received = mock(complete)
    async with AsyncOpenAI(base_url=url, api_key="unused") as client:
        await answer(await full_session(embedded, OpenAIChatCompletionsModel("small", client)))
    chat = embedded.session("chat")
    assert outcomes(embedded) == ["completed"]
    assert chat.notes(chat.flushes()[0]["flush"])["notes"] == [NOTE]
    assert received[1]["messages"][-1]["content"].startswith("Saved to memory/")
    assert "A summary." in chat.context()[0]["text"]
