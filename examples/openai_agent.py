"""Answers each line of its input with GPT, which may read the files in the current folder.

pip install ./python openai
OPENAI_API_KEY=... python examples/openai_agent.py
"""

import json
import sys
from pathlib import Path
from typing import Any

from openai import OpenAI, omit
from openai.types.chat import ChatCompletion, ChatCompletionMessageFunctionToolCall

from turnstore import Housekeeper, Store

client = OpenAI()
schema = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
function = {"name": "read", "description": "Reads a file in this folder.", "parameters": schema}
tools = [{"type": "function", "function": function}]


def ask(messages: list[Any], tools: list[Any] = tools) -> ChatCompletion:
    return client.chat.completions.create(model="gpt-5.1", messages=messages, tools=tools or omit)


def read(call: ChatCompletionMessageFunctionToolCall) -> dict[str, Any]:
    file = Path(Path(json.loads(call.function.arguments)["name"]).name)
    text = file.read_text(errors="replace") if file.is_file() else "There is no such file."
    return {"role": "tool", "tool_call_id": call.id, "content": text}


store = Store("chats")
chat = store.session("reader", dialect="openai-chat")
tools.append(store.tool("recall", "openai-chat"))
# The window may be less than the model's, which makes each call cheaper.
housekeeper = Housekeeper(32_000, lambda step: ask(step["messages"], step["tools"]))

for line in filter(str.strip, sys.stdin):
    chat.append([{"role": "user", "content": line}])
    while True:
        response = housekeeper.call(chat, ask)
        reply = response.choices[0].message
        chat.append([reply], usage=response.usage, model=response.model)
        calls = [call for call in reply.tool_calls or [] if call.type == "function"]
        if not calls:
            break
        for call in calls:
            chat.append(
                [chat.answer_recall(call) if call.function.name == "recall" else read(call)]
            )
    print(reply.content, flush=True)
    housekeeper.after_reply(chat)
