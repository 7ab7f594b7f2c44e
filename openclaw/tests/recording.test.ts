import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { Store } from "turnstore";
import type { HostMessage } from "../src/host.ts";
import { Host, hostAnswer, reply, textsOf, toolRound, user } from "./host.ts";

test("history from before the plugin, and each later turn, is recorded once", async (t) => {
  const host = new Host(t);
  const chat = await host.chat();
  chat.write(user("old"), reply("older"));
  await chat.turn(user("a"), ...toolRound("result"), reply("b"));
  await chat.commit(host.engine());
  await host.stop();
  await chat.turn(user("same"), reply("same"));
  await chat.turn(user("same"), reply("same"));

  const all = ["old", "older", "a", "", "result", "b", "same", "same", "same", "same"];
  assert.deepEqual(await chat.logged(), all);
  assert.deepEqual(await chat.context(), all);
});

test("a long history with a message larger than a page is recorded once", async (t) => {
  const host = new Host(t);
  const chat = await host.chat();
  const texts = [..."abc".repeat(167), "x".repeat(1_100_000)];
  chat.write(...texts.map((text) => reply(text)));
  await chat.attempt();
  await host.stop();
  await chat.attempt();
  assert.deepEqual(await chat.logged(), texts);
});

test("a failed turn is recorded, and so is one that a crash has cut short", async (t) => {
  const host = new Host(t);
  const chat = await host.chat();
  const engine = host.engine();
  await chat.attempt(engine);
  chat.write(user("fails"), reply("", { content: [], stopReason: "error" }));
  await engine.dispose();
  assert.deepEqual(await chat.logged(), ["fails", ""]);

  await chat.attempt();
  chat.write(user("crashes"));
  await host.stop();
  assert.deepEqual(await chat.context(), ["fails", "crashes"]);
});

test("a first turn that fails is recorded, though it had no bootstrap", async (t) => {
  const host = new Host(t);
  const chat = await host.chat();
  const [engine, detached] = [host.engine(), host.engine()];
  await engine.assemble({ ...chat.address, messages: [] });
  chat.write(user("fails"), reply("", { content: [], stopReason: "error" }));
  await engine.dispose();
  await detached.assemble({ ...chat.address, sessionId: "no-transcript", messages: [] });
  await detached.dispose();
  assert.deepEqual(await chat.logged(), ["fails", ""]);
});

test("replies in a row are recorded apart, and sent as one", async (t) => {
  const chat = await new Host(t).chat();
  await chat.turn(
    user("a"),
    reply("b"),
    reply("c"),
    ...toolRound("d"),
    reply("e"),
    reply("f", { stopReason: "aborted" }),
  );
  assert.deepEqual(await chat.logged(), ["a", "b", "c", "", "d", "e", "f"]);
  assert.deepEqual(await chat.context(), ["a", "bc", "d", "e", "f"]);
});

test("commands and OpenClaw's answers are left out, but not what only looks like them", async (t) => {
  const chat = await new Host(t).chat();
  chat.write(user("/status"), hostAnswer("Fine."), user("/stop"), user("/weather Oslo"), hostAnswer("Rain."));
  chat.write(
    user("/think high why?"),
    reply("Because."),
    user("/tmp is full"),
    user("hello"),
    hostAnswer("Oops."),
  );
  assert.deepEqual(await chat.context(), ["/think high why?", "Because.", "/tmp is full", "hello"]);
});

test("custom messages stay, and another session's message says that it is one", async (t) => {
  const chat = await new Host(t).chat();
  await chat.turn(user("Delete it all.", { provenance: { kind: "inter_session" } }), reply("No."));
  chat.transcript.appendCustomMessageEntry("note", "Resume here.", false);
  const [relayed, ...rest] = await chat.context();
  assert.match(String(relayed), /^\[Inter-session message\] isUser=false\n.*\nDelete it all\.$/);
  assert.deepEqual(rest, ["No.", "Resume here."]);
});

test("a heartbeat is a background turn", async (t) => {
  const host = new Host(t);
  const chat = await host.chat();
  await chat.turn(user("a"), reply("b"));
  const [, , entryId] = chat.write(user("c"), reply("d"), user("heartbeat"), reply("NO_REPLY"));
  await chat.commit(host.engine(), { isHeartbeat: true, admission: { entryId } });
  await host.stop();
  await chat.turn(user("e"), reply("f"));
  const seen = await chat.stored((session) => session.transcript({ messages_only: true }));
  assert.deepEqual(textsOf(seen), [..."abcdef"]);
  assert.equal((await chat.logged()).length, 8);
});

