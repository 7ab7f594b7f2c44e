// What ties a session to its store. The package's helpers reach the store through it, and users do not.

import type { Fields, Filtered, Op, Reply, Request } from "./types.ts";

/** The methods of a `Store` that sessions and their helpers call. */
export interface Requester {
  request<O extends Op>(request: { op: O } & Request<O>): Promise<Reply<O>>;
  request(request: { op: string; [field: string]: unknown }): Promise<Record<string, unknown>>;
  filter(chunk: string, fields?: Fields<"filter", "chunk">): Promise<Filtered>;
}

export interface Link {
  store: Requester;
  /** Passes a warning to the store's `onWarning`. */
  warn(text: string): void;
}

/** The key of a session's link. It is a shared symbol, since a host may load this package more than once. */
export const LINK: unique symbol = Symbol.for("turnstore.link");
