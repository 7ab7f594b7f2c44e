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

/** A length of time: a number of seconds, or text such as `"90d"`. */
export type Age = number | string;

export type AnswerRecallReply = {
  /** The tool's result as a message in the dialect of the call, ready to append. */
  message: unknown;
  /** The text of the tool's result. */
  text: string;
};

export type AnswerRecallRequest = {
  /** The model's call of the `recall` tool, as the provider sent it: a `tool_use` or `toolCall` block, an item of `tool_calls`, or a `function_call` item. */
  call: unknown;
  /** The most tokens that the reply may hold. The default is 4,000. */
  max_tokens?: number | null;
  /** Which sessions a query searches. The default is `session` for `recall`, and `owner` for `answer_recall`. */
  scope?: RecallScope | null;
  /** The key of the session. */
  session: string;
  /** Where to look: in `messages`, in `notes`, or in both. A query looks in both by default. */
  sources?: RecallSource[] | null;
};

export type AppendReply = {
  /** One item for each message appended: whether an assistant message is visible, silent, empty or failed, and `None` for any other role. */
  dispositions: (Disposition | null)[];
  /** Whether the last reply ended its turn without the answer that the turn expects, as an empty or failed reply to a waiting user does. */
  missing_reply: boolean;
  /** The revision of the last message appended. */
  revision: Revision;
  /** One item for each message appended: the text of an assistant message that the user should see, which may be empty, and `None` for any other role. */
  texts: (string | null)[];
  /** Warnings about anything that was stored but could not be understood, such as a message in another framework's shape. */
  warnings?: string[];
};

export type AppendRequest = {
  /** Whether these messages start a background turn, of which the user sees nothing but a visible final reply. The default is false. */
  background?: boolean | null;
  /** The dialect that the messages are in. The default is `pi`. */
  dialect?: Dialect | null;
  /** Fail with `revision_conflict` if the conversation has changed since this revision. A compaction counts as a change. Revision 0 expects a session that has no conversation yet. */
  expected_revision?: Revision | null;
  /** What the turn that these messages start expects of its final reply. */
  expects?: Expects | null;
  /** The id of an open flush, to append the messages privately to that flush. */
  flush?: FlushId | null;
  /** An idempotency key, which makes the request safe to retry. The same request with the same key writes nothing, and gets the first reply. */
  key?: string | null;
  /** The messages to append. They are stored byte for byte, and committed together. */
  messages: object[];
  /** The name of the model that the usage is totalled under, in place of any that the message names. */
  model?: string | null;
  /** The key of the session. */
  session: string;
  /** Your own token count for each message, in place of the estimate. */
  tokens?: number[] | null;
  /** The provider's usage object for the last assistant message, in any provider's spelling. */
  usage?: object | null;
};

/** A point in a session's past, given as a revision or as an RFC 3339 time. */
export type At = Revision | string;

/** What calls the model, which decides whether a flush can be run. */
export type Backend = "embedded" | "cli";

export type BeginFlushReply = {
  /** The cycle in which the flush began. */
  cycle: Cycle;
  /** The time at which the flush counts as failed, if it is still open. */
  deadline: string;
  /** Whether the runtime may fall back on other models. It is false if `model` is set. */
  fallbacks_allowed: boolean;
  /** The id of the flush, which later requests use to name it. */
  flush: FlushId;
  /** The only model that the flush may call, as `provider/model`. `None` if the choice is yours. */
  model: string | null;
  /** Whether the model gives its notes as the text of its last reply, and not through a tool. That reply is saved when the flush is ended as completed. */
  notes_in_reply: boolean;
  /** The path of the memory file within the workspace. `None` if the memory provider stores notes through its own tools. */
  path: string | null;
  /** The instructions for the model. Append them to the flush as a user message. */
  prompt: string;
  /** The text of the error result with which to answer a call of any other tool. */
  refusal: string;
  /** The system prompt for the flush's model calls. It is empty if the flush shares the conversation's prompt cache. */
  system_prompt: string;
  /** The only tools that may be run in the flush. Send them to the model, unless the flush shares the conversation's prompt cache. */
  tools: Tool[];
};

export type BeginFlushRequest = {
  /** What calls the model: the runtime itself (`embedded`, the default) or another program (`cli`). With `cli` there is no flush. */
  backend?: Backend | null;
  /** Fail with `revision_conflict` if the conversation has changed since this revision. A compaction counts as a change. Revision 0 expects a session that has no conversation yet. */
  expected_revision?: Revision | null;
  /** The id of an open flush, to work on that flush's private view in place of the context. */
  flush?: FlushId | null;
  /** Begin the flush even if the context is below its thresholds. A cycle still has only one flush. The default is false. */
  force?: boolean | null;
  /** Whether the turn is a heartbeat, which puts housekeeping off. The default is false. */
  heartbeat?: boolean | null;
  /** An idempotency key, which makes the request safe to retry. The same request with the same key writes nothing, and gets the first reply. */
  key?: string | null;
  /** Your own count of the tokens in your system prompt and tools. Without it, that is worked out from the provider's usage reports. */
  overhead?: number | null;
  /** The point in the turn at which the flush runs. */
  phase: FlushPhase;
  /** Your memory provider's plan for a flush. Without it, notes go to the built-in memory file. */
  plan?: FlushPlan | null;
  /** If the provider compacts by itself, the number of tokens at which it does. turnstore's compaction then never starts earlier. */
  server_threshold?: number | null;
  /** The key of the session. */
  session: string;
  /** Set this if you will call the model with the conversation's own system prompt and tools, so that the provider's prompt cache holds. All of the flush's instructions are then in the reply's `prompt`. */
  share_cache?: boolean | null;
  /** The number of seconds after which the flush counts as failed. The default comes from the settings. */
  timeout_seconds?: number | null;
  /** The names of the tools that the model will have. If `remember` is not among them, it gives its notes as the text of its reply. By default it has the flush's own tools, or with `share_cache` none of those. */
  tools?: string[] | null;
  /** The model's context window, in tokens. */
  window: number | null;
  /** The name of the workspace that holds the memory file. Without it, the default workspace is used. */
  workspace?: string | null;
  /** What the agent may do in its workspace. The default is `rw`. */
  workspace_access?: WorkspaceAccess | null;
};

/** A version of the conversation that a rewind has left behind. It stays in the log, so it can be shown or restored. */
export type Branch = {
  /** The revision of the branch's first message after the shared ones. */
  first: Revision;
  /** The branch's last revision. Read the session as of this revision to show the branch, or rewind to it to switch to the branch. */
  revision: Revision;
  /** The revision of the last message that the branch shares with the present transcript, or 0 if they share none. */
  shared: Revision;
  /** When the branch last changed. */
  time: string;
};

export type BranchesReply = {
  /** The versions of the conversation that rewinds have left behind, oldest first. */
  branches: Branch[];
};

