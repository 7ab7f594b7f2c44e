// What both transports share: the order of requests, and sending a request again under its key.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { hasCode, TurnstoreError } from "../errors.ts";
import { encode, type Json, type Transport } from "./wire.ts";

const WRITES = new Set<unknown>([
  ...["append", "reset", "rewind", "pop", "describe", "fork", "erase", "prune"],
  ...["begin_flush", "remember", "end_flush", "compact", "housekeep"],
]);
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;

export class Connection {
  readonly #transport: Transport;
  /** The last request of each queue that has any. */
  readonly #queues = new Map<unknown, Promise<void>>();

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Requests about one session reach the store in the order of the calls, even if one is repeated. */
  request(request: Json, retries: number): Promise<Json> {
    // A step with a ticket is safe to repeat as it is.
    const needsKey = WRITES.has(request.op) && request.key == null && request.ticket == null;
    const keyed = needsKey ? { ...request, key: randomUUID() } : request;
    const [body, queue] = [encode(keyed), this.#transport.isConcurrent ? (request.session ?? {}) : undefined];
    const reply = Promise.resolve(this.#queues.get(queue)).then(() => this.#insist(body, keyed.key, retries));
    const leave = () => {
      if (this.#queues.get(queue) === last) this.#queues.delete(queue);
    };
    const last = reply.then(leave, leave);
    this.#queues.set(queue, last);
    return reply;
  }

  /** Settles when every request so far has. */
  async drained(): Promise<void> {
    await Promise.all(this.#queues.values());
  }

  async close(): Promise<void> {
    await this.drained();
    await this.#transport.close();
  }

  async #insist(body: string, key: unknown, retries: number): Promise<Json> {
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.#transport.send(body);
      } catch (error) {
        const isLost = hasCode(error, "unreachable", "must_reopen");
        // After a lost attempt, even a refusal leaves it open whether the write was made.
        const isUnsure = isLost || attempt > 0 || hasCode(error, "io");
        if (isUnsure && error instanceof TurnstoreError && typeof key === "string") error.key = key;
        if (!isLost || attempt >= retries) throw error;
        await sleep(Math.min(FIRST_PAUSE_MS * 2 ** attempt, LONGEST_PAUSE_MS));
      }
    }
  }
}
