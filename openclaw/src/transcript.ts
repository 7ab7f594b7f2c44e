/** Reads OpenClaw's transcripts. Before a turn, OpenClaw ends each read at that turn's input. */

import { SessionManager } from "openclaw/plugin-sdk/agent-sessions";
import { getSessionEntry } from "openclaw/plugin-sdk/session-store-runtime";
import { readSessionTranscriptRawDelta } from "openclaw/plugin-sdk/session-transcript-runtime";
import type { HostEvent, Target } from "./host.ts";

/** How far a transcript has been read. */
export interface Place {
  cursor: string;
  /** The id of the last event on the active branch. */
  tip: string | null;
}

interface Reading {
  events: HostEvent[];
  place: Place;
}

/** The types of event that only lengthen a branch. */
const PLAIN = new Set([
  "message",
  "custom_message",
  "custom",
  "label",
  "model_change",
  "session_info",
  "thinking_level_change",
]);

export function exists(target: Target): Promise<boolean> {
  return readSessionTranscriptRawDelta({ ...target, maxBytes: 1 }).then(
    ({ kind }) => kind !== "missing",
    () => false,
  );
}

/** Whether this is the transcript that its key has now. In doubt it is not, and the next turn records it. */
export function isCurrent({ sessionId, ...session }: Target): boolean {
  try {
    return getSessionEntry({ ...session, readConsistency: "latest" })?.sessionId === sessionId;
  } catch {
    return false;
  }
}

/** The whole active branch, as OpenClaw itself resolves it. */
export async function readBranch(target: Target): Promise<Reading> {
  const read = await readFrom(target, undefined);
  if (!read)
    throw new Error(`OpenClaw's transcript ${target.sessionId} is missing, or was replaced just now`);
  const events = SessionManager.fromEntries(read.events).getBranch();
  return { events, place: { cursor: read.cursor, tip: events.at(-1)?.id ?? null } };
}

/** The events after `place`, or undefined if the branch has done anything there but grow. */
export async function readGrowth(target: Target, place: Place): Promise<Reading | undefined> {
  // OpenClaw throws if the cursor is past the turn's input. Any other cause recurs in `readBranch`.
  const read = await readFrom(target, place.cursor).catch(() => undefined);
  if (!read) return undefined;
  let tip = place.tip;
  for (const event of read.events) {
    if (!PLAIN.has(event.type) || event.appendMode || event.parentId !== tip) return undefined;
    tip = event.id;
  }
  return { events: read.events, place: { cursor: read.cursor, tip } };
}

async function readFrom(target: Target, start: string | undefined) {
  const events: HostEvent[] = [];
  let cursor = start;
  let maxBytes: number | undefined;
  for (;;) {
    const page = await readSessionTranscriptRawDelta({ ...target, cursor, maxBytes });
    if (page.kind !== "page") return undefined;
    events.push(...page.events.map(({ event }) => event));
    if (!page.hasMore) return { events, cursor: page.cursor };
    cursor = page.cursor;
    maxBytes = page.requiredBytes;
  }
}
