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
import { recallTool } from "../recall.ts";
import type { Session } from "../session.ts";
import type { Fields } from "../types.ts";
import { housekeeperFor } from "./housekeeping.ts";
import { orEmpty, revived } from "./messages.ts";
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
  /** The input, until the SDK has accepted it and it is saved. */
  #input?: ModelMessage[];
  /** The SDK prepares an interrupted step again, with the same steering messages. */
  readonly #steered = new WeakSet<ModelMessage>();
  /** The SDK swallows what `onStepEnd` throws, so it is kept until it can be thrown. */
  #failure?: { error: unknown };
  #hasReplied = false;

  constructor(session: Session<ModelMessage>, settings: ConversationOptions, call: CallOptions) {
    this.#session = session;
    this.#settings = settings;
    this.#silence = new Silence(session.store);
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
    this.#input = input;
    this.#call = await this.#withRecall(this.#call);
    // The SDK looks for the call that an approval is about, and refuses to start with no messages.
    const needsHistory = (input.at(-1)?.role ?? "tool") === "tool";
    const history = needsHistory
      ? await this.#session.context({ raw: true, as: "ai-sdk", messages_only: true })
      : [];
    return {
      ...this.#call,
      prompt: undefined,
      messages: [...history.filter((it) => it.role !== "system"), ...input],
      prepareStep: (step) => this.#prepare(step),
      onStepEnd: async (step) => {
        await this.#save(step).catch((error) => {
          this.#failure ??= { error };
        });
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
          session.store.warn(`housekeeping of ${JSON.stringify(session.key)} failed: ${errorText(error)}`);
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
    // Before the first step, the responses are the results of the tools that the input approved.
    const fresh = this.#input ? [...this.#input, ...step.responseMessages] : [];
    const steering = (step.experimental_steeringMessages ?? []).filter((it) => !this.#steered.has(it));
    await this.#append([...fresh, ...steering]);
    for (const message of steering) this.#steered.add(message);
    [this.#input, this.#hasReplied] = [undefined, false];

    const housekeeper = housekeeperFor(this.#settings, call);
    this.#housekeeper = housekeeper;
    const prepared = async (context: ModelMessage[]) => {
      const messages = revived(context);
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
    if (finishReason === "error" && response.messages.length === 0) return;
    await this.#append(orEmpty(this.#silence.restored(response.messages)), {
      usage,
      model: response.modelId,
    });
    this.#hasReplied = finishReason !== "error" && toolCalls.every((call) => call.providerExecuted);
  }

  async #append(messages: ModelMessage[], fields?: Fields<"append", "messages">): Promise<void> {
    if (messages.length === 0) return;
    const { warnings = [] } = await this.#session.append(messages, fields);
    for (const warning of warnings) this.#session.store.warn(warning);
  }
}
