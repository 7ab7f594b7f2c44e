import type { Cause } from "./schema.ts";

/** Why a request failed. A later version of the store may have more codes. */
export type ErrorCode =
  | "bad_request"
  | "too_large"
  | "bad_settings"
  | "no_such_session"
  | "revision_conflict"
  | "key_conflict"
  | "flush_open"
  | "flush_closed"
  | "already_flushed"
  | "not_due"
  | "no_progress"
  | "stale_plan"
  | "splits_tool_call"
  | "context_overflow"
  | "model_failed"
  | "has_forks"
  | "forbidden"
  | "no_store"
  | "locked"
  | "unsupported_format"
  | "damaged"
  | "io"
  | "must_reopen"
  // No reply came from the server, the command or the database.
  | "unreachable"
  // The client's own: the command could not be started.
  | "no_command"
  | (string & {});

/** A request was refused or failed. `code` is for programs, and `message` for people. */
export class TurnstoreError extends Error {
  override readonly name = "TurnstoreError";
  readonly code: ErrorCode;
  /** With the code `flush_open`, the id of the flush that is open. */
  declare flush?: number;
  /** With the code `io` or `must_reopen`, true if a full disk or an exhausted quota is the cause. */
  declare disk_full?: boolean;
  /**
   * The idempotency key of a write that may or may not have been made. It is safe to repeat the write with
   * `session.keyed(key)`.
   */
  declare key?: string;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

export function refusal({ code, message, ...details }: Cause): TurnstoreError {
  return Object.assign(new TurnstoreError(code, message), details);
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is TurnstoreError {
  return error instanceof TurnstoreError && codes.includes(error.code);
}

/** All that an exception says. SDKs keep a provider's own words in a cause, or in a field of their own. */
export function errorText(error: unknown): string {
  const [queue, texts] = [new Set([error]), new Set<string>()];
  for (const item of queue) {
    if (typeof item !== "object" || item === null) {
      texts.add(String(item));
      continue;
    }
    const { message, responseBody, lastError, error: inner, cause } = item as Record<string, unknown>;
    for (const next of [message, responseBody, lastError, inner, cause]) if (next) queue.add(next);
  }
  return [...texts].join(": ") || "an error with no message";
}

export function emitWarning(text: string): void {
  process.emitWarning(text, "TurnstoreWarning");
}
