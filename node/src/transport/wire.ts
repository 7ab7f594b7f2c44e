// Requests as JSON, and replies as results or exceptions.

import { types } from "node:util";
import { errorText, refusal, TurnstoreError } from "../errors.ts";

export type Json = Record<string, unknown>;

/** Carries one request at a time to a store, and makes no second attempt. */
export interface Transport {
  /** Whether requests about different sessions may be under way together. */
  readonly isConcurrent: boolean;
  send(request: string): Promise<Json>;
  close(): Promise<void>;
}

const isBinary = (value: unknown) => ArrayBuffer.isView(value) || types.isAnyArrayBuffer(value);

function base64(value: unknown): unknown {
  if (ArrayBuffer.isView(value))
    return Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64");
  return types.isAnyArrayBuffer(value) ? Buffer.from(value).toString("base64") : value;
}

function plain(name: string, value: unknown): unknown {
  if (typeof value === "number" && !Number.isFinite(value)) throw new TypeError(`\`${name}\` is ${value}`);
  if (typeof value !== "object" || value === null) return value;
  // JSON.stringify would write each of these as {}.
  if (types.isMap(value) || types.isSet(value) || types.isPromise(value) || value instanceof Blob) {
    throw new TypeError(`\`${name}\` is a ${value.constructor.name}`);
  }
  // Bytes are replaced in their parent, before a Buffer's toJSON can make a list of numbers of them.
  if (!Object.values(value).some(isBinary)) return value;
  if (Array.isArray(value)) return value.map(base64);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, base64(item)]));
}

/** Bytes become base64, and a URL or a Date its text. */
export function encode(request: Json): string {
  try {
    return JSON.stringify(request, plain);
  } catch (cause) {
    throw new TurnstoreError("bad_request", `the request cannot be written as JSON: ${errorText(cause)}`, {
      cause,
    });
  }
}

/** The reply without its `ok`, or undefined if this is no reply. A refusal is thrown. */
export function decode(chunks: Buffer[]): Json | undefined {
  let reply: unknown;
  try {
    reply = JSON.parse(Buffer.concat(chunks).toString());
  } catch (cause) {
    if (cause instanceof SyntaxError) return undefined;
    throw new TurnstoreError(
      "too_large",
      "the reply is too long for Node: ask for it in pages, with `limit`",
      { cause },
    );
  }
  const { ok, ...fields } = Object(reply);
  if (ok === false && typeof fields.error?.code === "string") throw refusal(fields.error);
  return ok === true ? fields : undefined;
}
