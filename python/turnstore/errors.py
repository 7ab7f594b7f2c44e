"""The exceptions. Each error code of the store has its own subclass of `TurnstoreError`."""

from typing import Any


class TurnstoreError(Exception):
    """A request was refused or failed. `code` is for programs, and the text for people."""

    code: str = "unknown"
    flush: int | None = None
    """For `FlushOpen`, the id of the flush that is open."""
    disk_full: bool = False
    """For `Io` and `MustReopen`, whether a full disk or an exhausted quota is the cause."""


class BadRequest(TurnstoreError):
    """The request is malformed. The message says what to fix."""

    code = "bad_request"


class TooLarge(TurnstoreError):
    """The request exceeds one of the store's limits, and nothing was written."""

    code = "too_large"


class BadSettings(TurnstoreError):
    """A setting or an option has an invalid value. The message names it."""

    code = "bad_settings"


class NoSuchSession(TurnstoreError):
    """No session has this key. Append to it or describe it first."""

    code = "no_such_session"


class RevisionConflict(TurnstoreError):
    """The conversation has changed since the expected revision. Read it again."""

    code = "revision_conflict"


class KeyConflict(TurnstoreError):
    """The idempotency key was already used for a different request. Use a new key."""

    code = "key_conflict"


class FlushOpen(TurnstoreError):
    """Another flush is still open, and `flush` is its id. Go on without a flush."""

    code = "flush_open"


class FlushClosed(TurnstoreError):
    """The flush has ended. Stop working on it."""

    code = "flush_closed"


class AlreadyFlushed(TurnstoreError):
    """This cycle has had its flush, or has used up its attempts. Go on without a flush."""

    code = "already_flushed"


class NotDue(TurnstoreError):
    """No flush is due. Go on without a flush."""

    code = "not_due"


class NoProgress(TurnstoreError):
    """A compaction is not due, or would free too few tokens. Go on without a compaction."""

    code = "no_progress"


class StalePlan(TurnstoreError):
    """The context has changed since the compaction was planned. Plan it again."""

    code = "stale_plan"


class SplitsToolCall(TurnstoreError):
    """The cut would separate a tool call from its result. Choose another revision."""

    code = "splits_tool_call"


class ContextOverflow(TurnstoreError):
    """No compaction can make the context fit. Use a larger window, or pop or reset."""

    code = "context_overflow"


class ModelFailed(TurnstoreError):
    """A model call for a summary failed. The context is unchanged, so you can try again."""

    code = "model_failed"


class Forbidden(TurnstoreError):
    """The request needs the administrator's token, or is a write to a read-only store."""

    code = "forbidden"


class NoStore(TurnstoreError):
    """The folder holds no store."""

    code = "no_store"


class Locked(TurnstoreError):
    """Another process holds the lock on the store, or on one of its memory files.

    A store in a folder has one writing process. Others can open it with `read_only=True`, or write
    through `turnstore serve`.
    """

    code = "locked"


class UnsupportedFormat(TurnstoreError):
    """The store or file is in a format that this version does not read."""

    code = "unsupported_format"


class Damaged(TurnstoreError):
    """The log is damaged. Restore a backup, or salvage it."""

    code = "damaged"


class Io(TurnstoreError):
    """The operating system refused a read or a write."""

    code = "io"


class MustReopen(TurnstoreError):
    """This handle can no longer be used. Open the store again.

    The handle was closed or inherited by a forked process, or a write to the disk has failed.
    """

    code = "must_reopen"


class HasForks(TurnstoreError):
    """The session cannot be pruned while a fork shares its history. Prune the fork too."""

    code = "has_forks"


class Unreachable(TurnstoreError):
    """No reply came from the server or the database. A write may or may not have been made."""

    code = "unreachable"
    key: str | None = None
    """The write's idempotency key. It is safe to repeat the write with `session.keyed(key)`."""


_BY_CODE = {kind.code: kind for kind in TurnstoreError.__subclasses__()}


def _from_reply(cause: dict[str, Any]) -> TurnstoreError:
    # A newer server may have codes that this version lacks.
    error = _BY_CODE.get(cause["code"], TurnstoreError)(cause["message"])
    error.code, error.flush = cause["code"], cause.get("flush")
    error.disk_full = cause.get("disk_full", False)
    return error
