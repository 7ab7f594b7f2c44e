"""The runner's input when it is not what the store has: other writers, and nested history."""

import json
import random

import pytest
from agents import Agent, RunState, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call
from support import WINDOW, assistant, asynchronous, run_kept, tokens, turns, user

from turnstore.openai_agents import TurnstoreSession

both_ways = pytest.mark.parametrize("streamed", [False, True])
NESTED = {"nest_handoff_history": True}


def thought_out(number, question, answer):
    """A turn whose reasoning differs from any other only in its id."""
    text = {"type": "output_text", "text": answer, "annotations": []}
    message = {"type": "message", "id": f"msg_{number}", "status": "completed", **assistant([text])}
    return [user(question), {"type": "reasoning", "id": f"rs_{number}", "summary": []}, message]


@pytest.mark.parametrize("seed", range(12))
@asynchronous
async def test_another_writers_turns_leave_the_input_whole_and_in_the_window(embedded, seed):
    chance = random.Random(seed)
    session, numbers = TurnstoreSession("chat", embedded, window=WINDOW), iter(range(99))

    async def add_turn(words):
        number = next(numbers)
        question = chance.choice(["Go on.", f"Question {number}"])
        await session.add_items(thought_out(number, question, f"{number} " + "word " * words))
        if chance.random() < 0.3:
            await session.add_items(thought_out(next(numbers), "Thanks.", "Done."))

    @function_tool
    async def work() -> str:
        await add_turn(5)
        return "out " * 1200

    async def instructions(context, agent):
        # The runner asks for these after it has saved its items, so these are the store's last.
        if seed % 2:
            await session.add_items(thought_out(next(numbers), "Thanks.", "Done."))
        return "Work."

    for _ in range(27):
        await add_turn(150)
    steps = [[function_call("work", {}, call_id=it)] for it in "ab"] + [[assistant_message("Ok.")]]
    model = ScriptedModel(steps)
    agent = Agent(name="agent", model=model, tools=[work], instructions=instructions)
    await run_kept(agent, "Work.", session, streamed=seed % 3 == 0)

    chat = embedded.session("chat")
    assert any(it["summarised"] for it in chat.compactions())
    ids = [it["id"] for it in model.calls[-1].input if it.get("id", "").startswith(("rs_", "msg_"))]
    assert ids
    assert [it.replace("rs_", "msg_") for it in ids[::2]] == ids[1::2]
    assert set(ids) <= {it.get("id") for it in chat.context(messages_only=True)}
    assert tokens(model.calls[-1]) <= WINDOW


def chain(*steps, tools=()):
    """Three agents that may hand over in turn, and their one model."""
    model = ScriptedModel(list(steps))
    agent = Agent(name="c", model=model, tools=list(tools))
    for name in "ba":
        agent = Agent(name=name, model=model, handoffs=[agent])
    return agent, model


def over_to(name):
    return [
        assistant_message(f"Ask {name}."),
        function_call(f"transfer_to_{name}", {}, call_id=name),
    ]


@both_ways
@pytest.mark.parametrize("line", ["word ", "A line.\n"])
@asynchronous
async def test_a_compaction_applies_inside_nested_history(embedded, streamed, line):
    session = TurnstoreSession("chat", embedded, window=WINDOW)
    for number in range(60):
        await session.add_items([user(f"Question {number}"), assistant(f"{number}: " + line * 120)])
    agent, model = chain(over_to("b"), over_to("c"), [assistant_message("Done.")])
    await run_kept(agent, "Go", session, streamed, NESTED)

    summary = embedded.session("chat").context()[0]["message"]["content"]
    assert [tokens(call) <= WINDOW for call in model.calls] == [True] * 3
    for call in model.calls[1:]:
        nested = call.input[0]["content"]
        assert nested.count(json.dumps(summary, ensure_ascii=False)) == 1
        assert ("user: Question 59" in nested, "user: Question 5\n" in nested) == (True, False)
        assert nested.count("user: Go") == 1


@asynchronous
async def test_nested_history_that_fits_is_sent_as_the_sdk_wrote_it(embedded):
    async def inputs(key, window):
        session = TurnstoreSession(key, embedded, window=window)
        await session.add_items(turns(3))
        agent, model = chain(over_to("b"), over_to("c"), [assistant_message("Done.")])
        if window is None:
            session.input_filter = None
        await run_kept(agent, "Go", session, config=NESTED)
        return [call.input for call in model.calls]

    assert await inputs("kept", WINDOW) == await inputs("plain", None)


@asynchronous
async def test_room_is_made_for_the_json_of_nested_history(embedded):
    session = TurnstoreSession("chat", embedded, window=WINDOW)
    for number in range(110):
        await session.add_items(thought_out(number, f"Question {number}", "word " * 30))
    agent, model = chain(over_to("b"), [assistant_message("Done.")])
    await run_kept(agent, "Go", session, config=NESTED)
    assert len(model.calls[0].input) == 331
    assert tokens(model.calls[1]) <= WINDOW


@asynchronous
async def test_nested_history_is_compacted_after_a_resume(embedded):
    @function_tool(needs_approval=True)
    def send() -> str:
        return "Sent"

    steps = [function_call("send", {}, call_id="send")], [assistant_message("Done.")]
    agent, model = chain(over_to("b"), over_to("c"), *steps, tools=[send])
    session = TurnstoreSession("chat", embedded, window=WINDOW)
    await session.add_items(turns(60))
    paused = await run_kept(agent, "Go", session, config=NESTED)
    state = await RunState.from_string(agent, paused.to_state().to_string())
    state.approve(state.get_interruptions()[0])
    await run_kept(agent, state, TurnstoreSession("chat", embedded, window=WINDOW), config=NESTED)
    assert tokens(model.calls[-1]) <= WINDOW
    assert model.calls[-1].input[-1]["output"] == "Sent"
