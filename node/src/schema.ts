// Written by `npm run types` from the server's OpenAPI document. Do not edit it.

/** The fields and the reply of each request. */
export interface Operations {
  append: { request: AppendRequest; reply: AppendReply };
  filter: { request: FilterRequest; reply: FilterReply };
  reset: { request: ResetRequest; reply: ResetReply };
  rewind: { request: RewindRequest; reply: RewindReply };
  pop: { request: PopRequest; reply: PopReply };
  housekeep: { request: HousekeepRequest; reply: HousekeepReply };
  read_error: { request: ReadErrorRequest; reply: ReadErrorReply };
  check: { request: CheckRequest; reply: CheckReply };
  begin_flush: { request: BeginFlushRequest; reply: BeginFlushReply };
  remember: { request: RememberRequest; reply: RememberReply };
  end_flush: { request: EndFlushRequest; reply: EndFlushReply };
  plan_compaction: { request: PlanCompactionRequest; reply: PlanCompactionReply };
  compact: { request: CompactRequest; reply: CompactReply };
  row: { request: RowRequest; reply: RowReply };
  transcript: { request: TranscriptRequest; reply: TranscriptReply };
  context: { request: ContextRequest; reply: ContextReply };
  recall: { request: RecallRequest; reply: RecallReply };
  answer_recall: { request: AnswerRecallRequest; reply: AnswerRecallReply };
  tool: { request: ToolRequest; reply: ToolReply };
  memory: { request: MemoryRequest; reply: MemoryReply };
  describe: { request: DescribeRequest; reply: DescribeReply };
  sessions: { request: SessionsRequest; reply: SessionsReply };
  fork: { request: ForkRequest; reply: ForkReply };
  branches: { request: BranchesRequest; reply: BranchesReply };
  usage: { request: UsageRequest; reply: UsageReply };
  flushes: { request: FlushesRequest; reply: FlushesReply };
  notes: { request: NotesRequest; reply: NotesReply };
  compactions: { request: CompactionsRequest; reply: CompactionsReply };
  events: { request: EventsRequest; reply: EventsReply };
  erase: { request: EraseRequest; reply: EraseReply };
  prune: { request: PruneRequest; reply: PruneReply };
}

/** Seconds, or text such as `"90d"`. */
export type Age = number | string;

export type AnswerRecallReply = {
  /** The result, in the dialect of the call, ready to append. */
  message: unknown;
  /** Its text. */
  text: string;
};

export type AnswerRecallRequest = {
  /** One call of the tool, as the provider sent it: a `tool_use` or `toolCall` block, an item of `tool_calls`, or a `function_call` item. */
  call: unknown;
  /** The most tokens in the reply. The default is 4,000. */
  max_tokens?: number | null;
  /** Which sessions a query searches. The default is `session` for `recall`, and `owner` for `answer_recall`. */
  scope?: RecallScope | null;
  /** The session's key. */
  session: string;
  /** Where to look. A query looks in both by default. */
  sources?: RecallSource[] | null;
};

export type AppendReply = {
  /** For each assistant message, what it amounts to. */
  dispositions: (Disposition | null)[];
  /** Whether the last reply ended its turn without what the turn expects. */
  missing_reply: boolean;
  /** That of the last message. */
  revision: Revision;
  /** For each assistant message, the text that the user sees. */
  texts: (string | null)[];
  /** What was stored but could not be read, such as a message in another framework's shape. */
  warnings?: string[];
};

export type AppendRequest = {
  /** The user sees nothing of the turn but a visible final reply. */
  background?: boolean | null;
  /** The shape of the messages. The default is `pi`. */
  dialect?: Dialect | null;
  /** Fail with `revision_conflict` if the conversation has changed since this revision. */
  expected_revision?: Revision | null;
  /** What the turn that they start expects of its final reply. */
  expects?: Expects | null;
  /** Append them privately, to this open flush. */
  flush?: FlushId | null;
  /** An idempotency key: the same request again writes nothing, and gets the first reply. */
  key?: string | null;
  /** Stored byte for byte, and committed together. */
  messages: object[];
  /** The model that the usage is totalled under, in place of any that the message names. */
  model?: string | null;
  /** The session's key. */
  session: string;
  /** Your own token count for each message, in place of the estimate. */
  tokens?: number[] | null;
  /** The provider's usage object for the last assistant message, in any provider's spelling. */
  usage?: object | null;
};

/** A point in a session's past: a revision, or an RFC 3339 time. */
export type At = Revision | string;

/** What runs the model. */
export type Backend = "embedded" | "cli";

export type BeginFlushReply = {
  /** The cycle that it claims. */
  cycle: Cycle;
  /** After this it counts as failed. */
  deadline: string;
  /** Whether the session's fallback models may be called. */
  fallbacks_allowed: boolean;
  /** Its id. */
  flush: FlushId;
  /** The only model that may be called, if one is set. */
  model: string | null;
  /** Whether the model's last reply is its note. That is saved when the flush is ended as completed. */
  notes_in_reply: boolean;
  /** Its memory file, within the workspace. */
  path: string | null;
  /** Append this to the flush as a user message. */
  prompt: string;
  /** The error with which to answer a call of any other tool. */
  refusal: string;
  /** The system prompt for its model calls. It is empty if the flush shares the cache. */
  system_prompt: string;
  /** Its tools, which are the only ones that may be run. Send them to the model, unless the flush shares the cache. */
  tools: Tool[];
};