export type BranchesRequest = {
  /** Read the session as it was at this revision or time. The default is the present. */
  at?: At | null;
  /** The key of the session to read. */
  session: string;
};

/** A model's call of one of your memory provider's tools. */
export type CalledTool = {
  /** The call's arguments, as JSON text. */
  arguments: string;
  /** The id that the model gave the call. */
  id: string;
  /** The name of the tool. */
  name: string;
};

/** An error, as a reply reports it. */
export type Cause = {
  /** The kind of error, for programs to act on, such as `bad_request`. Later versions may add codes. */
  code: string;
  /** With the code `io` or `must_reopen`, true if the cause is a full disk or an exhausted quota. */
  disk_full?: boolean;
  /** With the code `flush_open`, the id of the flush that is open. */
  flush?: FlushId | null;
  /** What went wrong and where, in words for people. */
  message: string;
};

export type CheckReply = {
  /** The size of the context's JSON, in bytes. */
  active_bytes: number;
  /** A flush is due once `active_bytes` reaches this. 0 means never. */
  byte_guard: number;
  /** Whether a compaction is due. If a flush is due too, run the flush first. */
  compact: boolean;
  /** The compaction threshold: a compaction is due from this many tokens. 0 or less means never. */
  compact_at: number;
  /** Whether a flush is due. */
  flush: boolean;
  /** The flush threshold: a flush is due from this many tokens. 0 or less means never. */
  flush_at: number;
  /** What would prevent a flush, whether or not one is called for. `None` if nothing would. */
  flush_skipped: FlushSkip | null;
  /** What calls for a flush, even if something prevents it. `None` if nothing does. */
  flush_trigger: FlushTrigger | null;
  /** The overflow threshold: from this many tokens, not even a heartbeat or a cooldown puts a compaction off. */
  overflow_at: number;
  /** Whether the context has reached `overflow_at`, or the size in bytes set by `context.compactAtBytes`. */
  overflowing: boolean;
  /** The tokens of the system prompt and the tools: as the check declared them, or else as the provider's reports last showed them. */
  overhead: number;
  /** The tokens that are compared with the thresholds: the row's projected and extra tokens, and any overhead that the provider's reports have not counted. */
  projected_tokens: number;
  /** Sentences that explain the verdict to a person. */
  reasons: string[];
};

export type CheckRequest = {
  /** What calls the model: the runtime itself (`embedded`, the default) or another program (`cli`). With `cli` there is no flush. */
  backend?: Backend | null;
  /** Fail with `revision_conflict` if the conversation has changed since this revision. A compaction counts as a change. Revision 0 expects a session that has no conversation yet. */
  expected_revision?: Revision | null;
  /** The id of an open flush, to work on that flush's private view in place of the context. */
  flush?: FlushId | null;
  /** Whether the turn is a heartbeat, which puts housekeeping off. The default is false. */
  heartbeat?: boolean | null;
  /** An idempotency key, which makes the request safe to retry. The same request with the same key writes nothing, and gets the first reply. */
  key?: string | null;
  /** Your own count of the tokens in your system prompt and tools. Without it, that is worked out from the provider's usage reports. */
  overhead?: number | null;
  /** Your memory provider's plan for a flush. Without it, notes go to the built-in memory file. */
  plan?: FlushPlan | null;
  /** If the provider compacts by itself, the number of tokens at which it does. turnstore's compaction then never starts earlier. */
  server_threshold?: number | null;
  /** The key of the session. */
  session: string;
  /** The model's context window, in tokens. */
  window: number | null;
  /** What the agent may do in its workspace. The default is `rw`. */
  workspace_access?: WorkspaceAccess | null;
};

export type CompactReply = {
  /** The compaction threshold, in tokens. `None` if turnstore did not plan the compaction. */
  compact_at: number | null;
  /** The cycle that the compaction ended. */
  cycle: Cycle;
  /** The revisions of the tool results and calls that it cut down to a placeholder. */
  emptied: Revision[];
  /** The tokens that the compacted context is known to have beyond `tokens_after`, as system messages and dense text such as base64 have. */
  extra_tokens_after: number;
  /** The flush that completed earlier in the same cycle, if the store has one. */
  flush: FlushId | null;
  /** The flush threshold, in tokens. `None` if turnstore did not plan the compaction. */
  flush_at: number | null;
  /** Why no flush completed in that cycle. `None` if one did, or if this compaction was imported, was inherited by a fork, or was of a flush's own view. */
  flush_skipped: FlushSkip | null;
  /** Whether it had to trim or summarise some of the newest rounds or tool results, which are normally left whole. */
  last_resort: boolean;
  /** The part of `tokens_before` that no compaction can free: the system prompt and the tools. */
  overhead: number;
  /** The revision of the compaction's event. A rewind to the revision before it undoes the compaction. */
  revision: Revision;
  /** For each summary that it wrote, the first and last revision that the summary stands for. */
  summarised: [Revision, Revision][];
  /** What wrote the summaries: the name of a model, `extractive` if they were extracted from the text without a model, `runtime` if the caller gave them, or `import`. */
  summarised_by: string;
  /** The tokens that it aimed to leave in the context. `None` if turnstore did not plan the compaction. */
  target: number | null;
  /** When the compaction was made. */
  time: string;
  /** The estimated tokens of the context after the compaction. */
  tokens_after: number;
  /** The tokens that the context had before the compaction, as a check counts them. */
  tokens_before: number;
  /** Why the compaction ran. */
  trigger: CompactionTrigger;
  /** The revisions of the tool results, calls and other messages that it shortened. */
  trimmed: Revision[];
  /** The size of the context window that it was planned for, in tokens. `None` if turnstore did not plan it, because the caller chose the cut or it was imported. */
  window: number | null;
};

export type CompactRequest = {
  /** Compact only if that is due, and frees a tenth of the projected tokens or ends an overflow. The default is false, which compacts whether or not it is due. */
  automatic?: boolean | null;
  /** What calls the model: the runtime itself (`embedded`, the default) or another program (`cli`). With `cli` there is no flush. */
  backend?: Backend | null;
  /** Fail with `revision_conflict` if the conversation has changed since this revision. A compaction counts as a change. Revision 0 expects a session that has no conversation yet. */
  expected_revision?: Revision | null;
  /** The id of an open flush, to work on that flush's private view in place of the context. */
  flush?: FlushId | null;
  /** Whether the turn is a heartbeat, which puts housekeeping off. The default is false. */
  heartbeat?: boolean | null;
  /** With `summary`, the revision of the first message that stays in the context. */
  keep_from?: Revision | null;
  /** An idempotency key, which makes the request safe to retry. The same request with the same key writes nothing, and gets the first reply. */
  key?: string | null;
  /** The name of the model that `usage` is totalled under. The default is `summarised_by`. */
  model?: string | null;
  /** Set this if the provider has refused the context as too long. The compaction then frees enough to go on, whatever turnstore's own count says. */
  overflow?: boolean | null;
  /** Your own count of the tokens in your system prompt and tools. Without it, that is worked out from the provider's usage reports. */
  overhead?: number | null;
  /** The `plan` that `plan_compaction` returned. Or, in a request with `window`, your memory provider's plan for a flush. */
  plan?: string | FlushPlan | null;
  /** If the provider compacts by itself, the number of tokens at which it does. turnstore's compaction then never starts earlier. */
  server_threshold?: number | null;
  /** The key of the session. */
  session: string;
  /** With a `plan` from `plan_compaction`, one summary for each of its segments, in order. */
  summaries?: string[] | null;
  /** The name that is recorded as the author of `summaries`. The default is `runtime`. */
  summarised_by?: string | null;
  /** In place of a plan, your own summary of everything before `keep_from`. System messages stay. */
  summary?: string | null;
  /** With `overflow`, the number of tokens that the provider counted in the request that it refused. */
  tokens?: number | null;
  /** The provider's usage object for writing the summaries, or a list with one for each model call. */
  usage?: unknown;
  /** The model's context window, in tokens. */
  window?: number | null;
  /** What the agent may do in its workspace. The default is `rw`. */
  workspace_access?: WorkspaceAccess | null;
};

