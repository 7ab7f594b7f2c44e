import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import type { HostMessage, HostReply } from "../src/host.ts";
import { type Chat, type Complete, Host, model, reply, textsOf, toolRound, user, WINDOW } from "./host.ts";

const SUMMARY = "They wrote essays.";
const OVERHEAD = 6000;
const DECLINED = { ok: true, compacted: false, reason: "nothing to compact" };

/** Six rounds with this many tokens each, under the usage that a provider would report. */
async function filled(
  host: Host,
  tokens: number,
  more: (text: string) => object = () => ({}),
): Promise<Chat> {
  const chat = await host.chat();
  for (let round = 0; round < 6; round++) {
    const usage = { input: OVERHEAD + round * tokens, output: tokens };
    const text = `Essay ${round}.${" abc".repeat(tokens - 3)}`;
    chat.write(user(`Question ${round}`), reply(text, { usage, ...more(text) }));
  }
  return chat;
}

function count(texts: string[], part: string): number {
  return texts.join("\n").split(part).length - 1;
}

for (const [trigger, tokens] of [
  ["budget", 7700],
  ["manual", 7700],
  ["manual", 4000],
  ["overflow", 7700],
] as const) {
  test(`the model summarises six rounds of ${tokens} tokens, for the trigger ${trigger}`, async (t) => {
    const chat = await filled(new Host(t), tokens);
    const { ok, compacted, result } = await chat.compact(trigger, model(SUMMARY));
    assert(ok && compacted && result?.tokensAfter);

    const context = await chat.context();
    assert(count(context, SUMMARY) > 0);
    assert.equal(count(context, "Question 0"), 0);
    assert.equal(count(context, "Essay 5."), 1);
    const sent = OVERHEAD + context.join("").length / 4;
    assert(Math.abs(result.tokensAfter - sent) < sent / 10, `${result.tokensAfter} for ${sent}`);
    assert(result.tokensBefore >= OVERHEAD + 6 * tokens);

    const [record, ...others] = await chat.stored((session) => session.compactions());
    assert.deepEqual([record?.summarised_by, others], ["mock/m", []]);
    assert.deepEqual(await chat.stored((session) => session.flushes()), []);
    const spent = await chat.stored((session) => session.usage());
    const { calls = 0, total } = spent.find(({ purpose }) => purpose === "summary") ?? {};
    assert.equal(total, calls * 107);
  });
}

test("a small context is declined in words that OpenClaw accepts", async (t) => {
  const chat = await new Host(t).chat();
  assert.deepEqual(await chat.compact("manual", model(SUMMARY)), DECLINED);
  assert.deepEqual(
    await chat.compact("overflow", model(SUMMARY), { currentTokenCount: 2 * WINDOW }),
    DECLINED,
  );
  await chat.turn(user("a"), reply("b"));
  assert.deepEqual(await chat.compact("budget", model(SUMMARY)), DECLINED);
});

test("a summary outlasts a restart, and is not repeated in a turn's later calls", async (t) => {
  const host = new Host(t);
  const chat = await filled(host, 7700);
  await chat.compact("budget", model(SUMMARY));
  const before = await chat.context();
  await host.stop();
  const engine = host.engine();
  const messages = await chat.attempt(engine);
  assert.deepEqual(textsOf(messages), before);
  assert.deepEqual((await engine.assemble({ ...chat.address, messages })).messages, messages);
});

test("the user's instructions reach the model", async (t) => {
  const chat = await filled(new Host(t), 7700);
  const echo: Complete = (request) =>
    model(/keep the dates/.test(request.systemPrompt ?? "") ? SUMMARY : "No.")(request);
  await chat.compact("manual", echo, { customInstructions: "keep the dates" });
  assert(count(await chat.context(), SUMMARY) > 0);
});

const hangs: Complete = async ({ signal }) => {
  // OpenClaw's own timer keeps a real process alive meanwhile.
  const alive = setInterval(() => {}, 1000);
  if (!signal?.aborted) await once(signal ?? assert.fail(), "abort");
  clearInterval(alive);
  throw signal?.reason;
};

for (const [fault, complete] of [
  ["throws", () => Promise.reject(new Error("no key"))],
  ["ends with an error", model("Half a", { stopReason: "error" })],
  ["is aborted", model("Half a", { stopReason: "aborted" })],
  ["is cut off", model("Half a", { stopReason: "length" })],
  ["says nothing", model("")],
  ["is too slow", hangs],
] as const) {
  test(`if the model ${fault}, the summaries are extracted`, async (t) => {
    const host = new Host(t);
    if (complete === hangs) host.config.agents = { defaults: { compaction: { timeoutSeconds: 1 } } };
    const chat = await filled(host, 7700);
    assert((await chat.compact("budget", complete)).compacted);
    assert.match(host.warnings.splice(0).join(), /summaries are extracted/);
    assert.equal(count(await chat.context(), "Half a"), 0);
  });
}

