"""Runs one flush with an SDK model: the claim, the silent turn, and its end however that comes."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

from agents import Model, ModelSettings

from .._embedded import logger
from .._session import Session
from ..errors import (
    AlreadyFlushed,
    BadRequest,
    BadSettings,
    ContextOverflow,
    FlushClosed,
    FlushOpen,
    ModelFailed,
    NoProgress,
    NoSuchSession,
    NotDue,
)
from ..types import Begun, Circumstances, Message, Outcome, Phase
from ._calls import DIALECT, Refusal, ask, usage_of, written

_MAX_ROUNDS = 8
_ERROR_CHARACTERS = 2000
# Another process may end the flush, so the only way to learn of it is to ask.
_WATCH_SECONDS = 0.5


@dataclass(frozen=True)
class Flusher:
    model: Model
    named_models: Mapping[str, Model]
    settings: ModelSettings
    window: int
    workspace: str | None

    async def flush(
        self,
        session: Session,
        window: int,
        phase: Phase,
        overhead: int | None = None,
        refusal: Refusal | None = None,
    ) -> Outcome | None:
        """`None` if no flush is due, or someone else has this cycle's."""
        declared: Circumstances = {} if overhead is None else {"overhead": overhead}
        claimed: list[Begun] = []

        def claim() -> None:
            # Recorded on the thread, so that it is known even if this task is cancelled meanwhile.
            with suppress(NotDue, AlreadyFlushed, FlushOpen, NoSuchSession):
                claimed.append(
                    session.begin_flush(
                        window, phase, force=bool(refusal), workspace=self.workspace, **declared
                    )
                )

        outcome: Outcome = "interrupted"
        error: str | None = None
        try:
            await written(claim)
            if not claimed:
                return None
            try:
                if refusal:
                    await written(_shrink, session, window, claimed[0]["flush"], refusal)
                await self._while_open(session, claimed[0])
                outcome = "completed"
            except Exception as cause:
                outcome, error = "failed", f"{type(cause).__name__}: {cause}"[:_ERROR_CHARACTERS]
        finally:
            if claimed:
                recorded = await written(_end, session, claimed[0]["flush"], outcome, error)
        if recorded == "failed":
            # The error's text may quote the flush, so it stays in the private log.
            flush = claimed[0]["flush"]
            logger.warning("flush %d of %r failed; notes(%d) says why", flush, session.key, flush)
        return recorded

    async def _while_open(self, session: Session, begun: Begun) -> None:
        def is_open() -> bool:
            # A check is what makes the store end a flush that is past its deadline.
            session.check(self.window)
            return session.row()["open_flush"] == begun["flush"]

        turn = asyncio.create_task(self._silent_turn(session, begun))
        try:
            while not (await asyncio.wait([turn], timeout=_WATCH_SECONDS))[0]:
                if not await asyncio.to_thread(is_open):
                    raise FlushClosed(f"flush {begun['flush']} is not open")
            turn.result()
        finally:
            turn.cancel()
            await asyncio.gather(turn, return_exceptions=True)

    async def _silent_turn(self, session: Session, begun: Begun) -> None:
        flush, exact = begun["flush"], begun["model"]
        if exact is not None and exact not in self.named_models:
            raise BadSettings(f"memoryFlush.model is {exact!r}, which is not in named_models")
        model = self.model if exact is None else self.named_models[exact]

        async def append(items: list[Message], usage: dict[str, Any] | None = None) -> None:
            if items:
                await written(session.append, items, dialect=DIALECT, flush=flush, usage=usage)

        await append([{"role": "user", "content": begun["prompt"]}])
        for round_ in range(_MAX_ROUNDS):
            view = await written(self._fitted_view, session, flush)
            response = await ask(model, self.settings, begun["system_prompt"], view, begun["tools"])
            items = cast("list[Message]", response.to_input_items())
            await append(items, usage_of(response, model))
            calls = [item for item in items if item.get("type") == "function_call"]
            if not calls:
                return
            for index, call in enumerate(calls):
                key = f"{round_}.{index}"
                output = await written(_answer, session, flush, key, call)
                await append(
                    [{"type": "function_call_output", "call_id": call["call_id"], "output": output}]
                )
        raise ModelFailed(f"the model was still calling tools after {_MAX_ROUNDS} rounds")

    def _fitted_view(self, session: Session, flush: int) -> list[Message]:
        """Compacting by rule calls no other model, and takes none of the flush's time."""
        if session.check(self.window, flush=flush)["compact"]:
            with suppress(NoProgress):
                session.compact(self.window, flush=flush)
        return session.context(flush=flush, messages_only=True)


def _shrink(session: Session, window: int, flush: int, refusal: Refusal) -> None:
    """If nothing can go, the view may still fit without the agent's instructions and tools."""
    with suppress(ContextOverflow):
        session.compact(window, flush=flush, overflow=True, tokens=refusal.tokens)


def _answer(session: Session, flush: int, key: str, call: Message) -> str:
    """A mistake in the call is told to the model, which may try again."""
    if call["name"] != "remember":
        return "Error: the only tool in this turn is `remember`."
    try:
        text = json.loads(call["arguments"])["text"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return 'Error: the arguments must be {"text": ...}.'
    try:
        return f"Saved to {session.remember(flush, key, text)}."
    except BadRequest as error:
        return f"Error: {error}."


def _end(session: Session, flush: int, outcome: Outcome, error: str | None) -> Outcome | None:
    """Returns the outcome on record, which is not ours if something else ended it first."""
    try:
        session.end_flush(flush, outcome, error=error)
    except FlushClosed:
        return next((it["outcome"] for it in session.flushes() if it["flush"] == flush), None)
    return outcome
