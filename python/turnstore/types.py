"""The types of arguments and results. They are plain dictionaries, with the requests' field names.

Times are RFC 3339 texts. A field named `flush` holds the id of a flush, except in a `Verdict`.
"""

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


class _SdkObject(Protocol):
    """A pydantic object of `anthropic` or `openai`, or a LangChain message."""

    def model_dump(self) -> dict[str, Any]: ...


# A message, a usage object or a tool call that you pass in. A dictionary may hold SDK objects too.
Given = Mapping[str, Any] | _SdkObject


class Tool(TypedDict):
    """A tool that a flush offers to its model. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: dict[str, Any]


class FlushPlan(TypedDict, total=False):
    """How a memory provider wants flushes to run. Fields left out come from the settings.

    A memory provider is whatever stores a flush's notes: the built-in files, or your own system.
    `persists` says where notes go: "file" for the built-in memory file, which is the default, or
    "tools" for the provider's own `tools`. "none" turns the flush off.
    """

    persists: Literal["file", "tools", "none"]
    prompt: str
    system_prompt: str
    tools: Sequence[Tool]
    reserve_tokens: int
    soft_threshold_tokens: int
    force_flush_transcript_bytes: int
    model: str


class Circumstances(TypedDict, total=False):
    """The options, besides the window, that decide whether a flush or a compaction is due.

    - `overhead`: your own count of the tokens in your system prompt and tools.
    - `server_threshold`: the token count at which the provider compacts by itself.
    - `backend`: "cli" if another program runs the model, in which case there is no flush.
    - `heartbeat`: whether a timer started the turn, and not a person. Such a turn gets no flush.
    - `workspace_access`: what the agent may do in its workspace. A flush to a file needs "rw".
    - `plan`: a memory provider's plan, in place of the built-in memory file.
    - `flush`: an open flush, whose private view is then meant in place of the context.
    """

    server_threshold: int
    backend: Backend
    heartbeat: bool
    workspace_access: WorkspaceAccess
    plan: FlushPlan
    flush: int
    overhead: int


class FlushMarker(TypedDict):
    """Says that a cycle gets no further flush, because one completed or too many failed.

    It applies only while its `cycle` is the row's current cycle.
    """

    cycle: int
    outcome: Literal["completed", "exhausted"]


class ForkedFrom(TypedDict):
    """Where a fork began: the last revision that it shares, and the session that holds it."""

    session: str
    revision: int


class Row(TypedDict):
    """The current state of a session, derived from its log.

    - `revision`: the revision of the session's last event, public or private.
    - `messages`: the number of messages in the transcript, including silent ones.
    - `projected_tokens`: the size of the context. It is `reported_tokens`, the provider's latest
      count, plus `estimated_tokens`, the estimate for the messages since.
    - `extra_tokens`: tokens that those messages are known to have beyond their estimate.
    - `active_bytes`: the size of the context as JSON.
    - `flush_failures`: the number of flushes that have failed in this cycle.
    - `parent`: the key of the session of which this one is a sub-agent.
    - `last_active`: when the conversation last changed.
    """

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
    """Chooses and orders sessions. A session must match every field that you give.

    `prefix` is the start of a session's key. `order` is "key", the default, or "recent" for the
    most recently active first.
    """

    owner: str
    labels: Mapping[str, str]
    parent: str
    prefix: str
    order: Order


class Page(TypedDict):
    """One page of sessions. Pass `next` as `after` for the next page; it is `None` on the last."""

    sessions: list[Row]
    next: str | None


class Branch(TypedDict):
    """A version of the conversation that a rewind has left behind.

    `revision` is its last revision, and `time` is when it last changed. `shared` is the revision of
    the last message that it shares with the present transcript, or 0. `first` is the revision of
    its first message after that.
    """

    revision: int
    shared: int
    first: int
    time: str


class UsageTotal(TypedDict):
    """The tokens used with one model for one purpose.

    `input` does not include `cache_read` or `cache_write`, but `output` includes `reasoning`.
    `calls` counts the model calls whose usage is known.
    """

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
    """One entry of a transcript, a context or a flush's private view.

    `message` is the message in the shape of `dialect`, and `text` is its plain text. `kind` says
    whether it is an original message, a trimmed copy, a summary or a repair that the store added. A
    summary's `covers` has the first and last revision that it stands for.
    """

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
    """The result of an append.

    - `revision`: the revision of the last message appended.
    - `dispositions`, `texts`: for each message, the kind of reply that it is and the text that the
      user sees. Both are `None` unless the message is an assistant's.
    - `missing_reply`: whether the turn ended without the reply that it expects.
    - `warnings`: what was stored but could not be understood, such as a message in another dialect.
    """

    revision: int
    dispositions: list[Disposition | None]
    texts: list[str | None]
    missing_reply: bool


class Filtered(TypedDict):
    """The result of filtering one chunk of a streamed reply.

    `release` is the text to show now, and `typing` says whether to show a typing indicator. Pass
    `held` to the next call, and never show it.
    """

    release: str
    held: str
    typing: bool


class Verdict(TypedDict):
    """Whether a flush or a compaction is due. `reasons` says why, in plain words.

    A flush is due when `projected_tokens` reaches `flush_at` or `active_bytes` reaches
    `byte_guard`, unless `flush_skipped` names an obstacle. A compaction is due from `compact_at`
    tokens, and nothing postpones it from `overflow_at`. A threshold of 0 or less is turned off.
    The percent policy can postpone either, so act on `flush` and `compact`, not on the numbers.
    """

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
    """Limits on what a recall searches and returns.

    - `max_tokens`: the most tokens in the result. The default is 4,000.
    - `sources`: whether to search "messages", "notes" or both. A query searches both by default.
    - `scope`: "session" for this session alone, or "owner" for all the sessions of its owner.
    """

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
    """A message or a note that recall found.

    If `text` is only a part of it, `offset` is the number of characters before that part.
    """

    offset: int


class _Recalled(TypedDict):
    hits: list[RecallHit]


class Recalled(_Recalled, total=False):
    """The result of a recall: the best hits first, or without a query the oldest first.

    If there is more, `next` has the request fields that fetch it, and `more` tells a model how to.
    """

    more: str
    next: dict[str, int]


class Begun(TypedDict):
    """A flush that has begun, with everything that you need to run it.

    - `prompt`: append this to the flush as a user message.
    - `system_prompt`, `tools`: send these to the model, unless the flush shares the prompt cache.
    - `refusal`: the error with which to answer a call of any other tool.
    - `notes_in_reply`: whether the model's last reply will be saved as its note.
    - `model`: the only model that may be called, if one is set.
    - `deadline`: the time after which the flush counts as failed.
    - `path`: the memory file, relative to the workspace.
    """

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
    """The record of a flush, without its prompts or notes.

    `outcome` is `None` while the flush is open. `boundary` is the revision of the context that it
    started from, and `notes` is the number of notes that it saved.
    """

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
    """The notes that a flush saved, and its error if it failed."""

    notes: list[str]
    error: str | None


class Segment(TypedDict):
    """A part of the context for your model to summarise.

    Have it summarise `text` as `prompt` instructs, in at most `target_tokens`. `covers` has the
    first and last revision that the summary will stand for.
    """

    text: str
    prompt: str
    target_tokens: int
    covers: list[int]


class CompactionPlan(TypedDict):
    """A compaction that is planned, and needs a summary of each of its `segments`.

    `segments` is empty if trimming is enough. `plan` is opaque, and must not be changed.
    """

    plan: str
    segments: list[Segment]
    tokens_before: int
    tokens_after: int
    last_resort: bool


class Compaction(TypedDict):
    """The record of a compaction.

    - `cycle`: the cycle that it ended.
    - `tokens_before`: the size of the context before it, as `check` counts.
    - `tokens_after`: the estimate of the context after it.
    - `trimmed`, `emptied`: the revisions of the messages that it shortened, or replaced with a
      placeholder.
    - `summarised`: the first and last revision that each new summary stands for.
    - `last_resort`: whether the newest rounds or tool results, which are usually kept, gave way.
    - `flush`: the flush that completed before it. If none did, `flush_skipped` says why.
    """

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
    """Whether a provider's error means that the context was too long, and its token count."""

    too_long: bool
    tokens: int | None