/** The record of one compaction: why it ran, what it trimmed and summarised, and how much it freed. */
export type Compaction = {
  /** The compaction threshold, in tokens. `None` if turnstore did not plan the compaction. */
  compact_at: number | null;
  /** The cycle that the compaction ended. */
  cycle: Cycle;
  /** The revisions of the tool results and calls that it cut down to a placeholder. */
  emptied: Revision[];
  /** The tokens that the compacted context is known to have beyond `tokens_after`, as system messages and dense text such as base64 have. */
  extra_tokens_after: number;
  /** The flush that completed earlier in the same cycle, if the store has one. */
  flush: FlushId | null;
  /** The flush threshold, in tokens. `None` if turnstore did not plan the compaction. */
  flush_at: number | null;
  /** Why no flush completed in that cycle. `None` if one did, or if this compaction was imported, was inherited by a fork, or was of a flush's own view. */
  flush_skipped: FlushSkip | null;
  /** Whether it had to trim or summarise some of the newest rounds or tool results, which are normally left whole. */
  last_resort: boolean;
  /** The part of `tokens_before` that no compaction can free: the system prompt and the tools. */
  overhead: number;
  /** The revision of the compaction's event. A rewind to the revision before it undoes the compaction. */
  revision: Revision;
  /** For each summary that it wrote, the first and last revision that the summary stands for. */
  summarised: [Revision, Revision][];
  /** What wrote the summaries: the name of a model, `extractive` if they were extracted from the text without a model, `runtime` if the caller gave them, or `import`. */
  summarised_by: string;
  /** The tokens that it aimed to leave in the context. `None` if turnstore did not plan the compaction. */
  target: number | null;
  /** When the compaction was made. */
  time: string;
  /** The estimated tokens of the context after the compaction. */
  tokens_after: number;
  /** The tokens that the context had before the compaction, as a check counts them. */
  tokens_before: number;
  /** Why the compaction ran. */
  trigger: CompactionTrigger;
  /** The revisions of the tool results, calls and other messages that it shortened. */
  trimmed: Revision[];
  /** The size of the context window that it was planned for, in tokens. `None` if turnstore did not plan it, because the caller chose the cut or it was imported. */
  window: number | null;
};

/** Why a compaction ran. */
export type CompactionTrigger = "manual" | "threshold" | "overflow" | "imported";

export type CompactionsReply = {
  /** The record of each compaction of the session's context, oldest first. */
  compactions: Compaction[];
};

export type CompactionsRequest = {
  /** Read the session as it was at this revision or time. The default is the present. */
  at?: At | null;
  /** The key of the session to read. */
  session: string;
};

export type ContextReply = {
  /** The entries, oldest first. They are left out if the request had `messages_only`. */
  entries?: Entry[];
  /** With `messages_only`, the `message` of each entry, oldest first. */
  messages?: unknown[];
};

export type ContextRequest = {
  /** Convert every message to this dialect. Messages that are already in it stay as they are. */
  as?: Dialect | null;
  /** Read the session as it was at this revision or time. The default is the present. */
  at?: At | null;
  /** Return only the entries before the one with this revision. To page back, send the revision of the previous page's first entry. */
  before?: Revision | null;
  /** The id of a flush, to read that flush's private view in place of the context. */
  flush?: FlushId | null;
  /** Return only this many of the newest entries. A page of a context has more if it would otherwise start inside a round of tool calls, or among entries that share a revision. */
  limit?: number | null;
  /** Reply with `messages`, which has only each message's own JSON, in place of `entries`. The default is false. */
  messages_only?: boolean | null;
  /** Return the messages without the repair that makes a provider accept them. The default is false. */
  raw?: boolean | null;
  /** The key of the session to read. */
  session: string;
};

/** The places where erased content may survive, because they were written by something that could see it. Check them, and erase them next if they repeat it. */
export type Copies = {
  /** The revisions of the messages, notes and error texts of those flushes. */
  flush_events: Revision[];
  /** The flushes that were shown the erased content, or a summary of it. */
  flushes: FlushId[];
  /** The memory files that those flushes saved notes to. Check them by hand. An erased note's own file is listed only if the note could not be removed from it. */
  memory_files: MemoryFileName[];
  /** The revisions of the compactions that summarised the erased content, or that trimmed a result and so quoted its erased call. */
  summaries: Revision[];
};

/** The number of a cycle: the part of a session from one compaction or reset to the next, which gets at most one completed flush. A rewind across a compaction or a reset starts one too. The first is 0, and the number never goes down. */
export type Cycle = number;

export type DescribeReply = {
  /** The session's row: its revision, its counts of messages and tokens, its title and so on. */
  row: Row;
};

export type DescribeRequest = {
  /** Fail with `revision_conflict` if the conversation has changed since this revision. A compaction counts as a change. Revision 0 expects a session that has no conversation yet. */
  expected_revision?: Revision | null;
  /** An idempotency key, which makes the request safe to retry. The same request with the same key writes nothing, and gets the first reply. */
  key?: string | null;
  /** The session's labels, as names and values. They replace all that it had. */
  labels?: Record<string, string> | null;
  /** The user or tenant that the session belongs to. */
  owner?: string | null;
  /** The key of the session of which this one is a sub-agent. That session must exist. */
  parent?: string | null;
  /** The key of the session. */
  session: string;
  /** The session's new title. An empty one removes the title. */
  title?: string | null;
};

/** The shape of a message's JSON: that of one provider or framework. The default is pi's. */
export type Dialect = "pi" | "openai-chat" | "openai-responses" | "anthropic" | "ai-sdk" | "langchain";

/** Whether an assistant message has anything for the user, and if not, why. It is decided once, when the message is appended. */
export type Disposition = "visible" | "silent" | "empty" | "failed";

