"""Titles, lists, forks, branches and usage, embedded and through a server."""

import pytest
from agents import Agent, Usage
from agents.testing import ModelStep, ScriptedModel, assistant_message
from openai.types.responses.response_usage import InputTokensDetails
from support import (
    WINDOW,
    assistant,
    asynchronous,
    keep_house,
    responding,
    run_kept,
    shaped,
    texts,
    tokens,
    turns,
    user,
)

from turnstore import errors, types
from turnstore.openai_agents import TurnstoreSession


def keys(rows):
    return [row["session"] for row in rows]


def test_sessions_are_described_filtered_and_paged(store):
    for key in "abc":
        store.session(key).describe(title=key.upper(), owner="one")
    row = store.session("d").describe(owner="two", labels={"kind": "helper"}, parent="a")
    assert store.sessions(parent="a") == store.sessions(labels={"kind": "helper"}) == [row]
    store.session("a").append([user("Hello")])

    first = shaped(types.Page, store.page(2, owner="one", order="recent"))
    last = store.page(2, after=first["next"], owner="one", order="recent")
    assert [row["title"] for row in first["sessions"] + last["sessions"]] == ["A", "C", "B"]
    assert last["next"] is None
    with pytest.raises(errors.TooLarge, match=r"^owner: "):
        store.session("e").describe(owner="x" * 257)
    assert keys(store.prune(owner="one")) == ["a", "b", "c"]
    assert keys(store.sessions()) == ["d"]


def test_a_branch_is_forked_and_each_session_counts_what_it_spent(store):
    chat, usage = store.session("chat"), {"input": 30, "output": 5}
    chat.describe(owner="one")
    chat.append([user("When?"), assistant("At noon.")], usage=usage, model="small")
    chat.rewind(2)
    chat.append([assistant("At one.")], usage=usage, model="small")
    [branch] = chat.branches()
    row = chat.fork("other", at=shaped(types.Branch, branch)["revision"])
    assert shaped(types.ForkedFrom, row["forked_from"]) == {"session": "chat", "revision": 3}

    other = store.session("other")
    assert texts(other.transcript()) == ["When?", "At noon."]
    other.cut("Tides.", 3, usage=[usage, usage], model="tiny")
    spent = [(it["purpose"], it["model"], it["total"]) for it in store.usage("one")]
    assert spent == [("reply", "small", 70), ("summary", "tiny", 70)]
    assert store.usage("one") == [shaped(types.UsageTotal, *chat.usage()), *other.usage()]

    [elsewhere] = shaped(types.Erased, chat.erase([2], reason="asked"))["elsewhere"]
    assert shaped(types.ErasedElsewhere, elsewhere)["session"] == "other"
    with pytest.raises(errors.HasForks, match='"other"'):
        store.prune(["chat"])


@asynchronous
async def test_the_sdk_session_reports_replies_flushes_and_summaries_apart(embedded):
    cached = InputTokensDetails.model_construct(cached_tokens=600, cache_write_tokens=0)
    usage = Usage(requests=1, input_tokens=900, input_tokens_details=cached, output_tokens=7)
    model = ScriptedModel([ModelStep([assistant_message("Hi.")], usage)])
    keeper = responding(keep_house)
    model.model, keeper.model = "large", "small"
    session = TurnstoreSession("chat", embedded, window=WINDOW, model=keeper)
    await session.add_items(turns(32))
    await run_kept(Agent(name="agent", model=model), "Go", session)

    reply, flush, summary = embedded.session("chat").usage()
    assert (reply["model"], reply["input"], reply["cache_read"]) == ("large", 300, 600)
    for total, purpose, has_tools in [(flush, "flush", True), (summary, "summary", False)]:
        calls = [call for call in keeper.calls if bool(call.tools) == has_tools]
        assert (total["purpose"], total["model"], total["calls"]) == (purpose, "small", len(calls))
        assert total["input"] == sum(map(tokens, calls)) > 0
