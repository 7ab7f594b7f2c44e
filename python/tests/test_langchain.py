"""The middleware in real agents, with a scripted chat model."""

import asyncio
import contextvars
import itertools
import json
from collections.abc import Callable
from typing import Any

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    wrap_model_call,
)
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AIMessage,
    ChatMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
    convert_to_openai_messages,
)
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from langsmith import get_tracing_context
from providers import OpenAI
from support import NOTE, WINDOW, settings_file, texts

from turnstore import Store, errors
from turnstore.langchain import TurnstoreMiddleware, _mirror

THREAD = {"configurable": {"thread_id": "chat"}}
ids = (f"call_{number}" for number in itertools.count())


def calling(*calls):
    return AIMessage("", tool_calls=[{"id": next(ids), "name": n, "args": a} for n, a in calls])


def echo(messages):
    """Calls the tools that the question names, and then repeats the last message."""
    words = messages[-1].text.split()
    if messages[-1].type == "human" and words[0] in ("read", "recall"):
        field = {"read": "name", "recall": "query"}[words[0]]
        return calling(*((words[0], {field: word}) for word in words[1:]))
    return AIMessage(f"Re: {messages[-1].text[:300]}")


def tokens(messages):
    return len(json.dumps(convert_to_openai_messages(messages))) // 4


class Model(BaseChatModel):
    """It keeps house when asked to, and refuses a list that OpenAI would refuse."""

    respond: Callable = echo
    limit: int = WINDOW
    model_name: str = "scripted"
    # Each has its purpose and its messages.
    calls: list[Any] = []  # noqa: RUF012 (pydantic copies it)

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self.bind(tools=[convert_to_openai_tool(it)["function"]["name"] for it in tools])

    def _generate(self, messages, stop=None, run_manager=None, tools=()):
        converted = convert_to_openai_messages(messages)
        for message, plain in zip(messages, converted, strict=True):
            # ChatOpenAI sends these too, though this converter leaves them out.
            for call in getattr(message, "invalid_tool_calls", []):
                plain.setdefault("tool_calls", []).append(call)
        OpenAI().check({"messages": converted})
        if tokens(messages) > self.limit:
            self.calls.append(("refused", messages))
            raise ContextOverflowError("Words that the store does not know.")
        if "remember" in tools:
            is_saved = messages[-1].type == "tool"
            note = calling(("remember", {"text": NOTE}))
            purpose, reply = "flush", AIMessage("NO_REPLY") if is_saved else note
        elif not tools:
            purpose, reply = "summary", AIMessage("PRIVATE summary.")
        else:
            purpose, reply = "reply", self.respond(messages)
        self.calls.append((purpose, messages))
        assert (get_tracing_context()["enabled"] is False) == (purpose != "reply")
        read = tokens(messages)
        reply.usage_metadata = {"input_tokens": read, "output_tokens": 9, "total_tokens": read + 9}
        return ChatResult(generations=[ChatGeneration(message=reply)])

    @property
    def purposes(self):
        return {purpose for purpose, _ in self.calls}

    @property
    def sent(self):
        return [messages for purpose, messages in self.calls if purpose == "reply"][-1]


@tool(response_format="content_and_artifact")
def read(name: str):
    """Reads a file."""
    return f"The text of {name}.", b"\xff is no text"


def agent_of(store, model, /, before=(), saver=InMemorySaver, **options):
    middleware = [*before, TurnstoreMiddleware(store, **{"window": WINDOW, **options})]
    return create_agent(model, [read], middleware=middleware, checkpointer=saver and saver())


def say(agent, *messages, config=THREAD):
    return agent.invoke({"messages": list(messages)}, config)["messages"]


def say_async(agent, *messages):
    return asyncio.run(agent.ainvoke({"messages": list(messages)}, THREAD))["messages"]


both_ways = pytest.mark.parametrize("say", [say, say_async])


def history(count):
    return [
        message
        for turn in range(count)
        for message in (
            HumanMessage(f"Question {turn}"),
            AIMessage(f"Answer {turn}, on {'tides' if turn == 2 else 'it'}. " + "word " * 160),
        )
    ]


