/** Answers OpenClaw's request for a compaction with the store's housekeeper. */

import { type Compaction, Housekeeper, type Model, type Session, type TurnstoreError } from "turnstore";
import type { HostConfig, HostMessage, Params, Result, Warn } from "./host.ts";

type Request = Params<"compact">;
type Prompt = { role: "user" | "assistant" | "system"; content: string };

/** OpenClaw's defaults for `timeoutSeconds` and `keepRecentTokens`. */
const HOST_SECONDS = 180;
const HOST_KEEPS_TOKENS = 20_000;
/** The share of that time for the model. The rest is for extracting summaries if the model is too slow. */
const MODEL_SHARE = 0.85;

/** OpenClaw reads these words. With any others, it fails the user's turn. */
const DECLINED = { ok: true, compacted: false, reason: "nothing to compact" };

export async function compact(
  session: Session<HostMessage>,
  window: number,
  request: Request,
  host: { config: HostConfig; modelName: string | undefined; warn: Warn },
): Promise<Result<"compact">> {
  const settings = host.config.agents?.defaults?.compaction;
  const deadline = AbortSignal.timeout(
    Math.ceil((settings?.timeoutSeconds ?? HOST_SECONDS) * 1000 * MODEL_SHARE),
  );
  const run = (housekeeper: Housekeeper<Prompt>, signal: AbortSignal | undefined) =>
    shrink(session, housekeeper, request, signal, window, settings?.keepRecentTokens ?? HOST_KEEPS_TOKENS);
  const options = { window, summary_window: window, plan: { persists: "none" as const }, context: false };
  const byRule = () => run(new Housekeeper(options), request.abortSignal);

  const model = modelOf(request);
  if (!model) return resultOf(await byRule());
  const housekeeper = new Housekeeper({
    ...options,
    model,
    modelName: host.modelName,
    model_dialect: "openai-chat",
  });
  const signal = AbortSignal.any(request.abortSignal ? [deadline, request.abortSignal] : [deadline]);
  const compaction = await run(housekeeper, signal).catch((error: TurnstoreError) => {
    if (request.abortSignal?.aborted || (error.code !== "model_failed" && !deadline.aborted)) throw error;
    const why = deadline.aborted ? "it took too long" : error.message;
    host.warn(`${session.key}: the summaries are extracted from the text, as the model wrote none: ${why}`);
    return byRule();
  });
  return resultOf(compaction);
}

async function shrink(
  session: Session<HostMessage>,
  housekeeper: Housekeeper<Prompt>,
  request: Request,
  signal: AbortSignal | undefined,
  window: number,
  hostKeeps: number,
): Promise<Compaction | undefined> {
  try {
    if (request.runtimeContext?.trigger === "overflow") {
      return (await housekeeper.afterOverflow(session, { signal, tokens: request.currentTokenCount }))
        .compaction;
    }
    const { compaction } = await housekeeper.compactNow(session, { signal });
    if (compaction) return compaction;
    // The store protects the newest rounds while the window has room, but OpenClaw expects any context
    // over `keepRecentTokens` to shrink. So ask again with a window that this context has filled.
    const { projected_tokens, overhead } = await session.check(window);
    if (projected_tokens - overhead <= hostKeeps) return undefined;
    const filled = Math.min(window, Math.ceil((projected_tokens * 4) / 3));
    return (await housekeeper.compactNow(session, { signal, window: filled })).compaction;
  } catch (error) {
    if ((error as TurnstoreError).code === "context_overflow") return undefined;
    throw error;
  }
}

function modelOf({ runtimeContext, customInstructions }: Request): Model<Prompt> | undefined {
  const llm = runtimeContext?.llm;
  if (!llm) return undefined;
  return async ({ messages, max_tokens }, signal) => {
    const instructions = messages.filter(({ role }) => role === "system").map(({ content }) => content);
    if (customInstructions) instructions.push(`The user asks this of the summary: ${customInstructions}`);
    const { text, usage, stopReason } = await llm.complete({
      systemPrompt: instructions.join("\n\n"),
      messages: messages.filter(({ role }) => role !== "system"),
      maxTokens: max_tokens,
      purpose: "turnstore summary",
      signal,
    });
    return {
      answer: { role: "assistant", content: text, finish_reason: stopReason },
      usage: {
        input: usage.inputTokens,
        output: usage.outputTokens,
        cacheRead: usage.cacheReadTokens,
        cacheWrite: usage.cacheWriteTokens,
      },
    };
  };
}

function resultOf(compaction: Compaction | undefined): Result<"compact"> {
  if (!compaction) return DECLINED;
  const { tokens_before, tokens_after, extra_tokens_after, overhead } = compaction;
  // OpenClaw compares both with the window, so both include the system prompt and the tools.
  const tokensAfter = tokens_after + extra_tokens_after + overhead;
  return { ok: true, compacted: true, result: { tokensBefore: tokens_before, tokensAfter } };
}