class _CallModel(TypedDict):
    step: Literal["call_model"]
    ticket: str
    purpose: Literal["flush", "summary"]
    # These are in a provider's own shape, and go to its SDK as they are.
    messages: list[Any]
    tools: list[Any]


class CallModel(_CallModel, total=False):
    """A step that asks you to call your model once with `messages` and `tools`.

    Do not run the tools that the model calls. If `tools` is empty, leave it out of your request.

    - `max_tokens`: the most tokens that the reply may have.
    - `model`: the model that the settings name for this call.
    - `flush`, `deadline`: the flush that the call is part of, and the time at which that fails.
    - `share_cache`: send the conversation's own system prompt, and its tools in place of `tools`.
    """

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
    """A step that asks you to run one of a memory provider's tools.

    `key` stays the same if the step is repeated, so the tool can use it as an idempotency key.
    """

    step: Literal["run_tool"]
    ticket: str
    flush: int
    deadline: str
    call: ToolCall
    key: str


class _Done(TypedDict):
    step: Literal["done"]


class Done(_Done, total=False):
    """The last step of housekeeping.

    `messages` is the context to send, which is absent after a reply and before a reset. `flushed`
    and `compaction` are present if those ran. `no_progress` says why a compaction did not run.
    """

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
    """One event of the log.

    `sequence` is its position in the whole store, and `revision` its position in its session.
    `private` says that it belongs to a flush. The fields of `facts` depend on `kind`.
    """

    sequence: int
    session: str | None
    revision: int | None
    kind: str
    time: str
    private: bool
    hash: str
    facts: dict[str, Any]


class Copies(TypedDict):
    """The places that may still repeat erased content, because they were written from it.

    `summaries` has the revisions of compactions, and `flushes` the ids of flushes. `flush_events`
    has the revisions of those flushes' messages, notes and errors.
    """

    summaries: list[int]
    flushes: list[int]
    flush_events: list[int]
    memory_files: list[Mapping[str, str]]


class ErasedElsewhere(TypedDict):
    """What an erasure removed from another session, such as a fork that shared the content."""

    session: str
    revision: int
    erased: list[int]
    copies: Copies


class Hit(TypedDict):
    """An event that a dry run of an erasure found, with an excerpt of its content."""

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
    """The result of an erasure.

    - `erased`: the revisions of the events whose content is gone.
    - `revision`: the revision of the event that records the erasure, or the session's revision if
      nothing was written.
    - `copies`: the places that may still repeat the content.
    - `session`: the session that those three are about, if the whole store was searched.
    - `elsewhere`: what was erased from other sessions.
    - `found`: in a dry run, the events that would be erased.
    """

    revision: int
    erased: list[int]
    copies: Copies


class Pruned(TypedDict):
    """A session that a prune removed: its key, its last revision and its last chain hash."""

    session: str
    revision: int
    hash: str