export type BeginFlushRequest = {
  /** What runs the model. */
  backend?: Backend | null;
  /** Fail with `revision_conflict` if the conversation has changed since this revision. */
  expected_revision?: Revision | null;
  /** An open flush whose private view is meant, in place of the context. */
  flush?: FlushId | null;
  /** Begin below the thresholds too. It is still once in a cycle. */
  force?: boolean | null;
  /** The turn is a heartbeat. */
  heartbeat?: boolean | null;
  /** An idempotency key: the same request again writes nothing, and gets the first reply. */
  key?: string | null;
  /** Your own count of the tokens in your system prompt and tools. */
  overhead?: number | null;
  /** When in the turn the flush runs. */
  phase: FlushPhase;
  /** Its plan. The default is the built-in memory file. */
  plan?: FlushPlan | null;
  /** The tokens at which the provider compacts by itself. */
  server_threshold?: number | null;
  /** The session's key. */
  session: string;
  /** You will call the model with the conversation's own system prompt and tools, so that the prompt cache holds. All of the flush's instructions are then in `prompt`. */
  share_cache?: boolean | null;
  /** The time after which the flush counts as failed. */
  timeout_seconds?: number | null;
  /** The names of the tools that the model will have. If `remember` is not among them, its notes come as the text of its reply. */
  tools?: string[] | null;
  /** The model's context window, in tokens. */
  window: number | null;
  /** The name of the workspace that holds the memory file. */
  workspace?: string | null;
  /** What the agent may do in its workspace. */
  workspace_access?: WorkspaceAccess | null;
};

/** A version of the conversation that a rewind has left behind. */
export type Branch = {
  /** Its first message after that. */
  first: Revision;
  /** Its last revision. Read the session as of this to show it, or rewind to this to switch to it. */
  revision: Revision;
  /** The last message that it shares with the present transcript, or 0. */
  shared: Revision;
  /** When it last changed. */
  time: string;
};

export type BranchesReply = {
  /** What rewinds have left behind, oldest first. */
  branches: Branch[];
};

export type BranchesRequest = {
  /** Read it as it was at this revision or time. */
  at?: At | null;
  /** The session's key. */
  session: string;
};

export type CalledTool = {
  /** The arguments, as JSON text. */
  arguments: string;
  /** The model's id for the call. */
  id: string;
  /** The tool. */
  name: string;
};

export type Cause = {
  /** What went wrong, for programs. Later versions may add codes. */
  code: string;
  /** With `io` or `must_reopen`, true if a full disk or an exhausted quota is the cause. */
  disk_full?: boolean;
  /** With `flush_open`, the flush that is open. */
  flush?: FlushId | null;
  /** The cause and the place, for people. */
  message: string;
};

export type CheckReply = {
  /** The JSON bytes of the context. */
  active_bytes: number;
  /** The active bytes from which a flush is due. 0 is never. */
  byte_guard: number;
  /** A compaction is due. If a flush is too, it comes first. */
  compact: boolean;
  /** The tokens from which a compaction is due. 0 or less is never. */
  compact_at: number;
  /** A flush is due. */
  flush: boolean;
  /** The tokens from which a flush is due. 0 or less is never. */
  flush_at: number;
  /** What would keep a flush from running. */
  flush_skipped: FlushSkip | null;
  /** What calls for a flush, even if it is skipped. */
  flush_trigger: FlushTrigger | null;
  /** The tokens from which nothing puts a compaction off. */
  overflow_at: number;
  /** The context has reached `overflow_at`, or the limit on its bytes. */
  overflowing: boolean;
  /** The system prompt and the tools: as declared, or else as reports last showed them. */
  overhead: number;
  /** What is held against the thresholds: the row's projected and extra tokens, and any overhead that no report has counted. */
  projected_tokens: number;
  /** The same in plain words, for people. */
  reasons: string[];
};

export type CheckRequest = {
  /** What runs the model. */
  backend?: Backend | null;
  /** Fail with `revision_conflict` if the conversation has changed since this revision. */
  expected_revision?: Revision | null;
  /** An open flush whose private view is meant, in place of the context. */
  flush?: FlushId | null;
  /** The turn is a heartbeat. */
  heartbeat?: boolean | null;
  /** An idempotency key: the same request again writes nothing, and gets the first reply. */
  key?: string | null;
  /** Your own count of the tokens in your system prompt and tools. */
  overhead?: number | null;
  /** Its plan. The default is the built-in memory file. */
  plan?: FlushPlan | null;
  /** The tokens at which the provider compacts by itself. */
  server_threshold?: number | null;
  /** The session's key. */
  session: string;
  /** The model's context window, in tokens. */
  window: number | null;
  /** What the agent may do in its workspace. */
  workspace_access?: WorkspaceAccess | null;
};

export type CompactReply = {
  /** The compaction threshold, likewise. */
  compact_at: number | null;
  /** The cycle that it ended. */
  cycle: Cycle;
  /** The results and calls of which it left only a placeholder. */
  emptied: Revision[];
  /** What that context is known to have beyond its estimate. */
  extra_tokens_after: number;
  /** The flush that completed before it in its cycle. */
  flush: FlushId | null;
  /** The flush threshold, likewise. */
  flush_at: number | null;
  /** Why none did. */
  flush_skipped: FlushSkip | null;
  /** Whether the protections of the newest rounds or results gave way. */
  last_resort: boolean;
  /** The part of `tokens_before` that no compaction can free: system prompt and tools. */
  overhead: number;
  /** That of its event. A rewind to the one before undoes it. */
  revision: Revision;
  /** The first and last revision of each summary that it wrote. */
  summarised: [Revision, Revision][];
  /** What wrote those: a model, `extractive`, `runtime` or `import`. */
  summarised_by: string;
  /** The tokens that it aimed for, likewise. */
  target: number | null;
  /** When it was made. */
  time: string;
  /** The estimate of the context after it. */
  tokens_after: number;
  /** The tokens before it, as a check counts them. */
  tokens_before: number;
  /** Why it ran. */
  trigger: CompactionTrigger;
  /** The results, calls and other messages that it shortened. */
  trimmed: Revision[];
  /** The window, unless the caller chose the cut. */
  window: number | null;
};

