import type { Store } from "./store.ts";
import type {
  Appended,
  Begun,
  Branch,
  Compaction,
  CompactionPlan,
  Dialect,
  Entry,
  Erased,
  Fields,
  Flush,
  FlushNotes,
  FlushOutcome,
  FlushPhase,
  HousekeepFields,
  Message,
  Occasion,
  Op,
  RecallBounds,
  Recalled,
  Reply,
  Row,
  Step,
  UsageTotal,
  Verdict,
} from "./types.ts";

type Guard = { expected_revision?: number; key?: string };
type Listing<O extends Op, Only extends boolean> = Fields<O, "messages_only"> & { messages_only?: Only };
type Listed<M, Only extends boolean> = Only extends true ? M[] : Entry<M>[];
type CompactFields<Name extends keyof Fields<"compact">> = Pick<Fields<"compact">, Name>;

/** One conversation, from `Store.session`. Its methods have the names of the requests. */
export class Session<M extends object = Message> {
  readonly store: Store;
  readonly key: string;
  /** The default for `append`, and the dialect in which contexts come back. */
  readonly dialect?: Dialect;
  readonly #guard: Guard;

  constructor(store: Store, key: string, dialect?: Dialect, guard: Guard = {}) {
    this.store = store;
    this.key = key;
    this.dialect = dialect;
    this.#guard = guard;
  }

