import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, type TestContext } from "node:test";
import { Store, type StoreOptions } from "turnstore";
import { serve } from "../../scripts/serve.ts";

const root = mkdtempSync(join(tmpdir(), "turnstore-"));
process.on("exit", () => rmSync(root, { recursive: true, force: true }));

export const scratch = () => mkdtempSync(join(root, "test-"));

/** Opens a new store, which closes with the test. */
export type Open = (
  t: TestContext,
  options?: Pick<StoreOptions, "onWarning"> & { config?: string },
) => Promise<Store>;

export const inFolder: Open = async (t, options) => {
  const store = await Store.open(scratch(), options);
  t.after(() => store.close());
  return store;
};

export const overHttp: Open = async (t, { config, ...options } = {}) => {
  const flags = config ? [`--config=${config}`] : [];
  const server = await serve(scratch(), { flags, env: { TURNSTORE_ADMIN_TOKEN: "admin" } });
  const store = await Store.open(server.url, { ...options, token: "admin" });
  t.after(() => store.close().finally(server.stop));
  return store;
};

export function onBothTransports(tests: (open: Open) => void): void {
  describe("through a child", () => tests(inFolder));
  describe("over HTTP", () => tests(overHttp));
}

/** Sets variables until the test ends. */
export function setEnv(t: TestContext, values: Record<string, string>): void {
  const before = { ...process.env };
  Object.assign(process.env, values);
  t.after(() => {
    for (const name of Object.keys(values)) delete process.env[name];
    Object.assign(process.env, before);
  });
}

export const user = (content: string) => ({ role: "user" as const, content });
export const assistant = (content: string) => ({ role: "assistant" as const, content });

/** Rounds of about 250 tokens each. */
export function rounds(count: number) {
  const words = (round: number) => `Round ${round} is about the harbour. `.repeat(16);
  return Array.from({ length: count }, (_, round) => [user(words(round)), assistant(words(round))]).flat();
}
