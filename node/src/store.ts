/// <reference lib="esnext.disposable" preserve="true" />

import { emitWarning, TurnstoreError } from "./errors.ts";
import { Session } from "./session.ts";
import { type FolderOptions, flags, type Path, resolved } from "./transport/command.ts";
import { Connection } from "./transport/connection.ts";
import { type Lease, lease } from "./transport/leases.ts";
import { Remote, type RemoteOptions } from "./transport/remote.ts";
import type {
  Definition,
  Dialect,
  Erased,
  Event,
  Fields,
  Filtered,
  Message,
  Op,
  Pruned,
  Reply,
  Request,
  Row,
  UsageTotal,
} from "./types.ts";

export interface StoreOptions extends FolderOptions, RemoteOptions {
  /** How often a request that got no reply is sent again. The default is 6. */
  retries?: number;
  /** Gets the command's warnings, and a housekeeper's. The default is `process.emitWarning`. */
  onWarning?: (text: string) => void;
}

const OPTIONS = [
  "config",
  "workspace",
  "workspaces",
  "cacheBytes",
  "recallBytes",
  "token",
  "timeoutMs",
  "retries",
  "onWarning",
];
const EVENTS_A_PAGE = 1000;

type Filter = Fields<"sessions", "limit" | "after">;

/** A store in a folder or in PostgreSQL, or the one that an `http://` URL serves. */
export class Store {
  /** Where warnings go. */
  readonly warn: (text: string) => void;
  readonly #lease: Lease;
  readonly #retries: number;
  #closing?: Promise<void>;

  private constructor(lease: Lease, retries: number, warn: (text: string) => void) {
    this.#lease = lease;
    this.#retries = retries;
    this.warn = warn;
  }

  /**
   * Opens the store in a folder or at a `postgres://` URL through a child `turnstore exec`, and creates it
   * if need be. Handles on one location share one child. A server is first contacted by the first request.
   */
  static async open(location: Path, options: StoreOptions = {}): Promise<Store> {
    const refuse = (message: string) => new TurnstoreError("bad_settings", message);
    const { retries = 6, onWarning = emitWarning } = options;
    const stray = Object.keys(options).find((name) => !OPTIONS.includes(name));
    if (stray !== undefined) throw refuse(`the option ${stray} is none of ${OPTIONS.join(", ")}`);
    if (!Number.isInteger(retries) || retries < 0) throw refuse(`retries: ${retries} is not 0 or more`);
    const [given, scheme] = [flags(options), /^([a-z][\w+.-]*):\/\//i.exec(String(location))?.[1]];
    const inDatabase = /^\s*postgres(ql)?:\//i.test(String(location));
    if (inDatabase || scheme === undefined || scheme === "file") {
      const place = inDatabase ? String(location) : resolved(scheme ? new URL(location) : location);
      return new Store(await lease(place, given, onWarning), retries, onWarning);
    }
    if (given.length > 0)
      throw refuse("with a URL, give the config, workspaces and cache sizes to `turnstore serve`");
    const connection = new Connection(new Remote(String(location), options));
    return new Store({ connection, release: () => connection.close() }, retries, onWarning);
  }

  /** Waits for the requests that are under way, and gives up this handle. Closing it again does nothing. */
  close(): Promise<void> {
    this.#closing ??= this.#lease.release();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** The session with this key. Its first write creates it. `M` is the type of the dialect's messages. */
  session<M extends object = Message>(key: string, { dialect }: { dialect?: Dialect } = {}): Session<M> {
    return new Session(this, key, dialect);
  }

  /** The rows of all sessions that match, by default in the order of their keys. */
  async sessions(filter: Filter = {}): Promise<Row[]> {
    return (await this.request({ ...filter, op: "sessions" })).sessions;
  }

  /** At most `limit` of those rows. Pass a page's `next` as `after` to get the next page. */
  async page(
    limit: number,
    fields: Fields<"sessions", "limit"> = {},
  ): Promise<{ sessions: Row[]; next: string | null }> {
    const { sessions, next = null } = await this.request({ ...fields, op: "sessions", limit });
    return { sessions, next };
  }

  /** What an owner's sessions have spent together, by purpose and model. */
  async usage(owner: string): Promise<UsageTotal[]> {
    return (await this.request({ op: "usage", owner })).totals;
  }

  /** The log from a sequence number, or one session's events from a revision. */
  async *events(session?: string, fields: Fields<"events", "limit"> = {}): AsyncGenerator<Event, void> {
    for (let from: number | null = fields.from ?? 1; from !== null; ) {
      const page: Reply<"events"> = await this.request({
        ...fields,
        op: "events",
        session,
        from,
        limit: EVENTS_A_PAGE,
      });
      yield* page.events;
      from = page.next;
    }
  }

  /** One step of keeping `NO_REPLY` out of a streamed reply. `filterText` and `filterStream` take them all. */
  filter(chunk: string, fields: Fields<"filter", "chunk"> = {}): Promise<Filtered> {
    return this.request({ ...fields, op: "filter", chunk });
  }

  /** The definition of one of the store's tools, as that dialect's provider takes it. */
  async tool<T = Definition>(name: "recall" | "remember", dialect: Dialect): Promise<T> {
    return (await this.request({ op: "tool", name, dialect })).tool as T;
  }

  /** Whether the text of a provider's error is a refusal for length, and the provider's count if it gives one. */
  read_error(error: string): Promise<Reply<"read_error">> {
    return this.request({ op: "read_error", error });
  }

  /** Removes for good all that holds `text`, in every session. */
  erase(fields: Fields<"erase", "revisions" | "copies"> & { text: string }): Promise<Erased> {
    return this.request({ ...fields, op: "erase" });
  }

  /** Removes for good the sessions that match the keys, the owner and an age such as "90d". */
  async prune(sessions?: readonly string[], fields: Fields<"prune", "sessions"> = {}): Promise<Pruned[]> {
    return (await this.request({ ...fields, op: "prune", sessions: sessions as string[] | undefined }))
      .pruned;
  }

  /** Makes any request, and returns its reply without `ok`. A refusal is thrown as a `TurnstoreError`. */
  request<O extends Op>(request: { op: O } & Request<O>): Promise<Reply<O>>;
  request(request: { op: string; [field: string]: unknown }): Promise<Record<string, unknown>>;
  async request(request: Record<string, unknown>): Promise<Record<string, unknown>> {
    if (this.#closing) throw new TurnstoreError("must_reopen", "the store is closed");
    return await this.#lease.connection.request(request, this.#retries);
  }
}
