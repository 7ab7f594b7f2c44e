"""The stores that this process has open: a writer and a reader at most for each location."""

import atexit
import json
import logging
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import _native, _wire
from ._location import shown
from .errors import BadSettings, MustReopen, _from_reply
from .types import TokenCounter

logger = logging.getLogger("turnstore")


class Place(NamedTuple):
    location: str
    read_only: bool

    def __repr__(self) -> str:
        return shown(self.location)


@dataclass(frozen=True)
class Options:
    config: tuple[str, ...] = ()
    workspace: str | None = None
    workspaces: dict[str, str] = field(default_factory=dict)
    token_counter: TokenCounter | None = None
    cache_bytes: int | None = None
    recall_bytes: int | None = None


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except _native.Failure as failure:
        raise _from_reply(json.loads(failure.args[0])["error"]) from None
    finally:
        for warning in _native.take_warnings():
            logger.warning("%s", warning)


@dataclass
class _Shared:
    native: _native.Store
    options: Options
    handles: int = 0

    def close(self) -> None:
        with _translated():
            self.native.close()


class _Registry:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.stores: dict[Place, _Shared] = {}
        self.opened_by: int | None = None

    def acquire(self, place: Place, options: Options) -> _Shared:
        # Another thread may have held a lock of the library's at the fork, which would never end.
        if self.opened_by not in (None, os.getpid()):
            raise MustReopen(
                f"cannot open {place} after a fork from a process that has opened a store; "
                'use the "spawn" start method, or the URL of `turnstore serve`'
            )
        with self.lock:
            shared = self.stores.get(place)
            if shared is None:
                self.opened_by = os.getpid()
                with _translated():
                    native = _native.Store(
                        place,
                        options.config,
                        options.workspace,
                        options.workspaces,
                        options.token_counter,
                        (options.cache_bytes, options.recall_bytes),
                    )
                shared = self.stores[place] = _Shared(native, options)
            elif options not in (Options(), shared.options):
                raise BadSettings(
                    f"{place} is already open in this process with another config, "
                    "workspace, token counter or cache size"
                )
            shared.handles += 1
            return shared

    def release(self, place: Place, shared: _Shared) -> None:
        with self.lock:
            shared.handles -= 1
            if shared.handles == 0 and self.stores.get(place) is shared:
                self.stores.pop(place).close()

    def close_all(self) -> None:
        with self.lock, ExitStack() as closing:
            while self.stores:
                closing.callback(self.stores.popitem()[1].close)

    def disown(self) -> None:
        self.lock, self.stores = threading.RLock(), {}


_registry = _Registry()
atexit.register(_registry.close_all)
os.register_at_fork(after_in_child=_registry.disown)


class Embedded:
    def __init__(self, place: Place, options: Options) -> None:
        self._place = place
        self._shared = _registry.acquire(place, options)

    def respond(self, request: bytes) -> str:
        with _translated():
            return self._shared.native.respond(request)

    def request(self, request: Mapping[str, Any]) -> dict[str, Any]:
        with _translated():
            return _wire.result(self._shared.native.request(_wire.encode(request)))

    def close(self) -> None:
        _registry.release(self._place, self._shared)