export type EndFlushReply = {
  /** The session's row: its revision, its counts of messages and tokens, its title and so on. */
  row: Row;
};

export type EndFlushRequest = {
  /** What went wrong, if anything did. It is stored privately with the flush. */
  error?: string | null;
  /** Fail with `revision_conflict` if the conversation has changed since this revision. A compaction counts as a change. Revision 0 expects a session that has no conversation yet. */
  expected_revision?: Revision | null;
  /** The id of the open flush to end. */
  flush: FlushId;
  /** An idempotency key, which makes the request safe to retry. The same request with the same key writes nothing, and gets the first reply. */
  key?: string | null;
  /** How the flush ended. */
  outcome: FlushOutcome;
  /** The key of the session. */
  session: string;
};

/** What ended a flush. */
export type EndedBy = "runtime" | "user_message" | "branch" | "deadline" | "crash";

/** One entry of a transcript, a context or a flush view. */
export type Entry = {
  /** The first and last revision that a summary stands for. Left out for any other entry. */
  covers?: [Revision, Revision] | null;
  /** The dialect that `message` is in. */
  dialect: Dialect;
  /** Whether an assistant message is visible, silent, empty or failed. Other roles have none. */
  disposition: Disposition | null;
  /** Whether the content has been erased or lost, so that this entry is only a placeholder. Left out if false. */
  erased?: boolean;
  /** The tokens that the entry is known to have beyond `tokens`. Left out if there are none. */
  extra_tokens?: number | null;
  /** Whether it is a message as it was appended, a trimmed one, a summary or a repair. */
  kind: EntryKind;
  /** The message as the provider's JSON. */
  message: unknown;
  /** The revision of the message. A summary has the revision of its compaction, and a repair has that of the message that it was made for. */
  revision: Revision;
  /** The message's role, such as `user`, `assistant`, `toolResult` or `system`. These are pi's names, whatever the dialect. */
  role: string;
  /** Whether the message is hidden from the user. Left out if false. */
  silent?: boolean;
  /** The message's text blocks joined together, or the text of a summary. In a transcript it is only the text that the user sees. */
  text: string;
  /** When the message happened. A summary has the time of its compaction. */
  time: string;
  /** The estimated tokens of the entry, or your own count if you gave one. */
  tokens: number;
};

/** Whether an entry is a message as it was appended, or something that turnstore made. */
export type EntryKind = "message" | "trimmed" | "summary" | "repair";

export type EraseReply = {
  /** The summaries, flushes and memory files that may still hold copies of the content. */
  copies: Copies;
  /** What was erased in other sessions. Those are the forks that had the same events, the sessions that the events came from, the owner's sessions that had saved the same note, and any others in which the text was found. */
  elsewhere?: ErasedElsewhere[];
  /** The revisions of the events whose content is gone: those that were named or found, and any repeats of their notes. A compaction that was found loses only the summaries and trims that held the text. */
  erased: Revision[];
  /** In a dry run, each event that was named or found, with an excerpt. Otherwise it is empty. */
  found?: Hit[];
  /** The revision of the event that records the erasure. If nothing was written, it is the session's latest revision, or 0 if there is no session to refer to. */
  revision: Revision;
  /** If the whole store was searched, the key of the session that `revision`, `erased` and `copies` refer to. There is none if the request named a session, or if nothing was found. */
  session?: SessionKey | null;
};

export type EraseRequest = {
  /** With `revisions`, also erase the verbatim copies of those events, such as summaries and notes that quote them. The default is false. */
  copies?: boolean | null;
  /** Report what would be erased, and change nothing. The default is false. */
  dry_run?: boolean | null;
  /** With `session`, fail with `revision_conflict` if the conversation has changed since this revision. */
  expected_revision?: Revision | null;
  /** With `session`, an idempotency key. The same request with the same key writes nothing, and gets the first reply. */
  key?: string | null;
  /** The reason for the erasure, which is kept in the log. It is required, except in a dry run. */
  reason?: string | null;
  /** The revisions of the events whose content is to be erased. Give either these or `text`. */
  revisions?: Revision[] | null;
  /** The key of the session to erase from. Without it, `text` is erased from every session. */
  session?: string | null;
  /** In place of `revisions`, erase every event that holds this text. */
  text?: string | null;
};

/** What an erase removed from another session that had the same content. */
export type ErasedElsewhere = {
  /** What may still hold copies in that session, apart from summaries that it inherited as a fork. */
  copies: Copies;
  /** The revisions of that session's events whose content is gone. */
  erased: Revision[];
  /** The revision of the event that records the erasure in that session. */
  revision: Revision;
  /** The key of that session. */
  session: SessionKey;
};

/** One event of the log, with its content. */
export type EventRecord = {
  /** Any other content, such as summaries or a note, part by part. An erased part is `None`. */
  content?: (string | null)[];
  /** What the event records apart from its content, as a JSON object. The fields depend on `kind`. */
  facts: unknown;
  /** The flush that the event belongs to, if it is private. */
  flush?: FlushId | null;
  /** The hash of the session's chain of events up to and including this one, in hexadecimal. */
  hash: string;
  /** The kind of event, such as `message`, `compacted` or `flush_began`. Later versions may add kinds. */
  kind: string;
  /** The message's JSON, if the event is a message and has not been erased. */
  message?: unknown;
  /** Whether the event belongs to a flush, and so is in neither the transcript nor the context. */
  private: boolean;
  /** When the event first happened, if it was imported or simulated. */
  recorded?: string | null;
  /** The event's place in its session. `None` for an event of the store itself. */
  revision: Revision | null;
  /** The event's sequence number: its place in the whole store. */
  sequence: Sequence;
  /** The key of the event's session. `None` for an event of the store itself. */
  session: SessionKey | null;
  /** The id of the entry in another program's file that the event was imported from, if any. */
  source?: string | null;
  /** When the event was written to the log. */
  time: string;
};

export type EventsReply = {
  /** The events, in the order of the log. */
  events: EventRecord[];
  /** What to send as `from` for the next page, or null if there are no more events yet. */
  next: number | null;
};

export type EventsRequest = {
  /** Where to start: with `session` a revision, and otherwise a sequence number. The default is 1. */
  from?: number | null;
  /** The most events to return. A reply also ends once it holds 64 MiB of content. */
  limit?: number | null;
  /** Include the private events, which are those of flushes. This needs the administrator's access. The default is false. */
  private?: boolean | null;
  /** Return only the events of the session with this key. Without it, those of the whole store are returned. */
  session?: string | null;
};

/** What a turn expects of its final reply. An append reports `missing_reply` if the reply falls short of it. */
export type Expects = "optional" | "required" | "result";

export type FilterReply = {
  /** The filter's state, to send back with the next piece. It is opaque, and must never be shown. */
  held: string;
  /** The text that may be shown to the user now. */
  release: string;
  /** Whether a typing indicator may be shown to the user. */
  typing: boolean;
};

