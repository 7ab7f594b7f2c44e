"""One run of `housekeep`, as both housekeepers see it. The store decides what each step is."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ._embedded import logger
from ._session import Session
from .errors import BadRequest, ModelFailed, TurnstoreError
from .types import CallModel, Given, RunTool, Step

_ERROR_CHARACTERS = 2000


@dataclass(frozen=True)
class Answer:
    """A model's reply, with the facts that its messages do not show.

    A housekeeper's model function may return one. `messages` is the reply, in any form that the
    function could return by itself. `usage` is the provider's usage object, and `cut_off` says that
    the reply ran into its token limit.
    """

    messages: object
    usage: Given | None = None
    cut_off: bool = False


class Run:
    """Sends the requests of one run, and keeps its ticket. Every method blocks on the store."""

    def __init__(self, session: Session, fields: Mapping[str, Any]) -> None:
        self._session = session._unguarded().keyed(uuid.uuid4().hex)
        self._fields = fields
        self._ticket: str | None = None
        self._in_flight: dict[str, Any] | None = None

    def start(self) -> Step:
        return self._send({})

    def go_on(self, result: object, model: str | None) -> Step:
        """Reports what the last step's function returned, or the exception that it raised.

        `model` names that function, if it was not the usual one.
        """
        if isinstance(result, Exception):
            try:
                failed = f"{type(result).__name__}: {result}"[:_ERROR_CHARACTERS]
                return self._send({"ticket": self._ticket, "failed": failed})
            except ModelFailed as error:
                raise error from result
        answer = result if isinstance(result, Answer) else Answer(result)
        if answer.messages is None:
            raise BadRequest("the housekeeper's model or run_tool returned None, and not an answer")
        said = {"answer": answer.messages, "usage": answer.usage, "cut_off": answer.cut_off}
        return self._send({"ticket": self._ticket, **said, **({"model": model} if model else {})})

    def is_wanted(self, step: CallModel | RunTool) -> bool:
        """Whether the step's flush is still open. Another process may have interrupted it."""
        # A check makes the store end a flush that is past its deadline, by the store's own clock.
        self._session.check(self._fields["window"])
        return self._session.row()["open_flush"] == step["flush"]

    def cancel(self) -> None:
        """Leaves no flush open. It is called while another exception is on its way out."""
        try:
            if self._in_flight is not None:
                # An interrupt cost us the reply, and with it the ticket. A repeat brings it back.
                self._send(self._in_flight)
            if self._ticket is not None:
                self._send({"ticket": self._ticket, "cancel": True})
        except TurnstoreError as error:
            logger.warning("housekeeping of %r was not cancelled: %s", self._session.key, error)

    def _send(self, outcome: dict[str, Any]) -> Step:
        self._in_flight = outcome
        try:
            step = self._session.housekeep(**{**self._fields, **outcome})
        except Exception:
            self._in_flight = None
            raise
        self._ticket, self._in_flight = (None if step["step"] == "done" else step["ticket"]), None
        if step["step"] == "done" and "flushed" in step and step["flushed"]["outcome"] == "failed":
            # The error's text may quote the flush, so it stays in the private log.
            flush, key = step["flushed"]["flush"], self._session.key
            logger.warning("flush %d of %r failed; notes(%d) says why", flush, key, flush)
        return step
