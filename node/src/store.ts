/// <reference lib="esnext.disposable" preserve="true" />

import { emitWarning, TurnstoreError } from "./errors.ts";
import type { Link } from "./link.ts";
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
  Refusal,
  Reply,
  Request,
  Row,
  UsageTotal,
} from "./types.ts";

/** The options of `Store.open`. */
export interface StoreOptions extends FolderOptions, RemoteOptions {
  /** How many times a request that got no reply is sent again. The default is 6. */
  retries?: number;
  /** Receives each warning from the store or a housekeeper. The default is `process.emitWarning`. */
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

/** A store of sessions, in a folder, in PostgreSQL or behind `turnstore serve`. Get one from `Store.open`. */
export class Store {
  readonly #link: Link;
  readonly #lease: Lease;
  readonly #retries: number;
  #closing?: Promise<void>;

  private constructor(lease: Lease, retries: number, warn: (text: string) => void) {
    this.#lease = lease;
    this.#retries = retries;
    this.#link = { store: this, warn };
  }

  /**
   * Opens the store at `location`: a folder, a `postgres://` URL or a server's `http://` URL.
   *
   * For a folder or a database, it runs `turnstore exec` as a child process, and creates the store if it does
   * not exist. Handles on the same location share one child. A server is not contacted until the first
   * request.
   */
  static async open(location: Path, options: StoreOptions = {}): Promise<Store> {
    const refuse = (message: string) => new TurnstoreError("bad_settings", message);
    const { retries = 6, onWarning = emitWarning } = options;
    const stray = Object.keys(options).find((name) => !OPTIONS.includes(name));
    if (stray !== undefined) throw refuse(`the option ${stray} is none of ${OPTIONS.join(", ")}`);
    if (!Number.isInteger(retries) || retries < 0)
      throw refuse(`retries: ${retries} is not a whole number, 0 or more`);
    const [given, scheme] = [flags(options), /^\s*([a-z][\w+.-]*):\/\//i.exec(String(location))?.[1]];
    const inDatabase = /^\s*postgres[\w+]*:\//i.test(String(location));
    if (inDatabase || scheme === undefined || scheme === "file") {
      const place = inDatabase ? String(location) : resolved(scheme ? new URL(location) : location);
      return new Store(await lease(place, given, onWarning), retries, onWarning);
    }
    const remote = new Remote(String(location), options);
    if (given.length > 0)
      throw refuse("for a server, give the config, workspaces and cache sizes to `turnstore serve`");
    const connection = new Connection(remote);
    return new Store({ connection, release: () => connection.close() }, retries, onWarning);
  }

  /** Waits for the requests that are under way, and closes this handle. Closing it again does nothing. */
  close(): Promise<void> {
    this.#closing ??= this.#lease.release();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /**
   * Returns a handle on the session with this key. The first write creates the session.
   *
   * `dialect` is the shape of your message JSON, such as "anthropic", and `M` is its type. The handle appends
   * messages in that dialect and converts contexts to it. With no dialect, messages are appended as "pi", and
   * contexts are not converted.
   */
  session<M extends object = Message>(key: string, { dialect }: { dialect?: Dialect } = {}): Session<M> {
    return new Session(this.#link, key, dialect);
  }

  /** Returns the row of every session that matches the filter, by default in key order. */
  async sessions(filter: Filter = {}): Promise<Row[]> {
    return (await this.request({ ...filter, op: "sessions" })).sessions;
  }

  /**
   * Lists sessions as `sessions` does, but at most `limit` at a time. To get the next page, pass the result's
   * `next` as `after`. On the last page it is null.
   */
  async page(
    limit: number,
    fields: Fields<"sessions", "limit"> = {},
  ): Promise<{ sessions: Row[]; next: string | null }> {
    const { sessions, next = null } = await this.request({ ...fields, op: "sessions", limit });
    return { sessions, next };
  }

  /** Returns the tokens that all of an owner's sessions have used, by purpose and model. */
  async usage(owner: string): Promise<UsageTotal[]> {
    return (await this.request({ op: "usage", owner })).totals;
  }

  /**
   * Yields the events of the whole store, or of one session, oldest first. `from` is the first sequence
   * number, or the first revision if you name a session.
   */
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

  /**
   * Keeps `NO_REPLY` out of a streamed reply, one chunk of text at a time. `filterText`, `filterStream` and
   * `ReplyFilter` make these calls for you.
   */
  filter(chunk: string, fields: Fields<"filter", "chunk"> = {}): Promise<Filtered> {
    return this.request({ ...fields, op: "filter", chunk });
  }

  /** Returns the definition of the tool `recall` or `remember`, in a provider's dialect. */
  async tool<T = Definition>(name: "recall" | "remember", dialect: Dialect): Promise<T> {
    return (await this.request({ op: "tool", name, dialect })).tool as T;
  }

  /**
   * Says whether the text of a provider's error means that the context was too long. The result also has the
   * provider's token count, if the error gives one.
   */
  read_error(error: string): Promise<Refusal> {
    return this.request({ op: "read_error", error });
  }

  /**
   * Permanently erases the content of every event that contains `text`, in all sessions. `reason` is kept in
   * the log, and is required unless this is a `dry_run`, which only lists what would be erased.
   */
  erase(fields: Fields<"erase", "revisions" | "copies"> & { text: string }): Promise<Erased> {
    return this.request({ ...fields, op: "erase" });
  }

  /**
   * Permanently removes the sessions that match all of the given conditions: the keys in `sessions`, the
   * `owner`, and `older_than`, which is in seconds or a text such as "90d". A `dry_run` only lists them.
   */
  async prune(sessions?: readonly string[], fields: Fields<"prune", "sessions"> = {}): Promise<Pruned[]> {
    return (await this.request({ ...fields, op: "prune", sessions: sessions as string[] | undefined }))
      .pruned;
  }

  /** Sends any request, and returns its reply without `ok`. If it fails, this throws a `TurnstoreError`. */
  request<O extends Op>(request: { op: O } & Request<O>): Promise<Reply<O>>;
  request(request: { op: string; [field: string]: unknown }): Promise<Record<string, unknown>>;
  async request(request: Record<string, unknown>): Promise<Record<string, unknown>> {
    if (this.#closing) throw new TurnstoreError("must_reopen", "the store is closed");
    return await this.#lease.connection.request(request, this.#retries);
  }
}