export type CompactRequest = {
  /** Only if it is due, and frees a tenth of the projected tokens or ends an overflow. */
  automatic?: boolean | null;
  /** What runs the model. */
  backend?: Backend | null;
  /** Fail with `revision_conflict` if the conversation has changed since this revision. */
  expected_revision?: Revision | null;
  /** An open flush whose private view is meant, in place of the context. */
  flush?: FlushId | null;
  /** The turn is a heartbeat. */
  heartbeat?: boolean | null;
  /** With `summary`, the revision from which messages are kept. */
  keep_from?: Revision | null;
  /** An idempotency key: the same request again writes nothing, and gets the first reply. */
  key?: string | null;
  /** The model that this usage is totalled under. The default is `summarised_by`. */
  model?: string | null;
  /** The provider refused the context as too long: free enough to go on. */
  overflow?: boolean | null;
  /** Your own count of the tokens in your system prompt and tools. */
  overhead?: number | null;
  /** What `plan_compaction` returned; or with `window`, the memory provider's plan. */
  plan?: string | FlushPlan | null;
  /** The tokens at which the provider compacts by itself. */
  server_threshold?: number | null;
  /** The session's key. */
  session: string;
  /** With that plan, one summary for each of its segments. */
  summaries?: string[] | null;
  /** The name of what wrote them, for the record. */
  summarised_by?: string | null;
  /** Your own summary of all before `keep_from`. */
  summary?: string | null;
  /** With `overflow`, the tokens that the provider counted in that request. */
  tokens?: number | null;
  /** The provider's usage object for the summaries, or a list with one for each call. */
  usage?: unknown;
  /** The model's context window, in tokens. */
  window?: number | null;
  /** What the agent may do in its workspace. */
  workspace_access?: WorkspaceAccess | null;
};

/** What a compaction did. */
export type Compaction = {
  /** The compaction threshold, likewise. */
  compact_at: number | null;
  /** The cycle that it ended. */
  cycle: Cycle;
  /** The results and calls of which it left only a placeholder. */
  emptied: Revision[];
  /** What that context is known to have beyond its estimate. */
  extra_tokens_after: number;
  /** The flush that completed before it in its cycle. */
  flush: FlushId | null;
  /** The flush threshold, likewise. */
  flush_at: number | null;
  /** Why none did. */
  flush_skipped: FlushSkip | null;
  /** Whether the protections of the newest rounds or results gave way. */
  last_resort: boolean;
  /** The part of `tokens_before` that no compaction can free: system prompt and tools. */
  overhead: number;
  /** That of its event. A rewind to the one before undoes it. */
  revision: Revision;
  /** The first and last revision of each summary that it wrote. */
  summarised: [Revision, Revision][];
  /** What wrote those: a model, `extractive`, `runtime` or `import`. */
  summarised_by: string;
  /** The tokens that it aimed for, likewise. */
  target: number | null;
  /** When it was made. */
  time: string;
  /** The estimate of the context after it. */
  tokens_after: number;
  /** The tokens before it, as a check counts them. */
  tokens_before: number;
  /** Why it ran. */
  trigger: CompactionTrigger;
  /** The results, calls and other messages that it shortened. */
  trimmed: Revision[];
  /** The window, unless the caller chose the cut. */
  window: number | null;
};

/** Why a compaction ran. */
export type CompactionTrigger = "manual" | "threshold" | "overflow" | "imported";

export type CompactionsReply = {
  /** Oldest first. */
  compactions: Compaction[];
};

export type CompactionsRequest = {
  /** Read it as it was at this revision or time. */
  at?: At | null;
  /** The session's key. */
  session: string;
};

export type ContextReply = {
  /** Oldest first. It is there unless `messages_only` was asked for. */
  entries?: Entry[];
  /** With `messages_only`, the `message` of each entry. */
  messages?: unknown[];
};

export type ContextRequest = {
  /** Every message in this dialect. Those that are in it already stay as they are. */
  as?: Dialect | null;
  /** Read it as it was at this revision or time. */
  at?: At | null;
  /** Only the entries before the one with this revision. */
  before?: Revision | null;
  /** This flush's private view, in place of the context. */
  flush?: FlushId | null;
  /** Only the newest entries, this many. A page of a context has more if it would otherwise start inside a round of tool calls, or among entries that share a revision. */
  limit?: number | null;
  /** Reply with `messages`, the providers' JSON alone, in place of `entries`. */
  messages_only?: boolean | null;
  /** Skip the repair that makes it fit to send. */
  raw?: boolean | null;
  /** The session's key. */
  session: string;
};

/** What was written with erased content in sight, and so may repeat it. Erase these next. */
export type Copies = {
  /** The messages, notes and error texts of those flushes. */
  flush_events: Revision[];
  /** The flushes whose view held it, or such a summary. */
  flushes: FlushId[];
  /** The memory files that those notes went to. Erasing a note takes it out of its file, so a file is listed for an erased note only if the note could not be found there or taken out. */
  memory_files: MemoryFileName[];
  /** The compactions that wrote a summary over it, or a trim that names its call. */
  summaries: Revision[];
};

