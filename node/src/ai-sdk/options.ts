import type { generateText, LanguageModel, ToolSet } from "ai";
import type { HousekeeperOptions } from "../housekeeper.ts";
import type { RecallBounds } from "../types.ts";

/** A housekeeper's options, with the SDK's models in place of functions. */
export interface ConversationOptions
  extends Omit<
    HousekeeperOptions,
    "model" | "modelName" | "models" | "as" | "model_dialect" | "tools" | "context"
  > {
  /** Writes the notes and summaries. The default is the model of each call. */
  model?: LanguageModel;
  /** Further models, by the names that the settings give them. */
  models?: Readonly<Record<string, LanguageModel>>;
  /** How far the tool `recall` reaches, or false to leave it out. */
  recall?: RecallBounds | false;
  /** Takes the flush that follows a reply, so that the call need not wait for it. It never rejects. */
  waitUntil?: (flush: Promise<void>) => void;
}

/** The options of one call, whatever its tools and output. */
export type SdkOptions = Parameters<typeof generateText<ToolSet>>[0];

/** The same as one object, in which the SDK has a choice between `prompt` and `messages`. */
export type CallOptions = Pick<SdkOptions, keyof SdkOptions>;
