import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { Store } from "turnstore";
import { serve } from "../scripts/serve.ts";
import { rounds, scratch, setEnv, user } from "./support/stores.ts";

const COMMAND = process.env.TURNSTORE_BIN || "turnstore";

/** Has the command's first run go through this shell script, and returns a count of its runs. */
function firstRun(t: TestContext, script: string): () => number {
  const wrapper = join(scratch(), "turnstore");
  const head = '#!/usr/bin/env bash\nprintf . >> "$0.runs"\n[ "$(cat "$0.runs")" = . ] || exec "$REAL" "$@"';
  writeFileSync(wrapper, `${head}\n${script}\n`, { mode: 0o755 });
  setEnv(t, { TURNSTORE_BIN: wrapper, REAL: COMMAND });
  return () => readFileSync(`${wrapper}.runs`).length;
}

/** Passes on the greeting and one request, and loses that request's reply. */
const LOSES_A_REPLY = `{ read -r a; echo "$a"; read -r b; echo "$b"; } | "$REAL" "$@" | { read -r a; echo "$a"; cat >/dev/null; }`;

const LIMITS_FILES = 'ulimit -f 2048; exec "$REAL" "$@"';
const PAST_THE_LIMIT = [user(randomBytes(2 ** 22).toString("base64"))];

const program = (source: string) => [
  "--input-type=module",
  `--eval=import { Store } from ${JSON.stringify(import.meta.resolve("turnstore"))}; ${source}`,
];

test("a write whose reply was lost is made once, before those that follow it", async (t) => {
  const runs = firstRun(t, LOSES_A_REPLY);
  await using store = await Store.open(scratch());
  const chat = store.session("chat");
  await Promise.all([chat.append([user("one")]), chat.append([user("two")])]);
  assert.deepEqual(
    (await chat.transcript()).map((it) => it.text),
    ["one", "two"],
  );
  assert.equal(runs(), 2);
});

test("when the retries run out, the error has the write's key", async (t) => {
  firstRun(t, LOSES_A_REPLY);
  await using store = await Store.open(scratch(), { retries: 0 });
  const chat = store.session("chat");
  const error = await chat.append([user("one")]).catch((error) => error);
  assert.equal(error.code, "unreachable");
  assert.equal((await chat.row()).messages, 1);
  assert.equal((await chat.keyed(error.key).append([user("one")])).revision, 1);
});

test("a store that must be reopened is", async (t) => {
  const runs = firstRun(t, LIMITS_FILES);
  await using store = await Store.open(scratch(), { onWarning() {} });
  const chat = store.session("chat");
  const error = await chat.append(PAST_THE_LIMIT).catch((error) => error);
  assert.deepEqual([error.code, runs()], ["io", 1]);
  await chat.keyed(error.key).append(PAST_THE_LIMIT);
  assert.deepEqual([(await chat.row()).messages, runs()], [1, 2]);
});

test("closing does not hide a failed write behind a second error", async (t) => {
  firstRun(t, LIMITS_FILES);
  const write = async () => {
    await using store = await Store.open(scratch(), { onWarning() {} });
    await store.session("chat").append(PAST_THE_LIMIT);
  };
  await assert.rejects(write, { code: "io", message: /cannot write/ });
});

test("a child that is killed while idle is started again", async (t) => {
  const runs = firstRun(t, 'echo $$ > "$0.pid"; exec "$REAL" "$@"');
  await using store = await Store.open(scratch());
  await store.session("chat").append([user("one")]);
  process.kill(Number(readFileSync(`${process.env.TURNSTORE_BIN}.pid`)), "SIGKILL");
  assert.equal((await store.session("chat").append([user("two")])).revision, 2);
  assert.equal(runs(), 2);
});

test("the command's warnings are passed on", async (t) => {
  firstRun(t, 'echo careful >&2; exec "$REAL" "$@"');
  const warnings: string[] = [];
  await (await Store.open(scratch(), { onWarning: (text) => warnings.push(text) })).close();
  assert.deepEqual(warnings, ["careful"]);
});

test("a command that cannot be started is named", async (t) => {
  setEnv(t, { TURNSTORE_BIN: "/no/such/command", PATH: scratch() });
  await assert.rejects(Store.open(scratch()), {
    code: "no_command",
    message: /\/no\/such\/command, which TURNSTORE_BIN names/,
  });
  process.env.TURNSTORE_BIN = join(import.meta.filename, "turnstore");
  await assert.rejects(Store.open(scratch()), { code: "no_command", message: /ENOTDIR/ });
  process.env.TURNSTORE_BIN = "";
  await assert.rejects(Store.open(scratch()), {
    code: "no_command",
    message: /install the package turnstore-/,
  });
});

