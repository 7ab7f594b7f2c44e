"""A store, in this process or behind a URL."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from math import ceil
from typing import TYPE_CHECKING, Any, Literal, cast

from ._embedded import Embedded, Options, Place, shown
from ._remote import Remote, is_database, is_url
from ._session import Session
from .errors import BadSettings, MustReopen
from .types import (
    Dialect,
    Erased,
    Event,
    Filter,
    Filtered,
    Page,
    Pruned,
    Refusal,
    Row,
    TokenCounter,
    UsageTotal,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

Path = str | os.PathLike[str]

_EVENTS_A_PAGE = 1000


def resolved(path: Path) -> str:
    """One name for a place, whatever the working directory becomes."""
    text = os.fspath(path)
    if text in ("", ":memory:") or "\0" in text:
        raise BadSettings(f"{text!r} is not a path; a store and its files are always on disk")
    return os.path.realpath(os.path.expanduser(text))


def located(location: Path) -> str:
    """The same for a store, which may also be in a database or behind a server."""
    return os.fspath(location) if is_url(location) or is_database(location) else resolved(location)


def _listed(files: Path | Sequence[Path] | None) -> Sequence[Path]:
    return [files] if isinstance(files, str | bytes | os.PathLike) else files or []


class Store:
    """The store in a folder or at a `postgres://` URL, or the one that an `http://` URL serves.

    The first two are created if need be. Threads may share it. Handles on one location share one
    open store, which closes with the last of them, or when the interpreter exits.

    For those two, `config` is a JSON5 settings file or several, of which the later ones win,
    `workspace` the folder for memory files, and `workspaces` further ones by name. `token_counter`
    counts the tokens of a text in place of the built-in estimate; it must not use the store, and
    what it raises fails the request. `cache_bytes` is the most memory for the messages of sessions
    that were read lately: 32 MiB by default, and 0 for none. `recall_bytes` is the same for
    recall's indexes: 64 MiB by default. With `read_only`, it reads the store beside its
    writer, and a write raises `Forbidden`.

    For a server, `token` takes the place of `TURNSTORE_TOKEN` and `TURNSTORE_ADMIN_TOKEN`, and a
    request that gets no reply within `timeout` seconds is sent again, at most `retries` times.
    """

    def __init__(
        self,
        location: Path,
        *,
        config: Path | Sequence[Path] | None = None,
        workspace: Path | None = None,
        workspaces: Mapping[str, Path] | None = None,
        token_counter: TokenCounter | None = None,
        cache_bytes: int | None = None,
        recall_bytes: int | None = None,
        read_only: bool = False,
        token: str | None = None,
        timeout: float = 60.0,
        retries: int = 6,
    ) -> None:
        if token_counter is not None and not callable(token_counter):
            raise BadSettings("token_counter: it must be a function from a text to its tokens")
        if token_counter is not None and is_url(location):
            raise BadSettings("token_counter: a server cannot call it; pass `tokens` to `append`")
        if read_only and is_url(location):
            raise BadSettings(
                "read_only: it is for a folder; a server's token says what is allowed"
            )
        for name, size in (("cache_bytes", cache_bytes), ("recall_bytes", recall_bytes)):
            if size is not None and not (isinstance(size, int) and 0 <= size <= sys.maxsize):
                raise BadSettings(f"{name}: {size!r} is not a number of bytes")
        options = Options(
            tuple(map(resolved, _listed(config))),
            None if workspace is None else resolved(workspace),
            {name: resolved(folder) for name, folder in (workspaces or {}).items()},
            token_counter,
            cache_bytes,
            recall_bytes,
        )
        self._location = shown(os.fspath(location))
        # A list, since taking its one item is atomic: of threads that close at once, one does.
        self._open: list[Embedded | Remote]
        if not is_url(location):
            self._open = [Embedded(Place(located(location), read_only), options)]
        elif options == Options():
            self._open = [Remote(self._location, token, timeout, retries)]
        else:
            raise BadSettings(
                "with a URL, give the config, workspaces and cache size to `turnstore serve`"
            )

    def __repr__(self) -> str:
        return f"Store({self._location!r})"

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Gives up this handle. Closing it again does nothing."""
        try:
            transport = self._open.pop()
        except IndexError:
            return
        transport.close()

    def session(self, key: str, *, dialect: Dialect | None = None) -> Session:
        """The session with this key. Its first write creates it.

        The handle appends in `dialect`, and gives contexts in it, unless a call names another.
        """
        return Session(self._call, key, dialect)

    def sessions(self, **which: Unpack[Filter]) -> list[Row]:
        """The rows of all sessions that match, by default in the order of their keys."""
        return cast("list[Row]", self._call("sessions", **which)["sessions"])

    def page(self, limit: int, *, after: str | None = None, **which: Unpack[Filter]) -> Page:
        """At most `limit` of those rows. Pass a page's `next` as `after` to get the next page."""
        reply = self._call("sessions", limit=limit, after=after, **which)
        return {"sessions": reply["sessions"], "next": reply.get("next")}

    def usage(self, owner: str) -> list[UsageTotal]:
        """What an owner's sessions have spent together, by purpose and model."""
        return cast("list[UsageTotal]", self._call("usage", owner=owner)["totals"])

    def events(
        self, session: str | None = None, *, start: int = 1, private: bool = False
    ) -> Iterator[Event]:
        """The log from a sequence number, or one session's events from a revision."""
        position: int | None = start
        while position is not None:
            stretch = {"from": position, "limit": _EVENTS_A_PAGE}
            page = self._call("events", session=session, private=private, **stretch)
            yield from page["events"]
            position = page["next"]

    def filter(self, chunk: str, *, held: str = "", final: bool = False) -> Filtered:
        """Keeps `NO_REPLY` out of a streamed reply. Pass each result's `held` to the next call.

        `held` is opaque and never to be shown, so end each reply with `final`.
        """
        return cast(Filtered, self._call("filter", chunk=chunk, held=held, final=final))

    def tool(self, name: Literal["recall", "remember"], dialect: Dialect) -> dict[str, Any]:
        """The definition of one of the store's tools, as that dialect's provider takes it."""
        return cast("dict[str, Any]", self._call("tool", name=name, dialect=dialect)["tool"])

    def read_error(self, error: BaseException | str) -> Refusal:
        """Whether a provider's error refuses a context as too long, and the tokens it counted."""
        return cast(Refusal, self._call("read_error", error=str(error)))

    def erase(self, *, text: str, reason: str | None = None, dry_run: bool = False) -> Erased:
        """Removes for good all that holds `text`, in every session."""
        return cast(Erased, self._call("erase", text=text, reason=reason, dry_run=dry_run))

    def prune(
        self,
        sessions: Sequence[str] | None = None,
        *,
        owner: str | None = None,
        older_than: timedelta | str | None = None,
        dry_run: bool = False,
    ) -> list[Pruned]:
        """Removes for good the sessions that match the keys, the owner and an age such as "90d"."""
        age = ceil(older_than.total_seconds()) if isinstance(older_than, timedelta) else older_than
        reply = self._call("prune", sessions=sessions, owner=owner, older_than=age, dry_run=dry_run)
        return cast("list[Pruned]", reply["pruned"])

    def request(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """Makes any request, and returns its reply without `ok`. A refusal is raised."""
        return self._transport().request(request)

    def respond(self, request: str | bytes) -> str:
        """Answers JSON with JSON, as `turnstore exec` does. It is sent once, byte for byte."""
        if isinstance(request, str):
            request = request.encode(errors="backslashreplace")
        return self._transport().respond(request)

    def _call(self, op: str, /, **fields: object) -> dict[str, Any]:
        given = {name: value for name, value in fields.items() if value is not None}
        return self.request({**given, "op": op})

    def _transport(self) -> Embedded | Remote:
        try:
            return self._open[0]
        except IndexError:
            raise MustReopen("the store is closed") from None
