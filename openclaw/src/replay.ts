/**
 * OpenClaw fits its own history to the turn's model before it calls an engine, and does not repeat that for the
 * engine's context. This carries its work over. It also joins neighbours in that history, so a message there may
 * hold text that the store has erased or summarised. No text is ever taken from it.
 */

import { writeFile } from "node:fs/promises";
import { imageResultFromFile } from "openclaw/plugin-sdk/channel-actions";
import { sanitizeGoogleGeminiReplayHistory } from "openclaw/plugin-sdk/provider-model-shared";
import { withTempDownloadPath } from "openclaw/plugin-sdk/temp-path";
import { isReply } from "./conversation.ts";
import type { HostConfig, HostMessage, HostReply } from "./host.ts";

type ReplyBlock = HostReply["content"][number];
type Block = { type?: string; data?: unknown } | null;

/** Gives each reply the thinking and the signatures that its twin in OpenClaw's history still has. */
export function withHostReasoning(stored: HostMessage[], history: HostMessage[]): HostMessage[] {
  const twins = Map.groupBy(history.filter(isReply), ({ timestamp }) => timestamp);
  let unmatched: ReplyBlock[] = [];
  return stored.flatMap((message): HostMessage[] => {
    if (!isReply(message) || !Array.isArray(message.content)) return [message];
    // A reply with no twin may have been joined to the one before it.
    const twin = twins.get(message.timestamp)?.shift();
    if (Array.isArray(twin?.content)) unmatched = [...twin.content];
    const content = message.content.flatMap((block) => {
      const at = unmatched.findIndex((other) => isSame(block, other));
      return fitted(block, at < 0 ? undefined : unmatched.splice(at, 1)[0]);
    });
    return content.length === 0 && message.content.length > 0 ? [] : [{ ...message, content }];
  });
}

function isSame(block: ReplyBlock, other: ReplyBlock): boolean {
  if (block?.type === "toolCall") return other?.type === "toolCall" && other.name === block.name;
  if (block?.type === "thinking") return other?.type === "thinking" && other.thinking === block.thinking;
  return block?.type === "text" && other?.type === "text" && other.text === block.text;
}

function fitted(block: ReplyBlock, twin: ReplyBlock | undefined): ReplyBlock[] {
  // The store may have trimmed the arguments, and its results have the original id.
  if (block?.type === "toolCall")
    return [{ ...(twin ?? block), id: block.id, arguments: block.arguments } as ReplyBlock];
  if (twin) return [twin];
  if (block?.type === "text") return block.text?.trim() ? [{ type: "text", text: block.text }] : [];
  return block?.type === "thinking" ? [] : [block];
}

/** Has OpenClaw shrink or replace each image, unless its history shows that the image can stay as it is. */
export async function withHostImages(
  stored: HostMessage[],
  history: HostMessage[],
  config: HostConfig,
): Promise<HostMessage[]> {
  const passed = new Set(history.flatMap(imagesOf).map((block) => block?.data));
  const all: HostMessage[] = [];
  for (const message of stored) {
    const limited = new Map<Block, Block[]>();
    for (const image of imagesOf(message)) {
      if (!passed.has(image?.data)) limited.set(image, await withinLimits(image?.data, config));
    }
    const content = blocksOf(message).flatMap((block) => limited.get(block) ?? [block]);
    all.push(limited.size > 0 ? ({ ...message, content } as HostMessage) : message);
  }
  return all;
}

function blocksOf(message: HostMessage): Block[] {
  return "content" in message && Array.isArray(message.content) ? message.content : [];
}

function imagesOf(message: HostMessage): Block[] {
  return blocksOf(message).filter((block) => block?.type === "image");
}

/** The SDK offers OpenClaw's limits on images only for a file. */
function withinLimits(data: unknown, config: HostConfig): Promise<Block[]> {
  const imageSanitization = { maxDimensionPx: config.agents?.defaults?.imageMaxDimensionPx };
  return withTempDownloadPath({ prefix: "turnstore" }, async (path) => {
    await writeFile(path, typeof data === "string" ? data : "", { encoding: "base64", mode: 0o600 });
    return (await imageResultFromFile({ label: "session:history", path, imageSanitization })).content;
  });
}

/** Lets the user speak first, and joins replies in a row unless OpenClaw's history shows that they may stay. */
export function inTurns(messages: HostMessage[], history: HostMessage[]): HostMessage[] {
  const mayRepeat = history.some((message, at) => isReply(message) && isReply(history[at - 1]));
  const all: HostMessage[] = [];
  for (const message of messages) {
    const last = all.at(-1);
    if (!mayRepeat && canJoin(last) && canJoin(message) && last.model === message.model) {
      all[all.length - 1] = { ...message, content: [...last.content, ...message.content] };
    } else {
      all.push(message);
    }
  }
  return sanitizeGoogleGeminiReplayHistory({ messages: all });
}

function canJoin(message: HostMessage | undefined): message is HostReply {
  if (!isReply(message) || !Array.isArray(message.content)) return false;
  return message.stopReason !== "error" && message.stopReason !== "aborted";
}
