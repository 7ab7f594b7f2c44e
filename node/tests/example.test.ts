import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { Store } from "turnstore";
import { serve } from "../scripts/serve.ts";
import { Anthropic, type Block, fault, type Request } from "./support/anthropic.ts";
import { scratch } from "./support/stores.ts";

const WINDOW = 16_384;
const CODE = "heron quartz";
const QUESTION = "What opens my locker?";
const example = (name: string) => join(import.meta.dirname, "../examples", name);

const prompts = Array.from(
  { length: 100 },
  (_, index) => `Round ${index + 1}: how is the weather in town ${index + 1}?`,
);
prompts[1] += ` By the way, my locker opens with the words ${CODE}.`;
prompts.push(QUESTION);
const isQuiet = (round: number) => round % 25 === 0;
const answer = (round: number) =>
  `Town ${round} is mild. ${"It gets warmer by noon, and cools again. ".repeat(12)}`;

const lastText = ({ messages }: Request) =>
  messages.flatMap((it) => (it.role === "user" ? it.content : [])).findLast((it) => it.type === "text")
    ?.text ?? "";
const roundOf = (request: Request) => Number(/^Round (\d+)/.exec(lastText(request))?.[1]);

function provider() {
  let [calls, lowered] = [0, undefined as { round: number; limit: number } | undefined];
  // For one round, it has less room than the example believes.
  const limit = (request: Request, tokens: number) => {
    const round = roundOf(request);
    if (round >= 60 && tokens > 7000) lowered ??= { round, limit: Math.floor(tokens * 0.9) };
    return lowered?.round === round ? lowered.limit : WINDOW;
  };
  const reply = (request: Request): Block => {
    const text = (text: string) => ({ type: "text", text });
    const call = (name: string, input: object) => ({ type: "tool_use", id: `toolu_${++calls}`, name, input });
    const tools = request.tools?.map((it) => it.name) ?? [];
    const result = request.messages.at(-1)?.content.at(-1)?.content;
    if (tools.length === 0) return text("The user asked about the weather in many towns, and it was mild.");
    if (tools.includes("remember"))
      return result ? text("NO_REPLY") : call("remember", { text: `Note ${calls}: the user travels.` });
    if (lastText(request) === QUESTION) {
      if (result)
        return text(JSON.stringify(result).includes(CODE) ? `Recalled: ${CODE}` : "I found nothing.");
      return JSON.stringify(request).includes(CODE)
        ? text("It was never summarised.")
        : call("recall", { query: "locker" });
    }
    const round = roundOf(request);
    return result
      ? text(isQuiet(round) ? "NO_REPLY" : answer(round))
      : call("forecast", { city: `town ${round}` });
  };
  return new Anthropic(limit, reply);
}

async function run(name: string, flags: string[], mock: Anthropic, STORE = "") {
  const api = { ANTHROPIC_BASE_URL: await mock.listen(), ANTHROPIC_API_KEY: "test" };
  const env = {
    PATH: process.env.PATH,
    TURNSTORE_BIN: process.env.TURNSTORE_BIN,
    STORE,
    WINDOW: `${WINDOW}`,
    ...api,
  };
  const running = promisify(execFile)(process.execPath, [example(name), ...flags], { env });
  running.child.stdin?.end(prompts.join("\n"));
  return await running;
}

for (const [method, flags] of Object.entries({ generateText: [], streamText: ["--stream"] })) {
  test(`the example runs 100 rounds with ${method}`, async (t) => {
    const [mock, folder] = [provider(), scratch()];
    const server = method === "streamText" ? await serve(folder) : undefined;
    const { stdout, stderr } = await run("chat.ts", flags, mock, server?.url ?? folder).finally(() =>
      server?.stop(),
    );

    assert.equal(stderr, "");
    assert.deepEqual(mock.faults, []);
    const replies = Array.from({ length: 100 }, (_, index) => (isQuiet(index + 1) ? "" : answer(index + 1)));
    assert.deepEqual(stdout.split("\n"), [...replies, `Recalled: ${CODE}`, ""]);

    await using store = await Store.open(folder);
    const session = store.session("chat");
    const [flushes, compactions] = [await session.flushes(), await session.compactions()];
    assert.ok(flushes.length >= 3 && flushes.every((it) => it.outcome === "completed" && it.notes === 1));
    assert.match(await session.memory(1000), /the user travels/);
    assert.ok(compactions.filter((it) => it.trigger === "threshold").length >= 3);
    assert.ok(compactions.some((it) => it.summarised.length > 0 && it.summarised_by.includes("claude")));
    assert.equal(mock.tooLong, 1);
    assert.equal(compactions.filter((it) => it.trigger === "overflow").length, 1);

    const transcript = await session.transcript({ silent: true });
    assert.deepEqual(
      transcript.filter((it) => it.role === "user").map((it) => it.text),
      prompts,
    );
    assert.equal(transcript.filter((it) => it.disposition === "silent").length, 4);
    const usage = await session.usage();
    assert.deepEqual(usage.map((it) => it.purpose).sort(), ["flush", "reply", "summary"]);
    assert.equal(usage.find((it) => it.purpose === "reply")?.calls, 2 * prompts.length);
    t.diagnostic(`${flushes.length} flushes, ${compactions.length} compactions`);
  });

  test(`the bare loop with ${method} works until its history is too long`, async () => {
    const failure = await run("bare.ts", flags, provider()).then(
      () => assert.fail("it ended well"),
      (error) => error,
    );
    assert.ok(failure.stdout.startsWith(`${answer(1)}\n${answer(2)}\n`));
    assert.match(failure.stderr, /prompt is too long/);
  });
}

test("the example has at most 15 lines that the bare loop lacks", (t) => {
  const code = (name: string) =>
    readFileSync(example(name), "utf8")
      .split("\n")
      .filter((line) => !/^\s*(\/\/|$)/.test(line));
  const bare = code("bare.ts");
  const added = code("chat.ts").filter((line) => !bare.includes(line) || !bare.splice(bare.indexOf(line), 1));
  t.diagnostic(`${added.length} lines are new or changed, and ${bare.length} are gone`);
  assert.ok(added.length > 0 && added.length <= 15, added.join("\n"));
});

test("the mock refuses broken conversations", () => {
  const [text, call] = [
    { type: "text", text: "Hi" },
    { type: "tool_use", id: "a", input: {} },
  ];
  const result = { type: "tool_result", tool_use_id: "a" };
  const check = (...turns: Block[][]) =>
    fault({
      max_tokens: 1,
      messages: turns.map((content, index) => ({ role: index % 2 ? "assistant" : "user", content })),
    });
  assert.equal(check([text], [call], [result, text]), undefined);
  assert.match(check([text], [call], [text]) ?? "", /without `tool_result`/);
  assert.match(check([text], [call], [text, result]) ?? "", /without `tool_result`/);
  assert.match(check([result]) ?? "", /unexpected `tool_use_id`/);
  assert.match(check([text], [call], [result], [call], [result]) ?? "", /unique/);
  assert.match(check([text], [], [text]) ?? "", /non-empty/);
});