/** The stretch between two compactions. The first is 0, and the number never goes down. */
export type Cycle = number;

export type DescribeReply = {
  /** The session's row. */
  row: Row;
};

export type DescribeRequest = {
  /** Fail with `revision_conflict` if the conversation has changed since this revision. */
  expected_revision?: Revision | null;
  /** An idempotency key: the same request again writes nothing, and gets the first reply. */
  key?: string | null;
  /** Its labels, in place of all that it had. */
  labels?: Record<string, string> | null;
  /** The user or tenant that it belongs to. */
  owner?: string | null;
  /** The key of the session of which it is a sub-agent. */
  parent?: string | null;
  /** The session's key. */
  session: string;
  /** Its title. An empty one takes the title away. */
  title?: string | null;
};

/** The shape of a message's JSON. */
export type Dialect = "pi" | "openai-chat" | "openai-responses" | "anthropic" | "ai-sdk" | "langchain";

/** What an assistant message amounts to. It is recorded once, when the message is appended. */
export type Disposition = "visible" | "silent" | "empty" | "failed";

export type EndFlushReply = {
  /** The session's row. */
  row: Row;
};

export type EndFlushRequest = {
  /** What went wrong. It is kept privately. */
  error?: string | null;
  /** Fail with `revision_conflict` if the conversation has changed since this revision. */
  expected_revision?: Revision | null;
  /** The open flush. */
  flush: FlushId;
  /** An idempotency key: the same request again writes nothing, and gets the first reply. */
  key?: string | null;
  /** How it ended. */
  outcome: FlushOutcome;
  /** The session's key. */
  session: string;
};

/** What ended a flush. */
export type EndedBy = "runtime" | "user_message" | "branch" | "deadline" | "crash";

/** One entry of a transcript, a context or a flush view. */
export type Entry = {
  covers?: [Revision, Revision] | null;
  /** The shape of `message`. */
  dialect: Dialect;
  disposition: Disposition | null;
  erased?: boolean;
  extra_tokens?: number | null;
  kind: EntryKind;
  message: unknown;
  revision: Revision;
  role: string;
  silent?: boolean;
  text: string;
  /** When the message happened. A summary has the time of its compaction. */
  time: string;
  tokens: number;
};

/** Where an entry comes from. */
export type EntryKind = "message" | "trimmed" | "summary" | "repair";

export type EraseReply = {
  /** What may still hold copies. */
  copies: Copies;
  /** The other sessions that had any of those events: forks, the sessions that they came from, and those of the same owner that had saved the same note. Also any others that had the text. */
  elsewhere?: ErasedElsewhere[];
  /** The events whose content is gone: those that were named or found, and any repeats of their notes. A compaction that was found loses only the summaries and trims that held the text. */
  erased: Revision[];
  /** In a dry run, each event that was named or found, with an excerpt. */
  found?: Hit[];
  /** That of the event which records the erasure, or of the session if nothing was written. */
  revision: Revision;
  /** The session that the next three fields are of, if the whole store was searched. */
  session?: SessionKey | null;
};

export type EraseRequest = {
  /** With `revisions`, also their verbatim copies. */
  copies?: boolean | null;
  /** Only say what would go. */
  dry_run?: boolean | null;
  /** Fail with `revision_conflict` if the conversation has changed since this revision. */
  expected_revision?: Revision | null;
  /** An idempotency key: in one session, the same request again writes nothing, and gets the first reply. */
  key?: string | null;
  /** Why. It is kept in the log, and only a dry run needs none. */
  reason?: string | null;
  /** The events whose content is to go. */
  revisions?: Revision[] | null;
  /** The session's key. Without one, `text` is erased from every session. */
  session?: string | null;
  /** In place of `revisions`, all that holds this text. */
  text?: string | null;
};

/** What an erasure did in another session. */
export type ErasedElsewhere = {
  /** What may still hold copies there, apart from what it has inherited. */
  copies: Copies;
  /** The events whose content is gone there. */
  erased: Revision[];
  /** That of the event which records the erasure there. */
  revision: Revision;
  /** That session. */
  session: SessionKey;
};

/** One event of the log, with its content. */
export type EventRecord = {
  /** Any other content, part by part. An erased part is `None`. */
  content?: (string | null)[];
  /** What it says; the fields depend on the kind. */
  facts: unknown;
  /** The flush that it belongs to. */
  flush?: FlushId | null;
  /** The session's chain hash after it, in hex. */
  hash: string;
  /** `message`, `compacted`, `flush_began` and so on. Later versions may add kinds. */
  kind: string;
  /** The JSON of a message that is not erased. */
  message?: unknown;
  /** Whether it belongs to a flush. */
  private: boolean;
  /** When it first happened, if it was imported or simulated. */
  recorded?: string | null;
  /** Its place in the session. */
  revision: Revision | null;
  /** Its place in the store. */
  sequence: Sequence;
  /** `None` for an event of the store itself. */
  session: SessionKey | null;
  /** The id of the entry that it was imported from. */
  source?: string | null;
  /** When it was written. */
  time: string;
};

export type EventsReply = {
  /** In the order of the log. */
  events: EventRecord[];
  /** The `from` with which to go on, if there are more. */
  next: number | null;
};

