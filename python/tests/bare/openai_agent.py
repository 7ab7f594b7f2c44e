"""examples/openai_agent.py without turnstore, to count the lines that turnstore adds."""

import json
import sys
from pathlib import Path
from typing import Any

from openai import OpenAI
from openai.types.chat import ChatCompletion, ChatCompletionMessageFunctionToolCall

client = OpenAI()
schema = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
function = {"name": "read", "description": "Reads a file in this folder.", "parameters": schema}
tools = [{"type": "function", "function": function}]


def ask(messages: list[Any]) -> ChatCompletion:
    return client.chat.completions.create(model="gpt-5.1", messages=messages, tools=tools)


def read(call: ChatCompletionMessageFunctionToolCall) -> dict[str, Any]:
    file = Path(Path(json.loads(call.function.arguments)["name"]).name)
    text = file.read_text(errors="replace") if file.is_file() else "There is no such file."
    return {"role": "tool", "tool_call_id": call.id, "content": text}


chat: list[Any] = []

for line in filter(str.strip, sys.stdin):
    chat.append({"role": "user", "content": line})
    while True:
        response = ask(chat)
        reply = response.choices[0].message
        chat.append(reply)
        calls = [call for call in reply.tool_calls or [] if call.type == "function"]
        if not calls:
            break
        for call in calls:
            chat.append(read(call))
    print(reply.content, flush=True)
