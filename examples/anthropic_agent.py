"""Answers each line of its input with Claude, which may read the files in the current folder.

pip install ./python anthropic
ANTHROPIC_API_KEY=... python examples/anthropic_agent.py
"""

import sys
from pathlib import Path
from typing import Any

from anthropic import Anthropic, omit
from anthropic.types import Message, ToolUseBlock

from turnstore import Housekeeper, Store

client = Anthropic()
schema = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
tools = [{"name": "read", "description": "Reads a file in this folder.", "input_schema": schema}]


def ask(messages: list[Any], tools: list[Any] = tools) -> Message:
    return client.messages.create(
        model="claude-sonnet-5-5", max_tokens=4096, messages=messages, tools=tools or omit
    )


def read(call: ToolUseBlock) -> dict[str, Any]:
    file = Path(Path(str(call.input["name"])).name)
    text = file.read_text(errors="replace") if file.is_file() else "There is no such file."
    result = {"type": "tool_result", "tool_use_id": call.id, "content": text}
    return {"role": "user", "content": [result]}


store = Store("chats")
chat = store.session("reader", dialect="anthropic")
tools.append(store.tool("recall", "anthropic"))
# The window may be less than the model's, which makes each call cheaper.
housekeeper = Housekeeper(32_000, lambda step: ask(step["messages"], step["tools"]))

for line in filter(str.strip, sys.stdin):
    chat.append([{"role": "user", "content": line}])
    while True:
        reply = housekeeper.call(chat, ask)
        chat.append([reply])
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            break
        chat.append([chat.answer_recall(it) if it.name == "recall" else read(it) for it in calls])
    print("".join(block.text for block in reply.content if block.type == "text"), flush=True)
    housekeeper.after_reply(chat)
