// A housekeeper whose model is one of the SDK's.

import { generateText, jsonSchema, type LanguageModel, type ModelMessage, type ToolSet } from "ai";
import { Housekeeper, type Model } from "../housekeeper.ts";
import { orEmpty } from "./messages.ts";
import type { CallOptions, ConversationOptions, SdkOptions } from "./options.ts";

export function housekeeperFor(options: ConversationOptions, call: CallOptions): Housekeeper<ModelMessage> {
  const { model = call.model, models = {}, recall: _, waitUntil: __, ...fields } = options;
  const [name, fullName] =
    typeof model === "string"
      ? [model, model]
      : [model.modelId, `${model.provider.split(".")[0]}/${model.modelId}`];
  const named = Object.entries({ [fullName]: model, ...models }).map(
    ([key, it]) => [key, asking(it, call)] as const,
  );
  // Without a call there is no system prompt to share.
  const share_cache = fields.share_cache && (call.prompt ?? call.messages) !== undefined;
  return new Housekeeper({
    ...fields,
    model: asking(model, call),
    modelName: name,
    models: Object.fromEntries(named),
    share_cache,
    tools: share_cache ? [...(call.activeTools ?? Object.keys(call.tools ?? {}))] : undefined,
  });
}

function asking(model: LanguageModel, call: CallOptions): Model<ModelMessage> {
  const { headers, providerOptions, maxRetries, experimental_download, instructions = call.system } = call;
  const { activeTools, toolOrder, toolsContext, reasoning } = call;
  return async (step, abortSignal) => {
    const offered = step.share_cache
      ? { instructions, tools: inert(call.tools ?? {}), activeTools, toolOrder, toolsContext, reasoning }
      : {
          tools: Object.fromEntries(
            step.tools.map(({ name, ...it }) => [
              name,
              { ...it, inputSchema: jsonSchema(Object(it.inputSchema)) },
            ]),
          ),
        };
    const { finalStep } = await generateText({
      ...offered,
      ...(model === call.model && { headers, providerOptions }),
      model,
      messages: step.messages,
      allowSystemInMessages: true,
      maxOutputTokens: step.max_tokens,
      maxRetries,
      experimental_download,
      abortSignal,
    } as SdkOptions);
    // The SDK answers a call of an unknown tool itself, but here that is for the store to do.
    const answer = orEmpty(finalStep.response.messages.filter((it) => it.role === "assistant"));
    return { answer, usage: finalStep.usage, cut_off: finalStep.finishReason === "length" };
  };
}

/** The same definitions for the model, with none of the code that a call would run. */
function inert(tools: ToolSet): ToolSet {
  const code = {
    execute: undefined,
    needsApproval: undefined,
    onInputStart: undefined,
    onInputDelta: undefined,
    onInputAvailable: undefined,
  };
  return Object.fromEntries(
    Object.entries(tools).map(([name, tool]) => [name, { ...tool, ...code }]),
  ) as ToolSet;
}
