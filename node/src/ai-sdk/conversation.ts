import { generateText, type ModelMessage, type OutputInterface, streamText, type ToolSet } from "ai";
import type { Session } from "../session.ts";
import type { Done } from "../types.ts";
import { housekeeperFor } from "./housekeeping.ts";
import type { CallOptions, ConversationOptions } from "./options.ts";
import { Turn } from "./turn.ts";

export type { ConversationOptions };

type Context = Record<string, unknown>;

/**
 * The AI SDK's `generateText` and `streamText`, with their history in a session. They take the SDK's
 * own options, except that `prompt` or `messages` holds only what is new.
 */
export class Conversation {
  readonly session: Session<ModelMessage>;
  readonly #options: ConversationOptions;

  constructor(session: Session<object>, options: ConversationOptions) {
    this.session = session.store.session(session.key, { dialect: "ai-sdk" });
    this.#options = options;
  }

  /** Rejects if a step could not be saved. */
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

  /** Unlike the SDK's, it returns a promise. The stream throws if a step could not be saved. */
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

  /** Flushes and compacts now, with this model unless the conversation has its own for that. */
  compactNow(model: CallOptions["model"]): Promise<Done<ModelMessage>> {
    return housekeeperFor(this.#options, { model }).compactNow(this.session, { context: false });
  }

  /** Flushes now, as before a reset. */
  flushNow(model: CallOptions["model"]): Promise<Done<ModelMessage>> {
    return housekeeperFor(this.#options, { model }).flushNow(this.session);
  }
}
