"""examples/anthropic_agent.py without turnstore, to count the lines that turnstore adds."""

import sys
from pathlib import Path
from typing import Any

from anthropic import Anthropic
from anthropic.types import Message, ToolUseBlock

client = Anthropic()
schema = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
tools = [{"name": "read", "description": "Reads a file in this folder.", "input_schema": schema}]


def ask(messages: list[Any]) -> Message:
    return client.messages.create(
        model="claude-sonnet-5-5", max_tokens=4096, messages=messages, tools=tools
    )


def read(call: ToolUseBlock) -> dict[str, Any]:
    file = Path(Path(str(call.input["name"])).name)
    text = file.read_text(errors="replace") if file.is_file() else "There is no such file."
    result = {"type": "tool_result", "tool_use_id": call.id, "content": text}
    return {"role": "user", "content": [result]}


chat: list[Any] = []

for line in filter(str.strip, sys.stdin):
    chat.append({"role": "user", "content": line})
    while True:
        reply = ask(chat)
        chat.append({"role": "assistant", "content": reply.content})
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            break
        chat.extend(read(it) for it in calls)
    print("".join(block.text for block in reply.content if block.type == "text"), flush=True)
