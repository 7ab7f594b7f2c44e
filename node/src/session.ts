import { LINK, type Link } from "./link.ts";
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

/**
 * A handle on one session. Get it from `Store.session`. `M` is the type of its messages.
 *
 * Each method takes its main arguments by position, and the request's other fields in one object. A method
 * that takes `at` reads the session as it was at that revision or time.
 */
export class Session<M extends object = Message> {
  /** For this package's own use. */
  readonly [LINK]: Link;
  /** The key that names the session in its store. */
  readonly key: string;
  /** The dialect that `append` assumes by default, and that contexts are converted to. */
  readonly dialect?: Dialect;
  readonly #guard: Guard;

  constructor(link: Link, key: string, dialect?: Dialect, guard: Guard = {}) {
    this[LINK] = link;
    this.key = key;
    this.dialect = dialect;
    this.#guard = guard;
  }

  /**
   * Returns a handle whose writes fail if the conversation has changed since `revision`.
   *
   * Such a write throws `revision_conflict`. Revision 0 expects a session with no conversation.
   */
  expecting(revision: number): Session<M> {
    return new Session(this[LINK], this.key, this.dialect, { ...this.#guard, expected_revision: revision });
  }

  /**
   * Returns a handle that makes one write under this idempotency key.
   *
   * Repeating the same write under the same key changes nothing, and returns the first result. A different
   * write under that key throws `key_conflict`.
   */
  keyed(key: string): Session<M> {
    return new Session(this[LINK], this.key, this.dialect, { ...this.#guard, key });
  }

  /**
   * Appends the messages in one commit, and returns once they are durable.
   *
   * With `flush`, they go to that open flush's private view, and not to the conversation.
   */
  append(messages: readonly object[], fields: Fields<"append", "messages"> = {}): Promise<Appended> {
    return this.#write("append", { ...fields, dialect: fields.dialect ?? this.dialect, messages });
  }

  /**
   * Sets the session's title, owner, labels or parent, and returns its row.
   *
   * It creates the session if necessary, and leaves alone the fields that you do not give. `labels` replaces
   * all earlier labels, and an empty `title` removes the title. `parent` is the key of the session of which
   * this one is a sub-agent.
   */
  async describe(fields: Fields<"describe"> = {}): Promise<Row> {
    return (await this.#write("describe", fields)).row;
  }

  /**
   * Creates a session with the key `to` that starts with this session's history.
   *
   * The history is shared, not copied, and runs up to `at` or to the present. Returns the new session's row.
   */
  async fork(to: string, fields: Fields<"fork", "to"> = {}): Promise<Row> {
    return (await this.#write("fork", { ...fields, to })).row;
  }

  /**
   * Lists the versions of the conversation that rewinds have left behind, oldest first.
   *
   * To switch to one of them, pass its `revision` to `rewind`.
   */
  async branches(fields: Fields<"branches"> = {}): Promise<Branch[]> {
    return (await this.#read("branches", fields)).branches;
  }

  /** Returns the tokens that this session has used, by purpose and model. */
  async usage(fields: Fields<"usage", "owner"> = {}): Promise<UsageTotal[]> {
    return (await this.#read("usage", fields)).totals;
  }

  /**
   * Withdraws the last message and returns it, or returns null if there is none.
   *
   * The message stays in the log.
   */
  async pop(): Promise<M | null> {
    return (await this.#write("pop", {})).message as M | null;
  }

  /**
   * Starts a new conversation in this session, and returns the new revision.
   *
   * The context and the transcript become empty, except for any messages from the revision `keep_from` on.
   * The log keeps the old conversation, and recall still finds it.
   */
  async reset(fields: Fields<"reset"> = {}): Promise<number> {
    return (await this.#write("reset", fields)).revision;
  }

  /**
   * Takes the conversation back to the revision `to`, and returns the new revision.
   *
   * The later messages stay in the log, and `branches` lists them as a branch.
   */
  async rewind(to: number): Promise<number> {
    return (await this.#write("rewind", { to })).revision;
  }

  /**
   * Permanently erases the content of the events at these revisions.
   *
   * `copies` also erases the events that quote them word for word. `reason` is kept in the log, and is
   * required unless this is a `dry_run`, which only lists what would be erased.
   */
  erase(revisions: readonly number[], fields: Fields<"erase", "revisions" | "text">): Promise<Erased>;
  /** Permanently erases the content of the events that contain `text`, or of those at `revisions`. */
  erase(fields: Fields<"erase">): Promise<Erased>;
  erase(what: readonly number[] | Fields<"erase">, fields: Fields<"erase"> = {}): Promise<Erased> {
    return this.#write("erase", Array.isArray(what) ? { ...fields, revisions: what } : { ...what });
  }

  /** Returns the session's row: its revision, token counts, title, owner and so on. */
  async row(fields: Fields<"row"> = {}): Promise<Row> {
    return (await this.#read("row", fields)).row;
  }

  /**
   * Returns the conversation to show to the user, oldest first. It includes system messages and tool results,
   * so choose by role what to show.
   *
   * `limit` takes only that many of the newest entries, and `before` only those before a revision. `silent`
   * includes silent messages. `messages_only` returns the messages themselves in place of entries.
   */
  async transcript<Only extends boolean = false>(
    fields: Listing<"transcript", Only> = {},
  ): Promise<Listed<M, Only>> {
    const { entries, messages } = await this.#read("transcript", fields);
    return (messages ?? entries) as Listed<M, Only>;
  }

  /**
   * Returns what the model should be sent, with compactions applied, oldest first.
   *
   * - `messages_only`: return the messages themselves, ready to send, in place of entries. This is much
   *   quicker.
   * - `as`: the dialect to convert the messages to. The default is the handle's dialect, unless `raw` is set.
   * - `raw`: skip the repairs that make the context acceptable to a provider.
   * - `limit`, `before`: page as in `transcript`. A page has more than `limit` entries if it would otherwise
   *   start inside a round.
   * - `flush`: return this flush's private view in place of the context.
   */
  async context<Only extends boolean = false>(
    fields: Listing<"context", Only> & { as?: Dialect } = {},
  ): Promise<Listed<M, Only>> {
    // A raw context is the messages as they were stored.
    const as = fields.as ?? (fields.raw ? undefined : this.dialect);
    const { entries, messages } = await this.#read("context", { ...fields, as });
    return (messages ?? entries) as Listed<M, Only>;
  }

  /**
   * Searches the session's messages and notes, including those that left the context.
   *
   * With a `query`, it returns the best hits first, at most `limit` of them (10 by default). With no query,
   * it returns the original messages at the revisions `from` to `to`. With both, it searches only those
   * revisions. The default `scope` is "session".
   *
   * `skip` leaves out that many of the best hits, and `offset` starts that many characters into the first
   * message. The result's `next` has the values that continue a long answer.
   */
  recall(query?: string | null, fields: Fields<"recall", "query"> = {}): Promise<Recalled> {
    return this.#read("recall", { ...fields, query });
  }

  /**
   * Runs a model's call of the tool `recall`, and returns the result message to append.
   *
   * `call` is the tool call as the provider sent it, and the result is in the same dialect. The default
   * `scope` is "owner".
   */
  async answer_recall(call: object, bounds: RecallBounds = {}): Promise<M> {
    return (await this.#read("answer_recall", { ...bounds, call })).message as M;
  }

  /**
   * Returns the newest saved notes that fit in `max_tokens`, as text for a system prompt.
   *
   * These are the notes of all the owner's sessions, or of this session if it has no owner. The text is empty
   * if there are none. New notes appear only after this session's next compaction or reset, so that the
   * provider's prompt cache stays valid.
   */
  async memory(max_tokens: number): Promise<string> {
    return (await this.#read("memory", { max_tokens })).text;
  }

  /** Returns a record of each of the session's flushes, oldest first. */
  async flushes(fields: Fields<"flushes"> = {}): Promise<Flush[]> {
    return (await this.#read("flushes", fields)).flushes;
  }

  /** Returns the notes that a flush saved, and its error if it failed. */
  notes(flush: number, fields: Fields<"notes", "flush"> = {}): Promise<FlushNotes> {
    return this.#read("notes", { ...fields, flush });
  }

  /** Returns the session's compactions, oldest first, except those made inside a flush. */
  async compactions(fields: Fields<"compactions"> = {}): Promise<Compaction[]> {
    return (await this.#read("compactions", fields)).compactions;
  }

  /**
   * Takes one step of flushing and compacting. A `Housekeeper` takes all the steps for you.
   *
   * `window` is the model's context window in tokens, and `when` is the occasion. Until the returned step is
   * `done`, do what it asks and call this again with its `ticket`. Also pass the model's `answer`, or the
   * text of its error as `failed`, or `cancel` to give up.
   */
  async housekeep(window: number, when: Occasion, fields: HousekeepFields = {}): Promise<Step<M>> {
    const request = { ...fields, as: fields.as ?? this.dialect, window, when };
    return (await this.#write("housekeep", request)) as Step<M>;
  }

  /** Says whether a flush or a compaction is due, for a context window of `window` tokens. */
  check(window: number, fields: Fields<"check", "window"> = {}): Promise<Verdict> {
    return this.#read("check", { ...fields, window });
  }

  /**
   * Begins this cycle's flush, for a runtime that runs it without a `Housekeeper`.
   *
   * It throws `not_due`, `already_flushed` or `flush_open` if no flush should begin now.
   */
  begin_flush(
    window: number,
    phase: FlushPhase,
    fields: Fields<"begin_flush", "window" | "phase"> = {},
  ): Promise<Begun> {
    return this.#write("begin_flush", { ...fields, window, phase });
  }

  /**
   * Saves `text` as a note of an open flush, and returns the path of its memory file.
   *
   * The path is relative to the workspace, and a note that the file already has is not added again. `key` is
   * an idempotency key, which must differ for each note of the flush.
   */
  async remember(flush: number, key: string, text: string): Promise<string> {
    return (await this.#write("remember", { flush, key, text })).path;
  }

  /**
   * Ends an open flush, and returns the session's row.
   *
   * `error` says why the flush failed. It is private, and `notes` returns it.
   */
  async end_flush(
    flush: number,
    outcome: FlushOutcome,
    fields: Fields<"end_flush", "flush" | "outcome"> = {},
  ): Promise<Row> {
    return (await this.#write("end_flush", { ...fields, flush, outcome })).row;
  }

  /**
   * Compacts the context, with summaries extracted from the text, without a model.
   *
   * With `automatic`, it compacts only if that is due and would free enough. If it does not compact, it
   * throws `no_progress`.
   *
   * Pass `overflow` when the provider has refused the context as too long, and `tokens` if its error has a
   * count. That frees enough to go on, whatever the store's own count says.
   */
  compact(window: number, fields: Fields<"plan_compaction", "window"> = {}): Promise<Compaction> {
    return this.#write("compact", { ...fields, window });
  }

  /**
   * Plans a compaction whose summaries your own model will write. It changes nothing.
   *
   * The options are those of `compact`. Summarise each of the plan's `segments`, and then call
   * `commit_compaction`.
   */
  plan_compaction(window: number, fields: Fields<"plan_compaction", "window"> = {}): Promise<CompactionPlan> {
    return this.#read("plan_compaction", { ...fields, window });
  }

  /**
   * Carries out a plan from `plan_compaction`, given one summary for each of its segments.
   *
   * `summarised_by` names what wrote the summaries. `usage` is the provider's usage object for them, or a
   * list with one for each call. It is totalled under `model`, which defaults to `summarised_by`. If the plan
   * is out of date, this throws `stale_plan`.
   */
  commit_compaction(
    plan: CompactionPlan,
    summaries: readonly string[],
    fields: CompactFields<"summarised_by" | "usage" | "model"> = {},
  ): Promise<Compaction> {
    return this.#write("compact", { ...fields, plan: plan.plan, summaries });
  }

  /**
   * Compacts by replacing everything before the revision `keep_from` with your `summary`. System messages
   * stay.
   *
   * `usage` and `model` record what the summary cost. With `flush`, this compacts that flush's private view
   * in place of the context.
   */
  cut(
    summary: string,
    keep_from: number,
    fields: CompactFields<"automatic" | "flush" | "usage" | "model"> = {},
  ): Promise<Compaction> {
    return this.#write("compact", { ...fields, summary, keep_from });
  }

  #read<O extends Op>(op: O, fields: object): Promise<Reply<O>> {
    return this[LINK].store.request({ ...fields, op: op as string, session: this.key }) as Promise<Reply<O>>;
  }

  #write<O extends Op>(op: O, fields: object): Promise<Reply<O>> {
    return this.#read(op, { ...this.#guard, ...fields });
  }
}
