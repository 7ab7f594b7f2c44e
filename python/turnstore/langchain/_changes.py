"""Carries over to the store's context what earlier middleware changed in one request."""

from collections.abc import Sequence
from itertools import takewhile

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, messages_from_dict

from ..types import Entry


def _call_ids(message: BaseMessage) -> set[str | None]:
    if not isinstance(message, AIMessage):
        return set()
    return {it["id"] for it in message.tool_calls} | {it["id"] for it in message.invalid_tool_calls}


def with_changes(
    context: Sequence[Entry],
    revisions: Sequence[int],
    state: Sequence[BaseMessage],
    asked: Sequence[BaseMessage],
) -> list[BaseMessage]:
    """The request's messages, less those that were summarised, and with the store's own.

    `asked` is the request's version of `state`, whose messages are stored at `revisions`.
    """
    originals = {it.id: (it, revision) for it, revision in zip(state, revisions, strict=True)}
    if [it.type for it in asked] == [it.type for it in state]:
        # Middleware that rewrites messages one for one may not have copied their ids.
        pairs = zip(asked, state, strict=True)
        asked = [
            it if it.id in originals else it.model_copy(update={"id": old.id}) for it, old in pairs
        ]
    kept: dict[int, BaseMessage] = {}
    # What the store made follows the kept message before it. The first of that follows revision 0.
    made: dict[int, list[BaseMessage]] = {0: []}
    messages = messages_from_dict([entry["message"] for entry in context])
    for entry, message in zip(context, messages, strict=True):
        if entry["kind"] in ("message", "trimmed"):
            kept[entry["revision"]] = message
            made[entry["revision"]] = []
        else:
            made[next(reversed(made))].append(message)

    # Each message of the request, with its revision unless the request has added it.
    placed: list[tuple[BaseMessage, int | None]] = []
    for message in asked:
        if message.id not in originals:
            placed.append((message, None))
        elif (revision := originals[message.id][1]) in kept:
            is_changed = message != originals[message.id][0]
            placed.append((message if is_changed else kept[revision], revision))

    # If the message before a summary was taken out, the summary still stays.
    present, last = {revision for _, revision in placed}, 0
    for revision in kept:
        if revision in present:
            last = revision
        else:
            made[last] += made[revision]
    opening = list(takewhile(lambda it: it.id not in originals, asked))
    merged = [*opening, *made[0]]
    for message, at in placed[len(opening) :]:
        merged += [message, *(made[at] if at else [])]
    return _without_strays(merged, {id(it) for it in asked})


def _without_strays(messages: Sequence[BaseMessage], asked: set[int]) -> list[BaseMessage]:
    """Leaves out results whose calls are gone, and the store's stand-ins for those that came."""
    results = [it for it in messages if isinstance(it, ToolMessage)]
    supplied = {it.tool_call_id for it in results if id(it) in asked}
    calls: set[str | None] = set()
    left = []
    for message in messages:
        calls |= _call_ids(message)
        if not isinstance(message, ToolMessage) or (
            message.tool_call_id in calls
            and (id(message) in asked or message.tool_call_id not in supplied)
        ):
            left.append(message)
    return left
