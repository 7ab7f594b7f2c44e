"""`TurnstoreSession` in the place of `SQLiteSession`, under the real runner."""

import asyncio
import threading

import pytest
from agents import Agent, RunConfig, SessionSettings, SQLiteSession, function_tool
from agents.memory import Session
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseReasoningItem
from support import WINDOW, assistant, asynchronous, run, turns, user

from turnstore import Store, errors
from turnstore.openai_agents import TurnstoreSession


@function_tool
def weather(city: str) -> str:
    """Tells the weather."""
    return f"Rain in {city}"


@function_tool(needs_approval=True)
def send() -> str:
    return "Sent"


async def converse(session, streamed, **options):
    """All that the session and the model saw in a conversation."""
    model = ScriptedModel(
        [
            [
                ResponseReasoningItem(id="rs_1", type="reasoning", summary=[]),
                function_call("weather", {"city": "Oslo"}, call_id="a"),
                function_call("weather", {"city": "東京"}, call_id="b"),
            ],
            [assistant_message("Rain in both.")],
            [assistant_message("NO_REPLY")],
            [function_call("send", {}, call_id="c")],
            [assistant_message("")],
            [assistant_message("Again.")],
            [assistant_message("Hello.")],
        ]
    )
    agent, seen = Agent(name="agent", model=model, tools=[weather, send]), []

    async def look():
        seen.extend([await session.get_items(limit) for limit in (None, 0, 1, 2, 3, 5, 100)])

    seen.append(await session.pop_item())
    await session.clear_session()
    await session.add_items([])
    await look()
    for text in ("Weather?", "News?", "Send it."):
        result = await run(agent, text, session, streamed, **options)
        await look()
    state = result.to_state()
    state.approve(result.interruptions[0])
    await run(agent, state, session, streamed, **options)
    await look()
    # This leaves a call without its result.
    seen.extend([await session.pop_item(), await session.pop_item()])
    await look()
    await run(agent, "Again?", session, streamed, **options)
    await look()
    await session.clear_session()
    seen.append(await session.pop_item())
    await run(agent, "Hello?", session, streamed, **options)
    await look()
    model.assert_complete()
    session.close()
    return seen, [call.input for call in model.calls]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("limit", [None, 3])
@asynchronous
async def test_the_runner_reaches_the_same_items_as_with_sqlite(location, streamed, limit):
    settings = SessionSettings(limit=limit)
    wanted = await converse(SQLiteSession("chat", session_settings=settings), streamed)
    session = TurnstoreSession("chat", location, session_settings=settings)
    assert isinstance(session, Session)
    assert await converse(session, streamed) == wanted

    kept = TurnstoreSession("kept", location, session_settings=settings, window=WINDOW)
    config = RunConfig(call_model_input_filter=kept.input_filter)
    assert await converse(kept, streamed, hooks=kept.hooks, run_config=config) == wanted


@asynchronous
async def test_pop_and_clear_delete_nothing(embedded):
    session = TurnstoreSession("chat", embedded)
    await session.add_items([user("One"), assistant("Two")])
    await session.pop_item()
    await session.clear_session()
    assert [it["kind"] for it in embedded.events("chat")] == ["message"] * 2 + ["popped", "reset"]


@asynchronous
async def test_after_a_compaction_a_tail_is_as_stored_and_the_history_is_short(embedded):
    session, items = TurnstoreSession("chat", embedded), turns(32)
    await session.add_items(items)
    embedded.session("chat").cut("The story so far.", keep_from=63)
    history = await session.get_items()
    assert "The story so far." in str(history[0])
    assert history[1:] == items[-2:]
    assert await session.get_items(4) == items[-4:]
    assert [await session.pop_item() for _ in range(4)] == items[:-5:-1]


@asynchronous
async def test_sessions_on_one_path_share_its_store(tmp_path):
    sessions = [TurnstoreSession(str(number), tmp_path) for number in range(8)]
    await asyncio.gather(*(it.add_items([user(it.session_id)]) for it in sessions))
    sessions[0].close()
    with pytest.raises(errors.MustReopen):
        await sessions[0].get_items()
    for session in sessions[1:]:
        assert await session.get_items() == [user(session.session_id)]
        session.close()


@asynchronous
async def test_the_store_is_never_opened_or_asked_on_the_event_loop(tmp_path, monkeypatch):
    threads = []

    def spy(method):
        def spied(*args, **kwargs):
            threads.append(threading.current_thread())
            return method(*args, **kwargs)

        return spied

    for name in ("__init__", "request"):
        monkeypatch.setattr(Store, name, spy(getattr(Store, name)))
    session = TurnstoreSession("chat", tmp_path, window=WINDOW)
    config = RunConfig(call_model_input_filter=session.input_filter)
    await converse(session, False, hooks=session.hooks, run_config=config)
    assert threads
    assert threading.current_thread() not in threads


@pytest.mark.parametrize(
    "options",
    [
        {"window": 0},
        {"window": WINDOW, "model": "a name"},
        {"model": ScriptedModel()},
        {"window": WINDOW, "named_models": {"a/b": ScriptedModel()}},
    ],
)
def test_options_that_could_not_work_are_refused_at_once(tmp_path, options):
    with pytest.raises(errors.BadSettings):
        TurnstoreSession("chat", tmp_path, **options)
