/** OpenClaw's types for a context engine, which its SDK exports only as parts of other types. */

import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";

type EngineFactory = Parameters<OpenClawPluginApi["registerContextEngine"]>[1];

export type ContextEngine = Awaited<ReturnType<EngineFactory>>;
export type HostConfig = OpenClawPluginApi["config"];

/** Writes a warning to the gateway's log. */
export type Warn = (text: string) => void;

type Method = "bootstrap" | "assemble" | "commitTurn" | "compact";
export type Params<M extends Method> = Parameters<NonNullable<ContextEngine[M]>>[0];
export type Result<M extends Method> = Awaited<ReturnType<NonNullable<ContextEngine[M]>>>;

export type HostMessage = Params<"assemble">["messages"][number];
export type HostReply = Extract<HostMessage, { role: "assistant" }>;

/** Names one of OpenClaw's transcripts. A session's key can have several, one after another. */
export interface Target {
  agentId: string;
  sessionId: string;
  sessionKey: string;
  storePath?: string;
}

/** One event of a transcript. Which of the optional fields it has depends on its `type`. */
export interface HostEvent {
  type: string;
  id: string;
  parentId?: string | null;
  timestamp: string;
  appendMode?: string;
  message?: HostMessage;
  summary?: string;
  firstKeptEntryId?: string;
}