test("a compaction that OpenClaw cancels changes nothing", async (t) => {
  const chat = await filled(new Host(t), 7700);
  const stop = new AbortController();
  const cancels: Complete = (request) => {
    stop.abort();
    return hangs(request);
  };
  const { ok, compacted } = await chat.compact("manual", cancels, { abortSignal: stop.signal });
  assert(!ok && !compacted);
  assert.deepEqual(await chat.stored((session) => session.compactions()), []);
});

test("input that waits for its turn is not recorded by a compaction", async (t) => {
  const chat = await filled(new Host(t), 7700);
  chat.write(user("Waiting."));
  await chat.compact("budget", model(SUMMARY));
  assert(!(await chat.logged()).includes("Waiting."));
  chat.write(reply("Done."));
  await chat.commit(chat.host.engine());
  assert.deepEqual((await chat.logged()).slice(-2), ["Waiting.", "Done."]);
});

test("an overflow inside a turn can free that turn's own results", async (t) => {
  const host = new Host(t);
  const chat = await host.chat();
  const engine = host.engine();
  await chat.attempt(engine);
  chat.write(
    user("Read them all."),
    ...[1, 2, 3, 4, 5].flatMap((n) => toolRound(`File ${n}\n${"a line\n".repeat(8000)}`)),
  );
  assert((await chat.compact("overflow", model(SUMMARY), { currentTokenCount: 76_000 }, engine)).compacted);

  const context = textsOf(await chat.attempt(engine));
  assert(context.join("").length / 4 < WINDOW / 2);
  assert.equal(count(context, "Read them all."), 1);
  chat.write(reply("Done."));
  await chat.commit(engine);
  assert.equal((await chat.logged()).length, 12);
});

test("a second attempt at a turn gets the calls of the first", async (t) => {
  const host = new Host(t);
  const chat = await host.chat();
  const earlier = [user("a"), reply("b"), user("unanswered")];
  chat.write(...earlier);
  // OpenClaw lets an engine read nothing of the running turn, so this one is not in the transcript.
  const messages = [...earlier, user("c"), ...toolRound("result")];
  const engine = host.engine();
  await engine.bootstrap(chat.address);
  const assembled = await engine.assemble({ ...chat.address, messages });
  assert.deepEqual(textsOf(assembled.messages), ["a", "b", "unanswered", "c", "", "result"]);
});

test("replies from before a compaction lose their stale usage and signed thinking", async (t) => {
  const thought = { type: "thinking", thinking: "Hm.", thinkingSignature: "c2ln" };
  const signed = (text: string) => ({
    api: "anthropic-messages",
    content: [thought, { type: "text", text }],
  });
  const chat = await filled(new Host(t), 7700, signed);
  await chat.compact("budget", model(SUMMARY));
  chat.write(
    user("Next."),
    reply("", { ...signed("New."), usage: { input: 9 }, timestamp: Date.now() + 1000 }),
  );
  const replies = (await chat.attempt()).filter(
    (message): message is HostReply => message.role === "assistant",
  );
  const shapes = replies.slice(-2).map(({ content, usage }) => [content.length, usage.input]);
  assert.deepEqual(shapes, [
    [1, 0],
    [2, 9],
  ]);
});

test("OpenClaw's flush gets the context of its own session, and leaves nothing", async (t) => {
  const host = new Host(t);
  const [chat, other] = [await filled(host, 7700), await host.chat()];
  await other.turn(user("Private."), reply("Yes."));
  await chat.compact("budget", model(SUMMARY));

  const flush = async (messages: HostMessage[], sandboxSessionKey: string) => {
    const sessionKey = "agent:main:internal-session-effects:1";
    const address = { sessionId: "internal-session-effects-1", sessionKey, sessionFile: sessionKey };
    const engine = host.engine();
    await engine.bootstrap({ ...address, runtimeContext: { sandboxSessionKey } });
    const assembled = await engine.assemble({ ...address, messages });
    await engine.dispose();
    return textsOf(assembled.messages);
  };
  const { messages } = chat.transcript.buildSessionContext();
  const context = await chat.context();
  assert.deepEqual(await flush(messages, other.target.sessionKey), context);
  assert.deepEqual(await flush([user("a"), reply("b")], other.target.sessionKey), ["a", "b"]);
  await host.stop();
  assert.deepEqual(await flush(messages, chat.target.sessionKey), context);
  assert.equal((await host.store((store) => store.sessions())).length, 2);
});

test("the user's settings files apply, and a bad one is named", async (t) => {
  const file = `${new Host(t).folder}.json5`;
  const host = new Host(t, { settings: [file] });
  const chat = await filled(host, 7700);
  writeFileSync(file, "{agents: {defaults: {compaction: {summary: {segmentTokens: 'many'}}}}}");
  assert.equal((await chat.context()).length, 12);
  assert.match(host.warnings.splice(0).join(), /segmentTokens/);

  writeFileSync(file, "{agents: {defaults: {compaction: {summary: {segmentTokens: 1000}}}}}");
  const callsFor = async (chat: Chat) => {
    const complete = t.mock.fn(model(SUMMARY));
    await chat.compact("budget", complete);
    return complete.mock.callCount();
  };
  assert.equal(await callsFor(await filled(new Host(t), 7700)), 1);
  assert((await callsFor(chat)) > 1);
});
