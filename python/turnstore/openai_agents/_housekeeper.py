"""The order of flush and compaction before a model call."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from .. import _wire
from .._session import Session
from ..errors import FlushClosed, NoProgress, NoSuchSession, StalePlan
from ..types import Circumstances, Compaction, Message, Outcome
from ._calls import Refusal, written
from ._flush import Flusher
from ._model_input import Alignment, Compactions
from ._summaries import BYTES_A_TOKEN, Summariser

# How often a plan that another writer overtook is made again.
_PLANS = 3
_INLINE_FILE = re.compile(rb'"data:[^"]*"')


class Housekeeper:
    def __init__(
        self,
        window: int,
        overhead: int | None,
        flusher: Flusher | None,
        summariser: Summariser | None,
    ) -> None:
        self._overhead = overhead
        self._window, self._flusher, self._summariser = window, flusher, summariser
        # With no model there is no flush, and the log should say that this is why.
        self._circumstances: Circumstances = {} if flusher else {"plan": {"persists": "none"}}
        if overhead is not None:
            self._circumstances["overhead"] = overhead
        self._compactions = Compactions()

    async def before_model_call(
        self, session: Session, items: list[Message], on_compaction: Callable[[], None]
    ) -> list[Message]:
        """Flushes and compacts if a compaction is due, and returns the items to send."""

        def align() -> Alignment:
            return Alignment(items, session)

        try:
            aligned = await asyncio.to_thread(align)
        except NoSuchSession:
            return items
        # An agent that runs as a tool inherits the filter, but has a conversation of its own.
        if not aligned.saved:
            return items
        window = await asyncio.to_thread(self._window_beside, aligned.unsaved)
        if (await asyncio.to_thread(session.check, window, **self._circumstances))["compact"]:
            if self._flusher:
                if any(item.get("role") == "user" for item in aligned.unsaved):
                    await written(_interrupt_post_reply_flush, session)
                await self._flusher.flush(session, window, "preflight", self._overhead)
            on_compaction()
            with suppress(NoProgress):
                await self._compact(session, window, None)
            aligned = await asyncio.to_thread(align)
        return await asyncio.to_thread(self._compactions.apply, session, aligned)

    async def after_reply(self, session: Session) -> Outcome | None:
        if self._flusher is None:
            return None
        return await self._flusher.flush(session, self._window, "post_reply", self._overhead)

    async def after_overflow(self, session: Session, refusal: Refusal) -> Compaction:
        if self._flusher:
            await self._flusher.flush(session, self._window, "preflight", self._overhead, refusal)
        return await self._compact(session, self._window, refusal)

    def _window_beside(self, unsaved: Sequence[Message]) -> int:
        """The store cannot count what it does not have, such as the input of a streamed run."""
        size = sum(len(_INLINE_FILE.sub(b"", _wire.encode(item))) for item in unsaved)
        return self._window - min(size // BYTES_A_TOKEN, self._window // 2)

    async def _compact(self, session: Session, window: int, refusal: Refusal | None) -> Compaction:
        how: dict[str, Any] = {"overflow": True, "tokens": refusal.tokens} if refusal else {}
        how |= {"automatic": not refusal, **self._circumstances}
        # Summaries that came too late were paid for all the same.
        usage: list[dict[str, Any]] = []
        for _ in range(_PLANS - 1):
            with suppress(StalePlan):
                return await self._compact_once(session, window, how, usage)
        return await self._compact_once(session, window, how, usage)

    async def _compact_once(
        self, session: Session, window: int, how: dict[str, Any], usage: list[dict[str, Any]]
    ) -> Compaction:
        if self._summariser is None:
            return await written(session.compact, window, **how)
        plan = await asyncio.to_thread(session.plan_compaction, window, **how)
        summaries = [await self._summariser.summarise(it, usage) for it in plan["segments"]]
        return await written(session.commit_compaction, plan, summaries, usage=usage or None)


def _interrupt_post_reply_flush(session: Session) -> None:
    """A streamed run's user message will do this once it is saved, which is too late: the cycle
    would have been compacted without a flush."""
    for flush in session.flushes()[-1:]:
        if flush["outcome"] is None and flush["phase"] == "post_reply":
            with suppress(FlushClosed):
                session.end_flush(flush["flush"], "interrupted")
