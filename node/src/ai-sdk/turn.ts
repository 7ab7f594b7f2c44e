// One call of generateText or streamText: the callbacks that tie its steps to a session.

import {
  dynamicTool,
  jsonSchema,
  type ModelMessage,
  type PrepareStepFunction,
  type StepResult,
  type StopCondition,
  type TextStreamPart,
  type ToolSet,
  wrapLanguageModel,
} from "ai";
import { errorText, TurnstoreError } from "../errors.ts";
import type { Housekeeper } from "../housekeeper.ts";
import { LINK } from "../link.ts";
import { recallTool } from "../recall.ts";
import type { Session } from "../session.ts";
import type { Fields } from "../types.ts";
import { keeping, resultOf, unsaved, withLostResults } from "./answers.ts";
import { housekeeperFor } from "./housekeeping.ts";
import { orEmpty } from "./messages.ts";
import { promptFor, resolve } from "./models.ts";
import type { CallOptions, ConversationOptions } from "./options.ts";
import { recovering } from "./recovery.ts";
import { Silence } from "./silence.ts";

type Prepare = PrepareStepFunction<ToolSet>;

/** The most steps of a call that has no `stopWhen`. */
const RECALL_STEPS = 5;

/** The SDK's default is one step, which would leave a recall without the reply that it was for. */
const unlessRecalling: StopCondition<ToolSet> = ({ steps }) =>
  steps.length >= RECALL_STEPS || !steps.at(-1)?.toolCalls.every((call) => call.toolName === "recall");

export class Turn {
  readonly #session: Session<ModelMessage>;
  readonly #settings: ConversationOptions;
  readonly #silence: Silence;
  /** The caller's signal and its limit on the whole call, which the SDK does not give to `prepareStep`. */
  readonly #signal: AbortSignal;
  #call: CallOptions;
  #housekeeper?: Housekeeper<ModelMessage>;
  /** Saves the input, once. It is called when the SDK has accepted the input, and before any tool runs. */
  #accept = async () => {};
  /** Until the first step, the ids of the approved calls whose results are saved. */
  #approved?: Set<string> = new Set();
  /** The SDK prepares an interrupted step again, with the same steering messages. */
  readonly #steered = new WeakSet<ModelMessage>();
  /** The SDK swallows what its callbacks throw, so it is kept until it can be thrown. */
  #failure?: { error: unknown };
  #hasReplied = false;
  /** Whether this step's stream has had an error. */
  #hasErred = false;

  constructor(session: Session<ModelMessage>, settings: ConversationOptions, call: CallOptions) {
    this.#session = session;
    this.#settings = settings;
    this.#silence = new Silence(session[LINK].store);
    this.#call = call;
    const total = typeof call.timeout === "number" ? call.timeout : call.timeout?.totalMs;
    const signals = [call.abortSignal ?? [], total === undefined ? [] : AbortSignal.timeout(total)];
    this.#signal = AbortSignal.any(signals.flat());
  }

  /** The options to give the SDK. */
  async options(): Promise<CallOptions> {
    const { prompt, messages, onStepFinish, onStepEnd = onStepFinish } = this.#call;
    const input: ModelMessage[] | undefined =
      typeof prompt === "string" ? [{ role: "user", content: prompt }] : (prompt ?? messages);
    if (!Array.isArray(input) || (prompt != null && messages != null)) {
      throw new TurnstoreError("bad_request", "give the new input as `prompt` or as `messages`");
    }
    this.#call = await this.#withRecall(this.#call);
    return {
      ...this.#call,
      ...this.#savingApproved(),
      prompt: undefined,
      messages: await this.#take(input),
      prepareStep: (step) => this.#prepare(step),
      onStepEnd: async (step) => {
        await this.#keepFailure(this.#save(step));
        await onStepEnd?.(step);
      },
    };
  }

