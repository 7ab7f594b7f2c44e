/**
 * The context engine. OpenClaw makes one for each turn, and for each compaction between turns. No method
 * throws, since OpenClaw would then give up the engine until it is restarted.
 */

import { isDeepStrictEqual } from "node:util";
import { resolveAgentEffectiveModelPrimary } from "openclaw/plugin-sdk/agent-runtime";
import { delegateCompactionToRuntime } from "openclaw/plugin-sdk/core";
import { parseAgentSessionKey } from "openclaw/plugin-sdk/routing";
import { type Archive, isRecorded, keyOf } from "./archive.ts";
import { compact } from "./compaction.ts";
import { joined, unchanged } from "./context.ts";
import { isReply, type Stamp, stampOf } from "./conversation.ts";
import type { ContextEngine, HostConfig, HostMessage, Params, Result, Target, Warn } from "./host.ts";
import { DEFINITION, GUIDANCE } from "./recall.ts";
import type { Progress, Reach } from "./record.ts";
import { exists } from "./transcript.ts";

export const ID = "turnstore";

/** How many of a session's last messages are searched for the reply that a flush follows. */
const FLUSH_LOOKS_BACK = 20;

type Addressed = Pick<Params<"bootstrap">, "sessionId" | "sessionKey" | "sessionTarget">;

function targetOf({ sessionId, sessionKey, sessionTarget }: Addressed): Target | undefined {
  const key = sessionTarget?.sessionKey ?? sessionKey;
  if (!sessionTarget || !key || !isRecorded(key)) return undefined;
  const agentId = sessionTarget.agentId ?? parseAgentSessionKey(key)?.agentId;
  return agentId ? { agentId, sessionId, sessionKey: key, storePath: sessionTarget.storePath } : undefined;
}

export class Engine implements ContextEngine {
  readonly info = {
    id: ID,
    name: "turnstore",
    ownsCompaction: true,
    transcriptSemantics: {
      currentTurnFence: "before-current-turn-entry-v1",
      turnAdvancementIdempotency: "atomic-idempotent-v1",
    },
  } as const;

  readonly #archive: Archive;
  readonly #config: HostConfig;
  readonly #warn: Warn;

  /** The transcript of this engine's turn, until the turn is recorded. */
  #turn: Target | undefined;
  /** Whether this engine serves a turn, and not a compaction alone. */
  #hasTurn = false;
  /** Set once a compaction inside the turn has recorded the start of that turn. */
  #midTurn: Progress | undefined;
  /** Builds the context, once for each attempt at the turn. */
  #build: ((history: HostMessage[]) => Promise<Result<"assemble">>) | undefined;
  /** Whether the rest of this turn runs on OpenClaw's own history, which only OpenClaw can compact. */
  #fellBack = false;

  constructor(archive: Archive, config: HostConfig, warn: Warn) {
    this.#archive = archive;
    this.#config = config;
    this.#warn = warn;
  }