export type EventsRequest = {
  /** The first revision of the session, or else the first sequence number of the store. */
  from?: number | null;
  /** The most events to return. A reply also ends once it holds 64 MiB of content. */
  limit?: number | null;
  /** Also the events of flushes. */
  private?: boolean | null;
  /** Only this session's events. */
  session?: string | null;
};

/** What a turn expects of its final reply. */
export type Expects = "optional" | "required" | "result";

export type FilterReply = {
  /** Send this back with the next chunk. It is opaque, and never to be shown. */
  held: string;
  /** The text that may be shown now. */
  release: string;
  /** Whether typing activity may be shown. */
  typing: boolean;
};

export type FilterRequest = {
  /** The next piece of the reply's text. */
  chunk?: string | null;
  /** This is the last piece. */
  final?: boolean | null;
  /** What the last reply gave as `held`. */
  held?: string | null;
  /** Not used. */
  session?: string | null;
};

/** The facts of a flush. None of its content is here. */
export type Flush = {
  /** Its view starts from the context at this revision. */
  boundary: Revision;
  /** The compaction threshold. */
  compact_at: number;
  /** The cycle in which it began. */
  cycle: Cycle;
  /** What ended it. */
  ended_by: EndedBy | null;
  /** Its id. */
  flush: FlushId;
  /** The flush threshold. */
  flush_at: number;
  /** The model that it was to use, or `extractive`, if the store was told. */
  model: string | null;
  /** How many notes it logged. */
  notes: number;
  /** `None` while it is open. */
  outcome: FlushOutcome | null;
  /** Its memory file, within that workspace. */
  path: string | null;
  /** When in the turn it ran. */
  phase: FlushPhase;
  /** The projected tokens when it began. */
  projected_tokens: number;
  /** When it began. */
  time: string;
  /** Why it began. */
  trigger: FlushTrigger;
  /** The context window. */
  window: number;
  /** The workspace that holds its memory file. */
  workspace: string | null;
};

/** Names a flush within its session. It is the revision at which the flush began. */
export type FlushId = number;

/** Says that a cycle gets no further flush. It is current while its cycle is the row's. */
export type FlushMarker = {
  /** The cycle in which the flush began. */
  cycle: Cycle;
  /** Why there is no further flush. */
  outcome: MarkerOutcome;
};

/** How a flush ended. */
export type FlushOutcome = "completed" | "failed" | "interrupted";

/** When in a turn a flush runs. */
export type FlushPhase = "preflight" | "post_reply";

/** A memory provider's plan for a flush. Each value that it leaves unset is the host's, and those that it sets are not capped again. The default is the built-in memory file. */
export type FlushPlan = {
  force_flush_transcript_bytes?: number | null;
  model?: string | null;
  persists?: Persists;
  prompt?: string | null;
  reserve_tokens?: number | null;
  soft_threshold_tokens?: number | null;
  system_prompt?: string | null;
  tools?: Tool[] | null;
};

/** Why a flush does not run, or did not run before a compaction. */
export type FlushSkip =
  | "disabled"
  | "no_plan"
  | "already_flushed"
  | "exhausted"
  | "open"
  | "cli_backend"
  | "heartbeat"
  | "no_workspace"
  | "failed"
  | "not_run";

/** Why a flush began. */
export type FlushTrigger = "tokens" | "bytes" | "compaction" | "forced";

export type FlushesReply = {
  /** Oldest first. */
  flushes: Flush[];
};

export type FlushesRequest = {
  /** Read it as it was at this revision or time. */
  at?: At | null;
  /** The session's key. */
  session: string;
};

export type ForkReply = {
  /** The session's row. */
  row: Row;
};

export type ForkRequest = {
  /** The revision or time from which it starts. The default is the present. */
  at?: At | null;
  /** Fail with `revision_conflict` if the conversation has changed since this revision. */
  expected_revision?: Revision | null;
  /** An idempotency key: the same request again writes nothing, and gets the first reply. */
  key?: string | null;
  /** The session's key. */
  session: string;
  /** The key of the new session. */
  to: string;
};

/** The point at which a fork began. */
export type ForkedFrom = {
  /** The last revision that the two share. */
  revision: Revision;
  /** The session that holds that revision. */
  session: SessionKey;
};

/** An event that holds the text, once or more. */
export type Hit = {
  /** The first match with a little of what surrounds it. It can hold control characters. */
  excerpt: string;
  /** The flush that it belongs to. */
  flush: FlushId | null;
  /** Its kind, as among the events. */
  kind: string;
  /** Whether it belongs to a flush. */
  private: boolean;
  /** Its revision, which is what an erase takes. */
  revision: Revision;
  /** Its role, if it is a message. */
  role: string | null;
  /** The session that holds it. */
  session: SessionKey;
  /** When it happened. An imported or simulated event has its recorded time. */
  time: string;
};

export type HousekeepReply = {
  /** With `run_tool`, the model's call. */
  call?: CalledTool | null;
  /** With `done`, the compaction that ran. */
  compaction?: Compaction | null;
  /** The time after which that flush has failed. */
  deadline?: string | null;
  /** The flush that the step is part of. */
  flush?: FlushId | null;
  /** With `done`, the flush that ran. */
  flushed?: Flush | null;
  /** With `run_tool`, a key that differs for each call of the flush. */
  key?: string | null;
  /** The most tokens that the model's reply may have. */
  max_tokens?: number | null;
  /** With `call_model`, all that the call needs. With `done`, the context to send. */
  messages?: unknown[] | null;
  /** The model that the settings name. A flush must call no other. */
  model?: string | null;
  /** With `done`, why a compaction that was called for did not run. */
  no_progress?: string | null;
  /** With `call_model`: `flush` or `summary`. */
  purpose?: Purpose | null;
  /** Call with the conversation's own system prompt, and its tools in place of `tools`. */
  share_cache?: boolean;
  /** What to do next. */
  step: "call_model" | "run_tool" | "done";
  /** Send this back with the answer. It is opaque, and never to be shown. */
  ticket?: string | null;
  /** With `call_model`, the definitions of the tools to offer. */
  tools?: unknown[] | null;
};