  /** Throws what could not be thrown before, or else runs the flush that is due after a reply. */
  async end(): Promise<void> {
    if (this.#failure) throw this.#failure.error;
    if (!this.#hasReplied || !this.#housekeeper) return;
    const [session, signal, { waitUntil }] = [this.#session, this.#signal, this.#settings];
    // The reply is saved, so the caller gets it whatever happens here.
    const flush = this.#housekeeper.afterReply(session, { signal }).then(
      () => {},
      (error) => {
        if (!signal.aborted)
          session[LINK].warn(`housekeeping of ${JSON.stringify(session.key)} failed: ${errorText(error)}`);
      },
    );
    if (waitUntil) waitUntil(flush);
    else await flush;
  }

  /** Does the same at the end of a stream. An `error` part alone would not reach a reader of `textStream`. */
  ending(): TransformStream<TextStreamPart<ToolSet>, TextStreamPart<ToolSet>> {
    let isReported = false;
    return new TransformStream({
      transform: (part, to) => {
        this.#hasErred ||= part.type === "error";
        if (
          part.type === "error" &&
          (part.error instanceof TurnstoreError || part.error === this.#failure?.error)
        ) {
          this.#failure ??= { error: part.error };
          isReported = true;
        }
        if (part.type !== "finish" || !this.#failure) to.enqueue(part);
        else if (!isReported) to.enqueue({ type: "error", error: this.#failure.error });
      },
      flush: () => this.end(),
    });
  }

  /** Finds what is new in the input, and returns the messages that the SDK starts from. */
  async #take(input: ModelMessage[]): Promise<ModelMessage[]> {
    let [session, history, fresh] = [this.#session, [] as ModelMessage[], input];
    if (input.length === 0 || input.some((it) => it?.role === "tool")) {
      const revision = await session.row().then(
        (row) => row.revision,
        (error) => (input.length > 0 && error.code === "no_such_session" ? 0 : Promise.reject(error)),
      );
      if (revision > 0) history = await session.context({ raw: true, as: "ai-sdk", messages_only: true });
      fresh = unsaved(history, input);
      // Of two calls that bring the same approval at once, only one can save it.
      session = session.expecting(revision);
    }
    let saved: Promise<void> | undefined;
    this.#accept = () => (saved ??= this.#append(fresh, undefined, session));
    // The SDK looks for the call that an approval is about, and refuses to start with no messages.
    if (fresh.length > 0 && fresh.at(-1)?.role !== "tool") return fresh;
    // It would also act again on a stored approval, if that came last.
    const earlier = keeping(history, (part) => fresh.length > 0 || part.type === "tool-result");
    return [...earlier.filter((it) => it.role !== "system"), ...fresh];
  }

  /** The SDK runs approved tools before the first step, which an aborted call never reaches. */
  #savingApproved(): Partial<CallOptions> {
    const { tools, experimental_onToolCallStart, experimental_onToolCallFinish } = this.#call;
    const { onToolExecutionStart = experimental_onToolCallStart } = this.#call;
    const { onToolExecutionEnd = experimental_onToolCallFinish } = this.#call;
    let isAccepted = false;
    const guarded = Object.entries(tools ?? {}).map(([name, tool]) => {
      const execute: typeof tool.execute = (input, options) => {
        if (this.#approved && !isAccepted) throw this.#failure?.error;
        return tool.execute?.(input as never, options);
      };
      return [name, tool.execute ? { ...tool, execute } : tool];
    });
    return {
      tools: tools && Object.fromEntries(guarded),
      onToolExecutionStart: async (event) => {
        isAccepted = await this.#keepFailure(this.#accept());
        await onToolExecutionStart?.(event);
      },
      onToolExecutionEnd: async (event) => {
        if (this.#approved && isAccepted) {
          this.#approved.add(event.toolCall.toolCallId);
          const result = resultOf(event.toolOutput, tools);
          await this.#keepFailure(result.then((it) => this.#append([{ role: "tool", content: [it] }])));
        }
        await onToolExecutionEnd?.(event);
      },
    };
  }

  /** Returns whether the write succeeded. */
  async #keepFailure(write: Promise<void>): Promise<boolean> {
    try {
      await write;
      return true;
    } catch (error) {
      this.#failure ??= { error };
      return false;
    }
  }

  async #withRecall(call: CallOptions): Promise<CallOptions> {
    const { recall: bounds } = this.#settings;
    if (bounds === false || call.tools?.recall) return call;
    const { description, parameters, execute } = await recallTool(this.#session, bounds);
    const recall = dynamicTool({ description, inputSchema: jsonSchema(parameters), execute });
    const activeTools = call.activeTools?.length ? [...call.activeTools, "recall"] : call.activeTools;
    return {
      ...call,
      tools: { ...call.tools, recall },
      activeTools,
      stopWhen: call.stopWhen ?? unlessRecalling,
    };
  }

  async #prepare(step: Parameters<Prepare>[0]): Promise<Awaited<ReturnType<Prepare>>> {
    if (this.#failure) throw this.#failure.error;
    const [session, call, signal] = [this.#session, this.#call, this.#signal];
    await this.#accept();
    // Before the first step, the responses are the results of the calls that the input decided.
    const approved = this.#approved;
    const fresh = approved
      ? keeping(step.responseMessages, (it) => it.type !== "tool-result" || !approved.has(it.toolCallId))
      : [];
    const steering = (step.experimental_steeringMessages ?? []).filter((it) => !this.#steered.has(it));
    await this.#append([...fresh, ...steering]);
    for (const message of steering) this.#steered.add(message);
    [this.#approved, this.#hasReplied, this.#hasErred] = [undefined, false, false];

    const housekeeper = housekeeperFor(this.#settings, call);
    this.#housekeeper = housekeeper;
    const prepared = async (context: ModelMessage[]) => {
      const messages = withLostResults(context);
      const own = await call.prepareStep?.({ ...step, messages });
      return { ...own, messages: own?.messages ?? messages };
    };
    const first = await prepared((await housekeeper.beforeCall(session, { signal })).messages);
    const model = resolve(first.model ?? step.model);
    const shorten = async (error: unknown) => {
      const { messages } = await prepared(await housekeeper.recover(session, error, { signal }));
      const instructions = first.instructions ?? first.system ?? step.instructions;
      return promptFor(model, {
        messages,
        instructions,
        experimental_download: call.experimental_download,
        abortSignal: signal,
      });
    };
    return {
      ...first,
      model: wrapLanguageModel({ model, middleware: [this.#silence.middleware(), recovering(shorten)] }),
    };
  }

  async #save({ response, usage, finishReason, toolCalls }: StepResult<ToolSet>): Promise<void> {
    const hasFailed = finishReason === "error" || (finishReason === "other" && this.#hasErred);
    const isLast = toolCalls.every((call) => call.providerExecuted);
    // A retry would take half a reply as the start of its own. Calls are kept, since they may have run.
    if (hasFailed && isLast) return;
    await this.#append(orEmpty(this.#silence.restored(response.messages)), {
      usage,
      model: response.modelId,
    });
    this.#hasReplied = isLast;
  }

  async #append(
    messages: ModelMessage[],
    fields?: Fields<"append", "messages">,
    session = this.#session,
  ): Promise<void> {
    if (messages.length === 0) return;
    const { warnings = [] } = await session.append(messages, fields);
    for (const warning of warnings) this.#session[LINK].warn(warning);
  }
}
