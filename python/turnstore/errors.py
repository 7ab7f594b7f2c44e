"""One exception for each error code."""

from typing import Any


class TurnstoreError(Exception):
    """A request was refused or failed. `code` is for programs, and the text for people."""

    code: str = "unknown"
    flush: int | None = None
    """With `flush_open`, the flush that is open."""
    disk_full: bool = False
    """With `io` or `must_reopen`, whether a full disk or an exhausted quota is the cause."""


class BadRequest(TurnstoreError):
    """The input is malformed. Fix it."""

    code = "bad_request"


class TooLarge(TurnstoreError):
    """The input is past a stated limit. Make it smaller."""

    code = "too_large"


class BadSettings(TurnstoreError):
    """A setting has a wrong value. Fix the key that the message names."""

    code = "bad_settings"


class NoSuchSession(TurnstoreError):
    """No session has this key."""

    code = "no_such_session"


class RevisionConflict(TurnstoreError):
    """The session has moved past the expected revision. Read it again."""

    code = "revision_conflict"


class KeyConflict(TurnstoreError):
    """The idempotency key was used for another request."""

    code = "key_conflict"


class FlushOpen(TurnstoreError):
    """Another flush is open, and `flush` names it. Go on without one."""

    code = "flush_open"


class FlushClosed(TurnstoreError):
    """The flush has ended. Stop working on it."""

    code = "flush_closed"


class AlreadyFlushed(TurnstoreError):
    """This cycle has had its flush. Go on without one."""

    code = "already_flushed"


class NotDue(TurnstoreError):
    """No flush is due. Go on without one."""

    code = "not_due"


class NoProgress(TurnstoreError):
    """A compaction would free too little. Go on without one."""

    code = "no_progress"


class StalePlan(TurnstoreError):
    """The context changed under a compaction plan. Plan again."""

    code = "stale_plan"


class SplitsToolCall(TurnstoreError):
    """The cut would part a tool call from its result. Choose another."""

    code = "splits_tool_call"


class ContextOverflow(TurnstoreError):
    """No compaction can make the context fit. Use a larger window, or pop or reset."""

    code = "context_overflow"


class ModelFailed(TurnstoreError):
    """A model call failed. Nothing was changed; try again later."""

    code = "model_failed"


class Forbidden(TurnstoreError):
    """The caller may not make this request. It needs the administrator's token, or a writer."""

    code = "forbidden"


class NoStore(TurnstoreError):
    """The folder holds no store."""

    code = "no_store"


class Locked(TurnstoreError):
    """Another writer has the store open. Read it, or go through that writer."""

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
    """The store is closed or was inherited by a fork, or a write to it failed."""

    code = "must_reopen"


class HasForks(TurnstoreError):
    """A fork needs a session that was to be pruned. Prune the fork first, or with it."""

    code = "has_forks"


class Unreachable(TurnstoreError):
    """No reply came from the server or the database. A write may or may not have been made."""

    code = "unreachable"
    key: str | None = None
    """The write's idempotency key. Sending it again under this key is safe."""


_BY_CODE = {kind.code: kind for kind in TurnstoreError.__subclasses__()}


def _from_reply(cause: dict[str, Any]) -> TurnstoreError:
    # A newer server may have codes that this version lacks.
    error = _BY_CODE.get(cause["code"], TurnstoreError)(cause["message"])
    error.code, error.flush = cause["code"], cause.get("flush")
    error.disk_full = cause.get("disk_full", False)
    return error
