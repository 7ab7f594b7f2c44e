/** Joins the store's context with what only OpenClaw has. */

import { estimateTokens } from "openclaw/plugin-sdk/agent-core";
import type { Entry } from "turnstore";
import { isReply, type Stamp } from "./conversation.ts";
import type { HostMessage, HostReply, Result } from "./host.ts";

const NO_COST = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 };
const NO_USAGE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, totalTokens: 0, cost: NO_COST };
/** The APIs that accept signed thinking only behind the messages that it was made behind. */
const BINDS_THINKING = /anthropic|bedrock/;
/** The APIs that may refuse two replies in a row. */
const ALTERNATES = /google|completions/;

/** OpenClaw's own history as the context. */
export function unchanged(messages: HostMessage[]): Result<"assemble"> {
  return { messages, estimatedTokens: messages.reduce((sum, message) => sum + estimateTokens(message), 0) };
}

/** The store's context, and after it the work of this turn's earlier attempts. */
export function joined(
  entries: Entry<HostMessage>[],
  history: HostMessage[],
  newest: Stamp | undefined,
): Result<"assemble"> {
  const summaries = entries.filter(({ kind }) => kind === "summary");
  const compacted = Math.max(0, ...summaries.map(({ message }) => Number(message.timestamp) || 0));
  const stored = entries.map(({ message }) => message);
  const turn = unchanged(unrecorded(history, newest, stored));
  const tokens = entries.reduce((sum, entry) => sum + entry.tokens + (entry.extra_tokens ?? 0), 0);
  return {
    messages: alternating([...stored, ...turn.messages].map((message) => replayed(message, compacted))),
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

/** Joins replies in a row, as when a sub-agent's report is answered. OpenClaw does so in its own history. */
function alternating(messages: HostMessage[]): HostMessage[] {
  const all: HostMessage[] = [];
  for (const message of messages) {
    const last = all.at(-1);
    if (canJoin(last) && canJoin(message) && last.model === message.model) {
      all[all.length - 1] = { ...message, content: [...last.content, ...message.content] };
    } else {
      all.push(message);
    }
  }
  return all;
}

function canJoin(message: HostMessage | undefined): message is HostReply {
  if (!isReply(message) || !ALTERNATES.test(message.api) || !Array.isArray(message.content)) return false;
  return message.stopReason !== "error" && message.stopReason !== "aborted";
}
