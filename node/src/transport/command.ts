// Where the command is, and how it is told about a store.

import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { errorText, TurnstoreError } from "../errors.ts";

export type Path = string | URL;

/** Options for a store in a folder or a database. */
export interface FolderOptions {
  /** A JSON5 settings file, or a list of them in which later files take precedence. */
  config?: Path | readonly Path[];
  /** The folder for memory files. For a store in a folder, the default is `workspace/` inside it. */
  workspace?: Path;
  /** Further folders for memory files, by name. A flush chooses one with its `workspace` field. */
  workspaces?: Readonly<Record<string, Path>>;
  /** The most memory for caching the messages of recently read sessions. The default is 32 MiB. */
  cacheBytes?: number;
  /** The most memory for recall's indexes. The default is 64 MiB. */
  recallBytes?: number;
}

const PLATFORM_PACKAGE = `turnstore-${process.platform}-${process.arch}`;

export function findCommand(): string {
  const named = process.env.TURNSTORE_BIN;
  if (named) return named.includes("/") ? resolve(named) : named;
  try {
    return createRequire(import.meta.url).resolve(`${PLATFORM_PACKAGE}/bin/turnstore`);
  } catch {
    return "turnstore";
  }
}

export function notStarted(command: string, cause: unknown): TurnstoreError {
  const isMissing = command === "turnstore" && Object(cause).code === "ENOENT";
  const message = isMissing
    ? `cannot find the turnstore command: install the package ${PLATFORM_PACKAGE}, put the command on ` +
      "the path, or name it in TURNSTORE_BIN; or else open the URL of `turnstore serve`"
    : `cannot run ${command}${process.env.TURNSTORE_BIN ? ", which TURNSTORE_BIN names" : ""}: ${errorText(cause)}`;
  return new TurnstoreError("no_command", message, { cause });
}

function real(path: string): string {
  if (existsSync(path)) return realpathSync(path);
  return dirname(path) === path ? path : join(real(dirname(path)), basename(path));
}

/** The absolute path without links, which stays valid if the working directory changes. */
export function resolved(path: Path): string {
  const text = path instanceof URL ? fileURLToPath(path) : path;
  if (typeof text !== "string" || text === "" || text === ":memory:" || text.includes("\0")) {
    throw new TurnstoreError(
      "bad_settings",
      `${JSON.stringify(text)} is not a path; a store and its files are always on disk`,
    );
  }
  return real(resolve(text.replace(/^~(?=$|\/)/, homedir)));
}

export function flags({
  config = [],
  workspace,
  workspaces = {},
  cacheBytes,
  recallBytes,
}: FolderOptions): string[] {
  const named = Object.entries(workspaces).map(([name, folder]) => {
    if (/^[^=/\0]+$/.test(name)) return `--workspace=${name}=${resolved(folder)}`;
    throw new TurnstoreError(
      "bad_settings",
      `workspaces: the name ${JSON.stringify(name)} is empty, or has = or / in it`,
    );
  });
  const size = (flag: string, name: string, bytes?: number) => {
    if (bytes === undefined) return [];
    if (Number.isSafeInteger(bytes) && bytes >= 0) return [`${flag}=${bytes}`];
    throw new TurnstoreError("bad_settings", `${name}: ${bytes} is not a number of bytes`);
  };
  return [
    ...[config].flat().map((file) => `--config=${resolved(file)}`),
    ...(workspace === undefined ? [] : [`--workspace=${resolved(workspace)}`]),
    ...named.sort(),
    ...size("--cache-bytes", "cacheBytes", cacheBytes),
    ...size("--recall-bytes", "recallBytes", recallBytes),
  ];
}