def said(messages):
    return [message.text for message in messages]


def stored(store, key="chat"):
    return texts(store.session(key).transcript(silent=True))


def replies_paid(store):
    return sum(it["calls"] for it in store.session("chat").usage() if it["purpose"] == "reply")


@both_ways
def test_a_long_thread_fits_the_window_and_keeps_its_state(store, say):
    model = Model()
    agent = agent_of(store, model)
    for turn in range(14):
        state = say(agent, f"Question {turn}. " + "word " * 600)
        state = say(agent, f"read a{turn} b{turn}")
    assert len(state) == 14 * 7
    assert stored(store) == said(state)
    assert state[-2].artifact == b"\xff is no text"
    assert said(model.sent[-2:]) == ["The text of a13.", "The text of b13."]
    chat = store.session("chat")
    assert chat.compactions()[0]["summarised_by"] == "scripted"
    assert chat.notes(chat.flushes()[0]["flush"])["notes"] == [NOTE]
    assert "post_reply" in {it["phase"] for it in chat.flushes()}
    assert (replies_paid(store), chat.branches()) == (14 * 3, [])


@both_ways
def test_earlier_history_is_summarised_and_can_be_recalled(embedded, say, monkeypatch):
    monkeypatch.setattr(_mirror, "_PART_MESSAGES", 7)
    model, earlier = Model(), [SystemMessage("Be brief."), *history(60), AIMessage("")]
    # It was made from a context that some other middleware had cut short.
    earlier[-2].usage_metadata = {"input_tokens": 90, "output_tokens": 10, "total_tokens": 100}
    earlier[-2].response_metadata = {"token_usage": {"prompt_tokens": 90}}
    agent = agent_of(embedded, model)
    state = say(agent, *earlier, "Hello")
    assert ("PRIVATE summary." in str(model.sent), "tides" in str(model.sent)) == (True, False)
    assert "Be brief." in said(model.sent)
    assert "refused" not in model.purposes
    assert stored(embedded) == said(state)
    assert "Answer 2, on tides." in say(agent, "recall tides")[-2].text
    assert embedded.session("chat").branches() == []


@both_ways
def test_a_refusal_for_length_is_recovered_from(embedded, say):
    model = Model(limit=5000)
    assert say(agent_of(embedded, model), *history(24), "Hello")[-1].text == "Re: Hello"
    assert [it["trigger"] for it in embedded.session("chat").compactions()] == ["overflow"]


@pytest.mark.parametrize("is_async", [False, True])
def test_housekeeping_reaches_no_stream_or_callback(embedded, is_async):
    class Listener(BaseCallbackHandler):
        def on_chat_model_start(self, serialized, messages, **_):
            started.append(messages)

    async def collect():
        return [it async for it in agent.astream_events(given, config, version="v2")]

    model, started = Model(), []
    agent, given = agent_of(embedded, model), {"messages": [*history(40), "Hello"]}
    config, modes = {**THREAD, "callbacks": [Listener()]}, ["messages", "updates", "debug"]
    seen = (
        asyncio.run(collect()) if is_async else list(agent.stream(given, config, stream_mode=modes))
    )
    assert model.purposes == {"flush", "summary", "reply"}
    assert started == [[model.sent]]
    assert ("Re: Hello" in str(seen), NOTE in str(seen), "NO_REPLY" in str(seen)) == (
        True,
        False,
        False,
    )


def test_a_given_or_named_model_keeps_house_within_its_own_window(tmp_path):
    own, given, named = Model(), Model(limit=4000), Model(limit=4000)
    options = {"model": given, "model_window": 3500, "named_models": {"local/small": named}}
    config = settings_file(tmp_path, memoryFlush={"model": "local/small"})
    with Store(tmp_path / "store", config=config) as store:
        say(agent_of(store, own, **options), *history(40), "Hello")
    assert [it.purposes for it in (own, given, named)] == [{"reply"}, {"summary"}, {"flush"}]


