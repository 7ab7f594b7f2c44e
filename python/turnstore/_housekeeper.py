"""The housekeepers. The store decides each step of `housekeep`, and they call the model for it."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent import futures
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from ._run import Run
from ._session import Session
from ._waiting import started, written
from .errors import BadSettings, FlushClosed
from .types import CallModel, Circumstances, Dialect, Done, Flush, Occasion, Refusal, RunTool

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")
Returned = TypeVar("Returned")

# Another process may end the flush, so the only way to learn of it is to ask.
_WATCH_SECONDS = 0.5
# A refusal that outlasts this many compactions has another cause than the messages.
_RECOVERIES = 3


def check_tokens(least: int, **counts: int | None) -> None:
    for name, tokens in counts.items():
        if tokens is not None and (not isinstance(tokens, int) or tokens < least):
            raise BadSettings(
                f"{name}: {tokens!r} is not a whole number of tokens, {least} or more"
            )


class _Base(Generic[Returned]):
    def __init__(
        self,
        window: int,
        model: Callable[[CallModel], Returned] | None = None,
        *,
        model_name: str | None = None,
        model_dialect: Dialect | None = None,
        named_models: Mapping[str, Callable[[CallModel], Returned]] | None = None,
        run_tool: Callable[[RunTool], Returned] | None = None,
        flush_window: int | None = None,
        summary_window: int | None = None,
        workspace: str | None = None,
        share_cache: bool = False,
        tools: Sequence[str] | None = None,
        **circumstances: Unpack[Circumstances],
    ) -> None:
        """Makes a housekeeper for a model whose context window is `window` tokens.

        - `model`: a function that calls your model to write notes and summaries. It gets a
          `types.CallModel` step, and returns the provider's response, a message, a list of
          messages, a text or an `Answer`. It must not run the model's tool calls. With no function,
          notes and summaries are extracted from the text, without a model.
        - `model_name`: the name under which that model's notes, summaries and usage are recorded.
        - `model_dialect`: that model's dialect, if it differs from the session's.
        - `named_models`: such functions for the models that the settings name. A flush fails if its
          model is neither here nor `model_name`, and a summary falls back to `model`.
        - `run_tool`: a function that runs a tool of a memory provider's `plan`. It gets a
          `types.RunTool` step, and returns the text of the result.
        - `flush_window`, `summary_window`: the context windows of the models that run flushes and
          write summaries, in tokens. Both default to `window`.
        - `workspace`: the name of the store's workspace that holds the memory files.
        - `share_cache`: run flushes with the conversation's own system prompt and tools, so that
          the provider's prompt cache stays valid. `tools` lists the names of those tools.

        `types.Circumstances` describes the remaining options.
        """
        if unknown := circumstances.keys() - Circumstances.__optional_keys__:
            raise BadSettings(f"{min(unknown)}: a housekeeper has no such option")
        check_tokens(
            1, window=window or 0, flush_window=flush_window, summary_window=summary_window
        )
        self._named = dict(named_models or {})
        for name, function in {"model": model, "run_tool": run_tool, **self._named}.items():
            if function is not None and not callable(function):
                raise BadSettings(f"{name}: it must be a function that takes a step")
        if model is None and (named_models or run_tool or share_cache):
            raise BadSettings("named_models, run_tool and share_cache need a model")
        if model is not None and model_name is not None:
            self._named.setdefault(model_name, model)
        self._model, self._run_tool = model, run_tool
        self._fields = {
            "window": window,
            "by_rule": model is None or None,
            "model": model_name,
            "model_dialect": model_dialect,
            "flush_window": flush_window,
            "summary_window": summary_window,
            "workspace": workspace,
            "share_cache": share_cache or None,
            "tools": tools,
            **circumstances,
        }

    def _begin(self, session: Session, when: Occasion, fields: Mapping[str, object]) -> Run:
        return Run(session, {**self._fields, "when": when, **fields})

    def _named_in(self, step: CallModel | RunTool) -> str | None:
        """The name of the model that the step asks for, if this housekeeper has that model."""
        name = step.get("model") if step["step"] == "call_model" else None
        return name if name in self._named else None

    def _perform(self, step: CallModel | RunTool) -> Returned:
        """Calls the function that a step asks for."""
        if step["step"] == "run_tool":
            if self._run_tool is None:
                raise BadSettings("the plan has tools, but the housekeeper has no run_tool")
            return self._run_tool(step)
        name = step.get("model")
        may_be_own = name is None or step["purpose"] == "summary"
        model = self._named.get(name or "", self._model if may_be_own else None)
        if model is None:
            raise BadSettings(f"the flush needs the model {name!r}, which is not in named_models")
        return model(step)


def _refusal(session: Session, error: Exception) -> Refusal:
    refusal = cast(Refusal, session._call("read_error", error=str(error)))
    # LangChain has a class for it, which also covers providers whose words the store does not know.
    refusal["too_long"] |= any(it.__name__ == "ContextOverflowError" for it in type(error).__mro__)
    return refusal


class Housekeeper(_Base[object]):
    """Keeps sessions within a model's context window, by flushing and compacting when needed.

    Sessions and threads can share one housekeeper. It makes a flush's model calls on another
    thread, so that it can stop waiting when the deadline passes or the user sends a message. A
    `KeyboardInterrupt` ends an open flush as interrupted, and is then raised.
    """

    def call(self, session: Session, send: Callable[[list[Any]], T]) -> T:
        """Calls `send(messages)` with a context that fits, and returns what `send` returns.

        `send` is your own model call. If it raises because the provider refused the context as too
        long, this frees room and calls it again, up to 3 times. The reply is not appended.
        """
        done = self.before_model_call(session)
        for _ in range(_RECOVERIES):
            try:
                return send(done["messages"])
            except Exception as error:
                if not (refusal := _refusal(session, error))["too_long"]:
                    raise
                done = self.after_overflow(session, refusal["tokens"])
        return send(done["messages"])

    def before_model_call(self, session: Session) -> Done:
        """Flushes and compacts if a compaction is due. The result's `messages` are the context.

        A failed flush is logged as a warning, and the compaction goes ahead. A failed summary
        raises `ModelFailed`, and leaves the context as it was.
        """
        return self._keep(session, "before_call")

    def after_reply(self, session: Session) -> Flush | None:
        """Runs a flush if one is due, and returns its record, or `None` if none ran.

        Call it once the user has the turn's final reply.
        """
        return self._keep(session, "after_reply").get("flushed")

    def after_overflow(self, session: Session, tokens: int | None = None) -> Done:
        """Frees room after the provider has refused the context as too long.

        `tokens` is the provider's count, if its error gives one. Send the result's `messages` to
        the model. This raises `ContextOverflow` once there is nothing left to free.
        """
        return self._keep(session, "overflow", tokens=tokens)

    def compact_now(self, session: Session) -> Done:
        """Compacts now, due or not. It flushes first, unless this cycle has had its flush."""
        return self._keep(session, "manual")

    def flush_now(self, session: Session) -> Flush | None:
        """Flushes now, due or not, unless this cycle has had its flush. Use it before a reset.

        Returns the record of the flush, or `None` if none ran.
        """
        return self._keep(session, "before_reset").get("flushed")

    def _keep(self, session: Session, when: Occasion, **fields: object) -> Done:
        run = self._begin(session, when, fields)
        try:
            step = run.start()
            while step["step"] != "done":
                result = self._result(run, step)
                if inspect.iscoroutine(result):
                    result.close()
                    raise BadSettings("an async function needs an AsyncHousekeeper")
                step = run.go_on(result, self._named_in(step))
        except BaseException:
            run.cancel()
            raise
        return step

    def _result(self, run: Run, step: CallModel | RunTool) -> object:
        work = partial(self._perform, step)
        if "flush" in step:
            future = started(work)
            while not futures.wait([future], _WATCH_SECONDS).done:
                if not run.is_wanted(step):
                    return FlushClosed("the flush has ended")
            work = partial(future.result)
        try:
            return work()
        except Exception as error:
            return error


class AsyncHousekeeper(_Base[Awaitable[object]]):
    """A `Housekeeper` for asyncio, with the same options. It never blocks the event loop.

    The functions that you give it must be asynchronous. Cancelling one of its methods cancels the
    model call, and ends an open flush as interrupted.
    """

    async def call(self, session: Session, send: Callable[[list[Any]], Awaitable[T]]) -> T:
        """Awaits `send(messages)` with a context that fits. See `Housekeeper.call`."""
        done = await self.before_model_call(session)
        for _ in range(_RECOVERIES):
            try:
                return await send(done["messages"])
            except Exception as error:
                if not (refusal := await asyncio.to_thread(_refusal, session, error))["too_long"]:
                    raise
                done = await self.after_overflow(session, refusal["tokens"])
        return await send(done["messages"])

    async def before_model_call(self, session: Session) -> Done:
        """Flushes and compacts if a compaction is due. See `Housekeeper.before_model_call`."""
        return await self._keep(session, "before_call")

    async def after_reply(self, session: Session) -> Flush | None:
        """Runs a flush if one is due. See `Housekeeper.after_reply`.

        You can run it as a background task. The user's next message interrupts the flush.
        """
        return (await self._keep(session, "after_reply")).get("flushed")

    async def after_overflow(self, session: Session, tokens: int | None = None) -> Done:
        """Frees room after a context was refused as too long. See `Housekeeper.after_overflow`."""
        return await self._keep(session, "overflow", tokens=tokens)

    async def compact_now(self, session: Session) -> Done:
        """Flushes and compacts now, due or not. See `Housekeeper.compact_now`."""
        return await self._keep(session, "manual")

    async def flush_now(self, session: Session) -> Flush | None:
        """Flushes now, unless this cycle has had its flush. See `Housekeeper.flush_now`."""
        return (await self._keep(session, "before_reset")).get("flushed")

    async def _keep(self, session: Session, when: Occasion, **fields: object) -> Done:
        run = self._begin(session, when, fields)
        try:
            step = await written(run.start)
            while step["step"] != "done":
                result = await self._result(run, step)
                step = await written(run.go_on, result, self._named_in(step))
        except BaseException:
            await written(run.cancel)
            raise
        return step

    async def _result(self, run: Run, step: CallModel | RunTool) -> object:
        try:
            awaitable = self._perform(step)
        except Exception as error:
            return error
        if not inspect.isawaitable(awaitable):
            raise BadSettings("an AsyncHousekeeper needs async functions; use a Housekeeper")
        task = asyncio.ensure_future(awaitable)
        try:
            while not (await asyncio.wait([task], timeout=_WATCH_SECONDS))[0]:
                if "flush" in step and not await asyncio.to_thread(run.is_wanted, step):
                    return FlushClosed("the flush has ended")
            error_raised = task.exception()
            return error_raised if isinstance(error_raised, Exception) else task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
