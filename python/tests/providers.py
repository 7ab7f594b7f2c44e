"""Strict mocks of Anthropic's Messages and OpenAI's Chat Completions, with one scripted model.

Each refuses what its provider refuses, and has a hard window and a tokenizer of its own.
"""

import itertools
import json
import re
from dataclasses import dataclass, field

WINDOW = 32_000
SECRET = "The spare key is under the blue flowerpot."
LAST_QUESTION = "Where is the spare key?"


class Refused(Exception):
    pass


def require(holds, rule):
    if not holds:
        raise Refused(rule)


def count(request):
    """Text that is not ASCII costs far more here than the store's estimate expects."""
    prompt = [request.get(part) for part in ("system", "tools", "messages")]
    text = json.dumps(prompt, ensure_ascii=False)
    return len(text) // 4 + len(text.encode()) - len(text)


def text_of(content):
    if isinstance(content, str):
        return content
    return "".join(it.get("text") or text_of(it.get("content")) for it in content or [])


@dataclass
class Provider:
    """`answer` is for the `mock` fixture. A subclass has `check`, `read`, `reply` and `error`."""

    broken_rules: list = field(default_factory=list)
    too_long: int = 0
    summaries: int = 0
    # Whether the context had the secret when the model turned to `recall`.
    saw_secret: bool | None = None
    ids: itertools.count = field(default_factory=itertools.count)

    def answer(self, body):
        request = json.loads(body)
        try:
            self.check(request)
        except Refused as rule:
            self.broken_rules.append(str(rule))
            return 400, json.dumps(self.error(str(rule)))
        if (tokens := count(request)) > WINDOW:
            self.too_long += 1
            return 400, json.dumps(self.length_error(tokens))
        text, calls = self.think(request, *self.read(request))
        calls = [(f"call_{next(self.ids)}", *call) for call in calls]
        return 200, json.dumps(self.reply(request, text, calls, tokens, len(text) // 4 + 20))

    def think(self, request, tools, last, is_result):
        if not tools:
            self.summaries += 1
            return "The user had many files read, and each was described.", []
        if "remember" in tools:
            note = {"text": f"Fact {next(self.ids)} is worth keeping."}
            return ("NO_REPLY", []) if is_result else ("", [("remember", note)])
        if is_result and "Read " not in self.last_question(request):
            return (SECRET if SECRET in last else "I cannot tell."), []
        if is_result:
            return "I have read it. " + "It is long and says little. " * 60, []
        if LAST_QUESTION in last:
            self.saw_secret = "flowerpot" in json.dumps(request)
            return "", [("recall", {"query": "spare key flowerpot"})]
        return "", [("read", {"name": name}) for name in re.findall(r"\w+\.txt", last)[-2:]]

    def last_question(self, request):
        def asks(message):
            return message["role"] == "user" and "tool_result" not in str(message["content"])

        return text_of([it for it in request["messages"] if asks(it)][-1]["content"])


class Anthropic(Provider):
    FIELDS = (
        ("text", {"type", "text", "citations", "cache_control"}),
        ("thinking", {"type", "thinking", "signature"}),
        ("tool_use", {"type", "id", "name", "input", "caller", "cache_control"}),
        ("tool_result", {"type", "tool_use_id", "content", "is_error", "cache_control"}),
    )

    def turns(self, request):
        """Neighbours of one role are one turn."""
        turns = []
        for role, messages in itertools.groupby(request["messages"], lambda it: it["role"]):
            contents = [it["content"] for it in messages]
            lists = [
                [{"type": "text", "text": it}] if isinstance(it, str) else it for it in contents
            ]
            turns.append((role, [block for blocks in lists for block in blocks]))
        return turns

    def check(self, request):
        require(request.get("max_tokens"), "max_tokens: Field required")
        for tool in request.get("tools", []):
            require({"name", "input_schema"} <= tool.keys(), "tools: Field required")
        for message in request["messages"]:
            require(message.keys() == {"role", "content"}, "Extra inputs are not permitted")
            require(message["content"], "all messages must have non-empty content")
        turns, seen, due = self.turns(request), set(), set()
        require(turns and turns[0][0] == turns[-1][0] == "user", "a user starts and ends")
        for role, blocks in turns:
            require(role in ("user", "assistant"), f"Unexpected role {role}")
            require(blocks[-1]["type"] != "thinking", "The final block cannot be `thinking`")
            results = [it["tool_use_id"] for it in blocks if it["type"] == "tool_result"]
            require(sorted(results) == sorted(due), "each tool_use needs one tool_result after it")
            first = {it["type"] for it in blocks[: len(results)]}
            require(first <= {"tool_result"}, "tool_result blocks must come first")
            due = set()
            for block in blocks:
                fields = dict(self.FIELDS).get(block["type"], set())
                require(block.keys() <= fields, f"Extra inputs are not permitted: {list(block)}")
                if block["type"] == "text":
                    require(block["text"].strip(), "text content blocks must be non-empty")
                if block["type"] == "thinking":
                    require(block["signature"] == block["thinking"][::-1], "Invalid `signature`")
                if block["type"] == "tool_use":
                    require(block["id"] not in seen, "`tool_use` ids must be unique")
                    require(re.fullmatch(r"[\w-]+", block["id"], re.ASCII), "a malformed id")
                    seen.add(block["id"])
                    due.add(block["id"])
        if turns[-1][1][-1]["type"] == "tool_result":
            require(turns[-2][1][0]["type"] == "thinking", "the round must keep its thinking")

    def read(self, request):
        last = self.turns(request)[-1][1][-1]
        tools = [tool["name"] for tool in request.get("tools", [])]
        return tools, text_of([last]), last["type"] == "tool_result"

    def reply(self, request, text, calls, read, written):
        content = [{"type": "text", "text": text}]
        if calls:
            thought = f"I need {calls[0][0]}."
            content = [{"type": "thinking", "thinking": thought, "signature": thought[::-1]}]
        for call, name, arguments in calls:
            content.append({"type": "tool_use", "id": call, "name": name, "input": arguments})
        return {
            "id": f"msg_{next(self.ids)}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": content,
            "stop_reason": "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": read, "output_tokens": written},
        }

    def error(self, message):
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}

    def length_error(self, tokens):
        return self.error(f"prompt is too long: {tokens} tokens > {WINDOW} maximum")