def test_the_window_comes_from_the_models_profile(embedded):
    with pytest.raises(errors.BadSettings, match="window"):
        say(agent_of(embedded, Model(), window=None), "Hello")
    model = Model(profile={"max_input_tokens": WINDOW})
    say(agent_of(embedded, model, window=None), *history(40), "Hello")
    assert embedded.session("chat").compactions()[0]["window"] == WINDOW


def test_a_restart_appends_nothing_twice_and_keeps_the_summaries(tmp_path):
    saver = InMemorySaver()
    for messages in ([*history(40), "read a"], ["Again"]):
        model, middleware = Model(), TurnstoreMiddleware(tmp_path, window=WINDOW)
        agent = create_agent(model, [read], middleware=[middleware], checkpointer=saver)
        state = say(agent, *messages)
        middleware.close()
    assert (model.purposes, "PRIVATE summary." in str(model.sent)) == ({"reply"}, True)
    with Store(tmp_path) as store:
        assert (stored(store), store.session("chat").branches()) == (said(state), [])


def test_an_interrupted_call_is_stored_once_as_it_was_edited(embedded):
    model, saver = Model(), InMemorySaver()

    def agent():
        return agent_of(embedded, model, [HumanInTheLoopMiddleware({"read": True})], lambda: saver)

    assert say(agent(), "read a")[-1].tool_calls
    decision = {"type": "edit", "edited_action": {"name": "read", "args": {"name": "b"}}}
    state = agent().invoke(Command(resume={"decisions": [decision]}), THREAD)["messages"]
    assert "The text of b." in state[2].text
    assert stored(embedded) == said(state)
    assert model.sent[1].tool_calls == state[1].tool_calls
    assert (replies_paid(embedded), embedded.session("chat").branches()) == (2, [])


def test_a_call_that_was_never_answered_gets_a_result(embedded):
    model = Model()
    agent = agent_of(embedded, model, [HumanInTheLoopMiddleware({"read": True})])
    say(agent, "read a")
    assert say(agent, "Never mind")[-1].text == "Re: Never mind"
    assert [it.type for it in model.sent] == ["human", "ai", "tool", "human"]


@pytest.mark.parametrize("change", ["edit", "remove"])
@pytest.mark.parametrize(("index", "summaries_stay"), [(5, False), (-3, True)])
def test_an_edited_or_removed_message_is_gone(embedded, change, index, summaries_stay):
    model = Model()
    agent = agent_of(embedded, model)
    say(agent, *history(40), "Hello")
    say(agent, "Note the tides")
    old = say(agent, "Thanks")[index]
    new = AIMessage("Edited.", id=old.id) if change == "edit" else RemoveMessage(id=old.id)
    agent.update_state(THREAD, {"messages": [new]})
    model.calls.clear()
    state = say(agent, "Go on")
    assert stored(embedded) == said(state)
    assert old.text not in [
        *said(model.sent),
        *texts(embedded.session("chat").recall("tides")["hits"]),
    ]
    assert ("summary" not in model.purposes) == summaries_stay
    assert replies_paid(embedded) == 4


def test_time_travel_sends_only_that_branch(embedded):
    model = Model()
    agent = agent_of(embedded, model)
    say(agent, "One")
    after_one = agent.get_state(THREAD).config
    say(agent, "Two")
    after_two = agent.get_state(THREAD).config
    say(agent, "Other", config=after_one)
    assert said(model.sent) == ["One", "Re: One", "Other"]
    state = say(agent, "Three", config=after_two)
    assert said(model.sent) == ["One", "Re: One", "Two", "Re: Two", "Three"]
    assert stored(embedded) == said(state)


def test_an_erased_message_does_not_come_back_from_the_state(embedded):
    model, saver = Model(respond=lambda _: AIMessage("Noted.")), InMemorySaver()
    say(agent_of(embedded, model, saver=lambda: saver), "A secret")
    embedded.session("chat").erase([1], reason="asked")
    say(agent_of(embedded, model, saver=lambda: saver), "Go on")
    assert "secret" not in str([model.sent, list(embedded.events())])


