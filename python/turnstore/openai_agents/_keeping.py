"""Housekeeping beside a runner, which holds its own copy of the conversation."""

import asyncio
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from .. import _wire
from .._housekeeper import AsyncHousekeeper
from .._session import Session
from .._waiting import written
from ..errors import FlushClosed, ModelFailed, NoProgress, NoSuchSession
from ..types import Compaction, Done, Message, Occasion, Outcome
from ._model_input import Alignment, Compactions

# Sizes here only have to be on the safe side. The store counts what is committed.
_BYTES_A_TOKEN = 3
_INLINE_FILE = re.compile(rb'"data:[^"]*"')


class Keeping:
    def __init__(self, window: int, options: Mapping[str, Any]) -> None:
        self._window = window
        self._options = options
        self._compactions = Compactions()

    async def before_model_call(
        self, session: Session, items: list[Message], on_compaction: Callable[[], None]
    ) -> list[Message]:
        """Flushes and compacts if a compaction is due, and returns the items to send."""
        try:
            aligned = await asyncio.to_thread(Alignment, items, session)
        except NoSuchSession:
            return items
        # An agent that runs as a tool inherits the filter, but has a conversation of its own.
        if not aligned.saved:
            return items
        if any(item.get("role") == "user" for item in aligned.unsaved):
            await written(_interrupt_post_reply_flush, session)
        window = await asyncio.to_thread(self._window_beside, aligned)
        done = await self._keep(session, "before_call", window)
        if "compaction" in done:
            on_compaction()
        if done.keys() != {"step"}:
            aligned = await asyncio.to_thread(Alignment, items, session)
        return await asyncio.to_thread(self._compactions.apply, session, aligned)

    async def after_reply(self, session: Session) -> Outcome | None:
        try:
            done = await self._keep(session, "after_reply", self._window)
        except NoSuchSession:
            return None
        return done["flushed"]["outcome"] if "flushed" in done else None

    async def after_overflow(self, session: Session, tokens: int | None) -> Compaction:
        done = await self._keep(session, "overflow", self._window, tokens)
        if "compaction" in done:
            return done["compaction"]
        # Another writer has made the room meanwhile.
        if compactions := await asyncio.to_thread(session.compactions):
            return compactions[-1]
        raise NoProgress(done["no_progress"])

    async def _keep(
        self, session: Session, when: Occasion, window: int, tokens: int | None = None
    ) -> Done:
        housekeeper = AsyncHousekeeper(window, **self._options)
        try:
            return await housekeeper._keep(session, when, tokens=tokens, context=False)
        except ModelFailed as error:
            failure = error.__cause__ or error
        # A runner's caller expects the SDK's own exceptions from a model.
        raise failure

    def _window_beside(self, aligned: Alignment) -> int:
        """The store cannot count what it does not have, such as the input of a streamed run, or
        the JSON in which a handoff has written the history."""

        def tokens(item: Message) -> int:
            return len(_INLINE_FILE.sub(b"", _wire.encode(item))) // _BYTES_A_TOKEN

        extra = sum(map(tokens, aligned.unsaved)) + aligned.wrapping() // _BYTES_A_TOKEN
        return self._window - min(extra, self._window // 2)


def _interrupt_post_reply_flush(session: Session) -> None:
    """A streamed run's user message will do this once it is saved, which is too late: the cycle
    would have been compacted without a flush."""
    if session.row()["open_flush"] is None:
        return
    for flush in session.flushes()[-1:]:
        if flush["outcome"] is None and flush["phase"] == "post_reply":
            with suppress(FlushClosed):
                session.end_flush(flush["flush"], "interrupted")
