"""A handle's dialect, and the SDKs' own objects."""

import datetime
import json

import anthropic
import openai
import pydantic
import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_from_dict
from openai.types.chat import ChatCompletion
from openai.types.responses import Response
from providers import Anthropic, OpenAI
from support import assistant, shaped, user

from turnstore import errors, types

CALLS = [("c1", "recall", {"query": "tides", "limit": None})]


def replied(provider):
    return provider.reply({"model": "m"}, "", CALLS, 900, 20)


def test_a_handle_remembers_its_dialect_through_its_guards(store):
    chat = store.session("chat", dialect="anthropic")
    chat.expecting(0).keyed("once").append([user("Hi"), assistant("Hello.")])
    assert [entry["dialect"] for entry in chat.transcript()] == ["anthropic"] * 2
    assert chat.keyed("again").dialect == "anthropic"


def test_a_context_comes_in_the_handles_dialect_or_the_one_asked_for(store):
    claude, gpt = (store.session("chat", dialect=it) for it in ("anthropic", "openai-chat"))
    reply = replied(Anthropic())
    claude.append([user("The tides?"), reply])
    claude.append([claude.answer_recall(reply["content"][1])])
    converted = gpt.context(messages_only=True)
    assert [it["role"] for it in converted] == ["user", "assistant", "tool"]
    OpenAI().check({"messages": converted})
    assert claude.context(as_="openai-chat", messages_only=True) == converted
    assert claude.context(messages_only=True)[1]["content"] == reply["content"]
    assert gpt.context(raw=True) == store.session("chat").context(raw=True)


def test_anthropics_objects_are_stored_as_the_api_gave_them(store):
    chat, given = store.session("chat", dialect="anthropic"), replied(Anthropic())
    reply = anthropic.types.Message.model_validate(given)
    chat.append([user("The tides?"), reply])
    chat.append([chat.answer_recall(reply.content[1])])
    chat.append([assistant(reply.content)], usage=reply.usage)
    _, whole, result, nested = chat.transcript(messages_only=True)
    assert (whole, nested) == (given, assistant(given["content"]))
    assert "The tides?" in result["content"][0]["content"]
    assert chat.row()["reported_tokens"] == 920


def test_openais_objects_are_stored_as_the_api_gave_them(store):
    chat, given = store.session("chat", dialect="openai-chat"), replied(OpenAI())
    response = ChatCompletion.model_validate(given)
    reply = response.choices[0].message
    chat.append([user("The tides?"), reply], usage=response.usage)
    assert chat.transcript(messages_only=True)[1] == given["choices"][0]["message"]
    assert chat.answer_recall(reply.tool_calls[0])["tool_call_id"] == "c1"
    assert chat.row()["reported_tokens"] == 920
    chat.cut("The tides.", 2, usage=[response.usage] * 2)
    assert {it["purpose"]: it["calls"] for it in chat.usage()} == {"reply": 1, "summary": 2}


def test_a_field_keeps_the_apis_name_and_an_unknown_item_is_kept(embedded, recwarn):
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}", "async": True}
    items = [{"type": "new_kind", "id": "n", "says": [1]}, call]
    chat = embedded.session("chat", dialect="openai-responses")
    chat.append(Response.construct(output=items).output)
    assert chat.transcript(silent=True, messages_only=True) == items
    assert not recwarn


def test_langchains_messages_come_back_equal(store):
    call = {"type": "tool_call", "id": "c1", "name": "recall", "args": {"query": "tides"}}
    usage = {"input_tokens": 900, "output_tokens": 20, "total_tokens": 920}
    messages = [HumanMessage("The tides?"), AIMessage("", tool_calls=[call], usage_metadata=usage)]
    chat = store.session("chat", dialect="langchain")
    chat.append(messages)
    assert messages_from_dict(chat.transcript(messages_only=True)) == messages
    assert chat.row()["reported_tokens"] == 920
    [result] = messages_from_dict([chat.answer_recall(messages[1].tool_calls[0])])
    assert (result.tool_call_id, "The tides?" in result.text) == ("c1", True)
    with pytest.raises(errors.BadRequest, match="object"):
        chat.append([ToolMessage("Done.", tool_call_id="c1", artifact=object())])


def test_a_pydantic_object_of_your_own_keeps_its_defaults(embedded):
    class Question(pydantic.BaseModel):
        role: str = "user"
        content: str
        asked: datetime.date = datetime.date(2026, 4, 11)

    chat = embedded.session("chat")
    chat.append([Question(content="Hi")])
    assert chat.transcript(messages_only=True) == [{**user("Hi"), "asked": "2026-04-11"}]


@pytest.mark.parametrize(
    ("sdk", "provider"), [(anthropic.Anthropic, Anthropic()), (openai.OpenAI, OpenAI())]
)
def test_an_sdks_exception_is_read_for_a_refusal(store, mock, sdk, provider):
    def read(error):
        client = sdk(base_url=mock(lambda _: (400, json.dumps(error)))[0], api_key="unused")
        with client, pytest.raises((anthropic.BadRequestError, openai.BadRequestError)) as raised:
            client.post("/", cast_to=object, body={})
        return shaped(types.Refusal, store.read_error(raised.value))

    assert read(provider.length_error(40_123)) == {"too_long": True, "tokens": 40_123}
    assert read(provider.error("Invalid 'role'")) == {"too_long": False, "tokens": None}
