"""The shapes of arguments and results. They are plain dictionaries, named as in the requests."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypedDict

TokenCounter = Callable[[str], int]
Message = dict[str, Any]
Dialect = Literal["pi", "openai-chat", "openai-responses", "anthropic", "ai-sdk", "langchain"]
Disposition = Literal["visible", "silent", "empty", "failed"]
Expects = Literal["optional", "required", "result"]
Phase = Literal["preflight", "post_reply"]
Outcome = Literal["completed", "failed", "interrupted"]
Backend = Literal["embedded", "cli"]
WorkspaceAccess = Literal["rw", "ro", "none"]
Order = Literal["key", "recent"]
RecallSource = Literal["messages", "notes"]
RecallScope = Literal["session", "owner"]
Occasion = Literal["before_call", "after_reply", "overflow", "manual", "before_reset"]


class SdkObject(Protocol):
    """A pydantic object of `anthropic` or `openai`, or a LangChain message."""

    def model_dump(self) -> dict[str, Any]: ...


# A message, a usage or a call. A dictionary may hold such objects too.
Given = Mapping[str, Any] | SdkObject


class Tool(TypedDict):
    """A tool that a flush offers to its model."""

    name: str
    description: str
    parameters: dict[str, Any]


class FlushPlan(TypedDict, total=False):
    """A memory provider's plan. What it leaves out comes from the settings."""

    persists: Literal["file", "tools", "none"]
    prompt: str
    system_prompt: str
    tools: Sequence[Tool]
    reserve_tokens: int
    soft_threshold_tokens: int
    force_flush_transcript_bytes: int
    model: str


class Circumstances(TypedDict, total=False):
    """What a check may be told besides the window."""

    server_threshold: int
    backend: Backend
    heartbeat: bool
    workspace_access: WorkspaceAccess
    plan: FlushPlan
    flush: int
    overhead: int


class FlushMarker(TypedDict):
    """The latest cycle that has had its flush."""

    cycle: int
    outcome: Literal["completed", "exhausted"]


class ForkedFrom(TypedDict):
    """The last revision that a fork shares with the session that holds it."""

    session: str
    revision: int


class Row(TypedDict):
    """A session at a glance."""

    session: str
    revision: int
    cycle: int
    messages: int
    compactions: int
    projected_tokens: int
    reported_tokens: int
    estimated_tokens: int
    extra_tokens: int
    active_bytes: int
    flush_marker: FlushMarker | None
    flush_failures: int
    open_flush: int | None
    title: str | None
    owner: str | None
    labels: dict[str, str]
    parent: str | None
    forked_from: ForkedFrom | None
    created: str
    last_active: str


class Filter(TypedDict, total=False):
    """Chooses and orders sessions. A session must match all that is given."""

    owner: str
    labels: Mapping[str, str]
    parent: str
    prefix: str
    order: Order


class Page(TypedDict):
    """Some rows of a list, and what to pass as `after` if there are more."""

    sessions: list[Row]
    next: str | None


class Branch(TypedDict):
    """A version of the conversation that a rewind has left behind."""

    revision: int
    shared: int
    first: int
    time: str


class UsageTotal(TypedDict):
    """What was spent on one model, for one purpose."""

    purpose: Literal["reply", "flush", "summary"]
    model: str | None
    calls: int
    input: int
    output: int
    cache_read: int
    cache_write: int
    reasoning: int
    total: int


class _EntryExtras(TypedDict, total=False):
    extra_tokens: int
    silent: bool
    erased: bool
    covers: list[int]


class Entry(_EntryExtras):
    """One entry of a transcript, a context or a flush view."""

    revision: int
    kind: Literal["message", "trimmed", "summary", "repair"]
    time: str
    dialect: Dialect
    role: str
    text: str
    tokens: int
    disposition: Disposition | None
    message: Message


class _AppendedExtras(TypedDict, total=False):
    warnings: list[str]


class Appended(_AppendedExtras):
    """What an append did."""

    revision: int
    dispositions: list[Disposition | None]
    texts: list[str | None]
    missing_reply: bool


class Filtered(TypedDict):
    """What may be shown of a stream so far."""

    release: str
    held: str
    typing: bool


class Verdict(TypedDict):
    """Whether a flush or a compaction is due, and why."""

    flush: bool
    compact: bool
    overflowing: bool
    projected_tokens: int
    overhead: int
    flush_at: int
    compact_at: int
    overflow_at: int
    active_bytes: int
    byte_guard: int
    flush_trigger: str | None
    flush_skipped: str | None
    reasons: list[str]


class RecallBounds(TypedDict, total=False):
    """How far a recall reaches."""

    max_tokens: int
    sources: Sequence[RecallSource]
    scope: RecallScope


