/** The real OpenClaw, under the home folder that `run` has made. */

import { type ChildProcess, execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { callGatewayFromCli } from "openclaw/plugin-sdk/gateway-runtime";
import { WINDOW } from "./model.ts";

const COMMAND = join(import.meta.dirname, "../../node_modules/openclaw/openclaw.mjs");
// The network namespace is new, so the port is free.
const PORT = 18789;
const TOKEN = randomUUID();
const PATIENCE_MS = 240_000;
const LOG = join(homedir(), "gateway.log");

export const STATE = join(homedir(), ".openclaw");
export const WORKSPACE = join(STATE, "workspace");

export async function until(what: string, holds: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`gave up waiting until ${what}`);
    await sleep(250);
  }
}

export async function openclaw(...words: string[]): Promise<string> {
  return (await promisify(execFile)(process.execPath, [COMMAND, ...words], { timeout: PATIENCE_MS })).stdout;
}

/** Writes what a user has before the plugin is installed. */
export function configure(baseUrl: string): void {
  const model = { id: "m", name: "m", contextWindow: WINDOW, maxTokens: 16_000 };
  const models = [{ ...model, compat: { supportsUsageInStreaming: true } }];
  const config = {
    gateway: {
      mode: "local",
      bind: "loopback",
      port: PORT,
      auth: { mode: "token", token: TOKEN },
      controlUi: { enabled: false },
    },
    models: {
      mode: "replace",
      providers: { mock: { api: "openai-completions", apiKey: "unused", baseUrl, models } },
    },
    agents: { defaults: { model: { primary: "mock/m" }, skipBootstrap: true, heartbeat: { every: "0m" } } },
    tools: { profile: "coding" },
    plugins: { allow: ["memory-core"] },
    memory: { search: { enabled: false } },
    logging: { file: join(homedir(), "openclaw.log") },
    update: { checkOnStart: false },
    telemetry: { enabled: false },
    discovery: { mdns: { mode: "off" } },
  };
  mkdirSync(WORKSPACE, { recursive: true });
  writeFileSync(join(STATE, "openclaw.json"), JSON.stringify(config));
}

export class Gateway {
  #process: ChildProcess | undefined;

  get log(): string {
    return readFileSync(LOG, "utf8");
  }

  get #runs(): boolean {
    return this.#process?.exitCode === null && this.#process.signalCode === null;
  }

  /** On a busy machine the gateway can give up while it starts, so this tries several times. */
  async start(): Promise<void> {
    const isReady = () =>
      fetch(`http://127.0.0.1:${PORT}/readyz`).then(
        ({ ok }) => ok,
        () => false,
      );
    for (let attempt = 0; attempt < 5; attempt++) {
      const log = openSync(LOG, "a");
      this.#process = spawn(process.execPath, [COMMAND, "gateway", "run"], { stdio: ["ignore", log, log] });
      closeSync(log);
      await until("the gateway is ready", () => !this.#runs || isReady());
      if (this.#runs) return;
    }
    throw new Error(`the gateway does not start:\n${this.log}`);
  }

  async stop(): Promise<void> {
    if (!this.#process || !this.#runs) return;
    this.#process.kill("SIGTERM");
    await once(this.#process, "exit");
  }

  /** Sends what a user types, and waits for the end of its run. */
  async send(sessionKey: string, message: string): Promise<void> {
    await this.#finish("chat.send", sessionKey, message);
  }

  /** Starts a run as a program does, or a parent its sub-agent. */
  async run(sessionKey: string, message: string): Promise<void> {
    await this.#finish("agent", sessionKey, message);
  }

  /** What the user sees of a session, as JSON text. */
  async history(sessionKey: string): Promise<string> {
    return JSON.stringify((await this.#call("chat.history", { sessionKey })).messages);
  }

  async #finish(method: string, sessionKey: string, message: string): Promise<void> {
    const { runId } = await this.#call(method, { sessionKey, message, idempotencyKey: randomUUID() });
    await this.#call("agent.wait", { runId, timeoutMs: PATIENCE_MS });
  }

  #call(method: string, params: object): Promise<Record<string, unknown>> {
    const to = { url: `ws://127.0.0.1:${PORT}`, token: TOKEN, timeout: String(PATIENCE_MS), json: true };
    return callGatewayFromCli(method, to, params, { progress: false, scopes: ["operator.admin"] });
  }
}
