// The SDK's models, as its middleware sees them.

import { gateway, generateText, type LanguageModel, wrapLanguageModel } from "ai";
import type { CallOptions, SdkOptions } from "./options.ts";

type ProviderModel = ReturnType<typeof wrapLanguageModel>;
export type Params = Parameters<ProviderModel["doGenerate"]>[0];
type Streamed = Awaited<ReturnType<ProviderModel["doStream"]>>;
export type StreamPart = Streamed["stream"] extends ReadableStream<infer Part> ? Part : never;

/** Finds a model by its name as the SDK does, and brings an older one up to the current interface. */
export function resolve(model: LanguageModel): ProviderModel {
  const found =
    typeof model === "string" ? (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(model) : model;
  return wrapLanguageModel({ model: found, middleware: [] });
}

/** The prompt that the SDK would make of these messages. It offers that conversion only as part of a call. */
export async function promptFor(model: ProviderModel, call: Partial<CallOptions>): Promise<Params["prompt"]> {
  const caught: { prompt?: Params["prompt"] } = {};
  const wrapGenerate = ({ params }: { params: Params }) =>
    Promise.reject(Object.assign(caught, { prompt: params.prompt }));
  const quiet = { maxRetries: 0, telemetry: { isEnabled: false }, allowSystemInMessages: true };
  try {
    await generateText({
      ...call,
      ...quiet,
      model: wrapLanguageModel({ model, middleware: { wrapGenerate } }),
    } as SdkOptions);
  } catch (error) {
    if (!caught.prompt) throw error;
  }
  return caught.prompt ?? [];
}
