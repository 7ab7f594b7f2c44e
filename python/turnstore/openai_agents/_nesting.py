"""With `nest_handoff_history`, a handoff writes the runner's whole history into one message.

That message has a numbered line for each item. It is read back into items here, so that a
compaction applies inside it too, and the SDK then writes it again.
"""

import json
import re
from collections.abc import Sequence
from typing import cast

from agents import default_handoff_history_mapper, get_conversation_history_wrappers
from agents.items import TResponseInputItem

from ..types import Message

_RECORD = re.compile(r"\d+\. (?:(?P<json>\{.*)|(?P<role>\w+)(?: \((?P<name>.*?)\))?: (?P<text>.*))")


def _item(line: str) -> Message:
    record = _RECORD.fullmatch(line)
    if record is None:
        raise ValueError("it is not a record")
    if record["json"]:
        return cast(Message, json.loads(record["json"]))
    name = {"name": record["name"]} if record["name"] else {}
    return {"role": record["role"], **name, "content": record["text"]}


def unfolded(item: Message) -> list[Message] | None:
    """The items inside such a message, or `None` for any other item."""
    match item:
        # The second form is that of a run that was saved and resumed.
        case {"role": "assistant", "content": str(text) | [{"text": str(text)}]}:
            start, end = get_conversation_history_wrappers()
            if not text.endswith(f"\n{end}"):
                return None
            records = text.removesuffix(f"\n{end}").partition(f"\n{start}\n")[2]
            try:
                return [_item(line) for line in records.split("\n")]
            except (ValueError, RecursionError):
                return None
    return None


def folded(items: Sequence[Message]) -> list[Message]:
    history = default_handoff_history_mapper(cast("list[TResponseInputItem]", list(items)))
    return cast("list[Message]", history)
