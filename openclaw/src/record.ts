/**
 * Makes a session of the store say what OpenClaw's transcript says. The transcript is the authority, and
 * the two are compared by content, so a run that a crash has cut short is simply done again.
 */

import { hash } from "node:crypto";
import type { Row, Session, TurnstoreError } from "turnstore";
import {
  type Conversation,
  conversationsOf,
  type Line,
  linesOf,
  newestReply,
  type Stamp,
  waitingFrom,
} from "./conversation.ts";
import type { HostEvent, HostMessage, Target, Warn } from "./host.ts";
import { STANDS_FOR, standIn } from "./refused.ts";
import { type Place, readBranch, readGrowth } from "./transcript.ts";

type Chat = Session<HostMessage>;

export interface Reach {
  /** Before a turn, all input that can be read is earlier input. At other times the last may be the turn's own. */
  beforeTurn?: boolean;
  /** The event that starts a heartbeat's turn. */
  heartbeat?: string | undefined;
}

/** Lets the next run read only what is new. */
export interface Progress {
  transcript: string;
  place: Place;
  /** Events that were read, but held back as input that waits for its turn. */
  waiting: HostEvent[];
  /** The session's revision after the run. */
  revision: number;
  /** The newest reply that has been recorded. */
  reply: Stamp | undefined;
}

/** A recorded message. One that has been erased has no digest. */
interface Recorded {
  revision: number;
  digest: string | undefined;
}

/** The labels that say which conversation a session is in, and at which revision that was noted. */
const CONVERSATION = "openclaw.conversation";
const SINCE = "openclaw.since";

const PAGE = 500;
/** The errors that the same content would get again. */
const REFUSALS = ["bad_request", "too_large"];

export async function record(
  chat: Chat,
  target: Target,
  reach: Reach,
  warn: Warn,
  before?: Progress,
): Promise<Progress> {
  const row = await chat.row().catch((error) => {
    if ((error as TurnstoreError).code !== "no_such_session") throw error;
    return undefined;
  });
  const isCurrent = before?.transcript === target.sessionId && before.revision === row?.revision;
  const growth = isCurrent ? await readGrowth(target, before.place) : undefined;
  const read = growth ?? (await readBranch(target));
  const events = growth && before ? [...before.waiting, ...read.events] : read.events;
  const waiting = reach.beforeTurn ? [] : events.splice(waitingFrom(events));

  const writer = new Writer(chat, row, reach.heartbeat, (text) => warn(`${chat.key}: ${text}`));
  if (growth) await writer.append(linesOf(events));
  else await writer.reconcile(conversationsOf(target.sessionId, events));

  const reply = newestReply(events) ?? (growth && before?.reply);
  return { transcript: target.sessionId, place: read.place, waiting, revision: writer.revision, reply };
}

/** Leaves out what OpenClaw adds to a message after it has written it, such as facts of its delivery. */
function digestOf(message: HostMessage): string {
  if (STANDS_FOR in message) return String(message[STANDS_FOR]);
  const { role, timestamp, content, summary, output } = message as unknown as Record<string, unknown>;
  return hash("sha256", JSON.stringify([role, timestamp, content, summary, output]), "base64");
}

/**
 * The key of the request that records a line as this revision. It outlasts an erasure, so it holds nothing of
 * the content. It prefers the message's time to the event's id, which a copy or a rewrite may change.
 */
function requestKey({ id, message }: Line, revision: number): string {
  return `${message.role}:${message.timestamp ?? id}@${revision}`;
}

/** One run's writes. Each expects the revision of the one before, in case the store has another user. */
class Writer {
  revision: number;
  readonly #chat: Chat;
  readonly #labels: Record<string, string>;
  readonly #heartbeat: string | undefined;
  readonly #warn: Warn;

  constructor(chat: Chat, row: Row | undefined, heartbeat: string | undefined, warn: Warn) {
    this.#chat = chat;
    this.revision = row?.revision ?? 0;
    this.#labels = { ...row?.labels };
    this.#heartbeat = heartbeat;
    this.#warn = warn;
  }

