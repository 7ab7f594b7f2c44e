"""`Session`: the requests about one session, as methods."""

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


class _Housekeeping(Circumstances, total=False):
    """The options of `housekeep` that stay the same in all the steps of one run."""

    model_dialect: Dialect
    by_rule: bool
    model: str
    flush_window: int
    summary_window: int
    workspace: str
    share_cache: bool
    tools: Sequence[str]
    tokens: int
    context: bool


def _at(at: At) -> object:
    return at.isoformat() if isinstance(at, datetime) else at


class Session:
    """A handle on one session. Get it from `Store.session`.

    A method that takes `at` reads the session as it was at that point, which is a revision or a
    `datetime` with a time zone. A message, a usage object or a tool call may be a dictionary, or
    the object that a provider's SDK has for it. Results are always plain Python values.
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
        """Returns a handle whose writes fail if the conversation has changed since `revision`.

        Such a write raises `RevisionConflict`. Revision 0 expects a session with no conversation.
        """
        return self._guarded(expected_revision=revision)

    def keyed(self, key: str) -> Session:
        """Returns a handle that makes one write under this idempotency key.

        Repeating the same write under the same key changes nothing, and returns the first result. A
        different write under that key raises `KeyConflict`.
        """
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
        """Appends the messages in one commit, and returns once they are durable.

        - `dialect`: the shape of the messages. The default is the handle's dialect, or else "pi".
        - `usage`: the provider's usage object for the last assistant message.
        - `model`: the model that this usage is totalled under, in place of any that the message
          names.
        - `tokens`: your own token count for each message, in place of the estimate.
        - `expects`: what the turn needs of its final reply. The default is "required".
        - `background`: hide the turn from the user, except for a visible final reply.
        - `flush`: append to this open flush's private view, and not to the conversation.
        """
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
        """Sets the session's title, owner, labels or parent, and returns its row.

        It creates the session if necessary, and leaves alone the fields that you do not give.
        `labels` replaces all earlier labels, and an empty `title` removes the title. `parent` is
        the key of the session of which this one is a sub-agent.
        """
        reply = self._write("describe", title=title, owner=owner, labels=labels, parent=parent)
        return cast(Row, reply["row"])

    def fork(self, to: str, *, at: At = None) -> Row:
        """Creates a session with the key `to` that starts with this session's history.

        The history is shared, not copied, and runs up to `at` or to the present. Returns the new
        session's row.
        """
        return cast(Row, self._write("fork", to=to, at=_at(at))["row"])

    def branches(self, *, at: At = None) -> list[types.Branch]:
        """Lists the versions of the conversation that rewinds have left behind, oldest first.

        To switch to one of them, pass its `revision` to `rewind`.
        """
        return cast("list[types.Branch]", self._read("branches", at=_at(at))["branches"])

    def usage(self, *, at: At = None) -> list[types.UsageTotal]:
        """Returns the tokens that this session has used, by purpose and model."""
        return cast("list[types.UsageTotal]", self._read("usage", at=_at(at))["totals"])

    def pop(self) -> types.Message | None:
        """Withdraws the last message and returns it, or returns `None` if there is none.

        The message stays in the log.
        """
        return cast("types.Message | None", self._write("pop")["message"])

    def reset(self, *, keep_from: int | None = None) -> int:
        """Starts a new conversation in this session, and returns the new revision.

        The context and the transcript become empty, except for any messages from the revision
        `keep_from` on. The log keeps the old conversation, and recall still finds it.
        """
        return int(self._write("reset", keep_from=keep_from)["revision"])

    def rewind(self, to: int) -> int:
        """Takes the conversation back to the revision `to`, and returns the new revision.

        The later messages stay in the log, and `branches` lists them as a branch.
        """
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
        """Permanently erases the content of the events at `revisions`, or that contain `text`.

        With `revisions`, `copies` also erases the events that quote them word for word. `reason` is
        kept in the log, and is required unless this is a `dry_run`. A dry run changes nothing, and
        lists what would be erased.
        """
        what = {"revisions": revisions, "text": text, "copies": copies, "dry_run": dry_run}
        return cast(types.Erased, self._write("erase", reason=reason, **what))

    def row(self, *, at: At = None) -> Row:
        """Returns the session's row: its revision, token counts, title, owner and so on."""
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
        """Returns the conversation to show to the user, oldest first.

        It includes system messages and tool results, so choose by role what to show.

        `limit` takes only that many of the newest entries, and `before` only those before a
        revision. `silent` includes silent messages. `messages_only` returns the messages themselves
        in place of entries.
        """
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
        """Returns what the model should be sent, with compactions applied, oldest first.

        - `messages_only`: return the messages themselves, ready to send, in place of entries. This
          is much quicker.
        - `as_`: the dialect to convert the messages to. The default is the handle's dialect, unless
          `raw` is set.
        - `raw`: skip the repairs that make the context acceptable to a provider.
        - `limit`, `before`: page as in `transcript`. A page has more than `limit` entries if it
          would otherwise start inside a round.
        - `flush`: return this flush's private view in place of the context.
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
        """Searches the session's messages and notes, including those that left the context.

        With a `query`, it returns the best hits first, at most `limit` of them (10 by default).
        With no query, it returns the original messages at the revisions `from_` to `to`. With both,
        it searches only those revisions. The default `scope` is "session".

        `skip` leaves out that many of the best hits, and `offset` starts that many characters into
        the first message. The result's `next` has the values that continue a long answer.
        """
        which = {"from": from_, "to": to, "limit": limit, "skip": skip, "offset": offset}
        return cast(types.Recalled, self._read("recall", query=query, **which, **bounds))

    def answer_recall(self, call: object, **bounds: Unpack[types.RecallBounds]) -> Message:
        """Runs a model's call of the tool `recall`, and returns the result message to append.

        `call` is the tool call as the provider sent it, as a dictionary or as the SDK's object, and
        the result is in the same dialect. The default `scope` is "owner".
        """
        return cast(Message, self._read("answer_recall", call=call, **bounds)["message"])

    def memory(self, max_tokens: int) -> str:
        """Returns the newest saved notes that fit in `max_tokens`, as text for a system prompt.

        These are the notes of all the owner's sessions, or of this session if it has no owner. The
        text is empty if there are none. New notes appear only after this session's next compaction
        or reset, so that the provider's prompt cache stays valid.
        """
        return str(self._read("memory", max_tokens=max_tokens)["text"])

    def flushes(self, *, at: At = None) -> list[types.Flush]:
        """Returns a record of each of the session's flushes, oldest first."""
        return cast("list[types.Flush]", self._read("flushes", at=_at(at))["flushes"])

    def notes(self, flush: int) -> types.FlushNotes:
        """Returns the notes that a flush saved, and its error if it failed."""
        return cast(types.FlushNotes, self._read("notes", flush=flush))

    def compactions(self, *, at: At = None) -> list[Compaction]:
        """Returns the session's compactions, oldest first, except those made inside a flush."""
        return cast("list[Compaction]", self._read("compactions", at=_at(at))["compactions"])

    def check(self, window: int, **circumstances: Unpack[Circumstances]) -> types.Verdict:
        """Says whether a flush or a compaction is due, for a context window of `window` tokens."""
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
        **how: Unpack[_Housekeeping],
    ) -> types.Step:
        """Takes one step of flushing and compacting. A `Housekeeper` takes all the steps for you.

        `window` is the model's context window in tokens, and `when` is the occasion. Until the
        returned step is `done`, do what it asks and call this again with its `ticket`. Also pass
        the model's `answer`, or the text of its error as `failed`, or `cancel` to give up.
        The other options are the fields of the `housekeep` request, in docs/housekeeping.md.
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
        """Begins this cycle's flush, for a runtime that runs it without a `Housekeeper`.

        It raises `NotDue`, `AlreadyFlushed` or `FlushOpen` if no flush should begin now.

        - `force`: begin even if the context is below the flush threshold.
        - `workspace`: the name of the store's workspace that holds the memory file.
        - `timeout_seconds`: the time after which the flush counts as failed. The default is the
          setting `memoryFlush.timeoutSeconds`, which is 180 unless you change it.
        - `share_cache`: you will call the model with the conversation's own system prompt and
          tools, so that the provider's prompt cache stays valid.
        - `tools`: the names of the tools that the model will have. If `remember` is not among them,
          the model's last reply is saved as the note.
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
        """Saves `text` as a note of an open flush, and returns the path of its memory file.

        The path is relative to the workspace, and a note that the file already has is not added
        again. `key` is an idempotency key, which must differ for each note of the flush.
        """
        return str(self._write("remember", flush=flush, key=key, text=text)["path"])

    def end_flush(self, flush: int, outcome: types.Outcome, *, error: str | None = None) -> Row:
        """Ends an open flush, and returns the session's row.

        `error` says why the flush failed. It is private, and `notes` returns it.
        """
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
        """Compacts the context, with summaries extracted from the text, without a model.

        With `automatic`, it compacts only if that is due and would free enough. If it does not
        compact, it raises `NoProgress`.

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
        """Plans a compaction whose summaries your own model will write. It changes nothing.

        The options are those of `compact`. Summarise each of the plan's `segments`, and then call
        `commit_compaction`.
        """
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
        """Carries out a plan from `plan_compaction`, given one summary for each of its segments.

        `summarised_by` names what wrote the summaries. `usage` is the provider's usage object for
        them, or a list with one for each call. It is totalled under `model`, which defaults to
        `summarised_by`. If the plan is out of date, this raises `StalePlan`.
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
        """Compacts by replacing everything before the revision `keep_from` with your `summary`.

        System messages stay.

        `usage` and `model` record what the summary cost. With `flush`, this compacts that flush's
        private view in place of the context.
        """
        how = {"automatic": automatic, "flush": flush, "usage": usage, "model": model}
        return cast(Compaction, self._write("compact", summary=summary, keep_from=keep_from, **how))
