/** Joins the store's context with what only OpenClaw has. */

import { estimateTokens } from "openclaw/plugin-sdk/agent-core";
import type { Entry } from "turnstore";
import { isReply, type Stamp } from "./conversation.ts";
import type { HostConfig, HostMessage, Result } from "./host.ts";
import { inTurns, withHostImages, withHostReasoning } from "./replay.ts";

const NO_COST = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 };
const NO_USAGE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, totalTokens: 0, cost: NO_COST };
/** The APIs that accept signed thinking only behind the messages that it was made behind. */
const BINDS_THINKING = /anthropic|bedrock/;

/** OpenClaw's own history as the context. */
export function unchanged(messages: HostMessage[]): Result<"assemble"> {
  return { messages, estimatedTokens: messages.reduce((sum, message) => sum + estimateTokens(message), 0) };
}

/** The store's context, and after it the work of this turn's earlier attempts. */
export async function joined(
  entries: Entry<HostMessage>[],
  history: HostMessage[],
  newest: Stamp | undefined,
  config: HostConfig,
): Promise<Result<"assemble">> {
  const summaries = entries.filter(({ kind }) => kind === "summary");
  const compacted = Math.max(0, ...summaries.map(({ message }) => Number(message.timestamp) || 0));
  const stored = entries.map(({ message }) => message);
  const turn = unchanged(unrecorded(history, newest, stored));
  const tokens = entries.reduce((sum, entry) => sum + entry.tokens + (entry.extra_tokens ?? 0), 0);
  const fitted = await withHostImages(withHostReasoning(stored, history), history, config);
  const messages = [...fitted, ...turn.messages].map((message) => replayed(message, compacted));
  return {
    messages: inTurns(messages, history),
    estimatedTokens: tokens + turn.estimatedTokens,
  };
}

/**
 * When OpenClaw tries a turn again, as with a fallback model, it only tells the model to go on. The calls
 * that were made so far are in its history, but not yet in what it lets an engine read.
 */
function unrecorded(history: HostMessage[], newest: Stamp | undefined, stored: HostMessage[]): HostMessage[] {
  const known = history.findLastIndex(
    (message) => newest && isReply(message) && !(message.timestamp > newest.time),
  );
  const first = history.findIndex((message, at) => at > known && isReply(message));
  if (first < 0) return [];
  const start =
    history.findLastIndex(({ role }, at) => at < first && role !== "user" && role !== "custom") + 1;
  const times = new Set(stored.map(({ timestamp }) => timestamp));
  const input = history.slice(start, first).filter(({ timestamp }) => !times.has(timestamp));
  return [...input, ...history.slice(first)];
}

/** OpenClaw does this to its own history after a compaction, but not to an engine's. */
function replayed(message: HostMessage, compacted: number): HostMessage {
  if (!isReply(message)) return message;
  if (!(message.timestamp < compacted)) return message.usage ? message : { ...message, usage: NO_USAGE };
  const isBound = BINDS_THINKING.test(message.api) && Array.isArray(message.content);
  const content = isBound ? message.content.filter(({ type }) => type !== "thinking") : message.content;
  return { ...message, content, usage: NO_USAGE };
}