export type HousekeepRequest = {
  /** The model's messages, one message, the provider's whole response, or only the reply's text. After `run_tool`, the text of the result. */
  answer?: unknown;
  /** Convert all messages in the reply to this dialect. */
  as?: Dialect | null;
  /** What runs the model. */
  backend?: Backend | null;
  /** You have no model: choose notes and summaries by rule. */
  by_rule?: boolean | null;
  /** In place of an answer: give up, and interrupt an open flush. */
  cancel?: boolean | null;
  /** Whether `done` has the context. The default is true. */
  context?: boolean | null;
  /** The reply ran into its limit on tokens, which the answer does not show. */
  cut_off?: boolean | null;
  /** In place of an answer, why the call failed. */
  failed?: string | null;
  /** An open flush whose private view is meant, in place of the context. */
  flush?: FlushId | null;
  /** The window of the model that runs flushes, if it is not `window`. */
  flush_window?: number | null;
  /** The turn is a heartbeat. */
  heartbeat?: boolean | null;
  /** An idempotency key for the first request. Those with a ticket can always be repeated. */
  key?: string | null;
  /** The name of your model, for the record. */
  model?: string | null;
  /** Its dialect, if that is not the conversation's. */
  model_dialect?: Dialect | null;
  /** Your own count of the tokens in your system prompt and tools. */
  overhead?: number | null;
  /** Its plan. The default is the built-in memory file. */
  plan?: FlushPlan | null;
  /** The tokens at which the provider compacts by itself. */
  server_threshold?: number | null;
  /** The session's key. */
  session: string;
  /** You can call the model with the conversation's own system prompt and tools. */
  share_cache?: boolean | null;
  /** The window of the model that writes summaries, if it is not `window`. */
  summary_window?: number | null;
  /** That of the step which this request answers. */
  ticket?: string | null;
  /** With `overflow`, the tokens that the provider counted in the request that it refused. */
  tokens?: number | null;
  /** The names of the tools that the model will have in a flush. */
  tools?: string[] | null;
  /** The provider's usage object, if the answer does not hold it. */
  usage?: object | null;
  /** The occasion. */
  when: When;
  /** The model's context window, in tokens. */
  window: number | null;
  /** The name of the workspace that holds the memory file. */
  workspace?: string | null;
  /** What the agent may do in its workspace. */
  workspace_access?: WorkspaceAccess | null;
};

/** Why a cycle gets no further flush. */
export type MarkerOutcome = "completed" | "exhausted";

/** A memory file. */
export type MemoryFileName = {
  /** Its path within that workspace. */
  path: string;
  /** The name of its workspace. */
  workspace: string;
};

export type MemoryReply = {
  /** The notes for a system prompt. It is empty if there are none. */
  text: string;
};

export type MemoryRequest = {
  /** The most tokens in the text. */
  max_tokens: number;
  /** The session's key. */
  session: string;
};

export type NotesReply = {
  /** What its runner said when it failed. */
  error: string | null;
  /** What it saved to the memory file, in order. */
  notes: string[];
};

export type NotesRequest = {
  /** Read it as it was at this revision or time. */
  at?: At | null;
  /** The flush. */
  flush: FlushId;
  /** The session's key. */
  session: string;
};

/** The order of a list of sessions. */
export type Order = "key" | "recent";

/** How a memory provider keeps what a flush saves. */
export type Persists = "file" | "tools" | "none";

export type PlanCompactionReply = {
  /** Whether the protections of the newest rounds or results give way. */
  last_resort: boolean;
  /** Send this back unchanged with the summaries. */
  plan: string;
  /** What is to be summarised, oldest first. Empty when trimming is enough. */
  segments: PlannedSegment[];
  /** The estimate afterwards, if each summary takes its whole target. */
  tokens_after: number;
  /** The tokens now, as a check counts them. */
  tokens_before: number;
};

export type PlanCompactionRequest = {
  /** Only if it is due, and frees a tenth of the projected tokens or ends an overflow. */
  automatic?: boolean | null;
  /** What runs the model. */
  backend?: Backend | null;
  /** Fail with `revision_conflict` if the conversation has changed since this revision. */
  expected_revision?: Revision | null;
  /** An open flush whose private view is meant, in place of the context. */
  flush?: FlushId | null;
  /** The turn is a heartbeat. */
  heartbeat?: boolean | null;
  /** An idempotency key: the same request again writes nothing, and gets the first reply. */
  key?: string | null;
  /** The provider refused the context as too long: free enough to go on. */
  overflow?: boolean | null;
  /** Your own count of the tokens in your system prompt and tools. */
  overhead?: number | null;
  /** Its plan. The default is the built-in memory file. */
  plan?: FlushPlan | null;
  /** The tokens at which the provider compacts by itself. */
  server_threshold?: number | null;
  /** The session's key. */
  session: string;
  /** With `overflow`, the tokens that the provider counted in that request. */
  tokens?: number | null;
  /** The model's context window, in tokens. */
  window: number | null;
  /** What the agent may do in its workspace. */
  workspace_access?: WorkspaceAccess | null;
};

