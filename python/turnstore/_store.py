"""`Store`: a handle on a store in a folder, in PostgreSQL or behind a server."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from math import ceil
from typing import TYPE_CHECKING, Any, Literal, cast

from ._embedded import Embedded, Options, Place
from ._location import Path, is_server, located, resolved, shown
from ._remote import Remote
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

_EVENTS_A_PAGE = 1000


def _listed(files: Path | Sequence[Path] | None) -> Sequence[Path]:
    return [files] if isinstance(files, str | bytes | os.PathLike) else files or []


class Store:
    """A store of sessions, in a folder, in PostgreSQL or behind `turnstore serve`.

    `location` is a folder, a `postgres://` URL or a server's `http://` URL. A store in a folder or
    a database is created if it does not exist, unless `read_only` is set.

    Every method blocks, and threads may share a `Store`. Handles on the same folder or database
    share one open store, which closes with the last handle or when the interpreter exits.

    Options for a folder or a database:

    - `config`: a JSON5 settings file, or a list of them in which later files take precedence.
    - `workspace`: the folder for memory files. `workspaces` gives further folders by name.
    - `token_counter`: a function that counts the tokens in a text, in place of the built-in
      estimate. It must not use the store. If it raises, the request fails and writes nothing.
    - `cache_bytes`: the most memory for caching the messages of recently read sessions. The default
      is 32 MiB, and 0 turns the cache off.
    - `recall_bytes`: the most memory for recall's indexes. The default is 64 MiB.
    - `read_only`: read the store while another process writes to it. A write raises `Forbidden`.

    Options for a server:

    - `token`: the bearer token. By default, the tokens come from the environment variables
      `TURNSTORE_TOKEN` and `TURNSTORE_ADMIN_TOKEN`.
    - `timeout`: the seconds without data after which a request times out.
    - `retries`: how many times a request that got no reply is sent again.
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
        if token_counter is not None and is_server(location):
            raise BadSettings("token_counter: a server cannot call it; pass `tokens` to `append`")
        if read_only and is_server(location):
            raise BadSettings(
                "read_only: it is only for a folder or a database; with a server, the token decides"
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
        if not is_server(location):
            self._open = [Embedded(Place(located(location), read_only), options)]
        elif options == Options():
            self._open = [Remote(self._location, token, timeout, retries)]
        else:
            raise BadSettings(
                "for a server, give the config, workspaces and cache sizes to `turnstore serve`"
            )

    def __repr__(self) -> str:
        return f"Store({self._location!r})"

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes this handle. Closing it again does nothing."""
        try:
            transport = self._open.pop()
        except IndexError:
            return
        transport.close()

    def session(self, key: str, *, dialect: Dialect | None = None) -> Session:
        """Returns a handle on the session with this key. The first write creates the session.

        `dialect` is the shape of your message JSON, such as "anthropic". The handle appends
        messages in that dialect and converts contexts to it, unless a call names another. With no
        dialect, messages are appended as "pi", and contexts are not converted.
        """
        return Session(self._call, key, dialect)

    def sessions(self, **which: Unpack[Filter]) -> list[Row]:
        """Returns the row of every session that matches the filter, by default in key order."""
        return cast("list[Row]", self._call("sessions", **which)["sessions"])

    def page(self, limit: int, *, after: str | None = None, **which: Unpack[Filter]) -> Page:
        """Lists sessions as `sessions` does, but at most `limit` at a time.

        To get the next page, pass the result's `next` as `after`. On the last page it is `None`.
        """
        reply = self._call("sessions", limit=limit, after=after, **which)
        return {"sessions": reply["sessions"], "next": reply.get("next")}

    def usage(self, owner: str) -> list[UsageTotal]:
        """Returns the tokens that all of an owner's sessions have used, by purpose and model."""
        return cast("list[UsageTotal]", self._call("usage", owner=owner)["totals"])

    def events(
        self, session: str | None = None, *, start: int = 1, private: bool = False
    ) -> Iterator[Event]:
        """Yields the events of the whole store, or of one session, oldest first.

        `start` is the first sequence number, or the first revision if you name a session. `private`
        includes the events of flushes.
        """
        position: int | None = start
        while position is not None:
            stretch = {"from": position, "limit": _EVENTS_A_PAGE}
            page = self._call("events", session=session, private=private, **stretch)
            yield from page["events"]
            position = page["next"]

    def filter(self, chunk: str, *, held: str = "", final: bool = False) -> Filtered:
        """Keeps `NO_REPLY` out of a streamed reply, one chunk of text at a time.

        Show the result's `release` to the user, and pass its `held` to the next call. Never show
        `held` itself. Set `final` on a reply's last call, to get any text that is still held back.
        """
        return cast(Filtered, self._call("filter", chunk=chunk, held=held, final=final))

    def tool(self, name: Literal["recall", "remember"], dialect: Dialect) -> dict[str, Any]:
        """Returns the definition of the tool `recall` or `remember`, in a provider's dialect."""
        return cast("dict[str, Any]", self._call("tool", name=name, dialect=dialect)["tool"])

    def read_error(self, error: BaseException | str) -> Refusal:
        """Says whether a provider's error means that the context was too long.

        The result also has the provider's token count, if the error gives one.
        """
        return cast(Refusal, self._call("read_error", error=str(error)))

    def erase(self, *, text: str, reason: str | None = None, dry_run: bool = False) -> Erased:
        """Permanently erases the content of every event that contains `text`, in all sessions.

        `reason` is kept in the log, and is required unless this is a `dry_run`. A dry run changes
        nothing, and lists what would be erased.
        """
        return cast(Erased, self._call("erase", text=text, reason=reason, dry_run=dry_run))

    def prune(
        self,
        sessions: Sequence[str] | None = None,
        *,
        owner: str | None = None,
        older_than: timedelta | str | None = None,
        dry_run: bool = False,
    ) -> list[Pruned]:
        """Permanently removes the sessions that match all of the given conditions.

        `sessions` is a list of keys. `older_than` is the time since the conversation last changed,
        as a `timedelta` or a text such as "90d". A `dry_run` only lists what would be removed.
        """
        age = ceil(older_than.total_seconds()) if isinstance(older_than, timedelta) else older_than
        reply = self._call("prune", sessions=sessions, owner=owner, older_than=age, dry_run=dry_run)
        return cast("list[Pruned]", reply["pruned"])

    def request(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """Sends any request, and returns its reply without the field `ok`.

        If the request fails, this raises a `TurnstoreError`.
        """
        return self._transport().request(request)

    def respond(self, request: str | bytes) -> str:
        """Sends a request as JSON text, and returns the reply's JSON, as `turnstore exec` does.

        The request is sent unchanged and never retried. If the store refuses it, the error is in
        the reply and is not raised.
        """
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