def test_a_session_that_was_changed_behind_its_back_is_put_right(embedded):
    model, chat = Model(), embedded.session("chat")
    agent = agent_of(embedded, model)
    say(agent, "One")
    for change in (chat.pop, chat.reset, lambda: embedded.prune(["chat"])):
        change()
        state = say(agent, "More")
        assert (said(model.sent), stored(embedded)) == (said(state[:-1]), said(state))


def test_without_a_checkpointer_the_model_gets_what_each_run_is_given(embedded):
    model = Model()
    agent = agent_of(embedded, model, saver=None)
    state = say(agent, *history(40), "Hello")
    model.calls.clear()
    # As plain dictionaries, the same messages get new ids.
    say(agent, *convert_to_openai_messages(state), "Again")
    assert (model.purposes, embedded.session("chat").branches()) == ({"reply"}, [])
    state = say(agent, "recall tides")
    assert said(model.sent) == said(state[:-1])
    assert "Answer 2, on tides." in state[-2].text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([SystemMessage("Be kind.")], []),
        ([ChatMessage("Be kind.", role="developer")], []),
        ([SystemMessage("Be kind."), AIMessage("How can I help?")], []),
        ([], [SystemMessage("Be kind.")]),
    ],
)
def test_conversations_that_share_only_instructions_or_a_greeting_are_two(embedded, before, after):
    model, chat = Model(respond=lambda _: AIMessage("Noted.")), embedded.session("chat")
    agent = agent_of(embedded, model, saver=None)
    say(agent, *before, "The key is under the flowerpot", *after)
    state = say(agent, *before, "Second", *after)
    assert ("flowerpot" in str(model.sent), stored(embedded)) == (False, said(state))
    assert "The key is under the flowerpot" in texts(chat.recall("flowerpot")["hits"])
    # Within one conversation, what was taken back is still forgotten.
    say(agent, *state, "Tides")
    say(agent, *state, "Other")
    assert chat.recall("tides")["hits"] == []


def test_a_run_needs_a_thread_or_a_session(embedded):
    with pytest.raises(errors.BadSettings, match="thread_id"):
        say(agent_of(embedded, Model(), saver=None), "Hello", config={})
    say(agent_of(embedded, Model(), saver=None, session="fixed"), "Hello", config={})
    agent = agent_of(embedded, Model(), saver=None, session=lambda runtime: runtime.context["user"])
    state = agent.invoke({"messages": ["Tides", "recall tides"]}, context={"user": "user-7"})
    assert "Tides" in state["messages"][-2].text
    say(agent_of(embedded, Model()), "Hello", config={"configurable": {"thread_id": 0}})
    assert [row["session"] for row in embedded.sessions()] == ["0", "fixed", "user-7"]


def test_recall_can_be_bounded_or_left_out_and_tells_of_mistakes(embedded):
    agent = agent_of(embedded, Model(), recall={"sources": ["notes"]})
    assert "Answer" not in say(agent, *history(3), "recall tides")[-2].text
    assert TurnstoreMiddleware(embedded, recall=False).tools == []
    model = Model(respond=lambda it: echo(it) if it[1:] else calling(("recall", {"from": "x"})))
    assert "from" in say(agent_of(embedded, model), "Hello")[-2].text


def test_what_earlier_middleware_changes_in_a_request_is_sent_but_not_stored(embedded):
    @wrap_model_call
    def change(request, handler):
        messages = [it for it in request.messages if it.text != "Question 39"]
        return handler(
            request.override(messages=[SystemMessage("First"), *messages, HumanMessage("Last")])
        )

    model = Model(respond=lambda _: AIMessage("Done."))
    clear = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=0)])
    call = calling(("read", {"name": "a"}))
    result = ToolMessage("The text.", tool_call_id=call.tool_calls[0]["id"])
    agent = agent_of(embedded, model, [change, clear])
    say(agent, *history(40), "Read it", call, result)
    state = say(agent, "Go on")
    sent = said(model.sent)
    assert (sent[0], "PRIVATE summary." in sent[1]) == ("First", True)
    assert sent[-6:] == ["Read it", "", "[cleared]", "Done.", "Go on", "Last"]
    assert [f"Question {n}" in sent for n in (0, 38, 39)] == [False, True, False]
    assert (stored(embedded), embedded.session("chat").branches()) == (said(state), [])