export type FilterRequest = {
  /** The next piece of the text that the model is streaming. */
  chunk?: string | null;
  /** Whether this is the last piece, so that nothing more is held back. The default is false. */
  final?: boolean | null;
  /** The `held` from the reply to the previous piece. Leave it out for the first. */
  held?: string | null;
  /** This request needs no session, and ignores one that is given. */
  session?: string | null;
};

/** The record of one flush, a hidden turn in which the model saves notes. It has none of the flush's messages or notes. */
export type Flush = {
  /** The flush was shown the context as it stood at this revision. */
  boundary: Revision;
  /** The compaction threshold at that time, in tokens. */
  compact_at: number;
  /** The cycle in which the flush began. */
  cycle: Cycle;
  /** What ended the flush. `None` while it is open. */
  ended_by: EndedBy | null;
  /** The id of the flush. */
  flush: FlushId;
  /** The flush threshold at that time, in tokens. */
  flush_at: number;
  /** The model that the flush was to use, or `extractive` if its notes were extracted from the text without a model. `None` if the store was not told. */
  model: string | null;
  /** How many notes the flush recorded in the log. */
  notes: number;
  /** How the flush ended. `None` while it is open. */
  outcome: FlushOutcome | null;
  /** The path of its memory file within that workspace. `None` if it has no memory file. */
  path: string | null;
  /** Whether the flush ran before or after the model's reply. */
  phase: FlushPhase;
  /** The tokens that the context had when the flush began, as a check counts them. */
  projected_tokens: number;
  /** When the flush began. */
  time: string;
  /** Why the flush began. */
  trigger: FlushTrigger;
  /** The size of the context window that it was begun with, in tokens. */
  window: number;
  /** The name of the workspace that holds its memory file. `None` if the memory provider stores notes through its own tools. */
  workspace: string | null;
};

/** The id of a flush within its session. It is the revision at which the flush began. */
export type FlushId = number;

/** Records that a cycle gets no further flush. It applies only while its cycle is the session's current one. */
export type FlushMarker = {
  /** The cycle that gets no further flush, which is the one in which the flush began. */
  cycle: Cycle;
  /** Why that cycle gets no further flush. */
  outcome: MarkerOutcome;
};

/** How a flush ended. */
export type FlushOutcome = "completed" | "failed" | "interrupted";

/** The point in a turn at which a flush runs. A flush is a hidden turn in which the model saves notes. */
export type FlushPhase = "preflight" | "post_reply";

/** A memory provider's choices for a flush: its prompts, tools, thresholds and model. Any value that is left unset comes from the settings. A value that is set is used as it is, without the caps that the window puts on the settings. The default plan saves notes to the built-in memory file. */
export type FlushPlan = {
  /** The size of the context's JSON, in bytes, at which a flush is due whatever its tokens. 0 turns this off. */
  force_flush_transcript_bytes?: number | null;
  /** The only model that the flush may call, as `provider/model`. */
  model?: string | null;
  /** How the provider stores the notes. By default they go to the memory file. */
  persists?: Persists;
  /** The user message that starts the flush's hidden turn. */
  prompt?: string | null;
  /** How many tokens below the window the compaction threshold is, when the setting `policy` is `reserve`, as it is by default. */
  reserve_tokens?: number | null;
  /** How many tokens below the compaction threshold the flush threshold is, when the setting `policy` is `reserve`. */
  soft_threshold_tokens?: number | null;
  /** The system prompt of the flush's hidden turn. */
  system_prompt?: string | null;
  /** The tools that the model may call in the flush. By default that is `remember` if notes go to a file, and otherwise none. */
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
  /** The record of each of the session's flushes, oldest first. */
  flushes: Flush[];
};

export type FlushesRequest = {
  /** Read the session as it was at this revision or time. The default is the present. */
  at?: At | null;
  /** The key of the session to read. */
  session: string;
};

export type ForkReply = {
  /** The session's row: its revision, its counts of messages and tokens, its title and so on. */
  row: Row;
};

export type ForkRequest = {
  /** The revision or time in the source session from which the fork starts. The default is the present. */
  at?: At | null;
  /** Fail with `revision_conflict` if the conversation has changed since this revision. A compaction counts as a change. Revision 0 expects a session that has no conversation yet. */
  expected_revision?: Revision | null;
  /** An idempotency key, which makes the request safe to retry. The same request with the same key writes nothing, and gets the first reply. */
  key?: string | null;
  /** The key of the session. */
  session: string;
  /** The key of the new session. */
  to: string;
};

/** The point in another session's history at which a fork began. */
export type ForkedFrom = {
  /** The last revision that the fork shares with that session. */
  revision: Revision;
  /** The key of the session that holds `revision`. */
  session: SessionKey;
};

/** An event in which a search found the text, once or more. */
export type Hit = {
  /** The first match, with a little of the text around it. It can hold control characters. */
  excerpt: string;
  /** The flush that the event belongs to, if it is private. */
  flush: FlushId | null;
  /** The kind of event, such as `message`, `compacted` or `note`. */
  kind: string;
  /** Whether the event belongs to a flush. */
  private: boolean;
  /** The event's revision, which is what you give to erase it. */
  revision: Revision;
  /** The role of the message. `None` if the event is not a message. */
  role: string | null;
  /** The key of the event's session. */
  session: SessionKey;
  /** When the event happened. For an imported or simulated event, it is the time that the source recorded. */
  time: string;
};

export type HousekeepReply = {
  /** With `run_tool`, the tool call to run. */
  call?: CalledTool | null;
  /** With `done`, the record of the compaction, if one ran. */
  compaction?: Compaction | null;
  /** The time after which that flush counts as failed, in RFC 3339 form. */
  deadline?: string | null;
  /** The id of the flush that the step is part of, if it is part of one. */
  flush?: FlushId | null;
  /** With `done`, the record of the flush, if one ran. */
  flushed?: Flush | null;
  /** With `run_tool`, a key that differs for each tool call of the flush, to use as an idempotency key. */
  key?: string | null;
  /** With `call_model`, the most tokens that the model's reply may have, if there is a limit. */
  max_tokens?: number | null;
  /** The messages to send to the model. With `call_model` they include its instructions. With `done` they are the context, which is left out for `after_reply` and `before_reset`. */
  messages?: unknown[] | null;
  /** With `call_model`, the model that the settings name, if they name one. A flush must call no other, but for a summary you may use your own. */
  model?: string | null;
  /** With `done`, the reason why a compaction that was called for did not run. The turn can still go on. */
  no_progress?: string | null;
  /** With `call_model`, what the call is for: `flush` or `summary`. */
  purpose?: Purpose | null;
  /** If this is true, send the conversation's own system prompt, and its own tools in place of `tools`. */
  share_cache?: boolean;
  /** What to do next: call your model, run a tool of your memory provider, or nothing more. */
  step: "call_model" | "run_tool" | "done";
  /** An opaque text to send back with your answer, unless the step is `done`. It may hold parts of summaries, so keep it from users and logs. */
  ticket?: string | null;
  /** With `call_model`, the definitions of the tools to offer the model. Do not run its calls of them: send its reply back as it is. */
  tools?: unknown[] | null;
};

