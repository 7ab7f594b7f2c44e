/** Calls the plugin as OpenClaw does, on OpenClaw's real transcripts and the real `turnstore` command. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { SessionManager } from "openclaw/plugin-sdk/agent-sessions";
import type { AnyAgentTool, OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { resolveStorePath, upsertSessionEntry } from "openclaw/plugin-sdk/session-store-runtime";
import { Store } from "turnstore";
import type { ContextEngine, HostConfig, HostMessage, Params, Target } from "../src/host.ts";
import plugin from "../src/index.ts";
import { cleaned } from "./cleaning.ts";

const STATE = mkdtempSync(join(tmpdir(), "turnstore-openclaw-"));
process.env.OPENCLAW_STATE_DIR = STATE;
process.on("exit", () => rmSync(STATE, { recursive: true, force: true }));

export const WINDOW = 65_536;

export type Complete = NonNullable<NonNullable<Params<"compact">["runtimeContext"]>["llm"]>["complete"];

let clock = Date.parse("2026-04-11T12:00:00Z");

export function user(content: string, more: object = {}): HostMessage {
  return { role: "user", content, timestamp: ++clock, ...more };
}

export function reply(text: string, more: object = {}): HostMessage {
  const content = [{ type: "text", text }];
  const origin = { api: "openai-completions", provider: "mock", model: "m", responseId: randomUUID() };
  return {
    role: "assistant",
    content,
    stopReason: "stop",
    timestamp: ++clock,
    ...origin,
    ...more,
  } as HostMessage;
}

export function hostAnswer(text: string): HostMessage {
  return reply(text, { provider: "openclaw", model: "gateway-injected" });
}

/** A call of a tool, and its result. */
export function toolRound(result: string): HostMessage[] {
  const id = `call${clock}`;
  const content = [{ type: "toolCall", id, name: "read", arguments: { path: "a.txt" } }];
  const call = reply("", { content, stopReason: "toolUse" });
  const answer = { toolCallId: id, toolName: "read", isError: false, timestamp: ++clock };
  return [call, { role: "toolResult", content: [{ type: "text", text: result }], ...answer }];
}

export function textsOf(messages: HostMessage[]): string[] {
  return messages.map((message) => {
    const { content, summary } = message as { content?: string | { text?: string }[]; summary?: string };
    return Array.isArray(content)
      ? content.map(({ text }) => text ?? "").join("")
      : (content ?? summary ?? "");
  });
}

/** A model for `llm.complete` that always gives this text. */
export function model(text: string, more: object = {}): Complete {
  return async () =>
    ({ text, usage: { inputTokens: 100, outputTokens: 7 }, ...more }) as Awaited<ReturnType<Complete>>;
}

export class Host {
  readonly warnings: string[] = [];
  readonly folder = join(STATE, randomUUID());
  readonly config: HostConfig = {
    plugins: { slots: { contextEngine: "turnstore" } },
    agents: { defaults: { model: { primary: "mock/m" } } },
  };
  engine!: () => Required<ContextEngine>;
  tool!: (context: object) => AnyAgentTool | null;
  /** Stops the plugin's service, as the gateway does when it ends. The plugin forgets all that it knew. */
  stop!: () => Promise<void>;

  constructor(t: TestContext, settings: object = {}) {
    const api: object = {
      config: this.config,
      pluginConfig: { store: this.folder, ...settings },
      logger: { warn: (text: string) => this.warnings.push(text) },
      registerContextEngine: (_: string, make: (context: object) => Required<ContextEngine>) => {
        this.engine = () => make({ config: this.config });
      },
      registerTool: (make: Host["tool"]) => {
        this.tool = make;
      },
      registerService: ({ stop }: Host) => {
        this.stop = stop;
      },
    };
    plugin.register(api as OpenClawPluginApi);
    t.after(async () => {
      await this.stop();
      assert.deepEqual(this.warnings, []);
    });
  }

  /** Starts a new transcript, under a new key unless one is given. */
  async chat(sessionKey = `agent:main:${randomUUID()}`, agentId = "main"): Promise<Chat> {
    const target = {
      agentId,
      sessionKey,
      sessionId: randomUUID(),
      storePath: resolveStorePath(undefined, { agentId }),
    };
    await upsertSessionEntry({ ...target, entry: { sessionId: target.sessionId, updatedAt: Date.now() } });
    return new Chat(this, target);
  }

  /** Uses the store through the plugin's own child process. */
  async store<T>(use: (store: Store) => Promise<T>): Promise<T> {
    const store = await Store.open(this.folder);
    return use(store).finally(() => store.close());
  }
}

export class Chat {
  readonly host: Host;
  readonly target: Target;
  readonly transcript: SessionManager;
  /** The fields by which OpenClaw names this session in a call. */
  readonly address;
  /** What decides how OpenClaw cleans its history. */
  model: object = { policy: { validateGeminiTurns: true } };

  constructor(host: Host, target: Target) {
    this.host = host;
    this.target = target;
    this.transcript = SessionManager.open(target);
    this.transcript.appendCustomEntry("start", {});
    const { sessionId, sessionKey } = target;
    this.address = { sessionId, sessionKey, sessionTarget: target, sessionFile: sessionKey };
  }

  /** Adds to OpenClaw's transcript, and returns the ids of the events. */
  write(...messages: HostMessage[]): string[] {
    return messages.map((message) => this.transcript.appendMessage(message));
  }

  /** Starts an attempt at a turn, and returns its context. */
  async attempt(engine = this.host.engine()): Promise<HostMessage[]> {
    await engine.bootstrap(this.address);
    const params = { ...this.model, config: this.host.config, sessionManager: this.transcript };
    const messages = await cleaned(this.transcript.buildSessionContext().messages, params);
    return (await engine.assemble({ ...this.address, messages })).messages;
  }

  async context(): Promise<string[]> {
    return textsOf(await this.attempt());
  }

  async commit(engine: Required<ContextEngine>, more: object = {}): Promise<void> {
    const { status } = await engine.commitTurn({
      ...this.address,
      ...more,
    } as unknown as Params<"commitTurn">);
    assert.equal(status, "committed");
  }

  /** Runs a whole turn, and returns the ids of its events. */
  async turn(...messages: HostMessage[]): Promise<string[]> {
    const engine = this.host.engine();
    await this.attempt(engine);
    const ids = this.write(...messages);
    await this.commit(engine);
    await engine.dispose();
    return ids;
  }

  compact(trigger: string, complete: Complete, more: object = {}, engine = this.host.engine()) {
    const runtimeContext = { trigger, llm: { complete } };
    return engine.compact({ ...this.address, tokenBudget: WINDOW, force: true, runtimeContext, ...more });
  }

  stored<T>(
    use: (session: ReturnType<typeof Store.prototype.session<HostMessage>>) => Promise<T>,
  ): Promise<T> {
    return this.host.store((store) => use(store.session(this.target.sessionKey)));
  }

  /** Erases the messages with this text in the store. */
  async erase(text: string): Promise<void> {
    await this.stored(async (session) => {
      const found = (await session.transcript({ silent: true })).filter((entry) => entry.text === text);
      const revisions = found.map(({ revision }) => revision);
      await session.erase(revisions, { reason: "a test" });
    });
  }

  /** The text of every message in the store's log that is not erased, whatever its branch. */
  logged(): Promise<string[]> {
    return this.host.store(async (store) => {
      const { events } = await store.request({
        op: "events",
        session: this.target.sessionKey,
        limit: 10_000,
      });
      return textsOf(
        events
          .filter(({ kind, message }) => kind === "message" && message)
          .map(({ message }) => message as HostMessage),
      );
    });
  }
}