  /** A handle whose writes fail with `revision_conflict` if the conversation has moved on. */
  expecting(revision: number): Session<M> {
    return new Session(this.store, this.key, this.dialect, { ...this.#guard, expected_revision: revision });
  }

  /** A handle for one write under an idempotency key: repeating it writes nothing. */
  keyed(key: string): Session<M> {
    return new Session(this.store, this.key, this.dialect, { ...this.#guard, key });
  }

  /** Commits the messages together; with `flush`, privately. */
  append(messages: readonly object[], fields: Fields<"append", "messages"> = {}): Promise<Appended> {
    return this.#write("append", { ...fields, dialect: fields.dialect ?? this.dialect, messages });
  }

  /** Sets what is given, and creates the session if need be. */
  async describe(fields: Fields<"describe"> = {}): Promise<Row> {
    return (await this.#write("describe", fields)).row;
  }

  /** Starts the new session `to` from this one, without copying it, and returns its row. */
  async fork(to: string, fields: Fields<"fork", "to"> = {}): Promise<Row> {
    return (await this.#write("fork", { ...fields, to })).row;
  }

  /** What rewinds have left behind, oldest first. Rewind to a `revision` to return to it. */
  async branches(fields: Fields<"branches"> = {}): Promise<Branch[]> {
    return (await this.#read("branches", fields)).branches;
  }

  /** What it has spent, by purpose and model. */
  async usage(fields: Fields<"usage", "owner"> = {}): Promise<UsageTotal[]> {
    return (await this.#read("usage", fields)).totals;
  }

  /** Withdraws the last message, and returns it. */
  async pop(): Promise<M | null> {
    return (await this.#write("pop", {})).message as M | null;
  }

  /** Starts an empty context and transcript, and returns the new revision. */
  async reset(fields: Fields<"reset"> = {}): Promise<number> {
    return (await this.#write("reset", fields)).revision;
  }

  /** Makes the conversation what it was at a revision, and returns the new revision. */
  async rewind(to: number): Promise<number> {
    return (await this.#write("rewind", { to })).revision;
  }

  /** Removes for good these events, with `copies` also what quotes them, or all that holds `text`. */
  erase(revisions: readonly number[], fields: Fields<"erase", "revisions" | "text">): Promise<Erased>;
  erase(fields: Fields<"erase">): Promise<Erased>;
  erase(what: readonly number[] | Fields<"erase">, fields: Fields<"erase"> = {}): Promise<Erased> {
    return this.#write("erase", Array.isArray(what) ? { ...fields, revisions: what } : { ...what });
  }

  /** The session at a glance. */
  async row(fields: Fields<"row"> = {}): Promise<Row> {
    return (await this.#read("row", fields)).row;
  }

  /** What the user sees, oldest first. `limit` takes the newest entries. */
  async transcript<Only extends boolean = false>(
    fields: Listing<"transcript", Only> = {},
  ): Promise<Listed<M, Only>> {
    const { entries, messages } = await this.#read("transcript", fields);
    return (messages ?? entries) as Listed<M, Only>;
  }

  /** What the model gets. `messages_only` gives each entry's message alone, ready to send. */
  async context<Only extends boolean = false>(
    fields: Listing<"context", Only> & { as?: Dialect } = {},
  ): Promise<Listed<M, Only>> {
    // A raw context is the messages as they were stored.
    const as = fields.as ?? (fields.raw ? undefined : this.dialect);
    const { entries, messages } = await this.#read("context", { ...fields, as });
    return (messages ?? entries) as Listed<M, Only>;
  }

  /** Ranks its history and notes against any text, or reads the originals from the revision `from`. */
  recall(query?: string | null, fields: Fields<"recall", "query"> = {}): Promise<Recalled> {
    return this.#read("recall", { ...fields, query });
  }

  /** The result message for a model's call of the tool `recall`, in the call's own dialect. */
  async answer_recall(call: object, bounds: RecallBounds = {}): Promise<M> {
    return (await this.#read("answer_recall", { ...bounds, call })).message as M;
  }

  /** Its owner's notes for a system prompt. New ones join at a compaction or a reset. */
  async memory(max_tokens: number): Promise<string> {
    return (await this.#read("memory", { max_tokens })).text;
  }

  /** Its flushes, oldest first. */
  async flushes(fields: Fields<"flushes"> = {}): Promise<Flush[]> {
    return (await this.#read("flushes", fields)).flushes;
  }

  /** What a flush saved. */
  notes(flush: number, fields: Fields<"notes", "flush"> = {}): Promise<FlushNotes> {
    return this.#read("notes", { ...fields, flush });
  }

  /** Its public compactions, oldest first. */
  async compactions(fields: Fields<"compactions"> = {}): Promise<Compaction[]> {
    return (await this.#read("compactions", fields)).compactions;
  }

  /** One step of housekeeping. A `Housekeeper` takes them all. */
  async housekeep(window: number, when: Occasion, fields: HousekeepFields = {}): Promise<Step<M>> {
    const request = { ...fields, as: fields.as ?? this.dialect, window, when };
    return (await this.#write("housekeep", request)) as Step<M>;
  }

  /** Whether a flush or a compaction is due, for a window of this many tokens. */
  check(window: number, fields: Fields<"check", "window"> = {}): Promise<Verdict> {
    return this.#read("check", { ...fields, window });
  }

  /** Claims this cycle's flush. */
  begin_flush(
    window: number,
    phase: FlushPhase,
    fields: Fields<"begin_flush", "window" | "phase"> = {},
  ): Promise<Begun> {
    return this.#write("begin_flush", { ...fields, window, phase });
  }

  /** Adds a note to the flush's memory file, unless it is there, and returns that path. */
  async remember(flush: number, key: string, text: string): Promise<string> {
    return (await this.#write("remember", { flush, key, text })).path;
  }

  /** Ends an open flush. `error` is kept privately. */
  async end_flush(
    flush: number,
    outcome: FlushOutcome,
    fields: Fields<"end_flush", "flush" | "outcome"> = {},
  ): Promise<Row> {
    return (await this.#write("end_flush", { ...fields, flush, outcome })).row;
  }

  /** Compacts with summaries that are extracted without a model; if `automatic`, only when it is due. */
  compact(window: number, fields: Fields<"plan_compaction", "window"> = {}): Promise<Compaction> {
    return this.#write("compact", { ...fields, window });
  }

  /** Says what your own model is to summarise for such a compaction. It writes nothing. */
  plan_compaction(window: number, fields: Fields<"plan_compaction", "window"> = {}): Promise<CompactionPlan> {
    return this.#read("plan_compaction", { ...fields, window });
  }

  /** Commits a plan, with one summary for each of its segments. */
  commit_compaction(
    plan: CompactionPlan,
    summaries: readonly string[],
    fields: CompactFields<"summarised_by" | "usage" | "model"> = {},
  ): Promise<Compaction> {
    return this.#write("compact", { ...fields, plan: plan.plan, summaries });
  }

  /** Compacts with your own summary of all that comes before a revision. */
  cut(
    summary: string,
    keep_from: number,
    fields: CompactFields<"automatic" | "flush" | "usage" | "model"> = {},
  ): Promise<Compaction> {
    return this.#write("compact", { ...fields, summary, keep_from });
  }

  #read<O extends Op>(op: O, fields: object): Promise<Reply<O>> {
    return this.store.request({ ...fields, op: op as string, session: this.key }) as Promise<Reply<O>>;
  }

  #write<O extends Op>(op: O, fields: object): Promise<Reply<O>> {
    return this.#read(op, { ...this.#guard, ...fields });
  }
}