  get #guarded(): Chat {
    return this.#chat.expecting(this.revision);
  }

  /** Records the conversation that the session is in and all later ones. */
  async reconcile(conversations: Conversation[]): Promise<void> {
    const since = Number(this.#labels[SINCE] ?? 0);
    // The labels are written before the reset, so a crash between the two shows.
    if (since > 0 && this.revision === since + 1) this.revision = await this.#guarded.reset();

    let recorded = await this.#recordedAfter(since);
    let current = conversations.findIndex(({ id }) => id === this.#labels[CONVERSATION]);
    if (current < 0) {
      // OpenClaw switches to another branch by copying it to a transcript with a new id.
      for (const [at, { events }] of conversations.entries()) {
        if ((await this.#agreeing(recorded, linesOf(events))) > 0) current = at;
      }
    }

    let revisions = new Map<string, number>();
    for (const [at, conversation] of conversations.entries()) {
      if (at < current) continue;
      if (at > current) {
        await this.#enter(conversation, revisions.get(conversation.keptFrom ?? ""));
        recorded = [];
      }
      revisions = await this.#follow(conversation.events, recorded);
    }
  }

  /** Returns the revision of each line. */
  async append(lines: Line[]): Promise<number[]> {
    const revisions: number[] = [];
    let background = false;
    for (const line of lines) {
      background = line.id === this.#heartbeat || (background && line.message.role !== "user");
      await this.#write(line, line.message, background).catch(async (error: TurnstoreError) => {
        if (!REFUSALS.includes(error.code)) throw error;
        const cause = error.message.replace(/^messages\[0\]: /, "");
        await this.#write(line, standIn(line.message, digestOf(line.message), cause), background);
        this.#warn(`revision ${this.revision} is a stand-in for OpenClaw's message ${line.id}: ${cause}`);
      });
      revisions.push(this.revision);
    }
    return revisions;
  }

  /** Each line has a request of its own, so that it has a key of its own. */
  async #write(line: Line, message: object, background: boolean): Promise<void> {
    const chat = this.#guarded.keyed(requestKey(line, this.revision + 1));
    const { revision, warnings } = await chat.append([message], { background });
    for (const warning of warnings ?? []) this.#warn(warning);
    this.revision = revision;
  }

  /** How many messages at the start are the same. */
  async #agreeing(recorded: Recorded[], lines: Line[]): Promise<number> {
    // A message that agrees vouches for the erased ones before it.
    let same = 0;
    for (const [at, { digest }] of recorded.entries()) {
      const line = lines[at];
      if (!line || (digest !== undefined && digest !== digestOf(line.message))) break;
      if (digest !== undefined) same = at + 1;
    }
    while (await this.#wasErased(recorded[same], lines[same])) same++;
    return same;
  }

  /** Asks whether the line's key has been used, by a write that cannot succeed: the session is not empty. */
  async #wasErased(record: Recorded | undefined, line: Line | undefined): Promise<boolean> {
    if (!record || !line || record.digest !== undefined) return false;
    const probe = this.#chat.expecting(0).keyed(requestKey(line, record.revision));
    return probe.describe().then(
      () => false,
      (error: TurnstoreError) => {
        if (error.code !== "key_conflict" && error.code !== "revision_conflict") throw error;
        return error.code === "key_conflict";
      },
    );
  }

  async #recordedAfter(since: number): Promise<Recorded[]> {
    const pages: Recorded[][] = [];
    for (let before: number | undefined; this.revision > 0; ) {
      const page = await this.#chat.transcript({ silent: true, limit: PAGE, before });
      const own = page.filter(({ revision }) => revision > since);
      pages.push(
        own.map(({ revision, erased, message }) => ({
          revision,
          digest: erased ? undefined : digestOf(message),
        })),
      );
      if (own.length < PAGE) break;
      before = own[0]?.revision;
    }
    return pages.reverse().flat();
  }

  async #enter({ id }: Conversation, keep_from: number | undefined): Promise<void> {
    const since = this.revision;
    const labels = { ...this.#labels, [CONVERSATION]: id, [SINCE]: String(since) };
    this.revision = (await this.#guarded.describe({ labels })).revision;
    if (since > 0) this.revision = await this.#guarded.reset({ keep_from });
  }

  /** Rewinds to where the two part, and appends the rest. Returns revisions by the ids of their events. */
  async #follow(events: HostEvent[], recorded: Recorded[]): Promise<Map<string, number>> {
    const lines = linesOf(events);
    const same = await this.#agreeing(recorded, lines);
    const abandoned = recorded[same];
    if (abandoned) this.revision = await this.#guarded.rewind(abandoned.revision - 1);
    let all = recorded.slice(0, same).map(({ revision }) => revision);

    // OpenClaw has made compactions of its own before the plugin was installed, or while the store was down.
    const at = events.findLastIndex(({ type }) => type === "compaction");
    const compaction = events[at];
    const order = new Map(events.map(({ id }, index) => [id, index]));
    const linesBefore = (index: number) => lines.filter(({ id }) => (order.get(id) ?? 0) < index).length;
    const covered = linesBefore(at);
    if (compaction?.summary && covered >= same) {
      all = all.concat(await this.append(lines.slice(same, covered)));
      const kept = linesBefore(order.get(compaction.firstKeptEntryId ?? "") ?? at);
      await this.#cut(compaction.id, compaction.summary, all, kept);
    }
    all = all.concat(await this.append(lines.slice(all.length)));

    // An event with no line of its own stands for the next line.
    const byEvent = new Map<string, number>();
    let next = 0;
    for (const { id } of events) {
      const revision = all[next];
      if (revision !== undefined) byEvent.set(id, revision);
      if (lines[next]?.id === id) next++;
    }
    return byEvent;
  }

  /** Takes over a summary of OpenClaw's. Without it the context is only longer, so a refusal is no failure. */
  async #cut(id: string, summary: string, revisions: number[], kept: number): Promise<void> {
    const last = revisions.at(-1);
    if (last === undefined) return;
    try {
      // The key, since this is asked again for as long as no message follows the compaction.
      await this.#chat.keyed(`${id}@${last}`).cut(summary, revisions[kept] ?? last + 1);
    } catch (error) {
      const { code, message } = error as TurnstoreError;
      if (!["splits_tool_call", "no_progress", ...REFUSALS].includes(code)) throw error;
      this.#warn(`OpenClaw's own summary ${id} is left out: ${message}`);
    }
    this.revision = (await this.#chat.row()).revision;
  }
}
