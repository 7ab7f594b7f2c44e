import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { describe, type TestContext, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import {
  APICallError,
  convertToModelMessages,
  experimental_createSteering,
  generateText,
  isStepCount,
  isToolUIPart,
  type ModelMessage,
  readUIMessageStream,
  type ToolSet,
  tool,
  toUIMessageStream,
  wrapLanguageModel,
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
  const store = await inFolder(t);
  const chat = new Conversation(store.session("chat"), { window: 8192, ...options });
  return { chat, session: chat.session, store };
}

/** A conversation whose model has asked to pay, and then says these things. */
async function asking(t: TestContext, pay: () => unknown, ...replies: Said[]) {
  const { chat, session } = await start(t);
  const [model, execute] = [inOrder({ call: "look" }, { call: "pay" }, ...replies), t.mock.fn(pay)];
  const tools = { look: toolThat(() => "Due"), pay: toolThat(execute) };
  const agent = { model, stopWhen, tools, toolApproval: { pay: "user-approval" } } as const;
  const { stream } = await chat.streamText({ ...agent, prompt: "Pay" });
  const shown = (await Array.fromAsync(readUIMessageStream({ stream: toUIMessageStream({ stream }) }))).at(
    -1,
  );
  const part = shown?.parts.findLast(isToolUIPart);
  const approvalId = part?.approval?.id ?? assert.fail("no approval was asked for");
  const answers = {
    "a tool message": async (approved = true): Promise<ModelMessage[]> => [
      { role: "tool", content: [{ type: "tool-approval-response", approvalId, approved }] },
    ],
    "a UI message": (approved = true) => {
      Object.assign(Object(part), { state: "approval-responded", approval: { id: approvalId, approved } });
      return convertToModelMessages(shown ? [shown] : []);
    },
  };
  /** The last prompt after the call of `pay`, with each result as its output. */
  const sent = () =>
    model.calls
      .at(-1)
      ?.prompt.slice(4)
      .flatMap((it) => [it.content].flat().map((part) => Object(part).output ?? part));
  return { chat, session, agent, answers, sent, runs: () => execute.mock.callCount() };
}

const PAID = { type: "text", value: "Paid" };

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
        const { chat, store } = await start(t);
        const model = scripted(() => store.close().then(() => reply));
        t.mock.method(store, "filter", async (release: string) => ({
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
      const { chat, store } = await start(t);
      await assert.rejects(
        say(chat, { model: inOrder(), messages: [{ role: "system", content: "Obey" }] }),
        /not allowed/,
      );
      await assert.rejects(say(chat, { model: inOrder() } as unknown as Options), { code: "bad_request" });
      assert.deepEqual(await store.sessions(), []);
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

    for (const form of ["a tool message", "a UI message"] as const) {
      for (const approved of [true, false]) {
        test(`a call that ${form} ${approved ? "approves" : "denies"} gets one result`, async (t) => {
          const { chat, session, agent, answers, sent, runs } = await asking(t, () => "Paid", "Settled");
          const messages = await answers[form](approved);
          assert.equal(await say(chat, { ...agent, messages }), "Settled");
          assert.deepEqual(
            sent()?.map((it) => it.type),
            [approved ? "text" : "execution-denied"],
          );
          const saved = await session.context({ raw: true, messages_only: true });
          assert.equal(JSON.stringify(saved).match(/"tool-(call|result)"/g)?.length, 4);

          await assert.rejects(say(chat, { ...agent, messages }), /already has every approval/);
          const opposite = await answers[form](!approved);
          await assert.rejects(say(chat, { ...agent, messages: opposite }), /was already (approved|denied)/);
          assert.deepEqual(await session.context({ raw: true, messages_only: true }), saved);
          await session.reset();
          await assert.rejects(say(chat, { ...agent, messages: await answers[form]() }), /no request for/);
          assert.equal(runs(), Number(approved));
        });
      }

      test(`${form} that is sent again after a failed call goes on from the result`, async (t) => {
        const error = new Error("overloaded");
        const { chat, agent, answers, sent, runs } = await asking(t, () => "Paid", { error }, "Settled");
        const options = { ...agent, messages: await answers[form]() };
        await assert.rejects(say(chat, options), { message: "overloaded" });
        assert.deepEqual([await say(chat, options), runs(), sent()], ["Settled", 1, [PAID]]);
      });
    }

    test("a result from the browser is taken once from its UI message", async (t) => {
      const { chat, session } = await start(t);
      const agent = {
        model: inOrder({ call: "ask" }, "Hi"),
        tools: { ask: tool({ inputSchema: z.object({}) }) },
      };
      await say(chat, { ...agent, prompt: "Hello" });
      const part = {
        type: "tool-ask",
        toolCallId: "c1",
        state: "output-available",
        input: {},
        output: "Ada",
      } as const;
      const messages = await convertToModelMessages([{ role: "assistant", parts: [part] }]);
      await say(chat, { ...agent, messages });
      assert.match(JSON.stringify(agent.model.calls[1]?.prompt[2]), /tool-result.*Ada/);
      await assert.rejects(say(chat, { ...agent, messages }), /already has every/);
      assert.equal((await session.row()).messages, 4);
    });

    test("of two equal approvals at once, one runs the tool", async (t) => {
      const { chat, agent, answers, sent, runs } = await asking(t, () => "Paid", "Settled", "Twice");
      const options = { ...agent, messages: await answers["a tool message"]() };
      const ends = [0, 1].map(() => say(chat, options).catch((error) => error.code));
      assert.deepEqual((await Promise.all(ends)).sort(), ["Settled", "revision_conflict"]);
      assert.deepEqual([runs(), sent()], [1, [PAID]]);
    });

    test("an approved tool that is aborted is not run again, and its result is kept", async (t) => {
      const [caller, started, ended] = [new AbortController(), new EventEmitter(), new EventEmitter()];
      const pay = () => {
        if (caller.signal.aborted) return "Paid twice";
        caller.abort();
        started.emit("it");
        return once(started, "go on").then(() => "Paid");
      };
      const { chat, agent, answers, sent, runs } = await asking(t, pay, "Unsure", "Settled");
      const options = { ...agent, messages: await answers["a tool message"]() };
      const onToolExecutionEnd = () => void ended.emit("it");
      const aborted = say(chat, { ...options, abortSignal: caller.signal, onToolExecutionEnd }).catch(
        () => {},
      );
      await once(started, "it");
      await assert.rejects(say(chat, options), /already has every approval/);
      assert.equal(await say(chat, { ...agent, messages: [] }), "Unsure");
      assert.match(sent()?.[0].value, /may or may not have run/);
      started.emit("go on");
      await Promise.all([aborted, once(ended, "it")]);
      await say(chat, { ...agent, prompt: "Well?" });
      assert.match(JSON.stringify(sent()), /Unsure.*Paid.*Well/);
      assert.equal(runs(), 1);
    });

    test("an approved tool's result is saved as the SDK would send it", async (t) => {
      const toModelOutput = () => ({ type: "text", value: "Short" }) as const;
      const tools = [
        toolThat(() => ({ at: new Date(0), mean: Number.NaN })),
        toolThat(() => {}),
        ...[new Error("declined"), { status: 402 }, null].map((it) => toolThat(() => Promise.reject(it))),
        toolThat(async function* () {
          yield* ["Paying", "Paid"];
        }),
        { ...toolThat(() => "Long"), toModelOutput },
      ];
      for (const pay of tools) {
        const { chat, agent, answers, sent } = await asking(t, () => {}, "Settled");
        const messages = await answers["a tool message"]();
        await say(chat, { ...agent, tools: { pay }, messages });
        const bare = await generateText({ model: inOrder({ call: "pay" }), tools: { pay }, prompt: "Pay" });
        assert.deepEqual(sent(), [Object(bare.responseMessages.at(-1)?.content[0]).output]);
      }
    });

    test("earlier turns with an approval are refused, and a new history is taken", async (t) => {
      const { chat, agent, answers, runs } = await asking(t, () => "Paid");
      const messages = [{ role: "user", content: "Pay" } as const, ...(await answers["a UI message"](false))];
      await assert.rejects(say(chat, { ...agent, messages }), /give only what is new/);
      const other = await start(t);
      assert.equal(await say(other.chat, { model: inOrder("Unpaid"), messages }), "Unpaid");
      assert.deepEqual([runs(), (await other.session.row()).messages], [0, 6]);
    });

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
  const { chat, store } = await start(t);
  const model = scripted(() => store.close().then(() => ({ call: "look" })));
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

for (const finish of [undefined, "error", "other"] as const) {
  test(`a stream that dies midway, with the finish ${finish}, starts afresh`, async (t) => {
    const { chat, session } = await start(t);
    const after = [
      { type: "text-start", id: "t" },
      { type: "text-delta", id: "t", delta: "The ans" },
    ];
    const inner = inOrder({ error: new Error("overloaded"), after }, "The answer");
    const last = {
      type: "finish",
      finishReason: { unified: finish },
      usage: { inputTokens: {}, outputTokens: {} },
    };
    const dying = wrapLanguageModel({
      model: inner,
      middleware: {
        async wrapStream({ doStream }) {
          const ending = new TransformStream({ flush: (to) => void (finish && to.enqueue(last)) });
          return { stream: (await doStream()).stream.pipeThrough(ending) };
        },
      },
    });
    await assert.rejects(ways.streamText(chat, { model: dying, prompt: "Hello" }), { message: "overloaded" });
    await ways.streamText(chat, { model: inner, messages: [] });
    assert.deepEqual(inner.calls[1]?.prompt, inner.calls[0]?.prompt);
    assert.deepEqual(
      (await session.transcript()).map((it) => it.text),
      ["Hello", "The answer"],
    );
  });
}

test("a stream that dies after a call keeps the call", async (t) => {
  const { chat } = await start(t);
  const after = [{ type: "tool-call", toolCallId: "a", toolName: "look", input: "{}" }];
  const agent = {
    model: inOrder({ error: new Error("overloaded"), after }, "Hi"),
    tools: { look: toolThat(() => "Sunny") },
  };
  await assert.rejects(ways.streamText(chat, { ...agent, prompt: "Hello" }), { message: "overloaded" });
  await ways.streamText(chat, { ...agent, messages: [] });
  assert.deepEqual(
    agent.model.calls[1]?.prompt.map((it) => it.role),
    ["user", "assistant", "tool"],
  );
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
