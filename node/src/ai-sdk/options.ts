import type { generateText, LanguageModel, ToolSet } from "ai";
import type { HousekeeperOptions } from "../housekeeper.ts";
import type { RecallBounds } from "../types.ts";

/** The options of a `Conversation`: those of a `Housekeeper`, with the SDK's models in place of functions. */
export interface ConversationOptions
  extends Omit<
    HousekeeperOptions,
    "model" | "modelName" | "models" | "as" | "model_dialect" | "tools" | "context"
  > {
  /** The model that writes notes and summaries. The default is the model of each call. */
  model?: LanguageModel;
  /** Models for the names in the store's settings. */
  models?: Readonly<Record<string, LanguageModel>>;
  /** Limits on what the tool `recall` searches and returns, or false to leave the tool out. */
  recall?: RecallBounds | false;
  /**
   * Receives the promise of the flush that follows a reply, which never rejects. Without this option, the
   * call waits for that flush before it ends.
   */
  waitUntil?: (flush: Promise<void>) => void;
}

/** The options of one call, whatever its tools and output. */
export type SdkOptions = Parameters<typeof generateText<ToolSet>>[0];

/** The same as one object, in which the SDK has a choice between `prompt` and `messages`. */
export type CallOptions = Pick<SdkOptions, keyof SdkOptions>;
