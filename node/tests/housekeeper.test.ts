import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { type CallModel, Housekeeper, type Model } from "turnstore";
import { assistant, onBothTransports, rounds, scratch, user } from "./support/stores.ts";

const window = 8192;
const TOO_LONG = "prompt is too long: 9000 tokens > 8192 maximum";
const never = () => new Promise<never>(() => {});

const calling = (name: string, input: object) => ({
  role: "assistant",
  tool_calls: [{ id: "c1", type: "function", function: { name, arguments: JSON.stringify(input) } }],
});
const hasResult = (step: CallModel) => step.messages.at(-1)?.role === "tool";

const model: Model = (step) => {
  if (step.purpose === "summary")
    return { answer: "Harbours.", usage: { prompt_tokens: 70, completion_tokens: 3 } };
  return hasResult(step)
    ? assistant("NO_REPLY")
    : [calling("remember", { text: "The user likes harbours." })];
};

onBothTransports((open) => {
  async function filled(t: TestContext, count: number, memoryFlush?: object) {
    const [config, warnings] = [join(scratch(), "settings.json5"), [] as string[]];
    writeFileSync(config, JSON.stringify({ agents: { defaults: { compaction: { memoryFlush } } } }));
    const store = await open(t, { config, onWarning: (text) => warnings.push(text) });
    const chat = store.session("chat", { dialect: "openai-chat" });
    await chat.append(rounds(count));
    return { chat, warnings };
  }

  test("a full context is flushed and compacted with the model", async (t) => {
    const { chat, warnings } = await filled(t, 40);
    const housekeeper = new Housekeeper({ window, model, modelName: "mine" });
    const { messages, flushed, compaction } = await housekeeper.beforeCall(chat.keyed("unused").expecting(0));
    assert.deepEqual([flushed?.outcome, compaction?.summarised_by, warnings], ["completed", "mine", []]);
    assert.deepEqual((await chat.notes(Number(flushed?.flush))).notes, ["The user likes harbours."]);
    assert.deepEqual(messages, await chat.context({ messages_only: true }));
    assert.match(JSON.stringify(messages), /Harbours\./);
    assert.equal(Number((await chat.usage()).find((it) => it.purpose === "summary")?.input) % 70, 0);
    assert.deepEqual(await housekeeper.afterReply(chat), { step: "done" });
  });

  test("with no model, it works by rule", async (t) => {
    const { chat } = await filled(t, 20);
    const housekeeper = new Housekeeper({ window: 100_000 });
    assert.equal((await housekeeper.beforeCall(chat)).messages.length, 40);
    assert.equal((await housekeeper.flushNow(chat)).flushed?.outcome, "completed");
    assert.equal((await housekeeper.compactNow(chat, { window })).compaction?.trigger, "manual");
  });

  test("a failed flush is a warning, and a failed summary an error with its cause", async (t) => {
    const { chat, warnings } = await filled(t, 40);
    const cause = new Error("the provider is down");
    const housekeeper = new Housekeeper({ window, model: () => Promise.reject(cause) });
    const flush = Number((await housekeeper.afterReply(chat)).flushed?.flush);
    assert.deepEqual(warnings, [`flush ${flush} of "chat" failed; notes(${flush}) says why`]);
    assert.match((await chat.notes(flush)).error ?? "", /the provider is down/);
    await assert.rejects(housekeeper.beforeCall(chat), { code: "model_failed", cause });
    assert.deepEqual(await chat.compactions(), []);
  });

  test("an answer that is none leaves no flush open", async (t) => {
    const { chat } = await filled(t, 40);
    for (const answer of [undefined, { role: "assistant", content: 1n }, 7]) {
      const run = new Housekeeper({ window, model: () => answer as object }).flushNow(chat);
      assert.match(
        await run.then(
          (it) => `${it.flushed?.outcome}`,
          (error) => error.code,
        ),
        /^(failed|bad_request)$/,
      );
      assert.equal((await chat.row()).open_flush, null);
    }
  });

  test("cancelling interrupts the flush, even if the model pays no heed", async (t) => {
    const { chat } = await filled(t, 40);
    const [caller, reason, signals] = [new AbortController(), new Error("enough"), [] as AbortSignal[]];
    const stubborn: Model = (_, signal) => {
      signals.push(signal);
      caller.abort(reason);
      return never();
    };
    const run = () =>
      new Housekeeper({ window, model: stubborn }).beforeCall(chat, { signal: caller.signal });
    await assert.rejects(run(), reason);
    await assert.rejects(run(), reason);
    assert.deepEqual(
      signals.map((it) => it.reason),
      [reason],
    );
    assert.deepEqual(
      (await chat.flushes()).map((it) => it.outcome),
      ["interrupted"],
    );
  });

  test("a user's message ends the wait for a flush", async (t) => {
    const { chat, warnings } = await filled(t, 40);
    const interrupted: Model = () => chat.append([user("One more thing")]).then(never);
    await new Housekeeper({ window, model: interrupted }).afterReply(chat);
    assert.deepEqual([(await chat.flushes()).map((it) => it.ended_by), warnings], [["user_message"], []]);
  });

  test("so does its deadline", async (t) => {
    const { chat } = await filled(t, 40, { timeoutSeconds: 1 });
    assert.equal(
      (await new Housekeeper({ window, model: never }).afterReply(chat)).flushed?.outcome,
      "failed",
    );
  });

  test("a flush calls only the model that the settings name", async (t) => {
    const { chat } = await filled(t, 40, { model: "local/small" });
    const lacking = await new Housekeeper({ window, model }).afterReply(chat);
    assert.match(
      (await chat.notes(Number(lacking.flushed?.flush))).error ?? "",
      /no model named local\/small/,
    );
    const having = new Housekeeper({ window, model: () => assert.fail(), models: { "local/small": model } });
    assert.equal((await having.flushNow(chat)).flushed?.notes, 1);
  });

  test("a memory provider's own tools are run", async (t) => {
    const { chat } = await filled(t, 40);
    const [saved, results] = [[] as string[], [] as unknown[]];
    const housekeeper = new Housekeeper({
      window,
      plan: {
        persists: "tools",
        tools: [{ name: "save", description: "Saves a fact", parameters: { type: "object" } }],
      },
      model(step) {
        if (!hasResult(step)) return calling("save", { fact: "harbour" });
        results.push(step.messages.at(-1)?.content);
        return "NO_REPLY";
      },
      runTool: ({ call }) => `Saved ${saved.push(call.arguments)}`,
    });
    assert.equal((await housekeeper.afterReply(chat)).flushed?.outcome, "completed");
    assert.deepEqual([saved, results], [['{"fact":"harbour"}'], ["Saved 1"]]);
  });

  test("a call is made again after a refusal for length, and after nothing else", async (t) => {
    const { chat } = await filled(t, 15);
    const housekeeper = new Housekeeper({ window, model });
    const other = new Error("rate limit exceeded");
    await assert.rejects(
      housekeeper.call(chat, () => Promise.reject(other)),
      other,
    );
    assert.deepEqual(await chat.compactions(), []);
    const length = await housekeeper.call(chat, (messages) => {
      if (messages.length === 30) throw new Error("Bad Request", { cause: { responseBody: TOO_LONG } });
      return messages.length;
    });
    assert.ok(length < 30);
    assert.deepEqual(
      (await chat.compactions()).map((it) => it.trigger),
      ["overflow"],
    );
  });

  test("a provider that refuses every context is not asked for ever", async (t) => {
    const { chat } = await filled(t, 15);
    const refusal = new Error(TOO_LONG);
    const send = t.mock.fn(() => Promise.reject(refusal));
    await assert.rejects(new Housekeeper({ window, model }).call(chat, send), (error: Error) =>
      [error, error.cause].includes(refusal),
    );
    assert.ok([2, 3, 4].includes(send.mock.callCount()));
  });
});
