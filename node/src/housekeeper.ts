// A driver of the `housekeep` request. The store decides every step; this calls the model and waits.

import { errorText, hasCode, TurnstoreError } from "./errors.ts";
import { LINK } from "./link.ts";
import { Session } from "./session.ts";
import type {
  CallModel,
  Definition,
  Done,
  HousekeepFields,
  Message,
  Occasion,
  RunTool,
  Step,
} from "./types.ts";

/** A model's reply, with the facts that its messages do not show. A `Model` may return one. */
export interface Answer {
  /** The model's text, its message, a list of its messages, or the provider's whole response. */
  answer: object | string;
  /** The provider's usage object. */
  usage?: object;
  /** Whether the reply ran into its token limit. */
  cut_off?: boolean;
}

/** The model's text, its message, a list of its messages, the provider's whole response, or an `Answer`. */
type Said = Answer | object | string;

/**
 * A function that calls your model once with a step's `messages` and `tools`, and returns the reply. It must
 * not run the model's tool calls. `signal` is aborted when the reply is no longer wanted.
 */
export type Model<M = Message, T = Definition> = (
  step: CallModel<M, T>,
  signal: AbortSignal,
) => Promise<Said> | Said;

type Result = Pick<HousekeepFields, "answer" | "usage" | "cut_off" | "failed" | "model">;

/** The options of a `Housekeeper`. They include the fields of the `housekeep` request, such as `overhead`. */
export interface HousekeeperOptions<M = Message, T = Definition>
  extends Omit<HousekeepFields, keyof Result | "ticket" | "cancel" | "by_rule" | "tokens"> {
  /** The model's context window, in tokens. */
  window: number;
  /** Writes the notes and summaries. By default they are extracted from the text, without a model. */
  model?: Model<M, T>;
  /** The name under which that model's notes, summaries and usage are recorded. */
  modelName?: string;
  /**
   * Functions for the models that the store's settings name. A flush fails if its model is neither here nor
   * `modelName`, and a summary falls back to `model`.
   */
  models?: Readonly<Record<string, Model<M, T>>>;
  /** Runs a tool of a memory provider's `plan`, and returns the text of the result. */
  runTool?: (step: RunTool, signal: AbortSignal) => Promise<string> | string;
}

/** Options that override the housekeeper's for one call, and a `signal` that cancels the call. */
export type RunOptions<M = Message, T = Definition> = Partial<HousekeeperOptions<M, T>> & {
  signal?: AbortSignal;
};

/** How often the housekeeper checks whether a user's message has interrupted the flush. */
const WATCH_MS = 500;
/** How many refusals for length one call recovers from. */
export const RECOVERIES = 3;

/**
 * Keeps sessions within a model's context window, by flushing and compacting when needed. It keeps no state,
 * so sessions can share one. `M` and `T` are the types of the model's messages and tool definitions.
 */
export class Housekeeper<M extends object = Message, T = Definition> {
  readonly #options: HousekeeperOptions<M, T>;

  constructor(options: HousekeeperOptions<M, T>) {
    this.#options = options;
  }