class _RecallHit(TypedDict):
    session: str
    revision: int
    time: str
    role: str
    source: RecallSource
    text: str


class RecallHit(_RecallHit, total=False):
    """A message or a note. With `offset`, its text is the part from that character on."""

    offset: int


class _Recalled(TypedDict):
    hits: list[RecallHit]


class Recalled(_Recalled, total=False):
    """Hits, best first. If there are more, `more` tells a model how to get them, and `next` has the
    fields to change in the request."""

    more: str
    next: dict[str, int]


class Begun(TypedDict):
    """A flush that has begun, and all that is needed to run it."""

    flush: int
    cycle: int
    prompt: str
    system_prompt: str
    tools: list[Tool]
    refusal: str
    notes_in_reply: bool
    model: str | None
    fallbacks_allowed: bool
    deadline: str
    path: str | None


class Flush(TypedDict):
    """The facts of a flush, without its content."""

    flush: int
    cycle: int
    phase: Phase
    outcome: Outcome | None
    ended_by: str | None
    trigger: str
    time: str
    boundary: int
    window: int
    projected_tokens: int
    flush_at: int
    compact_at: int
    model: str | None
    workspace: str | None
    path: str | None
    notes: int


class FlushNotes(TypedDict):
    """What a flush saved, and why it failed if it did."""

    notes: list[str]
    error: str | None


class Segment(TypedDict):
    """A stretch of the context that is to be summarised."""

    text: str
    prompt: str
    target_tokens: int
    covers: list[int]


class CompactionPlan(TypedDict):
    """A compaction that waits for its summaries."""

    plan: str
    segments: list[Segment]
    tokens_before: int
    tokens_after: int
    last_resort: bool


class Compaction(TypedDict):
    """A compaction that was committed."""

    revision: int
    cycle: int
    tokens_before: int
    tokens_after: int
    extra_tokens_after: int
    overhead: int
    trigger: str
    time: str
    window: int | None
    flush_at: int | None
    compact_at: int | None
    target: int | None
    trimmed: list[int]
    emptied: list[int]
    summarised: list[list[int]]
    summarised_by: str
    last_resort: bool
    flush: int | None
    flush_skipped: str | None


class Refusal(TypedDict):
    """What a provider's error says of the context's length."""

    too_long: bool
    tokens: int | None


class Housekeeping(Circumstances, total=False):
    """What stays the same in all the steps of one run of `housekeep`."""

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


class _CallModel(TypedDict):
    step: Literal["call_model"]
    ticket: str
    purpose: Literal["flush", "summary"]
    # These are in a provider's own shape, and go to its SDK as they are.
    messages: list[Any]
    tools: list[Any]


class CallModel(_CallModel, total=False):
    """A step that asks for one call of your model. `tools` may be empty."""

    max_tokens: int
    model: str
    flush: int
    deadline: str
    share_cache: bool


class ToolCall(TypedDict):
    """A model's call of a tool. `arguments` is JSON text."""

    id: str
    name: str
    arguments: str


class RunTool(TypedDict):
    """A step that asks you to run a memory provider's tool. `key` is the same in any repeat."""

    step: Literal["run_tool"]
    ticket: str
    flush: int
    deadline: str
    call: ToolCall
    key: str


class _Done(TypedDict):
    step: Literal["done"]


class Done(_Done, total=False):
    """The last step: the context to send, and what was done to make it fit."""

    messages: list[Any]
    flushed: Flush
    compaction: Compaction
    no_progress: str


Step = CallModel | RunTool | Done


class _EventExtras(TypedDict, total=False):
    recorded: str
    source: str
    flush: int
    message: Message
    content: list[str | None]


class Event(_EventExtras):
    """One event of the log."""

    sequence: int
    session: str | None
    revision: int | None
    kind: str
    time: str
    private: bool
    hash: str
    facts: dict[str, Any]


class Copies(TypedDict):
    """What may still hold copies of erased content."""

    summaries: list[int]
    flushes: list[int]
    flush_events: list[int]
    memory_files: list[Mapping[str, str]]


class ErasedElsewhere(TypedDict):
    """What an erasure did in another session."""

    session: str
    revision: int
    erased: list[int]
    copies: Copies


class Hit(TypedDict):
    """An event that an erasure would take."""

    session: str
    revision: int
    kind: str
    role: str | None
    time: str
    private: bool
    flush: int | None
    excerpt: str


class _ErasedExtras(TypedDict, total=False):
    session: str
    elsewhere: list[ErasedElsewhere]
    found: list[Hit]


class Erased(_ErasedExtras):
    """What an erasure did."""

    revision: int
    erased: list[int]
    copies: Copies


class Pruned(TypedDict):
    """A session that was removed."""

    session: str
    revision: int
    hash: str