for (const [script, message] of [
  ["echo broken >&2; exit 3", /exit code 3\nbroken/],
  ["echo hello; cat", /not as turnstore does/],
] as const) {
  test(`a command that runs \`${script}\` is refused`, async (t) => {
    firstRun(t, script);
    await assert.rejects(Store.open(scratch()), { code: "unreachable", message });
  });
}

test("a store that another process writes is locked until it has gone", async () => {
  const folder = scratch();
  const server = await serve(folder);
  await assert.rejects(Store.open(folder), { code: "locked" }).finally(server.stop);
  await using store = await Store.open(folder);
  assert.deepEqual(await store.sessions(), []);
});

test("handles on one folder share it, under any of its names", async () => {
  const [parent, link] = [scratch(), join(scratch(), "link")];
  symlinkSync(parent, link);
  const [first, second] = await Promise.all([
    Store.open(join(link, "new")),
    Store.open(pathToFileURL(join(parent, "new"))),
  ]);
  await assert.rejects(Store.open(join(parent, "new"), { cacheBytes: 0 }), {
    code: "bad_settings",
    message: /already open/,
  });
  await first.close();
  await second.session("chat").append([user("Hi")]);
  void second.close();
  await using third = await Store.open(join(parent, "new"), { cacheBytes: 0 });
  assert.equal((await third.sessions()).length, 1);
});

test("paths may start with a dash, and hold an equals sign", async (t) => {
  const before = process.cwd();
  process.chdir(scratch());
  t.after(() => process.chdir(before));
  setEnv(t, { TURNSTORE_SERVER: "not a URL" });
  await using store = await Store.open("--store", { workspace: "-a=b", workspaces: { "-n": "--c=d" } });
  for (const [key, workspace] of [
    ["-a=b", undefined],
    ["--c=d", "-n"],
  ] as const) {
    const chat = store.session(key);
    await chat.append(rounds(1));
    const { flush } = await chat.begin_flush(8192, "post_reply", { force: true, workspace });
    assert.ok(existsSync(join(key, await chat.remember(flush, "k", "A note."))));
  }
  assert.ok(readdirSync("--store").includes("log"));
});

test("of several settings files, the later one wins", async () => {
  const files = [1000, 2000].map((reserveTokens) => {
    const file = join(scratch(), "settings.json5");
    writeFileSync(
      file,
      JSON.stringify({ agents: { defaults: { compaction: { reserveTokens, reserveTokensFloor: 0 } } } }),
    );
    return file;
  });
  for (const [config, threshold] of [
    [files[0], 99_000],
    [files, 98_000],
  ] as const) {
    await using store = await Store.open(scratch(), { config });
    await store.session("chat").append([user("Hi")]);
    assert.equal((await store.session("chat").check(100_000)).compact_at, threshold);
  }
});

test("bad options are named", async () => {
  const cases = [
    [{ config: "/no/such.json5" }, /such\.json5/],
    [{ workspaces: { "a=b": "c" } }, /workspaces/],
    [{ cacheBytes: -1 }, /cacheBytes/],
    [{ retries: 0.5 }, /retries/],
    [{ cache_bytes: 1 }, /cache_bytes is none of/],
  ] as const;
  for (const [options, message] of cases)
    await assert.rejects(Store.open(scratch(), options as object), { message });
  for (const location of ["", ":memory:", undefined])
    await assert.rejects(Store.open(location as string), { code: "bad_settings" });
});

test("a program that never closes its store ends, after its last write", async () => {
  const folder = scratch();
  const source = `(await Store.open(process.argv[1])).session("chat").append([{ role: "user", content: "Hi" }]);`;
  await promisify(execFile)(process.execPath, [...program(source), folder]);
  await using store = await Store.open(folder);
  assert.equal((await store.session("chat").row()).messages, 1);
});

test("Ctrl-C leaves the child to the program", async (t) => {
  const runs = firstRun(t, 'exec "$REAL" "$@"');
  const source = `const store = await Store.open(process.argv[1], { retries: 0 });
    const alive = setInterval(() => {}, 1000);
    process.on("SIGINT", async () => {
      await store.session("chat").append([{ role: "user", content: "Bye" }]);
      await store.close();
      clearInterval(alive);
    });
    console.log("ready");`;
  const child = spawn(process.execPath, [...program(source), scratch()], { detached: true });
  await once(child.stdout, "data");
  // As a terminal does, to the program's whole group.
  process.kill(-Number(child.pid), "SIGINT");
  assert.deepEqual([await once(child, "exit"), runs()], [[0, null], 1]);
});
