// The stores that this process has open. A folder has one writer, so all handles share one child.

import { isDeepStrictEqual } from "node:util";
import { TurnstoreError } from "../errors.ts";
import { Child } from "./child.ts";
import { Connection } from "./connection.ts";

/** One handle's share of a connection. */
export interface Lease {
  connection: Connection;
  release(): Promise<void>;
}

interface Shared {
  flags: string[];
  opened: Promise<Connection>;
  handles: number;
  closing?: Promise<void>;
}

const open = new Map<string, Shared>();

export async function lease(location: string, flags: string[], warn: (text: string) => void): Promise<Lease> {
  // Whoever closed it hears of a failure.
  while (open.get(location)?.closing) await open.get(location)?.closing?.catch(() => {});
  const shared = open.get(location) ?? start(location, flags, warn);
  if (flags.length > 0 && !isDeepStrictEqual(flags, shared.flags)) {
    const message = "the store is already open in this process with another config, workspace or cache size";
    throw new TurnstoreError("bad_settings", message);
  }
  shared.handles++;
  const connection = await shared.opened;
  const release = () => {
    if (--shared.handles > 0) return connection.drained();
    shared.closing = connection.close().finally(() => open.delete(location));
    return shared.closing;
  };
  return { connection, release };
}

function start(location: string, flags: string[], warn: (text: string) => void): Shared {
  const child = new Child(location, flags, warn);
  const opened = child.start().then(
    () => new Connection(child),
    (error) => {
      open.delete(location);
      throw error;
    },
  );
  const shared = { flags, opened, handles: 0 };
  open.set(location, shared);
  return shared;
}
