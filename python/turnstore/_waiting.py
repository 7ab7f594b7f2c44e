"""Blocking work on other threads, for callers that must be able to stop waiting."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


async def written(write: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Runs a write on a thread. Cancellation waits for it, so that no later call overtakes it."""
    # Unlike a task, this future is not cancelled when the loop shuts down.
    future = asyncio.get_running_loop().run_in_executor(None, partial(write, *args, **kwargs))
    cancellation = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as cancelled:
            cancellation = cancelled
    if cancellation is not None:
        raise cancellation from future.exception()
    return future.result()


def started(work: Callable[[], T]) -> Future[T]:
    """Starts work that may be abandoned. A pool's thread would hold up the interpreter's exit."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return future
