/** The open store, and what this process knows of its sessions. */

import { isDeepStrictEqual } from "node:util";
import { isIncognitoSessionKey } from "openclaw/plugin-sdk/routing";
import { Store, type StoreOptions } from "turnstore";
import type { Stamp } from "./conversation.ts";
import type { HostMessage, Target, Warn } from "./host.ts";
import { type Progress, type Reach, record } from "./record.ts";
import { isCurrent } from "./transcript.ts";

type Options = StoreOptions & { onWarning: Warn };

interface Shared {
  store?: Promise<Store> | undefined;
  /** By session, the one recorded longest ago first. Losing one costs only time. */
  progress: Map<string, Progress>;
  queues: Map<string, Promise<unknown>>;
}

const SESSIONS_REMEMBERED = 1000;
// OpenClaw loads a plugin's modules several times in one process, and a store has only one writer.
const SHARED = Symbol.for("turnstore.openclaw.1");

/** The store's key for a session. A few of OpenClaw's, such as `global`, are the same for every agent. */
export function keyOf(agentId: string, sessionKey: string): string {
  return sessionKey.startsWith("agent:") ? sessionKey : `agent:${agentId}:${sessionKey}`;
}

/** OpenClaw runs its flushes under throwaway keys, and promises that an incognito session reaches no disk. */
export function isRecorded(sessionKey: string): boolean {
  return !/^agent:[^:]+:internal-session-effects:/.test(sessionKey) && !isIncognitoSessionKey(sessionKey);
}

export class Archive {
  readonly #location: string;
  readonly #options: Options;
  readonly #shared: Shared;

  constructor(location: string, options: Options) {
    const global = globalThis as { [SHARED]?: Map<string, Shared> };
    global[SHARED] ??= new Map();
    this.#shared = global[SHARED].get(location) ?? { progress: new Map(), queues: new Map() };
    global[SHARED].set(location, this.#shared);
    this.#location = location;
    this.#options = options;
  }

  /** Opens the store at its first use, and tries again at the next if that fails. */
  async session(key: string) {
    this.#shared.store ??= Store.open(this.#location, this.#options).catch((error) => {
      this.#shared.store = undefined;
      throw error;
    });
    return (await this.#shared.store).session<HostMessage>(key);
  }

  /** Brings a session up to date with its transcript. */
  record(target: Target, reach: Reach): Promise<Progress> {
    const key = keyOf(target.agentId, target.sessionKey);
    const { progress, queues } = this.#shared;
    const run = async () => {
      const before = progress.get(key);
      // After a failure it is unknown what was written, so the next run compares everything.
      progress.delete(key);
      const session = await this.session(key);
      const after = await record(session, target, reach, this.#options.onWarning, before).catch(
        async (error) => {
          // OpenClaw runs a plugin from a temporary copy, which may be gone when the command must start again.
          if (error.code === "no_command") await this.#release();
          throw error;
        },
      );
      progress.set(key, after);
      const [oldest] = progress.keys();
      if (oldest !== undefined && progress.size > SESSIONS_REMEMBERED) progress.delete(oldest);
      return after;
    };
    const done = Promise.resolve(queues.get(key)).then(run, run);
    queues.set(key, done);
    return done.finally(() => queues.get(key) === done && queues.delete(key));
  }

  /**
   * Whether the session has gone on to another transcript. After a crash, OpenClaw delivers old turns of any
   * session, and to record one would take that session back.
   */
  hasLeft(target: Target): boolean {
    const key = keyOf(target.agentId, target.sessionKey);
    // While a run is under way there is no progress, so none that is out of date.
    return this.#shared.progress.get(key)?.transcript !== target.sessionId && !isCurrent(target);
  }

  /** The key of a session that was lately recorded with this as its last reply. */
  endingIn(stamp: Stamp): string | undefined {
    return [...this.#shared.progress].findLast(([, { reply }]) => isDeepStrictEqual(reply, stamp))?.[0];
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#shared.queues.values());
    this.#shared.progress.clear();
    await this.#release();
  }

  async #release(): Promise<void> {
    const opened = this.#shared.store;
    this.#shared.store = undefined;
    await (await opened?.catch(() => undefined))?.close();
  }
}
