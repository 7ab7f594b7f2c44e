// Requests to a child process, `turnstore exec`.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { hasCode, TurnstoreError } from "../errors.ts";
import { findCommand, notStarted } from "./command.ts";
import { decode, type Json, type Transport } from "./wire.ts";

const LF = 0x0a;
/** Any reply to it shows that the store is open. */
const GREETING = '{"op":"filter","chunk":""}';
/** The child of a program that has just ended may still be closing the store. */
const LOCK_PAUSES_MS = [50, 150, 400, 900];

/** One run of the command. */
class Run {
  readonly #child: ChildProcessWithoutNullStreams;
  /** Settles once the process has ended, with the error for a request that it left unanswered. */
  readonly #ended: Promise<TurnstoreError>;
  /** What it has said on standard error, until someone takes its warnings. */
  readonly #said: string[] = [];
  #warn = (text: string): void => void this.#said.push(text);
  #waiting?: { resolve(line: Buffer[]): void; reject(error: unknown): void };
  #chunks: Buffer[] = [];
  hasEnded = false;
  /** After a failed write it cannot close cleanly, and the caller has already heard why. */
  hasFailed = false;

  constructor(command: string, args: string[], location: string) {
    // With TURNSTORE_SERVER, it would pass the requests on to another store.
    const { TURNSTORE_SERVER: _, ...inherited } = process.env;
    // Any user of the machine can read a process's arguments, and a URL may have a password.
    const env = { ...inherited, TURNSTORE_STORE: location };
    // In a process group of its own it outlives Ctrl-C, so the program can still save its work. It
    // ends when its input closes, however the program ends.
    try {
      this.#child = spawn(command, args, { env, detached: true });
    } catch (cause) {
      throw notStarted(command, cause);
    }
    const child = this.#child;
    this.#ended = new Promise((resolve) => {
      const end = (error: TurnstoreError) => {
        this.hasEnded = true;
        this.#waiting?.reject(error);
        resolve(error);
      };
      child.on("error", (cause) => end(notStarted(command, cause)));
      child.on("close", (code, signal) => {
        const how = `${command} ended with ${signal ?? `the exit code ${code}`}`;
        end(new TurnstoreError("unreachable", [how, ...this.#said].join("\n")));
      });
    });
    // A broken pipe means that it has ended, which `close` reports.
    child.stdin.on("error", () => {});
    child.stdout.on("data", (chunk: Buffer) => this.#read(chunk));
    createInterface(child.stderr).on("line", (line) => this.#warn(line));
  }

  warnThrough(warn: (text: string) => void): void {
    this.#warn = warn;
    for (const text of this.#said.splice(0)) warn(text);
  }

  async ask(request: string): Promise<Json> {
    if (this.hasEnded) throw await this.#ended;
    this.#keepAlive(true);
    const line = await new Promise<Buffer[]>((resolve, reject) => {
      this.#waiting = { resolve, reject };
      this.#child.stdin.write(`${request}\n`);
    }).finally(() => this.#keepAlive(false));
    const reply = decode(line);
    if (reply) return reply;
    this.#child.kill();
    throw new TurnstoreError("unreachable", `${this.#child.spawnfile} answered, but not as turnstore does`);
  }

  /** Ends it, and returns an error unless it closed the store cleanly. */
  async end(): Promise<TurnstoreError | undefined> {
    this.#keepAlive(true);
    this.#child.stdin.end();
    const error = await this.#ended;
    return this.#child.exitCode === 0 || this.hasFailed ? undefined : error;
  }

  // readline would also end a line at U+2028, which a stored message may hold.
  #read(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(LF); end >= 0; end = chunk.indexOf(LF, start)) {
      this.#waiting?.resolve([...this.#chunks, chunk.subarray(start, end)]);
      [this.#waiting, this.#chunks, start] = [undefined, [], end + 1];
    }
    if (start < chunk.length) this.#chunks.push(chunk.subarray(start));
  }

  #keepAlive(isBusy: boolean): void {
    const child = this.#child;
    const pipes = [child.stdin, child.stdout, child.stderr] as Socket[];
    for (const handle of [child, ...pipes]) handle[isBusy ? "ref" : "unref"]();
  }
}

/** Keeps the command running, and starts it again when it has ended or must reopen the store. */
export class Child implements Transport {
  readonly isConcurrent = false;
  readonly #command = findCommand();
  readonly #location: string;
  readonly #args: string[];
  readonly #warn: (text: string) => void;
  #run?: Run;

  constructor(location: string, flags: string[], warn: (text: string) => void) {
    this.#location = location;
    this.#args = ["exec", ...flags];
    this.#warn = warn;
  }

  async start(): Promise<Run> {
    for (let attempt = 0; ; attempt++) {
      const run = new Run(this.#command, this.#args, this.#location);
      try {
        await run.ask(GREETING);
        run.warnThrough(this.#warn);
        this.#run = run;
        return run;
      } catch (error) {
        await run.end();
        const pause = LOCK_PAUSES_MS[attempt];
        if (!hasCode(error, "locked") || pause === undefined) throw error;
        await sleep(pause);
      }
    }
  }

  async send(request: string): Promise<Json> {
    const run = this.#run && !this.#run.hasEnded ? this.#run : await this.start();
    try {
      return await run.ask(request);
    } catch (error) {
      run.hasFailed ||= hasCode(error, "io");
      if (hasCode(error, "must_reopen", "unreachable")) await run.end();
      throw error;
    }
  }

  async close(): Promise<void> {
    const failure = this.#run?.hasEnded ? undefined : await this.#run?.end();
    if (failure) throw new TurnstoreError("io", `the store was not closed cleanly: ${failure.message}`);
  }
}
