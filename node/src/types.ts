// The shapes of arguments and results. Most are the server's own, from schema.ts.

import type * as schema from "./schema.ts";

export type {
  AppendReply as Appended,
  BeginFlushReply as Begun,
  Branch,
  CheckReply as Verdict,
  Compaction,
  Dialect,
  Disposition,
  EraseReply as Erased,
  EventRecord as Event,
  Expects,
  FilterReply as Filtered,
  Flush,
  FlushOutcome,
  FlushPhase,
  FlushPlan,
  NotesReply as FlushNotes,
  PlanCompactionReply as CompactionPlan,
  Pruned,
  ReadErrorReply as Refusal,
  RecallHit,
  RecallReply as Recalled,
  Row,
  Tool,
  UsageTotal,
} from "./schema.ts";

/** A message in its provider's own shape. */
export type Message = Record<string, unknown>;

/** A tool's definition in its provider's own shape. */
export type Definition = Record<string, unknown>;

/** One entry of a transcript, a context or a flush's private view: a message, and what is known of it. */
export type Entry<M = Message> = Omit<schema.Entry, "message"> & { message: M };

/** A point in a session's past: a revision, a `Date`, or an RFC 3339 time. */
export type At = schema.At | Date;

/** The name of a request, such as "append". */
export type Op = keyof schema.Operations;
/** The reply to the request `O`. */
export type Reply<O extends Op> = schema.Operations[O]["reply"];

type Given<R> = { [K in keyof R]: K extends "at" ? At | null : R[K] };

/** The fields of the request `O`, without `op`. */
export type Request<O extends Op> = Given<schema.Operations[O]["request"]>;

/** A request's fields, except those that a handle supplies and those named in `Positional`. */
export type Fields<O extends Op, Positional extends string = never> = Omit<
  Request<O>,
  "session" | "key" | "expected_revision" | Positional
>;

/** Limits on what a recall searches and returns: `max_tokens`, `sources` and `scope`. */
export type RecallBounds = Fields<"answer_recall", "call">;

/** The point in a conversation at which housekeeping runs, such as before a model call. */
export type Occasion = schema.When;

/** The fields of `housekeep`, besides the window and the occasion. */
export type HousekeepFields = Fields<"housekeep", "window" | "when" | "flush">;

/** A step that asks you to call your model once. Do not run the tools that the model calls. */
export interface CallModel<M = Message, T = Definition> {
  step: "call_model";
  /** Identifies the step to `Session.housekeep`. Keep it from users and logs. */
  ticket: string;
  purpose: "flush" | "summary";
  /** The messages to send, including the instructions. */
  messages: M[];
  /** The tools to offer, in the dialect of the messages. If it is empty, leave it out of your request. */
  tools: T[];
  /** The most tokens that the reply may have. */
  max_tokens?: number;
  /** The model that the store's settings name for this call. */
  model?: string;
  /** The id of the flush that the call is part of. */
  flush?: number;
  /** The time after which that flush counts as failed. */
  deadline?: string;
  /** If true, send the conversation's own system prompt, and its tools in place of `tools`. */
  share_cache?: boolean;
}

/** A step that asks you to run a tool of a memory provider's `plan`. */
export interface RunTool {
  step: "run_tool";
  ticket: string;
  flush: number;
  deadline: string;
  call: schema.CalledTool;
  /** It stays the same if the step is repeated, so the tool can use it as an idempotency key. */
  key: string;
}

/** The last step of housekeeping. */
export interface Done<M = Message> {
  step: "done";
  /** The context to send. There is none after a reply, before a reset, or with `context: false`. */
  messages?: M[];
  /** The record of the flush, if one ran. */
  flushed?: schema.Flush;
  /** The record of the compaction, if one ran. */
  compaction?: schema.Compaction;
  /** Why a compaction that was called for did not run. */
  no_progress?: string;
}

/** What `Session.housekeep` asks you to do next. */
export type Step<M = Message> = CallModel<M> | RunTool | Done<M>;