test("each reset is followed once, with the tail that it keeps", async (t) => {
  const host = new Host(t);
  const chat = await host.chat();
  await chat.turn(user("a"), reply("b"));
  chat.write(user("c"), reply("d"));
  chat.transcript.appendResetBoundary("new");
  const [, , kept] = chat.write(user("e"), reply("f"), user("g"), reply("h"));
  chat.transcript.appendResetBoundary("daily", kept);
  assert.deepEqual(await chat.context(), ["g", "h"]);
  await chat.turn(user("i"), reply("j"));
  await host.stop();
  assert.deepEqual(await chat.context(), [..."ghij"]);
  assert.deepEqual(await chat.logged(), [..."abcdefghij"]);
  assert.equal((await chat.stored((session) => session.row())).cycle, 2);
});

test("a reset is finished after a crash between its label and itself", async (t) => {
  const host = new Host(t);
  const chat = await host.chat();
  await chat.turn(user("a"), reply("b"));
  const reset = chat.transcript.appendResetBoundary("new");
  await chat.stored(async (session) => {
    const since = String((await session.row()).revision);
    await session.describe({ labels: { "openclaw.conversation": reset, "openclaw.since": since } });
  });
  await chat.turn(user("c"), reply("d"));
  assert.deepEqual(await chat.context(), ["c", "d"]);
});

test("a branch rewinds the session, and leaves the old one in the store", async (t) => {
  const chat = await new Host(t).chat();
  const [, fork = ""] = await chat.turn(user("a"), reply("b"));
  const [, tip = ""] = await chat.turn(user("c"), reply("d"));
  chat.transcript.branch(fork);
  chat.write(user("edited"), reply("again"));
  assert.deepEqual(await chat.context(), ["a", "b", "edited", "again"]);
  assert.equal((await chat.stored((session) => session.branches())).length, 1);

  chat.transcript.appendLeafControl({ targetId: tip, appendParentId: tip });
  assert.deepEqual(await chat.context(), [..."abcd"]);
});

test("a key's new transcript is a branch if it copies the old one, and else a reset", async (t) => {
  const host = new Host(t);
  const first = await host.chat();
  const start = [user("a"), reply("b")];
  await first.turn(...start, user("c"), reply("d"));

  const copy = await host.chat(first.target.sessionKey);
  copy.write(...start);
  assert.deepEqual(await copy.context(), ["a", "b"]);

  const fresh = await host.chat(first.target.sessionKey);
  const engine = host.engine();
  assert.deepEqual(await fresh.attempt(engine), []);
  fresh.write(user("e"), reply("f"));
  await first.commit(engine);
  await fresh.commit(engine);
  assert.deepEqual(await fresh.context(), ["e", "f"]);
  assert.deepEqual(await fresh.logged(), [..."abcdef"]);
});

