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
  Operations,
  PlanCompactionReply as CompactionPlan,
  Pruned,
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

/** One entry of a transcript, a context or a flush's view. */
export type Entry<M = Message> = Omit<schema.Entry, "message"> & { message: M };

/** A revision, or a time. */
export type At = schema.At | Date;

export type Op = keyof schema.Operations;
export type Reply<O extends Op> = schema.Operations[O]["reply"];

type Given<R> = { [K in keyof R]: K extends "at" ? At | null : R[K] };

/** A whole request, without its `op`. */
export type Request<O extends Op> = Given<schema.Operations[O]["request"]>;

/** A request's fields, but for those that a handle supplies and those in `Positional`. */
export type Fields<O extends Op, Positional extends string = never> = Omit<
  Request<O>,
  "session" | "key" | "expected_revision" | Positional
>;

/** How far a recall reaches. */
export type RecallBounds = Fields<"answer_recall", "call">;

/** Why housekeeping is asked for. */
export type Occasion = schema.When;

/** What `housekeep` may be told besides the window and the occasion. */
export type HousekeepFields = Fields<"housekeep", "window" | "when" | "flush">;

/** The store asks for a call of your model. Do not run the tools that the model calls. */
export interface CallModel<M = Message, T = Definition> {
  step: "call_model";
  ticket: string;
  purpose: "flush" | "summary";
  /** All that the call needs, instructions included. */
  messages: M[];
  /** Definitions in the dialect of the messages. */
  tools: T[];
  max_tokens?: number;
  /** A model that the settings name. */
  model?: string;
  flush?: number;
  deadline?: string;
  /** Call with the conversation's own system prompt and tools, in place of `tools`. */
  share_cache?: boolean;
}

/** The store asks you to run a tool of a memory provider's `plan`. */
export interface RunTool {
  step: "run_tool";
  ticket: string;
  flush: number;
  deadline: string;
  call: schema.CalledTool;
  /** The same whenever this call is repeated. */
  key: string;
}

/** Housekeeping is over. */
export interface Done<M = Message> {
  step: "done";
  /** The context to send. There is none after a reply, before a reset, or with `context: false`. */
  messages?: M[];
  flushed?: schema.Flush;
  compaction?: schema.Compaction;
  /** Why a compaction that was called for did not run. */
  no_progress?: string;
}

export type Step<M = Message> = CallModel<M> | RunTool | Done<M>;