def test_messages_that_earlier_middleware_made_anew_are_still_summarised(embedded):
    @wrap_model_call
    def shout(request, handler):
        return handler(
            request.override(messages=[type(it)(it.text.upper()) for it in request.messages])
        )

    model = Model()
    say(agent_of(embedded, model, [shout]), *history(60), "Hello")
    assert "refused" not in model.purposes
    assert ("PRIVATE summary." in model.sent[0].text, model.sent[-1].text) == (True, "HELLO")


@pytest.mark.parametrize("metadata", [{"finish_reason": "length"}, {"stop_reason": "max_tokens"}])
def test_a_summary_that_was_cut_off_fails_the_run(embedded, metadata):
    class CutOff(Model):
        def _generate(self, messages, **options):
            result = super()._generate(messages, **options)
            result.generations[0].message.response_metadata = metadata
            return result

    with pytest.raises(errors.ModelFailed, match="cut off"):
        say(agent_of(embedded, CutOff()), *history(40), "Hello")
    assert embedded.session("chat").compactions() == []


def test_a_malformed_call_gets_one_result(embedded):
    model = Model(respond=lambda _: AIMessage("Sorry."))
    broken = AIMessage(
        "", invalid_tool_calls=[{"id": "a", "name": "read", "args": "{", "error": None}]
    )
    agent = agent_of(embedded, model)
    state = say(agent, "Hello", broken, "Again")
    assert said(model.sent) == said(state[:4])
    assert [it.type for it in model.sent] == ["human", "ai", "tool", "human"]
    assert stored(embedded) == said(state)


def test_an_agent_inside_a_tool_has_a_session_of_its_own(embedded):
    inner = agent_of(embedded, Model(), saver=None)

    @tool("read")
    def delegate(name: str) -> str:
        """Asks another agent."""
        return inner.invoke({"messages": [name]})["messages"][-1].text

    middleware = [TurnstoreMiddleware(embedded, window=WINDOW)]
    state = say(create_agent(Model(), [delegate], middleware=middleware), "read a b")
    assert stored(embedded) == said(state) == ["read a b", "", "Re: a", "Re: b", "Re: Re: b"]
    inners = [stored(embedded, it["session"]) for it in embedded.sessions(prefix="chat/tools/")]
    assert sorted(inners) == [["a", "Re: a"], ["b", "Re: b"]]


def test_an_agent_that_is_a_node_keeps_its_session_from_run_to_run(embedded):
    graph = StateGraph(MessagesState).add_node("helper", agent_of(embedded, Model(), saver=None))
    graph = graph.add_edge(START, "helper").compile(checkpointer=InMemorySaver())
    say(graph, "Tides")
    state = say(graph, "recall tides")
    [row] = embedded.sessions()
    assert stored(embedded, row["session"]) == said(state)
    assert "Re: Tides" in state[-2].text


def test_a_run_is_never_sent_the_messages_of_another_on_its_thread(embedded):
    class Overtaken(Model):
        def _generate(self, messages, **options):
            if not options.get("tools") and stored(embedded)[0] != "Another run":
                other = agent_of(embedded, Model(), saver=None)
                contextvars.Context().run(say, other, "Another run")
            return super()._generate(messages, **options)

    model = Overtaken()
    with pytest.raises(errors.RevisionConflict, match="another run"):
        say(agent_of(embedded, model, saver=None), *history(40), "Hello")
    assert "reply" not in model.purposes


def test_a_message_that_is_not_json_is_named(embedded):
    with pytest.raises(errors.BadRequest, match="message 1 of the state"):
        say(agent_of(embedded, Model(), saver=None), "Hi", HumanMessage("Hi", extra=object()))
