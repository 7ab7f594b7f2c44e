"""The requests about one session, as methods."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, cast, overload

from . import types
from .types import Circumstances, Compaction, CompactionPlan, Dialect, Entry, Given, Message, Row

if TYPE_CHECKING:
    from typing_extensions import Unpack

At = int | datetime | None
Calls = Given | Sequence[Given]


def _at(at: At) -> object:
    return at.isoformat() if isinstance(at, datetime) else at


class Session:
    """One conversation, from `Store.session`. `at` is a revision, or a time with its zone.

    A message, a usage or a call is a dictionary, or the object that an SDK has for it.
    """

    def __init__(
        self, call: Callable[..., dict[str, Any]], key: str, dialect: Dialect | None = None
    ) -> None:
        self.key = key
        self.dialect = dialect
        self._call = call
        self._read = partial(call, session=key)
        self._write = self._read

    def __repr__(self) -> str:
        return f"Session({self.key!r})"

    def expecting(self, revision: int) -> Session:
        """A handle whose writes fail with `RevisionConflict` if the conversation has moved on."""
        return self._guarded(expected_revision=revision)

    def keyed(self, key: str) -> Session:
        """A handle for one write under an idempotency key: repeating it writes nothing."""
        return self._guarded(key=key)

    def _guarded(self, **guard: object) -> Session:
        session = self._unguarded()
        session._write = partial(self._write, **guard)
        return session

    def _unguarded(self) -> Session:
        return Session(self._call, self.key, self.dialect)

    def append(
        self,
        messages: Sequence[Given],
        *,
        dialect: Dialect | None = None,
        usage: Given | None = None,
        model: str | None = None,
        tokens: Sequence[int] | None = None,
        expects: types.Expects | None = None,
        background: bool = False,
        flush: int | None = None,
    ) -> types.Appended:
        """Commits the messages together; with `flush`, privately."""
        reply = self._write(
            "append",
            messages=messages,
            dialect=dialect or self.dialect,
            usage=usage,
            model=model,
            tokens=tokens,
            expects=expects,
            background=background,
            flush=flush,
        )
        return cast(types.Appended, reply)

    def describe(
        self,
        *,
        title: str | None = None,
        owner: str | None = None,
        labels: Mapping[str, str] | None = None,
        parent: str | None = None,
    ) -> Row:
        """Sets what is given, and creates the session if need be.

        `labels` take the place of all that it had, and an empty title takes the title away.
        """
        reply = self._write("describe", title=title, owner=owner, labels=labels, parent=parent)
        return cast(Row, reply["row"])

    def fork(self, to: str, *, at: At = None) -> Row:
        """Starts the new session `to` from this one, without copying it, and returns its row."""
        return cast(Row, self._write("fork", to=to, at=_at(at))["row"])

    def branches(self, *, at: At = None) -> list[types.Branch]:
        """What rewinds have left behind, oldest first. Rewind to a `revision` to return to it."""
        return cast("list[types.Branch]", self._read("branches", at=_at(at))["branches"])

    def usage(self, *, at: At = None) -> list[types.UsageTotal]:
        """What it has spent, by purpose and model."""
        return cast("list[types.UsageTotal]", self._read("usage", at=_at(at))["totals"])

    def pop(self) -> types.Message | None:
        """Withdraws the last message, and returns it."""
        return cast("types.Message | None", self._write("pop")["message"])

    def reset(self, *, keep_from: int | None = None) -> int:
        """Starts an empty context and transcript, and returns the new revision."""
        return int(self._write("reset", keep_from=keep_from)["revision"])

    def rewind(self, to: int) -> int:
        """Makes the conversation what it was at a revision, and returns the new revision."""
        return int(self._write("rewind", to=to)["revision"])

    def erase(
        self,
        revisions: Sequence[int] | None = None,
        *,
        reason: str | None = None,
        text: str | None = None,
        copies: bool | None = None,
        dry_run: bool | None = None,
    ) -> types.Erased:
        """Removes for good these events, with `copies` also what quotes them, or all that holds
        `text`. Only a dry run needs no `reason`."""
        what = {"revisions": revisions, "text": text, "copies": copies, "dry_run": dry_run}
        return cast(types.Erased, self._write("erase", reason=reason, **what))

    def row(self, *, at: At = None) -> Row:
        """The session at a glance."""
        return cast(Row, self._read("row", at=_at(at))["row"])

    @overload
    def transcript(
        self,
        *,
        at: At = None,
        limit: int | None = None,
        before: int | None = None,
        silent: bool = False,
        messages_only: Literal[False] = False,
    ) -> list[Entry]: ...

    @overload
    def transcript(
        self,
        *,
        at: At = None,
        limit: int | None = None,
        before: int | None = None,
        silent: bool = False,
        messages_only: Literal[True],
    ) -> list[Message]: ...

    def transcript(
        self,
        *,
        at: At = None,
        limit: int | None = None,
        before: int | None = None,
        silent: bool = False,
        messages_only: bool = False,
    ) -> list[Entry] | list[Message]:
        """What the user sees, oldest first. `limit` takes the newest entries."""
        page = {"at": _at(at), "limit": limit, "before": before}
        return self._list("transcript", messages_only, silent=silent, **page)

    @overload
    def context(
        self,
        *,
        at: At = None,
        limit: int | None = None,
        before: int | None = None,
        raw: bool = False,
        flush: int | None = None,
        as_: Dialect | None = None,
        messages_only: Literal[False] = False,
    ) -> list[Entry]: ...

    @overload
    def context(
        self,
        *,
        at: At = None,
        limit: int | None = None,
        before: int | None = None,
        raw: bool = False,
        flush: int | None = None,
        as_: Dialect | None = None,
        messages_only: Literal[True],
    ) -> list[Message]: ...

    def context(
        self,
        *,
        at: At = None,
        limit: int | None = None,
        before: int | None = None,
        raw: bool = False,
        flush: int | None = None,
        as_: Dialect | None = None,
        messages_only: bool = False,
    ) -> list[Entry] | list[Message]:
        """What the model gets, or a flush's private view. `raw` skips the repair.

        `messages_only` gives each entry's message alone, ready to send, and is much quicker.
        `as_` converts to a dialect. It is by default the handle's, unless the context is `raw`.
        """
        page = {"at": _at(at), "limit": limit, "before": before}
        form = {"raw": raw, "as": as_ or (None if raw else self.dialect)}
        return self._list("context", messages_only, flush=flush, **form, **page)

    def _list(self, op: str, messages_only: bool, **fields: object) -> list[Any]:
        reply = self._read(op, messages_only=messages_only or None, **fields)
        return cast("list[Any]", reply["messages" if messages_only else "entries"])

    def recall(
        self,
        query: str | None = None,
        *,
        from_: int | None = None,
        to: int | None = None,
        limit: int | None = None,
        skip: int | None = None,
        offset: int | None = None,
        **bounds: Unpack[types.RecallBounds],
    ) -> types.Recalled:
        """Ranks its history and notes against any text, or reads the originals of revisions."""
        which = {"from": from_, "to": to, "limit": limit, "skip": skip, "offset": offset}
        return cast(types.Recalled, self._read("recall", query=query, **which, **bounds))

    def answer_recall(self, call: object, **bounds: Unpack[types.RecallBounds]) -> Message:
        """The result message for a model's call of the tool `recall`, in the call's own dialect.

        `call` is a dictionary, or the provider SDK's own object. The default scope is the owner.
        """
        return cast(Message, self._read("answer_recall", call=call, **bounds)["message"])

    def memory(self, max_tokens: int) -> str:
        """Its owner's notes for a system prompt. New ones join at a compaction or a reset."""
        return str(self._read("memory", max_tokens=max_tokens)["text"])

    def flushes(self, *, at: At = None) -> list[types.Flush]:
        """Its flushes, oldest first."""
        return cast("list[types.Flush]", self._read("flushes", at=_at(at))["flushes"])

    def notes(self, flush: int) -> types.FlushNotes:
        """What a flush saved."""
        return cast(types.FlushNotes, self._read("notes", flush=flush))

    def compactions(self, *, at: At = None) -> list[Compaction]:
        """Its public compactions, oldest first."""
        return cast("list[Compaction]", self._read("compactions", at=_at(at))["compactions"])

    def check(self, window: int, **circumstances: Unpack[Circumstances]) -> types.Verdict:
        """Whether a flush or a compaction is due, for a window of this many tokens."""
        return cast(types.Verdict, self._read("check", window=window, **circumstances))

    def housekeep(
        self,
        window: int,
        when: types.Occasion,
        *,
        as_: Dialect | None = None,
        ticket: str | None = None,
        answer: Calls | str | None = None,
        usage: Given | None = None,
        cut_off: bool = False,
        failed: str | None = None,
        cancel: bool = False,
        **how: Unpack[types.Housekeeping],
    ) -> types.Step:
        """One step of flushing and compacting. A `Housekeeper` takes all the steps for you.

        Until the step is `done`, call again with its `ticket`, and `answer`, `failed` or `cancel`.
        """
        reply = self._write(
            "housekeep",
            window=window,
            when=when,
            ticket=ticket,
            answer=answer,
            usage=usage,
            cut_off=cut_off or None,
            failed=failed,
            cancel=cancel or None,
            **{"as": as_ or self.dialect, **how},
        )
        return cast(types.Step, reply)

    def begin_flush(
        self,
        window: int,
        phase: types.Phase,
        *,
        force: bool = False,
        workspace: str | None = None,
        timeout_seconds: float | None = None,
        share_cache: bool = False,
        tools: Sequence[str] | None = None,
        **circumstances: Unpack[Circumstances],
    ) -> types.Begun:
        """Claims this cycle's flush. `workspace` is a name.

        With `share_cache`, you call the model with the conversation's own system prompt and tools.
        `tools` names those that it will have: without `remember`, its reply is saved as the note.
        """
        reply = self._write(
            "begin_flush",
            window=window,
            phase=phase,
            force=force,
            workspace=workspace,
            timeout_seconds=timeout_seconds,
            share_cache=share_cache or None,
            tools=tools,
            **circumstances,
        )
        return cast(types.Begun, reply)

    def remember(self, flush: int, key: str, text: str) -> str:
        """Adds a note to the flush's memory file, unless it is there, and returns that path."""
        return str(self._write("remember", flush=flush, key=key, text=text)["path"])

    def end_flush(self, flush: int, outcome: types.Outcome, *, error: str | None = None) -> Row:
        """Ends an open flush. `error` is kept privately."""
        return cast(Row, self._write("end_flush", flush=flush, outcome=outcome, error=error)["row"])

    def compact(
        self,
        window: int,
        *,
        automatic: bool = False,
        overflow: bool = False,
        tokens: int | None = None,
        **circumstances: Unpack[Circumstances],
    ) -> Compaction:
        """Compacts with summaries chosen by rule; if `automatic`, only when due and worthwhile.

        Pass `overflow` when the provider has refused the context as too long, and `tokens` if its
        error has a count. That frees enough to go on, whatever the store's own count says.
        """
        when = {"automatic": automatic, "overflow": overflow or None, "tokens": tokens}
        return cast(Compaction, self._write("compact", window=window, **when, **circumstances))

    def plan_compaction(
        self,
        window: int,
        *,
        automatic: bool = False,
        overflow: bool = False,
        tokens: int | None = None,
        **circumstances: Unpack[Circumstances],
    ) -> CompactionPlan:
        """Says what your own model is to summarise for such a compaction. It writes nothing."""
        when = {"automatic": automatic, "overflow": overflow or None, "tokens": tokens}
        reply = self._read("plan_compaction", window=window, **when, **circumstances)
        return cast(CompactionPlan, reply)

    def commit_compaction(
        self,
        plan: CompactionPlan,
        summaries: Sequence[str],
        *,
        summarised_by: str | None = None,
        usage: Calls | None = None,
        model: str | None = None,
    ) -> Compaction:
        """Commits a plan, with one summary for each of its segments.

        `usage` is the provider's usage object for those summaries, or a list of them.
        """
        cost = {"summarised_by": summarised_by, "usage": usage, "model": model}
        reply = self._write("compact", plan=plan["plan"], summaries=summaries, **cost)
        return cast(Compaction, reply)

    def cut(
        self,
        summary: str,
        keep_from: int,
        *,
        automatic: bool = False,
        flush: int | None = None,
        usage: Calls | None = None,
        model: str | None = None,
    ) -> Compaction:
        """Compacts with your own summary of all that comes before a revision."""
        how = {"automatic": automatic, "flush": flush, "usage": usage, "model": model}
        return cast(Compaction, self._write("compact", summary=summary, keep_from=keep_from, **how))