export type PlannedSegment = {
  /** The first and last revision that the summary will stand for. */
  covers: [Revision, Revision];
  /** The instructions for your model. */
  prompt: string;
  /** The most tokens that the summary should have. */
  target_tokens: number;
  /** What to summarise. */
  text: string;
};

export type PopReply = {
  /** The message that was withdrawn. */
  message: unknown;
  /** That of the session afterwards. */
  revision: Revision;
};

export type PopRequest = {
  /** Fail with `revision_conflict` if the conversation has changed since this revision. */
  expected_revision?: Revision | null;
  /** An idempotency key: the same request again writes nothing, and gets the first reply. */
  key?: string | null;
  /** The session's key. */
  session: string;
};

export type PruneReply = {
  /** The sessions that were removed, or with `dry_run` would be. */
  pruned: Pruned[];
};

export type PruneRequest = {
  /** Only say which sessions would go. */
  dry_run?: boolean | null;
  /** Fail with `revision_conflict` if a chosen conversation has changed since this revision. */
  expected_revision?: Revision | null;
  /** An idempotency key: the same request again removes nothing, and gets the first reply. */
  key?: string | null;
  /** Only sessions whose conversation last changed longer ago than this, as did their forks'. */
  older_than?: Age | null;
  /** Only this owner's sessions. */
  owner?: string | null;
  /** The key of one session to remove. */
  session?: string | null;
  /** The keys of the sessions to remove. */
  sessions?: string[] | null;
};

/** What remains on record of a pruned session. */
export type Pruned = {
  /** Its last chain hash, in hex. */
  hash: string;
  /** Its last revision. */
  revision: Revision;
  /** Its key. */
  session: SessionKey;
};

/** What a model was called for. */
export type Purpose = "reply" | "flush" | "summary";

export type ReadErrorReply = {
  /** The tokens that it counted, if the error says. */
  tokens: number | null;
  /** Whether the provider refused the context as too long. */
  too_long: boolean;
};

export type ReadErrorRequest = {
  /** The text of the error with which a provider refused a model call. */
  error: string;
  /** Not used. */
  session?: string | null;
};

/** A message or a note that was recalled. */
export type RecallHit = {
  /** If `text` is only a part, how many characters come before it. */
  offset?: number | null;
  /** Its revision there. */
  revision: Revision;
  /** Who said it: `user`, `assistant`, `toolResult`, `system`, `background`... */
  role: string;
  /** The session that has it. */
  session: SessionKey;
  /** Whether it is a message or a note. */
  source: RecallSource;
  /** Its words, its calls and its results, or a part of them. */
  text: string;
  /** When it happened. */
  time: string;
};

/** Where a recall goes on. */
export type RecallNext =
  | {
      /** The hits that have been given. */
      skip: number;
    }
  | {
      /** The first that has not been given whole. */
      from: Revision;
      /** The characters of the first that have been given. */
      offset: number;
      /** The last, as before. */
      to: Revision;
    };

export type RecallReply = {
  /** The best first, or for originals the oldest. */
  hits: RecallHit[];
  /** If there is more, a sentence that tells a model how to get it. */
  more?: string | null;
  /** The same for a program: the fields to change in the request. */
  next?: RecallNext | null;
};

export type RecallRequest = {
  /** The first revision to return, or with `query` to search. */
  from?: Revision | null;
  /** The most hits. A query has 10 by default. */
  limit?: number | null;
  /** The most tokens in the reply. The default is 4,000. */
  max_tokens?: number | null;
  /** Start this many characters into the text at `from`. */
  offset?: number | null;
  /** Any text. The passages that match it best are returned. */
  query?: string | null;
  /** Which sessions a query searches. The default is `session` for `recall`, and `owner` for `answer_recall`. */
  scope?: RecallScope | null;
  /** The session's key. */
  session: string;
  /** Leave out this many of a query's best hits. */
  skip?: number | null;
  /** Where to look. A query looks in both by default. */
  sources?: RecallSource[] | null;
  /** The last one. The default is `from`, or with `query` the newest. */
  to?: Revision | null;
};

/** Which sessions a query searches. */
export type RecallScope = "session" | "owner";

/** What a hit is from. */
export type RecallSource = "messages" | "notes";

export type RememberReply = {
  /** The memory file, within the workspace. */
  path: string;
};

export type RememberRequest = {
  /** Fail with `revision_conflict` if the conversation has changed since this revision. */
  expected_revision?: Revision | null;
  /** The open flush. */
  flush: FlushId;
  /** An idempotency key: the same request again writes nothing, and gets the first reply. */
  key: string | null;
  /** The session's key. */
  session: string;
  /** The note. */
  text: string;
};

export type ResetReply = {
  /** That of the event which was appended. */
  revision: Revision;
};

export type ResetRequest = {
  /** Fail with `revision_conflict` if the conversation has changed since this revision. */
  expected_revision?: Revision | null;
  /** Keep the messages from this revision on. */
  keep_from?: Revision | null;
  /** An idempotency key: the same request again writes nothing, and gets the first reply. */
  key?: string | null;
  /** The session's key. */
  session: string;
};

/** An event's place in its session: 1, 2, 3..., private events included. 0 is before the first. */
export type Revision = number;

export type RewindReply = {
  /** That of the event which was appended. */
  revision: Revision;
};

