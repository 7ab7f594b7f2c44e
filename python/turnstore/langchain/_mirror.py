"""Keeps a session's transcript equal to the messages in a graph's state, which is the authority."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from .._embedded import logger
from .._session import Session
from ..errors import BadRequest, NoSuchSession, RevisionConflict
from ..types import Message

# What a model reads of a message. Ids are left out: a caller that keeps the history itself may send
# it without them, and the graph then makes new ones in each run.
_READ = (
    "type",
    "role",
    "name",
    "content",
    "tool_calls",
    "invalid_tool_calls",
    "tool_call_id",
    "status",
)
_USAGE = {"usage_metadata": True, "response_metadata": {"usage", "token_usage"}}
# A long history is appended in parts, to stay within the limits of a request.
_PART_BYTES = 8 << 20
_PART_MESSAGES = 5000

_End = tuple[int, int, str] | None


def _mark(data: Mapping[str, Any]) -> bytes:
    text = json.dumps([data.get(name) for name in _READ], sort_keys=True)
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def _data(message: BaseMessage, index: int, **which: Any) -> dict[str, Any]:
    try:
        return message.model_dump(mode="json", **which)
    except ValueError as cause:
        raise BadRequest(
            f"message {index} of the state cannot be written as JSON: {cause}"
        ) from None


def _stored(message: BaseMessage, index: int, has_true_usage: bool) -> Message:
    # An artifact may be any object, and never goes to a model.
    left_out = {"artifact": True, **({} if has_true_usage else _USAGE)}
    return {"type": message.type, "data": _data(message, index, exclude=left_out)}


@dataclass(frozen=True)
class Mirror:
    """A transcript's messages, as marks and revisions. An erased message has no mark."""

    marks: Sequence[bytes | None] = ()
    revisions: Sequence[int] = ()
    # Its length, and the revision and time of its last entry. Any change to it changes these.
    end: _End = None

    def check(self, session: Session) -> None:
        """Makes sure that a context just read is this run's, and not that of another beside it."""
        end = _end(session)
        ours = (len(self.revisions), self.revisions[-1]) if self.revisions else None
        if (end and end[:2]) != ours:
            raise RevisionConflict(f"another run is writing to the session {session.key!r}")


def _end(session: Session) -> _End:
    with suppress(NoSuchSession):
        for entry in session.transcript(limit=1, silent=True):
            return session.row()["messages"], entry["revision"], entry["time"]
    return None


def _read(session: Session) -> Mirror:
    entries = session.transcript(silent=True)
    marks = [None if it.get("erased") else _mark(it["message"].get("data", {})) for it in entries]
    return Mirror(marks, [entry["revision"] for entry in entries])


def _own(messages: Sequence[BaseMessage]) -> list[int]:
    """The places of the messages that tell one conversation from another.

    Instructions do not, and nor does a greeting that comes before the user has spoken.
    """
    has_spoken = False
    places: list[int] = []
    for index, message in enumerate(messages):
        role = getattr(message, "role", None)
        if not has_spoken and (isinstance(message, HumanMessage) or role == "user"):
            has_spoken, places = True, []
        if not isinstance(message, SystemMessage) and role not in ("system", "developer"):
            places.append(index)
    return places


def mirrored(session: Session, messages: Sequence[BaseMessage], known: Mirror) -> Mirror:
    """Appends what is new, after a rewind to the first message that was edited or removed.

    `known` is the last result for this session. While it holds, the transcript is not read again.
    """
    try:
        revision = session.row()["revision"]
    except NoSuchSession:
        revision = 0
    if (end := _end(session)) != known.end:
        known = _read(session) if end else Mirror()
    marks = [_mark(_data(it, n, include=set(_READ))) for n, it in enumerate(messages)]
    pairs = enumerate(zip(known.marks, marks, strict=False))
    most = min(len(known.marks), len(marks))
    same = next((n for n, (old, new) in pairs if old not in (new, None)), most)
    goes_on = same == len(known.marks)
    if not goes_on and {marks[n] for n in _own(messages)}.isdisjoint(known.marks):
        # This is a new conversation, so recall should still reach the old one.
        same, revision = 0, session.expecting(revision).reset()
    elif not goes_on:
        revision = session.expecting(revision).rewind(known.revisions[same] - 1)

    # A reply's usage is the size of the context that it was made from. Only for the reply to the
    # last call is that the store's context. Any other would mislead, or be counted twice.
    is_fresh = goes_on and sum(isinstance(it, AIMessage) for it in messages[same:]) == 1
    revisions, part, size = list(known.revisions[:same]), [], 0
    for index in range(same, len(messages)):
        part.append(_stored(messages[index], index, is_fresh))
        size += len(json.dumps(part[-1]))
        if size >= _PART_BYTES or len(part) == _PART_MESSAGES or index == len(messages) - 1:
            appended = session.expecting(revision).append(part)
            for warning in appended.get("warnings", []):
                logger.warning("session %r: %s", session.key, warning)
            revision = appended["revision"]
            revisions += range(revision - len(part) + 1, revision + 1)
            part, size = [], 0
    return Mirror([*known.marks[:same], *marks[same:]], revisions, _end(session))