class OpenAI(Provider):
    def check(self, request):
        require(request.get("tools") != [], "Invalid 'tools': empty array.")
        for tool in request.get("tools", []):
            require(tool.get("function", {}).get("name"), "Missing 'tools[].function.name'")
        due = set()
        for message in request["messages"]:
            role, calls = message.get("role"), message.get("tool_calls")
            require(role in ("system", "developer", "user", "assistant", "tool"), "Invalid 'role'")
            require(calls != [], "Invalid 'tool_calls': empty array.")
            require(calls or message.get("content") is not None, "Invalid value for 'content'")
            if role == "tool":
                require(message["tool_call_id"] in due, "a 'tool' message must answer a call")
                due.remove(message["tool_call_id"])
                continue
            require(not due, "'tool_calls' must be followed by a tool message for each")
            due = {call["id"] for call in calls or []}
            require(all(len(call) <= 40 for call in due), "Invalid 'id': string too long.")
        require(not due, "'tool_calls' must be followed by a tool message for each")

    def read(self, request):
        last = request["messages"][-1]
        tools = [tool["function"]["name"] for tool in request.get("tools", [])]
        return tools, text_of(last["content"]), last["role"] == "tool"

    def reply(self, request, text, calls, read, written):
        message = {"role": "assistant", "content": text or None, "refusal": None, "annotations": []}
        for call, name, arguments in calls:
            function = {"name": name, "arguments": json.dumps(arguments)}
            listed = message.setdefault("tool_calls", [])
            listed.append({"id": call, "type": "function", "function": function})
        finish = "tool_calls" if calls else "stop"
        usage = {"prompt_tokens": read, "completion_tokens": written}
        return {
            "id": f"chatcmpl-{next(self.ids)}",
            "object": "chat.completion",
            "created": 0,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {**usage, "total_tokens": read + written},
        }

    def error(self, message, code=None):
        cause = {"message": message, "type": "invalid_request_error", "param": "messages"}
        return {"error": {**cause, "code": code}}

    def length_error(self, tokens):
        return self.error(
            f"This model's maximum context length is {WINDOW} tokens. However, your messages "
            f"resulted in {tokens} tokens. Please reduce the length of the messages.",
            "context_length_exceeded",
        )
