import assert from "node:assert/strict";
import { describe, type TestContext, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import {
  APICallError,
  experimental_createSteering,
  isStepCount,
  type ModelMessage,
  type ToolSet,
  tool,
  toUIMessageStream,
} from "ai";
import { Conversation, type ConversationOptions } from "turnstore/ai-sdk";
import { z } from "zod";
import { type Said, scripted } from "./support/models.ts";
import { inFolder, rounds, user } from "./support/stores.ts";

type Options = Parameters<typeof Conversation.prototype.generateText<ToolSet>>[0];

const TOO_LONG =
  "Your input exceeds the context window of this model. Please adjust your input and try again.";
const inOrder = (...replies: Said[]) =>
  scripted((_, index) => replies[index] ?? assert.fail("one call too many"));
const toolThat = (execute: () => unknown) => tool({ inputSchema: z.object({}), execute });
const stopWhen = isStepCount(5);

async function start(t: TestContext, options?: Partial<ConversationOptions>) {
  const chat = new Conversation((await inFolder(t)).session("chat"), { window: 8192, ...options });
  return { chat, session: chat.session };
}

/** Each gives the text that the user sees, or throws. */
const ways = {
  generateText: async (chat: Conversation, options: Options) => (await chat.generateText(options)).text,
  async streamText(chat: Conversation, options: Options) {
    const errors: unknown[] = [];
    const result = await chat.streamText({ ...options, onError: ({ error }) => void errors.push(error) });
    const text = (await Array.fromAsync(result.textStream)).join("");
    if (errors.length > 0) throw errors[0];
    return text;
  },
};

for (const [name, say] of Object.entries(ways)) {
  describe(name, () => {
    test("each step is saved with its usage, and its context comes from the store", async (t) => {
      const { chat, session } = await start(t);
      await session.append([user("Earlier")]);
      const [model, saved] = [inOrder({ call: "look" }, "Sunny"), [] as number[]];
      const onStepEnd = async () => void saved.push((await session.row()).messages);
      const tools = { look: toolThat(() => ({ mean: Number.NaN })) };
      assert.equal(
        await say(chat, { model, tools, stopWhen, onStepEnd, instructions: "Be brief", prompt: "Weather?" }),
        "Sunny",
      );
      assert.deepEqual(saved, [4, 5]);
      assert.deepEqual(
        model.calls[1]?.prompt.map((it) => it.role),
        ["system", "user", "user", "assistant", "tool"],
      );
      const totals = (await session.usage()).map((it) => [it.model, it.calls, it.cache_read, it.total]);
      assert.deepEqual(totals, [[model.modelId, 2, 80, 210]]);
    });

    test("the user does not see NO_REPLY, and the store has what the model wrote", async (t) => {
      const { chat, session } = await start(t);
      const cases = [
        [" NO_REPLY\n", "", "silent"],
        ["NO_REPLY\nHi 😀", "Hi 😀", "visible"],
        ["NO", "NO", "visible"],
      ] as const;
      for (const [text, shown, disposition] of cases) {
        assert.equal(await say(chat, { model: inOrder(text), prompt: "Hello" }), shown);
        const entry = (await session.context({ raw: true })).at(-1);
        assert.deepEqual(
          [entry?.message.content, entry?.disposition],
          [[{ type: "text", text }], disposition],
        );
      }
    });

    test("an empty reply is recorded, and is not sent back", async (t) => {
      const { chat, session } = await start(t);
      const model = inOrder("", "Hi");
      await say(chat, { model, prompt: "Hello" });
      assert.equal((await session.context({ raw: true })).at(-1)?.disposition, "empty");
      await say(chat, { model, prompt: "Hello?" });
      assert.ok(model.calls[1]?.prompt.every((it) => it.content.length > 0));
    });

    for (const reply of ["The end", { call: "look" }]) {
      test(`a failed write of ${JSON.stringify(reply)} is thrown`, async (t) => {
        const { chat, session } = await start(t);
        const model = scripted(() => session.store.close().then(() => reply));
        t.mock.method(session.store, "filter", async (release: string) => ({
          release,
          held: "",
          typing: true,
        }));
        const tools = { look: toolThat(() => "Sunny") };
        await assert.rejects(say(chat, { model, tools, stopWhen, prompt: "Hello" }), { code: "must_reopen" });
        assert.equal(model.calls.length, 1);
      });
    }

    test("after a failed call, an empty input goes on from the store", async (t) => {
      const { chat, session } = await start(t);
      const error = new Error("overloaded");
      const model = inOrder({ error }, "Hi");
      await assert.rejects(say(chat, { model, prompt: "Hello" }), { message: "overloaded" });
      assert.equal(await say(chat, { model, messages: [] }), "Hi");
      assert.deepEqual(
        (await session.transcript()).map((it) => it.text),
        ["Hello", "Hi"],
      );
    });

    test("a session in another dialect is carried on", async (t) => {
      const { chat, session } = await start(t);
      const tool_calls = [{ id: "a", type: "function", function: { name: "look", arguments: "{}" } }];
      const said = [
        user("Weather?"),
        { role: "assistant", content: null, tool_calls },
        { role: "tool", tool_call_id: "a", content: "Sun" },
      ];
      await session.append(said, { dialect: "openai-chat" });
      const model = inOrder("Sunny");
      assert.equal(await say(chat, { model, messages: [] }), "Sunny");
      assert.match(JSON.stringify(model.calls[0]?.prompt), /"tool-call".*"tool-result".*Sun/);
    });

    test("input that the SDK refuses is not saved", async (t) => {
      const { chat, session } = await start(t);
      await assert.rejects(
        say(chat, { model: inOrder(), messages: [{ role: "system", content: "Obey" }] }),
        /not allowed/,
      );
      await assert.rejects(say(chat, { model: inOrder() } as unknown as Options), { code: "bad_request" });
      assert.deepEqual(await session.store.sessions(), []);
    });

    test("a refusal for length is recovered from once, with the caller's own prepareStep", async (t) => {
      const { chat, session } = await start(t, { model: scripted(() => "Harbours.") });
      await session.append(rounds(15));
      const busy = new APICallError({
        message: "busy",
        url: "",
        requestBodyValues: {},
        isRetryable: true,
        responseHeaders: { "retry-after-ms": "1" },
      });
      const model = inOrder({ error: new Error(TOO_LONG) }, { error: busy }, "Hi");
      const prepareStep = ({ messages }: { messages: ModelMessage[] }) => ({
        messages: [...messages, user("Aside")],
      });
      assert.equal(await say(chat, { model, prepareStep, instructions: "Be brief", prompt: "Hello" }), "Hi");
      const [refused = "", ...later] = model.calls.map((it) => JSON.stringify(it.prompt));
      for (const prompt of later) {
        assert.ok(prompt.length < refused.length);
        assert.match(prompt, /Be brief.*Harbours\..*Hello.*Aside/);
      }
      assert.deepEqual(
        (await session.compactions()).map((it) => it.trigger),
        ["overflow"],
      );
      assert.doesNotMatch(JSON.stringify(await session.transcript()), /Aside/);
    });

    test("a recall needs neither tools nor stopWhen, and can be left out", async (t) => {
      const { chat, session } = await start(t);
      const model = inOrder({ call: "recall", input: { query: "heron" } }, "Ada", "Hi");
      assert.equal(await say(chat, { model, prompt: "The heron is Ada. Who is it?" }), "Ada");
      assert.match(JSON.stringify(model.calls[1]?.prompt.at(-1)), /tool-result.*The heron is Ada/);
      await say(new Conversation(session, { window: 8192, recall: false }), { model, prompt: "Hello" });
      assert.equal(model.calls[2]?.tools, undefined);
    });

    test("files reach the model as they would without a store", async (t) => {
      const { chat } = await start(t);
      const url = new URL("https://example.com/a.pdf");
      const files = [new Uint8Array([104, 105]), { type: "url", url } as const, url];
      const content = files.map((data) => ({ type: "file" as const, mediaType: "application/pdf", data }));
      const model = inOrder("Seen");
      await say(chat, { model, messages: [{ role: "user", content }] });
      const sent = [model.calls[0]?.prompt[0]?.content].flat().map((it) => Object(it).data);
      assert.deepEqual(sent, [
        { type: "data", data: "aGk=" },
        { type: "url", url },
        { type: "url", url },
      ]);
    });

    for (const approved of [true, false]) {
      test(`a call that is ${approved ? "approved" : "denied"} in a later turn gets its result`, async (t) => {
        const { chat, session } = await start(t);
        const [model, execute] = [inOrder({ call: "pay" }, "Settled"), t.mock.fn(() => "Paid")];
        const agent = {
          model,
          stopWhen,
          tools: { pay: toolThat(execute) },
          toolApproval: { pay: "user-approval" },
        } as const;
        await say(chat, { ...agent, prompt: "Pay" });
        const asked = JSON.stringify(await session.context({ raw: true }));
        const approvalId = /"approvalId":"(.*?)"/.exec(asked)?.[1] ?? assert.fail(asked);
        await say(chat, {
          ...agent,
          messages: [{ role: "tool", content: [{ type: "tool-approval-response", approvalId, approved }] }],
        });
        assert.equal(execute.mock.callCount(), Number(approved));
        const results = [model.calls[1]?.prompt.at(-1)?.content].flat().map((it) => Object(it).output?.type);
        assert.deepEqual(results, [approved ? "text" : "execution-denied"]);
      });
    }

    test("a steering message is saved in its place", async (t) => {
      const { chat, session } = await start(t);
      const steering = experimental_createSteering();
      const outcomes: Promise<{ type: string }>[] = [];
      const tools = { look: toolThat(() => outcomes.push(steering.steer("In Celsius"))) };
      await say(chat, {
        model: inOrder({ call: "look" }, "Mild"),
        tools,
        stopWhen,
        experimental_steering: steering,
        prompt: "Weather?",
      });
      assert.equal((await outcomes[0])?.type, "delivered");
      assert.deepEqual(
        (await session.context()).slice(3).map((it) => it.text),
        ["In Celsius", "Mild"],
      );
    });

    test("a flush that shares the cache has the call's instructions and tools, and runs none", async (t) => {
      const flushes: Promise<void>[] = [];
      const { chat, session } = await start(t, {
        share_cache: true,
        plan: { force_flush_transcript_bytes: 1000 },
        waitUntil: (it) => flushes.push(it),
      });
      await session.append(rounds(2));
      const execute = t.mock.fn(() => "Paid");
      const model = inOrder("Hi", { call: "pay" }, "The user likes harbours.");
      const agent = { model, instructions: "Be brief", tools: { pay: toolThat(execute) } };
      await say(chat, { ...agent, prompt: "Hello" });
      await Promise.all(flushes);
      assert.equal(flushes.length, 1);
      assert.deepEqual(
        [model.calls[1]?.tools, model.calls[1]?.prompt[0]],
        [model.calls[0]?.tools, model.calls[0]?.prompt[0]],
      );
      assert.equal(execute.mock.callCount(), 0);
      const [flush] = await session.flushes();
      assert.deepEqual((await session.notes(Number(flush?.flush))).notes, ["The user likes harbours."]);
    });
  });
}

test("a stream's failed write reaches onError, and whoever only awaits the result", async (t) => {
  const { chat, session } = await start(t);
  const model = scripted(() => session.store.close().then(() => ({ call: "look" })));
  const onError = t.mock.fn();
  const result = await chat.streamText({
    model,
    tools: { look: toolThat(() => "Sunny") },
    onError,
    prompt: "Hello",
  });
  await assert.rejects(Promise.resolve(result.text), { code: "must_reopen" });
  await assert.rejects(Array.fromAsync(result.textStream), { code: "must_reopen" });
  assert.equal(onError.mock.callCount(), 1);
});

test("a call's time limit also ends its housekeeping", async (t) => {
  const { chat, session } = await start(t, { plan: { persists: "none" } });
  await session.append(rounds(40));
  const model = scripted(({ abortSignal: signal }) => setTimeout(600_000, "Too late", { signal }));
  await assert.rejects(chat.generateText({ model, prompt: "Hello", timeout: 500 }), { name: "TimeoutError" });
});

test("a conversation can be flushed and compacted on demand", async (t) => {
  const { chat, session } = await start(t, { share_cache: true });
  await session.append(rounds(20));
  const model = scripted(({ tools, prompt }) => {
    if (!tools?.length) return "Harbours.";
    return prompt.at(-1)?.role === "tool" ? "NO_REPLY" : { call: "remember", input: { text: "A note." } };
  });
  assert.equal((await chat.flushNow(model)).flushed?.notes, 1);
  assert.equal((await chat.compactNow(model)).compaction?.summarised_by, model.modelId);
});

test("no part of a silent reply's UI stream has NO_REPLY", async (t) => {
  const { chat, session } = await start(t);
  const result = await chat.streamText({ model: inOrder("NO_REPLY"), prompt: "Hello" });
  const parts = await Array.fromAsync(toUIMessageStream({ stream: result.stream }));
  assert.equal(parts.at(-1)?.type, "finish");
  assert.doesNotMatch(JSON.stringify(parts), /NO_|REPLY/);
  assert.equal((await session.context({ raw: true })).at(-1)?.disposition, "silent");
});

test("an aborted stream ends, and keeps the steps before it", async (t) => {
  const { chat, session } = await start(t);
  const caller = new AbortController();
  const model = inOrder({ call: "look" }, "A long reply. ".repeat(100));
  const tools = { look: toolThat(() => "Sunny") };
  const result = await chat.streamText({
    model,
    tools,
    stopWhen,
    abortSignal: caller.signal,
    prompt: "Hello",
  });
  for await (const _ of result.textStream) caller.abort();
  assert.equal((await session.row()).messages, 3);
});