export type HousekeepRequest = {
  /** After `call_model`, the model's reply: the provider's whole response, a list of messages, one message, or only the text. After `run_tool`, the text of the tool's result. */
  answer?: unknown;
  /** Convert all messages in the reply to this dialect. */
  as?: Dialect | null;
  /** What calls the model: the runtime itself (`embedded`, the default) or another program (`cli`). With `cli` there is no flush. */
  backend?: Backend | null;
  /** Set this if you have no model. Notes and summaries are then extracted from the text. */
  by_rule?: boolean | null;
  /** In place of `answer`, set this to give up. An open flush is interrupted, and nothing of a compaction is committed. */
  cancel?: boolean | null;
  /** Whether the step `done` includes the context, as `messages`. The default is true. */
  context?: boolean | null;
  /** Set this if the reply ran into its limit on tokens, and `answer` does not show that. Such a reply counts as a failure. */
  cut_off?: boolean | null;
  /** In place of `answer`, the text of the error with which the call failed. */
  failed?: string | null;
  /** The id of an open flush, to work on that flush's private view in place of the context. */
  flush?: FlushId | null;
  /** The window of the model that runs flushes, in tokens, if it differs from `window`. */
  flush_window?: number | null;
  /** Whether the turn is a heartbeat, which puts housekeeping off. The default is false. */
  heartbeat?: boolean | null;
  /** An idempotency key for the first request of an occasion. A request with a `ticket` can always be repeated, and needs none. */
  key?: string | null;
  /** The name of your model, which is recorded with its notes, summaries and usage. */
  model?: string | null;
  /** The dialect of the model that writes notes and summaries, if it differs from the conversation's. */
  model_dialect?: Dialect | null;
  /** Your own count of the tokens in your system prompt and tools. Without it, that is worked out from the provider's usage reports. */
  overhead?: number | null;
  /** Your memory provider's plan for a flush. Without it, notes go to the built-in memory file. */
  plan?: FlushPlan | null;
  /** If the provider compacts by itself, the number of tokens at which it does. turnstore's compaction then never starts earlier. */
  server_threshold?: number | null;
  /** The key of the session. */
  session: string;
  /** Set this if you can run a flush with the conversation's own system prompt and tools, so that the provider's prompt cache holds. */
  share_cache?: boolean | null;
  /** The window of the model that writes summaries, in tokens, if it differs from `window`. */
  summary_window?: number | null;
  /** The `ticket` of the step that this request answers. Send exactly one of `answer`, `failed` and `cancel` with it. Leave it out of the first request. */
  ticket?: string | null;
  /** With the occasion `overflow`, the number of tokens that the provider counted in the request that it refused. */
  tokens?: number | null;
  /** The names of the tools that the model will have in a flush. If `remember` is not among them, it gives its notes as the text of its reply. */
  tools?: string[] | null;
  /** The provider's usage object, if `answer` does not hold it. */
  usage?: object | null;
  /** The occasion on which you ask, which decides what is done. */
  when: When;
  /** The model's context window, in tokens. */
  window: number | null;
  /** The name of the workspace that holds the memory file. Without it, the default workspace is used. */
  workspace?: string | null;
  /** What the agent may do in its workspace. The default is `rw`. */
  workspace_access?: WorkspaceAccess | null;
};

/** Why a cycle gets no further flush. */
export type MarkerOutcome = "completed" | "exhausted";

/** The name of a memory file: a file in a workspace to which flushes save their notes. */
export type MemoryFileName = {
  /** The path of the file within that workspace. */
  path: string;
  /** The name of the workspace that holds the file. */
  workspace: string;
};

export type MemoryReply = {
  /** The newest notes, as text for a system prompt. It is empty if there are none. */
  text: string;
};

export type MemoryRequest = {
  /** The most tokens that the text of the notes may have. */
  max_tokens: number;
  /** The key of the session. */
  session: string;
};

export type NotesReply = {
  /** The error text that was given when the flush was ended. `None` if there was none. */
  error: string | null;
  /** The text of each note, oldest first. An erased note reads `[erased]`. */
  notes: string[];
};

export type NotesRequest = {
  /** Read the session as it was at this revision or time. The default is the present. */
  at?: At | null;
  /** The id of the flush whose notes to read. */
  flush: FlushId;
  /** The key of the session to read. */
  session: string;
};

/** The order of a list of sessions. */
export type Order = "key" | "recent";

/** How a memory provider stores the notes that a flush saves. */
export type Persists = "file" | "tools" | "none";

export type PlanCompactionReply = {
  /** Whether the plan has to shorten the newest rounds or tool results, which are normally protected. */
  last_resort: boolean;
  /** An opaque text that names the plan. Send it back unchanged to `compact`, with the summaries. */
  plan: string;
  /** The parts of the context that each need a summary, oldest first. It is empty when trimming is enough. */
  segments: PlannedSegment[];
  /** An estimate of the tokens after the compaction, if each summary is as long as its target. */
  tokens_after: number;
  /** The tokens in the context now, as `check` counts them. */
  tokens_before: number;
};

export type PlanCompactionRequest = {
  /** Compact only if that is due, and frees a tenth of the projected tokens or ends an overflow. The default is false, which compacts whether or not it is due. */
  automatic?: boolean | null;
  /** What calls the model: the runtime itself (`embedded`, the default) or another program (`cli`). With `cli` there is no flush. */
  backend?: Backend | null;
  /** Fail with `revision_conflict` if the conversation has changed since this revision. A compaction counts as a change. Revision 0 expects a session that has no conversation yet. */
  expected_revision?: Revision | null;
  /** The id of an open flush, to work on that flush's private view in place of the context. */
  flush?: FlushId | null;
  /** Whether the turn is a heartbeat, which puts housekeeping off. The default is false. */
  heartbeat?: boolean | null;
  /** An idempotency key, which makes the request safe to retry. The same request with the same key writes nothing, and gets the first reply. */
  key?: string | null;
  /** Set this if the provider has refused the context as too long. The compaction then frees enough to go on, whatever turnstore's own count says. */
  overflow?: boolean | null;
  /** Your own count of the tokens in your system prompt and tools. Without it, that is worked out from the provider's usage reports. */
  overhead?: number | null;
  /** Your memory provider's plan for a flush. Without it, notes go to the built-in memory file. */
  plan?: FlushPlan | null;
  /** If the provider compacts by itself, the number of tokens at which it does. turnstore's compaction then never starts earlier. */
  server_threshold?: number | null;
  /** The key of the session. */
  session: string;
  /** With `overflow`, the number of tokens that the provider counted in the request that it refused. */
  tokens?: number | null;
  /** The model's context window, in tokens. */
  window: number | null;
  /** What the agent may do in its workspace. The default is `rw`. */
  workspace_access?: WorkspaceAccess | null;
};