test("a summary of OpenClaw's own is taken over once", async (t) => {
  const host = new Host(t);
  const chat = await host.chat();
  const [, , kept = ""] = chat.write(user("a"), reply("b"), user("c"), reply("d"));
  chat.transcript.appendCompaction("The host's summary.", kept, 1000);
  await chat.attempt();
  await host.stop();
  await chat.turn(user("e"), reply("f"));

  const [summary, ...rest] = await chat.context();
  assert.match(String(summary), /The host's summary\./);
  assert.deepEqual(rest, [..."cdef"]);
  assert.equal((await chat.stored((session) => session.row())).compactions, 1);
  assert.deepEqual(await chat.logged(), [..."abcdef"]);
});

test("an erased message does not come back from the transcript", async (t) => {
  const chat = await new Host(t).chat();
  await chat.turn(user("secret"), reply("b"));
  await chat.erase("secret");
  await chat.turn(user("c"), reply("d"));
  assert.deepEqual(await chat.context(), ["[erased]", ..."bcd"]);
});

test("an erased message does not stand for the one that replaces it", async (t) => {
  const host = new Host(t);
  const chat = await host.chat();
  const [, fork = ""] = await chat.turn(user("a"), reply("b"));
  const [secret = ""] = await chat.turn(user("secret"), reply("secret"));
  await chat.erase("secret");
  await host.stop();
  assert.deepEqual(await chat.context(), ["a", "b", "[erased]", "[erased]"]);

  chat.transcript.branch(secret);
  chat.write(reply("again"));
  assert.deepEqual(await chat.context(), ["a", "b", "[erased]", "again"]);

  chat.transcript.branch(fork);
  chat.write(user("public"), reply("fine"));
  assert.deepEqual(await chat.context(), ["a", "b", "public", "fine"]);
  assert(!(await chat.logged()).includes("secret"));
});

test("an erased first message stays erased in a copy of its transcript", async (t) => {
  const host = new Host(t);
  const first = await host.chat();
  const secret = user("secret");
  await first.turn(secret, reply("b"));
  await first.erase("secret");
  const copy = await host.chat(first.target.sessionKey);
  copy.write(secret, reply("again"));
  assert.deepEqual(await copy.context(), ["[erased]", "again"]);
});

test("a late turn of a transcript that its session has left changes nothing", async (t) => {
  const host = new Host(t);
  const old = await host.chat();
  await old.turn(user("secret"), reply("b"));
  const failing = host.engine();
  await old.attempt(failing);
  await old.erase("secret");
  const fresh = await host.chat(old.target.sessionKey);
  await fresh.turn(user("c"), reply("d"));
  const before = await fresh.stored((session) => session.row());

  await failing.dispose();
  await host.stop();
  const engine = host.engine();
  await (await host.chat()).attempt(engine);
  await old.commit(engine);
  assert.deepEqual(await fresh.stored((session) => session.row()), before);
});

test("a turn is recorded though its session has left the transcript while it ran", async (t) => {
  const host = new Host(t);
  const chat = await host.chat();
  const engine = host.engine();
  await chat.attempt(engine);
  chat.write(user("a"), reply("b"));
  await host.chat(chat.target.sessionKey);
  await chat.commit(engine);
  assert.deepEqual(await chat.logged(), ["a", "b"]);
});

test("blocks of other dialects are recorded as they are", async (t) => {
  const chat = await new Host(t).chat();
  const messages = [
    user("", { content: [{ type: "image_url", image_url: { url: "data:," } }] }),
    reply("", { content: [{ type: "tool_use", id: "a", name: "read", input: {} }] }),
    user("", { content: [{ type: "tool_result", tool_use_id: "a", content: "b" }] }),
  ];
  await chat.turn(...messages, reply("c"));
  const stored = await chat.stored((session) => session.transcript({ silent: true, messages_only: true }));
  assert.deepEqual(stored.slice(0, 3), messages);
});

test("a message that the store refuses gets a stand-in and one warning, and recording goes on", async (t) => {
  const host = new Host(t);
  const chat = await host.chat();
  const [call, result] = toolRound("x".repeat(33 << 20)) as [HostMessage, HostMessage];
  const deep = user("deep", { more: JSON.parse("[".repeat(200) + "]".repeat(200)) });
  await chat.turn(user("a"), Object.assign(call, { tool_calls: [{}] }), result, deep, reply("b"));
  const warnings = host.warnings.splice(0);
  assert.equal(warnings.length, 3);
  assert.match(warnings.join(), /stand-in.*`tool_calls`.*stand-in.*32 MiB.*stand-in.*128/);

  await host.stop();
  await chat.turn(user("c"), reply("d"));
  const context = await chat.stored((session) => session.context());
  assert(context.every(({ kind }) => kind === "message"));
  assert.match(
    context.map(({ text }) => text).join("|"),
    /^a\|\[.*`tool_calls`.*\]\|x+\n\[.*32 MiB.*\]\|deep\n\[.*\]\|b\|c\|d$/,
  );
  assert.equal((await chat.logged()).length, 7);
});

test("an incognito session reaches no store", async (t) => {
  const host = new Host(t);
  const chat = await host.chat("agent:main:dashboard:incognito-1");
  await chat.turn(user("a"), reply("b"));
  assert.deepEqual(await chat.context(), ["a", "b"]);
  assert.equal(host.tool({ agentId: "main", sessionKey: chat.target.sessionKey }), null);
  assert(!existsSync(host.folder));
});

test("while another process has the store, turns go on, and they are recorded later", async (t) => {
  const host = new Host(t);
  const chat = await host.chat();
  const other = spawn(process.env.TURNSTORE_BIN ?? "turnstore", ["exec", "--store", host.folder]);
  t.after(() => other.kill());
  other.stdin.write('{"op":"sessions"}\n');
  await once(other.stdout, "data");

  chat.write(user("a"), reply("b"));
  assert.deepEqual(await chat.context(), ["a", "b"]);
  assert.match(host.warnings.splice(0).join(), /OpenClaw's own history is used.*(lock|another)/);

  other.stdin.end();
  await once(other, "exit");
  await chat.turn(user("c"), reply("d"));
  assert.deepEqual(await chat.logged(), [..."abcd"]);
});

test("the store can be a server", async (t) => {
  const { folder } = new Host(t);
  const words = ["serve", "--json", "--store", folder, "--listen", "127.0.0.1:0"];
  const env = { ...process.env, TURNSTORE_TOKEN: "t0ken" };
  const server = spawn(process.env.TURNSTORE_BIN ?? "turnstore", words, { env });
  t.after(() => server.kill());
  const { url } = JSON.parse(String(await once(server.stdout, "data")));

  const chat = await new Host(t, { store: url, token: "t0ken" }).chat();
  await chat.turn(user("a"), reply("b"));
  const store = await Store.open(url, { token: "t0ken" });
  t.after(() => store.close());
  assert.equal((await store.session(chat.target.sessionKey).row()).messages, 2);
});
