// A driver of the `housekeep` request. The store decides every step; this calls the model and waits.

import { errorText, hasCode, TurnstoreError } from "./errors.ts";
import type { Session } from "./session.ts";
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

/** A model's reply, with what its messages cannot show. */
export interface Answer {
  answer: object | string;
  /** The provider's usage object. */
  usage?: object;
  /** Whether the reply ran into its token limit. */
  cut_off?: boolean;
}

/** The model's text, its message, a list of its messages, the provider's whole response, or an `Answer`. */
type Said = Answer | object | string;

/** Makes the one model call that a step describes. */
export type Model<M = Message, T = Definition> = (
  step: CallModel<M, T>,
  signal: AbortSignal,
) => Promise<Said> | Said;

type Result = Pick<HousekeepFields, "answer" | "usage" | "cut_off" | "failed" | "model">;

export interface HousekeeperOptions<M = Message, T = Definition>
  extends Omit<HousekeepFields, keyof Result | "ticket" | "cancel" | "by_rule" | "tokens"> {
  /** The model's context window, in tokens. */
  window: number;
  /** Writes the notes and summaries. With no model, they are extracted from the text. */
  model?: Model<M, T>;
  /** Its name, for the record. */
  modelName?: string;
  /** Further models, by the names that the settings give them. */
  models?: Readonly<Record<string, Model<M, T>>>;
  /** Runs a tool of the memory provider's `plan`, and returns the result's text. */
  runTool?: (step: RunTool, signal: AbortSignal) => Promise<string> | string;
}

/** For one run: other options than the housekeeper's own, and a signal that cancels it. */
export type RunOptions<M = Message, T = Definition> = Partial<HousekeeperOptions<M, T>> & {
  signal?: AbortSignal;
};

/** How often a waiting flush looks whether a user's message has interrupted it. */
const WATCH_MS = 500;
/** How many refusals for length one call recovers from. */
export const RECOVERIES = 3;

/**
 * Runs flushes and compactions when they are due. It keeps no state, so sessions can share one.
 * `M` and `T` are the types of the model's messages and tool definitions.
 */
export class Housekeeper<M extends object = Message, T = Definition> {
  readonly #options: HousekeeperOptions<M, T>;

  constructor(options: HousekeeperOptions<M, T>) {
    this.#options = options;
  }

  /** Flushes and compacts if the context is too large. The result's `messages` are the context to send. */
  async beforeCall<S extends object>(
    session: Session<S>,
    options?: RunOptions<M, T>,
  ): Promise<Done<S> & { messages: S[] }> {
    return { messages: [], ...(await this.#run(session, "before_call", options)) };
  }

  /** Flushes if that is due. Call it once the user has the final reply. */
  afterReply<S extends object>(session: Session<S>, options?: RunOptions<M, T>): Promise<Done<S>> {
    return this.#run(session, "after_reply", options);
  }

  /** Makes room after the provider has refused the context as too long. `tokens` is its count. */
  async afterOverflow<S extends object>(
    session: Session<S>,
    options?: RunOptions<M, T> & { tokens?: number | null },
  ): Promise<Done<S> & { messages: S[] }> {
    return { messages: [], ...(await this.#run(session, "overflow", options)) };
  }

  /** Flushes and compacts, whether or not that is due. */
  compactNow<S extends object>(session: Session<S>, options?: RunOptions<M, T>): Promise<Done<S>> {
    return this.#run(session, "manual", options);
  }

  /** Flushes whether or not that is due, as before a reset. */
  flushNow<S extends object>(session: Session<S>, options?: RunOptions<M, T>): Promise<Done<S>> {
    return this.#run(session, "before_reset", options);
  }

  /**
   * Calls `send` with the context, and returns what it returns. If it throws a provider's refusal for
   * length, this makes room and calls it again. It appends nothing.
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

  /** If the error is a provider's refusal for length, makes room and returns the context. Otherwise throws it. */
  async recover<S extends object>(
    session: Session<S>,
    error: unknown,
    options?: RunOptions<M, T>,
  ): Promise<S[]> {
    if (options?.signal?.aborted) throw error;
    const { too_long, tokens } = await session.store.read_error(errorText(error));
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
    const unguarded = session.store.session<S>(session.key, { dialect: session.dialect });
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
      session.store.warn(`flush ${flush} of ${JSON.stringify(session.key)} failed; notes(${flush}) says why`);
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