  /**
   * Flushes and compacts if a compaction is due. The result's `messages` are the context to send.
   *
   * A failed flush is only a warning. A failed summary throws `model_failed`, and leaves the context as it
   * was.
   */
  async beforeCall<S extends object>(
    session: Session<S>,
    options?: RunOptions<M, T>,
  ): Promise<Done<S> & { messages: S[] }> {
    return { messages: [], ...(await this.#run(session, "before_call", options)) };
  }

  /** Runs a flush if one is due. Call it once the user has the turn's final reply. */
  afterReply<S extends object>(session: Session<S>, options?: RunOptions<M, T>): Promise<Done<S>> {
    return this.#run(session, "after_reply", options);
  }

  /**
   * Frees room after the provider has refused the context as too long. `tokens` is the provider's count, if
   * its error gives one. This throws `context_overflow` once there is nothing left to free.
   */
  async afterOverflow<S extends object>(
    session: Session<S>,
    options?: RunOptions<M, T> & { tokens?: number | null },
  ): Promise<Done<S> & { messages: S[] }> {
    return { messages: [], ...(await this.#run(session, "overflow", options)) };
  }

  /** Compacts now, due or not. It flushes first, unless this cycle has had its flush. */
  compactNow<S extends object>(session: Session<S>, options?: RunOptions<M, T>): Promise<Done<S>> {
    return this.#run(session, "manual", options);
  }

  /** Flushes now, due or not, unless this cycle has had its flush. Use it before a reset. */
  flushNow<S extends object>(session: Session<S>, options?: RunOptions<M, T>): Promise<Done<S>> {
    return this.#run(session, "before_reset", options);
  }

  /**
   * Calls `send` with a context that fits, and returns what `send` returns.
   *
   * `send` is your own model call. If it throws because the provider refused the context as too long, this
   * frees room and calls it again, up to 3 times. The reply is not appended.
   */
  async call<S extends object, R>(
    session: Session<S>,
    send: (messages: S[]) => PromiseLike<R> | R,
    options?: RunOptions<M, T>,
  ): Promise<R> {
    let { messages } = await this.beforeCall(session, { ...options, context: true });
    for (let recoveries = 0; ; recoveries++) {
      try {
        return await send(messages);
      } catch (error) {
        if (recoveries === RECOVERIES) throw error;
        messages = await this.recover(session, error, options);
      }
    }
  }

  /**
   * Handles an error from your own model call. If the provider refused the context as too long, this frees
   * room and returns the shorter context. It throws any other error again.
   */
  async recover<S extends object>(
    session: Session<S>,
    error: unknown,
    options?: RunOptions<M, T>,
  ): Promise<S[]> {
    if (options?.signal?.aborted) throw error;
    const { too_long, tokens } = await session[LINK].store.request({
      op: "read_error",
      error: errorText(error),
    });
    if (!too_long) throw error;
    const run = this.afterOverflow(session, { ...options, tokens, context: true });
    return (await run.catch(causedBy(error, "context_overflow"))).messages;
  }

  async #run<S extends object>(
    session: Session<S>,
    when: Occasion,
    options?: RunOptions<M, T>,
  ): Promise<Done<S>> {
    const given = Object.entries(options ?? {}).filter(([, value]) => value !== undefined);
    const all: HousekeeperOptions<M, T> & RunOptions<M, T> = {
      ...this.#options,
      ...Object.fromEntries(given),
    };
    const { window, model, modelName, models, runTool, signal, ...rest } = all;
    const fields = { ...rest, model: modelName, by_rule: !model && !models };
    const unguarded = new Session<S>(session[LINK], session.key, session.dialect);
    const next = (more?: HousekeepFields) => unguarded.housekeep(window, when, { ...fields, ...more });
    signal?.throwIfAborted();
    let step: Step<S> = await next();
    while (step.step !== "done") {
      const { ticket } = step;
      const job = step as unknown as CallModel<M, T> | RunTool;
      let cause: unknown;
      const result: Result = await supervised(session, job, signal, (stop) => perform(job, all, stop)).catch(
        (error) => {
          cause = error;
          return { failed: errorText(error) };
        },
      );
      if (signal?.aborted) {
        await next({ ticket, cancel: true });
        throw signal.reason;
      }
      step = await next({ ...result, ticket }).catch(async (error) => {
        // The store did not take the answer, so the flush would stay open until its deadline.
        if (hasCode(error, "bad_request", "too_large")) await next({ ticket, cancel: true });
        return causedBy(cause, "model_failed")(error);
      });
    }
    if (step.flushed?.outcome === "failed") {
      // The error's text may quote the flush, so it stays in the private log.
      const { flush } = step.flushed;
      session[LINK].warn(`flush ${flush} of ${JSON.stringify(session.key)} failed; notes(${flush}) says why`);
    }
    return step;
  }
}

function causedBy(cause: unknown, code: string): (error: unknown) => never {
  return (error) => {
    throw hasCode(error, code) && cause !== undefined
      ? new TurnstoreError(code, error.message, { cause })
      : error;
  };
}

async function perform<M, T>(
  step: CallModel<M, T> | RunTool,
  options: HousekeeperOptions<M, T>,
  signal: AbortSignal,
): Promise<Result> {
  const { model, modelName, models = {}, runTool } = options;
  if (step.step === "run_tool") {
    if (!runTool) throw new Error(`the housekeeper has no runTool for the tool ${step.call.name}`);
    return { answer: (await runTool(step, signal)) ?? "" };
  }
  const name = step.model ?? modelName;
  const named = name !== undefined && Object.hasOwn(models, name) ? models[name] : undefined;
  // A flush may call no other model than the one that the settings name.
  const chosen = named ?? (name === modelName || step.purpose === "summary" ? model : undefined);
  if (!chosen) throw new Error(`the housekeeper has no model${name === undefined ? "" : ` named ${name}`}`);
  const reply = await chosen(step, signal);
  if (reply == null) throw new Error("the housekeeper's model returned nothing");
  const { answer = reply, usage, cut_off } = Object.hasOwn(Object(reply), "answer") ? (reply as Answer) : {};
  return { answer, usage, cut_off, model: named ? name : modelName };
}

/** Does the work, but stops waiting when the caller cancels, the deadline passes or the flush is interrupted. */
async function supervised<S extends object>(
  session: Session<S>,
  { flush, deadline }: { flush?: number; deadline?: string },
  signal: AbortSignal | undefined,
  work: (stop: AbortSignal) => Promise<Result>,
): Promise<Result> {
  signal?.throwIfAborted();
  const stop = new AbortController();
  const cancel = () => stop.abort(signal?.reason);
  let [timer, isOver] = [undefined as NodeJS.Timeout | undefined, false];
  const left = () => (deadline ? Date.parse(deadline) - Date.now() : Number.POSITIVE_INFINITY);
  const wait = () => {
    if (!isOver) timer = setTimeout(look, Math.max(0, Math.min(WATCH_MS, left())));
  };
  const look = async () => {
    if (left() <= 0) return stop.abort(new Error(`no answer came by the deadline, ${deadline}`));
    // If the store cannot be asked, the next step reports that.
    const row = flush == null ? undefined : await session.row().catch(() => undefined);
    if (row && row.open_flush !== flush && !isOver) return stop.abort(new Error("the flush was interrupted"));
    wait();
  };
  signal?.addEventListener("abort", cancel);
  if (flush != null || deadline) wait();
  try {
    return await new Promise((resolve, reject) => {
      stop.signal.addEventListener("abort", () => reject(stop.signal.reason));
      work(stop.signal).then(resolve, reject);
    });
  } finally {
    isOver = true;
    clearTimeout(timer);
    signal?.removeEventListener("abort", cancel);
  }
}