/** A part of the context that one summary will replace. */
export type PlannedSegment = {
  /** The first and last revision that the summary will stand for. */
  covers: [Revision, Revision];
  /** The instructions to give your model with the text. */
  prompt: string;
  /** The most tokens that the summary should have. */
  target_tokens: number;
  /** The text to summarise. */
  text: string;
};

export type PopReply = {
  /** The message that was withdrawn, or null if the transcript was empty. */
  message: unknown;
  /** The session's revision after the pop. */
  revision: Revision;
};

export type PopRequest = {
  /** Fail with `revision_conflict` if the conversation has changed since this revision. A compaction counts as a change. Revision 0 expects a session that has no conversation yet. */
  expected_revision?: Revision | null;
  /** An idempotency key, which makes the request safe to retry. The same request with the same key writes nothing, and gets the first reply. */
  key?: string | null;
  /** The key of the session. */
  session: string;
};

export type PruneReply = {
  /** The sessions that were removed, or with `dry_run` would be. */
  pruned: Pruned[];
};

export type PruneRequest = {
  /** Report which sessions would be removed, and change nothing. The default is false. */
  dry_run?: boolean | null;
  /** Fail with `revision_conflict` if the conversation of a chosen session has changed since this revision. */
  expected_revision?: Revision | null;
  /** An idempotency key. The same request with the same key removes nothing more, and gets the first reply. */
  key?: string | null;
  /** Remove only the sessions whose conversation has not changed for this long. A session is kept if one of its forks has changed more recently. */
  older_than?: Age | null;
  /** Remove only the sessions of this owner. */
  owner?: string | null;
  /** The key of one session to remove, in addition to any in `sessions`. */
  session?: string | null;
  /** The keys of the sessions to remove, which must all exist. */
  sessions?: string[] | null;
};

/** The record that is left of a pruned session. */
export type Pruned = {
  /** The chain hash of the session's last event, in hexadecimal. */
  hash: string;
  /** The revision of the session's last event. */
  revision: Revision;
  /** The session's key. */
  session: SessionKey;
};

/** What a model was called for. Usage is totalled separately for each purpose. */
export type Purpose = "reply" | "flush" | "summary";

export type ReadErrorReply = {
  /** The number of tokens that the provider counted, or null if the error does not say. */
  tokens: number | null;
  /** Whether the provider refused the context as too long. */
  too_long: boolean;
};

export type ReadErrorRequest = {
  /** The text of the error with which a provider refused a model call. */
  error: string;
  /** This request needs no session, and ignores one that is given. */
  session?: string | null;
};

/** A message or a note that a recall found, or a part of one. */
export type RecallHit = {
  /** If `text` is only a part, how many characters of the whole come before it. `None` if it is the whole. */
  offset?: number | null;
  /** The revision of the message or note in that session. */
  revision: Revision;
  /** Who said it, such as `user`, `assistant`, `toolResult` or `system`. The prompt of a background turn has `background`, and a note has `assistant`. */
  role: string;
  /** The key of the session that it was found in. */
  session: SessionKey;
  /** Whether it is a message or a note. */
  source: RecallSource;
  /** Its text, with any tool calls and results written out as text. A long one may be given only in part. */
  text: string;
  /** When the message or note happened. */
  time: string;
};

/** How to get the next page of a recall. Send the same request again, with these fields changed. */
export type RecallNext =
  | {
      /** The number of hits to skip, which is how many have been given so far. */
      skip: number;
    }
  | {
      /** The revision of the first message that has not been given whole. */
      from: Revision;
      /** How many characters of the message at `from` have been given so far. */
      offset: number;
      /** The last revision of the range. */
      to: Revision;
    };

export type RecallReply = {
  /** The hits: best first for a query, and oldest first for a range of original messages. */
  hits: RecallHit[];
  /** A sentence that tells a model how to get the next page. `None` if there is no more. */
  more?: string | null;
  /** The fields to change in the request to get the next page. `None` if there is no more. */
  next?: RecallNext | null;
};

export type RecallRequest = {
  /** The first revision to return or, with `query`, to search. */
  from?: Revision | null;
  /** The most hits to return. With `query`, the default is 10. */
  limit?: number | null;
  /** The most tokens that the reply may hold. The default is 4,000. */
  max_tokens?: number | null;
  /** Without `query`, start this many characters into the text at `from`. */
  offset?: number | null;
  /** The text to search for. The passages that match it best are returned, best first. Without it, the original messages from `from` to `to` are returned. */
  query?: string | null;
  /** Which sessions a query searches. The default is `session` for `recall`, and `owner` for `answer_recall`. */
  scope?: RecallScope | null;
  /** The key of the session. */
  session: string;
  /** With `query`, leave out this many of the best hits, to get the next ones. */
  skip?: number | null;
  /** Where to look: in `messages`, in `notes`, or in both. A query looks in both by default. */
  sources?: RecallSource[] | null;
  /** The last revision to return or to search. The default is `from` or, with `query`, the newest. */
  to?: Revision | null;
};

/** Which sessions a query searches. */
export type RecallScope = "session" | "owner";

/** What a recall looks in, and what a hit comes from. */
export type RecallSource = "messages" | "notes";

export type RememberReply = {
  /** The path of the memory file, within the workspace. */
  path: string;
};

export type RememberRequest = {
  /** Fail with `revision_conflict` if the conversation has changed since this revision. A compaction counts as a change. Revision 0 expects a session that has no conversation yet. */
  expected_revision?: Revision | null;
  /** The id of the open flush that saves the note. */
  flush: FlushId;
  /** An idempotency key, which makes the request safe to retry. The same request with the same key writes nothing, and gets the first reply. */
  key: string | null;
  /** The key of the session. */
  session: string;
  /** The text of the note. */
  text: string;
};

export type ResetReply = {
  /** The revision of the event that records this change. */
  revision: Revision;
};

export type ResetRequest = {
  /** Fail with `revision_conflict` if the conversation has changed since this revision. A compaction counts as a change. Revision 0 expects a session that has no conversation yet. */
  expected_revision?: Revision | null;
  /** Keep the messages from this revision on. Without it, the transcript and the context start empty. */
  keep_from?: Revision | null;
  /** An idempotency key, which makes the request safe to retry. The same request with the same key writes nothing, and gets the first reply. */
  key?: string | null;
  /** The key of the session. */
  session: string;
};

/** An event's place in its session, counted from 1. The private events of a flush have revisions too. Revision 0 is the session before its first event. */
export type Revision = number;

export type RewindReply = {
  /** The revision of the event that records this change. */
  revision: Revision;
};

