import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import { Store } from "turnstore";
import { serve } from "../scripts/serve.ts";
import { scratch, setEnv, user } from "./support/stores.ts";

async function started(t: TestContext, env = {}): Promise<string> {
  const server = await serve(scratch(), { env });
  t.after(() => server.stop());
  return server.url;
}

/** A proxy that passes every request on, and spoils the first replies in these ways. */
async function proxy(
  t: TestContext,
  to: string,
  faults: ((response: ServerResponse) => void)[],
): Promise<string> {
  const server = createServer(async (request, response) => {
    const post = {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: await text(request),
    };
    const reply = await (await fetch(to + request.url?.replace("/behind", ""), post)).text();
    (faults.shift() ?? (() => response.end(reply)))(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/behind/`;
}

test("a write is made once, however its replies are lost", async (t) => {
  const faults: ((response: ServerResponse) => void)[] = [
    (it) => it.destroy(),
    (it) => it.writeHead(502).end("<h1>Bad Gateway</h1>"),
    (it) => it.write('{"ok":', () => it.destroy()),
    (it) => it.writeHead(503).end('{"ok":false,"error":{"code":"must_reopen","message":"a write failed"}}'),
  ];
  await using store = await Store.open(await proxy(t, await started(t), faults));
  assert.equal((await store.session("chat").append([user("Hi")])).revision, 1);
  assert.deepEqual([faults.length, (await store.session("chat").row()).messages], [0, 1]);
});

test("a server that stays silent is given up on, before its reply or within it", async (t) => {
  const url = await proxy(t, await started(t), [() => {}, (it) => it.write("{")]);
  await using store = await Store.open(url, { timeoutMs: 300, retries: 0 });
  await assert.rejects(store.session("chat").append([user("Hi")]), {
    code: "unreachable",
    message: /silent/,
    key: /./,
  });
  await assert.rejects(store.sessions(), { code: "unreachable" });
});

test("a request waits for a server that restarts", async (t) => {
  const folder = scratch();
  const first = await serve(folder);
  await using store = await Store.open(first.url, { retries: 20 });
  await store.session("chat").append([user("one")]);
  await first.stop("SIGKILL");
  const appended = store.session("chat").append([user("two")]);
  const second = await serve(folder, { port: Number(new URL(first.url).port) });
  t.after(() => second.stop());
  assert.equal((await appended).revision, 2);
});

test("tokens come from the option or the environment", async (t) => {
  const url = await started(t, { TURNSTORE_TOKEN: "plain", TURNSTORE_ADMIN_TOKEN: "admin" });
  setEnv(t, { TURNSTORE_TOKEN: "plain\r\n", TURNSTORE_ADMIN_TOKEN: "admin" });
  await using wrong = await Store.open(url, { token: "wrong" });
  await assert.rejects(wrong.session("chat").append([user("x".repeat(2 ** 23))]), { code: "forbidden" });
  await using plain = await Store.open(url, { token: "plain" });
  await plain.session("chat").append([user("Hi")]);
  await assert.rejects(plain.prune(["chat"]), { code: "forbidden" });
  await using both = await Store.open(url);
  assert.equal((await both.prune(["chat"])).length, 1);
});

test("a bad URL or option is refused, and no secret is repeated", async (t) => {
  const url = await started(t);
  const cases = [
    [url.replace("//", "//user:secret@"), {}],
    [` ${url.replace("//", "//user:secret@")}`, {}],
    [`${url}?secret`, {}],
    [url.replace("http", "ftp"), {}],
    [url, { token: "secret word" }],
    [url, { timeoutMs: 0 }],
    [url, { config: "settings.json5" }],
  ] as const;
  for (const [location, options] of cases) {
    await assert.rejects(Store.open(location, options), { code: "bad_settings", message: /^(?!.*secret)/ });
  }
});

test("a wrong URL is named as the cause, whatever the options", async () => {
  const options = { cacheBytes: 0 };
  await assert.rejects(Store.open("sqlite:///chats.db", options), { message: /URL must be http/ });
  await assert.rejects(Store.open("postgresql+psycopg://user:secret@127.0.0.1/db", options), {
    message: /^(?!.*secret).*must start with postgres:/,
  });
});