export type RewindRequest = {
  /** Fail with `revision_conflict` if the conversation has changed since this revision. */
  expected_revision?: Revision | null;
  /** An idempotency key: the same request again writes nothing, and gets the first reply. */
  key?: string | null;
  /** The session's key. */
  session: string;
  /** The revision to go back to. */
  to: Revision;
};

/** A session at a glance. Every field is derived from the log, so none can go stale. */
export type Row = {
  /** The JSON bytes of the context. */
  active_bytes: number;
  /** The public compactions so far, on any branch. */
  compactions: number;
  /** When it began. An imported session has its recorded time. */
  created: string;
  /** The current cycle. */
  cycle: Cycle;
  /** The estimate of the context after that report; with no report, of all of it. */
  estimated_tokens: number;
  /** What those same messages are known to have beyond their estimate, as system messages and dense text have. It counts toward what is due, on top of `projected_tokens`. */
  extra_tokens: number;
  /** The flush attempts that have failed in this cycle. */
  flush_failures: number;
  /** The latest marker. It is current while its cycle is the row's. */
  flush_marker: FlushMarker | null;
  /** Where its history comes from, if it is a fork. */
  forked_from: ForkedFrom | null;
  /** Your own marks on it, by name. */
  labels: Record<string, string>;
  /** When the conversation last changed. */
  last_active: string;
  /** The messages in the transcript, silent ones included. */
  messages: number;
  /** The flush that has begun and not ended. */
  open_flush: FlushId | null;
  /** The user or tenant that it belongs to. */
  owner: string | null;
  /** The session of which it is a sub-agent. */
  parent: SessionKey | null;
  /** `reported_tokens` plus `estimated_tokens`. */
  projected_tokens: number;
  /** The provider's latest valid report, or 0. */
  reported_tokens: number;
  /** That of its last event, public or private. */
  revision: Revision;
  /** Its key. */
  session: SessionKey;
  /** Its title, unless that has been erased. */
  title: string | null;
};

export type RowReply = {
  /** The session's row. */
  row: Row;
};

export type RowRequest = {
  /** Read it as it was at this revision or time. */
  at?: At | null;
  /** The session's key. */
  session: string;
};

/** An event's place in the whole store: 1, 2, 3... */
export type Sequence = number;

/** The name of a session: any text of 1 to 512 bytes. */
export type SessionKey = string;

export type SessionsReply = {
  /** With `limit`, what to send as `after` for the next page. It is null on the last. */
  next?: string | null;
  /** In the order that was asked for. */
  sessions: Row[];
};

export type SessionsRequest = {
  /** The `next` of the page before. */
  after?: string | null;
  /** Only those that have all of these labels, with these values. */
  labels?: Record<string, string> | null;
  /** The most to return. */
  limit?: number | null;
  /** Their order. The default is `key`. */
  order?: Order | null;
  /** Only this owner's sessions. */
  owner?: string | null;
  /** Only the sub-agents of the session with this key. */
  parent?: string | null;
  /** Only those whose keys start with this. */
  prefix?: string | null;
  /** Not used. */
  session?: string | null;
};

/** A tool that a model may call. */
export type Tool = {
  /** What the model is told of it. */
  description?: string;
  /** The name by which it is called. */
  name: string;
  /** The JSON Schema of its arguments. */
  parameters?: unknown;
};

export type ToolReply = {
  /** For a request's list of tools. */
  tool: unknown;
};

export type ToolRequest = {
  /** The provider that is to take its definition. */
  dialect?: Dialect | null;
  /** `recall` or `remember`. */
  name: string;
  /** Not used. */
  session?: string | null;
};

export type TranscriptReply = {
  /** Oldest first. It is there unless `messages_only` was asked for. */
  entries?: Entry[];
  /** With `messages_only`, the `message` of each entry. */
  messages?: unknown[];
};

export type TranscriptRequest = {
  /** Read it as it was at this revision or time. */
  at?: At | null;
  /** Only the entries before the one with this revision. */
  before?: Revision | null;
  /** Only the newest entries, this many. A page of a context has more if it would otherwise start inside a round of tool calls, or among entries that share a revision. */
  limit?: number | null;
  /** Reply with `messages`, the providers' JSON alone, in place of `entries`. */
  messages_only?: boolean | null;
  /** The session's key. */
  session: string;
  /** Also the silent messages, with no text. */
  silent?: boolean | null;
};

export type UsageReply = {
  /** One for each purpose and model. */
  totals: UsageTotal[];
};

export type UsageRequest = {
  /** With `session`, total it as it was at this revision or time. */
  at?: At | null;
  /** In place of `session`, the owner whose sessions to total. */
  owner?: string | null;
  /** The key of the session to total. */
  session?: string | null;
};

/** What was spent on one model, for one purpose. */
export type UsageTotal = {
  /** The input tokens that were read from the cache. */
  cache_read: number;
  /** The input tokens that were written to the cache. */
  cache_write: number;
  /** The calls whose usage is known. */
  calls: number;
  /** The input tokens that were neither read from the provider's cache nor written to it. */
  input: number;
  /** `None` where the store was not told. */
  model: string | null;
  /** The output tokens, reasoning included. */
  output: number;
  /** What the model was called for. */
  purpose: Purpose;
  /** The part of `output` that went into reasoning. */
  reasoning: number;
  /** Input, output, cache reads and cache writes, and any usage of which only a total is known. */
  total: number;
};

/** The occasion for housekeeping. */
export type When = "before_call" | "after_reply" | "overflow" | "manual" | "before_reset";

/** What an agent may do in its workspace. */
export type WorkspaceAccess = "rw" | "ro" | "none";
