import {
  generateText,
  type LanguageModel,
  type ModelMessage,
  type OutputInterface,
  streamText,
  type ToolSet,
} from "ai";
import { LINK } from "../link.ts";
import { Session } from "../session.ts";
import type { Done } from "../types.ts";
import { housekeeperFor } from "./housekeeping.ts";
import type { CallOptions, ConversationOptions } from "./options.ts";
import { Turn } from "./turn.ts";

type Context = Record<string, unknown>;

/**
 * The AI SDK's `generateText` and `streamText`, with their history kept in a session and compacted when
 * needed. They take the SDK's own options, except that `prompt` or `messages` holds only the new input.
 */
export class Conversation {
  /** The session that holds the history, in the dialect "ai-sdk". */
  readonly session: Session<ModelMessage>;
  readonly #options: ConversationOptions;

  constructor(session: Session<object>, options: ConversationOptions) {
    this.session = new Session(session[LINK], session.key, "ai-sdk");
    this.#options = options;
  }

  /** Runs the SDK's `generateText`, and saves the input and each step. It rejects if a write fails. */
  async generateText<
    TOOLS extends ToolSet,
    CONTEXT extends Context = Context,
    OUTPUT extends OutputInterface = OutputInterface<string, string>,
  >(
    options: Parameters<typeof generateText<TOOLS, CONTEXT, OUTPUT>>[0],
  ): ReturnType<typeof generateText<TOOLS, CONTEXT, OUTPUT>> {
    const turn = new Turn(this.session, this.#options, options as unknown as CallOptions);
    const result = await generateText<TOOLS, CONTEXT, OUTPUT>(
      (await turn.options()) as unknown as typeof options,
    );
    await turn.end();
    return result;
  }

  /**
   * Runs the SDK's `streamText`, and saves the input and each step. Unlike the SDK's function, it returns a
   * promise. The stream throws if a write fails.
   */
  async streamText<
    TOOLS extends ToolSet,
    CONTEXT extends Context = Context,
    OUTPUT extends OutputInterface = OutputInterface<string, string, never>,
  >(
    options: Parameters<typeof streamText<TOOLS, CONTEXT, OUTPUT>>[0],
  ): Promise<ReturnType<typeof streamText<TOOLS, CONTEXT, OUTPUT>>> {
    const turn = new Turn(this.session, this.#options, options as unknown as CallOptions);
    const experimental_transform = [...[options.experimental_transform ?? []].flat(), () => turn.ending()];
    return streamText<TOOLS, CONTEXT, OUTPUT>({
      ...(await turn.options()),
      experimental_transform,
    } as unknown as typeof options);
  }

  /**
   * Compacts now, due or not. It flushes first, unless this cycle has had its flush. `model` writes the notes
   * and summaries, unless the conversation's options have a `model`.
   */
  compactNow(model: LanguageModel): Promise<Done<ModelMessage>> {
    return housekeeperFor(this.#options, { model }).compactNow(this.session, { context: false });
  }

  /**
   * Flushes now, due or not, unless this cycle has had its flush. Use it before a reset. `model` writes the
   * notes, unless the conversation's options have a `model`.
   */
  flushNow(model: LanguageModel): Promise<Done<ModelMessage>> {
    return housekeeperFor(this.#options, { model }).flushNow(this.session);
  }
}