  async bootstrap(params: Params<"bootstrap">): Promise<Result<"bootstrap">> {
    const target = targetOf(params);
    this.#turn = target;
    this.#hasTurn = true;
    if (this.#fellBack) return { bootstrapped: false, reason: "the store could not be used" };
    if (!target) {
      const hint = params.runtimeContext?.sandboxSessionKey;
      const isFlush = !params.sessionTarget && typeof hint === "string" && hint !== params.sessionKey;
      this.#build = isFlush ? (history) => this.#borrow(history, hint) : undefined;
      return { bootstrapped: false, reason: "this session is not recorded" };
    }
    const progress = this.#midTurn ?? (await this.#record(target, { beforeTurn: true }));
    const key = keyOf(target.agentId, target.sessionKey);
    this.#fellBack = !progress;
    this.#build = progress && ((history) => this.#context(key, history, progress.reply));
    return { bootstrapped: progress !== undefined };
  }

  async assemble(params: Params<"assemble">): Promise<Result<"assemble">> {
    const { sessionId, sessionKey, messages, availableTools } = params;
    // A transcript that is still empty, as a sub-agent's is, gets no `bootstrap`.
    if (!this.#hasTurn) this.#turn = targetOf({ sessionId, sessionKey, sessionTarget: {} });
    this.#hasTurn = true;
    // In an attempt's later calls, `messages` is what its first call returned.
    const build = this.#build;
    this.#build = undefined;
    const built = await build?.(messages).catch((error) => {
      this.#fellBack = true;
      this.#warn(`${sessionKey}: this turn runs on OpenClaw's own history: ${error}`);
    });
    const systemPromptAddition = availableTools?.has(DEFINITION.name) ? GUIDANCE : undefined;
    return { ...(built ?? unchanged(messages)), systemPromptAddition };
  }

  /** What cannot be recorded now is still in the transcript, where the session's next turn finds it. */
  async commitTurn(params: Params<"commitTurn">): Promise<Result<"commitTurn">> {
    const target = targetOf(params);
    if (!target || this.#archive.hasLeft(target)) return { status: "committed" };
    if (target.sessionId === this.#turn?.sessionId) this.#turn = undefined;
    await this.#record(target, { heartbeat: params.isHeartbeat ? params.admission.entryId : undefined });
    return { status: "committed" };
  }

  async compact(params: Params<"compact">): Promise<Result<"compact">> {
    const target = targetOf(params);
    const window = params.tokenBudget ?? params.runtimeContext?.tokenBudget;
    // A CLI backend never asks for a context, so only a compaction of OpenClaw's transcript would reach it.
    if (params.runtimeSettings?.executionHost.id?.startsWith("cli:")) this.#fellBack = true;
    try {
      const progress = target && window && !this.#fellBack ? await this.#record(target, {}) : undefined;
      if (target && window && progress) {
        if (this.#hasTurn) this.#midTurn = progress;
        const session = await this.#archive.session(keyOf(target.agentId, target.sessionKey));
        const modelName = resolveAgentEffectiveModelPrimary(this.#config, target.agentId);
        const host = { config: this.#config, modelName, warn: this.#warn };
        const result = await compact(session, window, params, host);
        // A compaction changes no message, so the next turn need not compare everything again.
        progress.revision = (await session.row()).revision;
        return result;
      }
    } catch (error) {
      if (params.abortSignal?.aborted) return { ok: false, compacted: false, reason: String(error) };
      this.#warn(`${params.sessionKey}: the store could not compact, so OpenClaw does: ${error}`);
    }
    this.#fellBack = true;
    return delegateCompactionToRuntime(params).catch((error) => ({
      ok: false,
      compacted: false,
      reason: String(error),
    }));
  }

  /** OpenClaw calls this only for turns that it keeps out of the transcript. */
  async ingest(): Promise<{ ingested: boolean }> {
    return { ingested: false };
  }

  /** A turn that has failed gets no `commitTurn`. */
  async dispose(): Promise<void> {
    const turn = this.#turn;
    // Some runs that OpenClaw makes for itself have no transcript.
    if (turn && (await exists(turn)) && !this.#archive.hasLeft(turn)) await this.#record(turn, {});
  }

  #record(target: Target, reach: Reach): Promise<Progress | undefined> {
    return this.#archive.record(target, reach).catch((error) => {
      this.#warn(
        `${target.sessionKey}: OpenClaw's own history is used until the store can record it: ${error}`,
      );
      return undefined;
    });
  }

  async #context(
    key: string,
    history: HostMessage[],
    newest: Stamp | undefined,
  ): Promise<Result<"assemble">> {
    return joined(await (await this.#archive.session(key)).context(), history, newest, this.#config);
  }

  /**
   * A flush gets the context of the session that it is for. OpenClaw names only that session's policy
   * key, which another session may have too, so the session must also hold the flush's last reply.
   */
  async #borrow(history: HostMessage[], hint: string): Promise<Result<"assemble">> {
    const reply = history.findLast(isReply);
    const stamp = reply && stampOf(reply);
    if (!stamp?.run) return unchanged(history);
    for (const key of [hint, this.#archive.endingIn(stamp)]) {
      if (key === undefined) continue;
      const session = await this.#archive.session(key);
      const last = await session.transcript({ silent: true, limit: FLUSH_LOOKS_BACK }).catch((error) => {
        if (error.code === "no_such_session") return [];
        throw error;
      });
      const newest = last.map(({ message }) => message).findLast(isReply);
      if (newest && isDeepStrictEqual(stampOf(newest), stamp)) return this.#context(key, history, stamp);
    }
    return unchanged(history);
  }
}