export type RewindRequest = {
  /** Fail with `revision_conflict` if the conversation has changed since this revision. A compaction counts as a change. Revision 0 expects a session that has no conversation yet. */
  expected_revision?: Revision | null;
  /** An idempotency key, which makes the request safe to retry. The same request with the same key writes nothing, and gets the first reply. */
  key?: string | null;
  /** The key of the session. */
  session: string;
  /** The revision to take the conversation back to. */
  to: Revision;
};

/** A session's current state at a glance: its counts, its flush status and its description. Every field is derived from the log, so none can go stale. */
export type Row = {
  /** The size of the context's JSON, in bytes. */
  active_bytes: number;
  /** The number of times that the context has been compacted, on any branch. */
  compactions: number;
  /** When the session began. For an imported session, it is the time that the source recorded. */
  created: string;
  /** The current cycle. Each compaction or reset starts a new one, as does a rewind across either. */
  cycle: Cycle;
  /** The estimated tokens of the messages after that report, or of the whole context if there is no report. */
  estimated_tokens: number;
  /** The tokens that those messages are known to have beyond their estimate, as system messages and dense text such as base64 have. A check adds them to `projected_tokens`. */
  extra_tokens: number;
  /** The number of flushes that have failed in this cycle. */
  flush_failures: number;
  /** The latest flush marker, or `None` if there has been none. If its cycle is the current one, this cycle gets no further flush. */
  flush_marker: FlushMarker | null;
  /** The session and revision that this one was forked from. `None` if it is not a fork. */
  forked_from: ForkedFrom | null;
  /** The labels that you have given the session, as names and values. */
  labels: Record<string, string>;
  /** When the conversation last changed. */
  last_active: string;
  /** The number of messages in the transcript, silent ones included. */
  messages: number;
  /** The flush that has begun and not yet ended, if there is one. */
  open_flush: FlushId | null;
  /** The user or tenant that the session belongs to, if one has been set. */
  owner: string | null;
  /** The key of the session that this one is a sub-agent of, if one has been set. */
  parent: SessionKey | null;
  /** The expected size of the context, in tokens: `reported_tokens` plus `estimated_tokens`. */
  projected_tokens: number;
  /** The tokens in the provider's latest usage report that still describes this context, or 0 if there is none. */
  reported_tokens: number;
  /** The revision of the session's last event, which may be a private event of a flush. */
  revision: Revision;
  /** The session's key. */
  session: SessionKey;
  /** The session's title. `None` if it has none, or if the title has been erased or cannot be read. */
  title: string | null;
};

export type RowReply = {
  /** The session's row: its revision, its counts of messages and tokens, its title and so on. */
  row: Row;
};

export type RowRequest = {
  /** Read the session as it was at this revision or time. The default is the present. */
  at?: At | null;
  /** The key of the session to read. */
  session: string;
};

/** A sequence number: an event's place in the whole store, across all sessions, counted from 1. */
export type Sequence = number;

/** The name that you give a session: any text of 1 to 512 bytes. */
export type SessionKey = string;

export type SessionsReply = {
  /** If the request had a `limit`, what to send as `after` for the next page. It is null on the last page. */
  next?: string | null;
  /** The row of each session, in the order that was asked for. */
  sessions: Row[];
};

export type SessionsRequest = {
  /** To get the next page, the `next` from the reply with the previous one. */
  after?: string | null;
  /** List only the sessions that have all of these labels, with these values. */
  labels?: Record<string, string> | null;
  /** The most sessions to return. Without it, all are returned. */
  limit?: number | null;
  /** The order in which to list them. The default is `key`. */
  order?: Order | null;
  /** List only the sessions of this owner. */
  owner?: string | null;
  /** List only the sub-agents of the session with this key. */
  parent?: string | null;
  /** List only the sessions whose keys start with this text. */
  prefix?: string | null;
  /** This request needs no session, and ignores one that is given. */
  session?: string | null;
};

/** A tool that a model may call. */
export type Tool = {
  /** The text that tells the model what the tool does. */
  description?: string;
  /** The name by which the model calls the tool. */
  name: string;
  /** The JSON Schema of the tool's arguments. */
  parameters?: unknown;
};

export type ToolReply = {
  /** The tool's definition, for the list of tools in a request to the provider. */
  tool: unknown;
};

export type ToolRequest = {
  /** The dialect in which to write the tool's definition. The default is `pi`. */
  dialect?: Dialect | null;
  /** The name of the tool: `recall` or `remember`. */
  name: string;
  /** This request needs no session, and ignores one that is given. */
  session?: string | null;
};

export type TranscriptReply = {
  /** The entries, oldest first. They are left out if the request had `messages_only`. */
  entries?: Entry[];
  /** With `messages_only`, the `message` of each entry, oldest first. */
  messages?: unknown[];
};

export type TranscriptRequest = {
  /** Read the session as it was at this revision or time. The default is the present. */
  at?: At | null;
  /** Return only the entries before the one with this revision. To page back, send the revision of the previous page's first entry. */
  before?: Revision | null;
  /** Return only this many of the newest entries. A page of a context has more if it would otherwise start inside a round of tool calls, or among entries that share a revision. */
  limit?: number | null;
  /** Reply with `messages`, which has only each message's own JSON, in place of `entries`. The default is false. */
  messages_only?: boolean | null;
  /** The key of the session to read. */
  session: string;
  /** Include the silent messages. Their `text` is empty, but their `message` is as it was appended, so do not show it. The default is false. */
  silent?: boolean | null;
};

export type UsageReply = {
  /** The tokens that were used, with one total for each purpose and model. */
  totals: UsageTotal[];
};

export type UsageRequest = {
  /** With `session`, total its usage up to this revision or time. The default is the present. */
  at?: At | null;
  /** In place of `session`, the owner whose sessions to total together. */
  owner?: string | null;
  /** The key of the session whose usage to total. Give either this or `owner`. */
  session?: string | null;
};

/** The tokens that were spent on one model for one purpose, as the provider reported them. */
export type UsageTotal = {
  /** The input tokens that were read from the provider's prompt cache. */
  cache_read: number;
  /** The input tokens that were written to the provider's prompt cache. */
  cache_write: number;
  /** The number of model calls whose usage is counted here. */
  calls: number;
  /** The input tokens that were neither read from the provider's cache nor written to it. */
  input: number;
  /** The name of the model. `None` for usage whose model the store was not told. */
  model: string | null;
  /** The output tokens, reasoning included. */
  output: number;
  /** What the model was called for. */
  purpose: Purpose;
  /** The part of `output` that went into reasoning. */
  reasoning: number;
  /** The sum of `input`, `output`, `cache_read` and `cache_write`, plus any usage for which only a total is known. */
  total: number;
};

/** The occasion on which housekeeping is asked for, which decides what it does. A cycle has only one flush, so no occasion flushes it a second time. */
export type When = "before_call" | "after_reply" | "overflow" | "manual" | "before_reset";

/** What an agent may do in its workspace, the folder that holds its memory files. */
export type WorkspaceAccess = "rw" | "ro" | "none";
