import assert from "node:assert/strict";
import { test } from "node:test";
import { filterStream, filterText, ReplyFilter, recallTool, TurnstoreError } from "turnstore";
import { assistant, onBothTransports, rounds, user } from "./support/stores.ts";

const dialect = "openai-chat";

onBothTransports((open) => {
  test("every operation of the command is a method", async (t) => {
    const store = await open(t);
    const refusal = await store.request({ op: "?" }).then(String, (error) => error.message);
    const operations: string[] = refusal.split("is none of ")[1].split(", ");
    assert.ok(operations.includes("append"));
    const lacking = operations.filter(
      (op) => ![store, store.session("a")].some((it) => typeof Reflect.get(it, op) === "function"),
    );
    assert.deepEqual(lacking, []);
  });

  test("a conversation is written, read, rewound, forked and removed", async (t) => {
    const store = await open(t);
    const chat = store.session("--chat", { dialect });
    const said = [user("Hello"), assistant("Hi"), user("Bye")];
    const appended = await chat.append(said.slice(0, 2), {
      usage: { prompt_tokens: 9, completion_tokens: 2 },
      model: "m",
    });
    assert.deepEqual(appended, {
      revision: 2,
      dispositions: [null, "visible"],
      texts: [null, "Hi"],
      missing_reply: false,
    });
    await chat.append(said.slice(2));
    assert.deepEqual(await chat.context({ messages_only: true }), said);
    assert.deepEqual(
      (await chat.transcript({ limit: 1 })).map((it) => [it.text, it.dialect]),
      [["Bye", dialect]],
    );
    assert.equal((await chat.row({ at: 1 })).messages, 1);
    assert.equal((await chat.row({ at: new Date(Date.now() + 60_000) })).messages, 3);
    assert.deepEqual(await chat.pop(), user("Bye"));
    assert.equal(await chat.rewind(1), 5);
    assert.ok((await chat.branches()).some((it) => it.shared === 1));
    assert.equal((await chat.describe({ owner: "ann", title: "Greeting" })).title, "Greeting");
    assert.deepEqual(
      (await chat.usage()).map((it) => [it.model, it.input]),
      [["m", 9]],
    );
    assert.deepEqual(await store.usage("ann"), await chat.usage());
    assert.equal((await chat.fork("copy")).forked_from?.session, "--chat");
    assert.deepEqual(
      (await store.sessions()).map((it) => it.session),
      ["--chat", "copy"],
    );
    const first = await store.page(1);
    const second = await store.page(1, { after: first.next });
    assert.deepEqual([second.sessions[0]?.session, second.next], ["copy", null]);
    assert.deepEqual((await chat.erase([2], { reason: "asked" })).erased, [2]);
    await store.session("pin").append([{ role: "user", content: "My pin is 4411." }]);
    assert.equal((await store.session("pin").erase({ text: "4411", dry_run: true })).found?.length, 1);
    assert.equal((await store.erase({ text: "4411", reason: "asked" })).session, "pin");
    await store.prune(["pin"]);
    assert.equal(await chat.reset(), (await chat.row()).revision);
    assert.deepEqual(await chat.context(), []);
    assert.deepEqual(
      (await store.prune(["copy"])).map((it) => it.session),
      ["copy"],
    );
  });

  test("a flush and each kind of compaction can be run by hand", async (t) => {
    const chat = (await open(t)).session("chat", { dialect });
    await chat.append(rounds(40));
    assert.equal((await chat.check(8192)).compact, true);
    const { flush, path } = await chat.begin_flush(8192, "preflight");
    await assert.rejects(chat.begin_flush(8192, "preflight"), { code: "flush_open", flush });
    assert.equal(await chat.remember(flush, "one", "The harbour matters."), path);
    assert.equal((await chat.end_flush(flush, "completed")).open_flush, null);
    assert.deepEqual(await chat.notes(flush), { notes: ["The harbour matters."], error: null });
    assert.equal((await chat.flushes())[0]?.outcome, "completed");
    const plan = await chat.plan_compaction(8192);
    const summaries = plan.segments.map(() => "Harbours.");
    assert.equal(
      (await chat.commit_compaction(plan, summaries, { summarised_by: "me" })).summarised_by,
      "me",
    );
    assert.match(await chat.memory(500), /The harbour matters/);
    const { revision } = await chat.append(rounds(40));
    await chat.compact(8192);
    await chat.cut("All of it.", revision - 1);
    assert.equal((await chat.compactions()).length, 3);
    assert.match((await chat.context())[0]?.text ?? "", /All of it/);
  });

  test("a handle's dialect is that of its contexts", async (t) => {
    const store = await open(t);
    const call = { id: "c1", type: "function", function: { name: "f", arguments: "{}" } };
    const said = [
      user("Go"),
      { role: "assistant", tool_calls: [call] },
      { role: "tool", tool_call_id: "c1", content: "Done" },
    ];
    await store.session("chat", { dialect }).append(said);
    const other = store.session("chat", { dialect: "anthropic" });
    assert.match(JSON.stringify(await other.context({ messages_only: true })), /"tool_use".*"tool_result"/);
    assert.deepEqual(await other.context({ messages_only: true, raw: true }), said);
    assert.deepEqual(await other.context({ messages_only: true, as: dialect }), said);
  });

  test("guards hold for writes, and are left out of reads", async (t) => {
    const chat = (await open(t)).session("chat", { dialect });
    const once = chat.keyed("first").expecting(0);
    assert.deepEqual(await once.append([user("Hello")]), await once.append([user("Hello")]));
    assert.equal((await once.row()).messages, 1);
    await assert.rejects(once.append([user("Other")]), { code: "key_conflict" });
    await assert.rejects(chat.expecting(0).pop(), { code: "revision_conflict" });
  });

  test("a refusal is an error with a code, and the next request works", async (t) => {
    const store = await open(t);
    await assert.rejects(
      store.session("none").row(),
      (error) => error instanceof TurnstoreError && error.code === "no_such_session",
    );
    const circle: Record<string, unknown> = {};
    circle.self = circle;
    for (const content of [new Map([[1, 2]]), new Blob(["x"]), Number.NaN, 1n, circle]) {
      await assert.rejects(store.session("a").append([{ role: "user", content }]), {
        code: "bad_request",
        message: /as JSON/,
      });
    }
    await assert.rejects(store.session("a").append([user("x".repeat(65 * 2 ** 20))]), { code: "too_large" });
    assert.deepEqual(await store.sessions(), []);
  });

  test("any text comes back as it was, however long", async (t) => {
    const chat = (await open(t)).session("a\nb \u2028 ü", { dialect });
    const said = [user("a\u2028b\u2029c\r\n\0"), assistant("é😀語".repeat(100_000))];
    await chat.append(said);
    assert.deepEqual(await chat.transcript({ messages_only: true }), said);
  });

  test("bytes are stored as base64, and a URL as its text", async (t) => {
    const chat = (await open(t)).session("chat");
    const bytes = new Uint8Array([0, 104, 105, 0]).subarray(1, 3);
    const data = [bytes, Buffer.from("hi"), bytes.slice().buffer, new URL("https://example.com/a.png")];
    await chat.append([{ role: "user", content: data.map((data) => ({ type: "image", data })), list: data }]);
    const texts = ["aGk=", "aGk=", "aGk=", "https://example.com/a.png"];
    const stored = { role: "user", content: texts.map((data) => ({ type: "image", data })), list: texts };
    assert.deepEqual(await chat.transcript({ messages_only: true }), [stored]);
  });

  test("requests keep their order, and closing waits for them", async (t) => {
    const store = await open(t);
    const appends = Array.from({ length: 20 }, (_, index) =>
      store.session("chat").append([user(`${index}`)]),
    );
    const transcript = store.session("chat").transcript();
    await store.close();
    assert.deepEqual(
      (await transcript).map((it) => it.text),
      appends.map((_, index) => `${index}`),
    );
    await assert.rejects(store.sessions(), { code: "must_reopen", message: "the store is closed" });
  });

  test("events are read across pages", async (t) => {
    const store = await open(t);
    await store.session("chat").append(Array.from({ length: 1003 }, () => user("Hi")));
    const events = await Array.fromAsync(store.events("chat", { from: 2 }));
    assert.deepEqual(
      events.map((it) => it.revision),
      Array.from({ length: 1002 }, (_, index) => index + 2),
    );
  });

  test("recall answers a query, a provider's call and a framework's", async (t) => {
    const store = await open(t);
    const chat = store.session("chat", { dialect });
    await chat.append([user("The heron is called Ada."), assistant("Noted.")]);
    assert.equal((await chat.recall("heron")).hits[0]?.revision, 1);
    assert.equal((await chat.recall(null, { from: 2 })).hits[0]?.text, "Noted.");
    const answer = await chat.answer_recall({
      type: "tool_use",
      id: "t1",
      name: "recall",
      input: { query: "heron" },
    });
    assert.match(JSON.stringify(answer), /tool_result.*Ada|Ada.*tool_result/);
    const tool = await recallTool(chat);
    assert.deepEqual(tool.parameters, (await store.tool("recall", "anthropic")).input_schema);
    assert.match(await tool.execute({ query: "heron" }), /Ada/);
    assert.match(await tool.execute('{"query":"heron"}'), /Ada/);
  });

  test("the filter hides a control line wherever the reply is cut", async (t) => {
    const store = await open(t);
    const cases = {
      " NO_REPLY\n": "",
      "NO_REPLY\nHi": "Hi",
      "NO_REPLY.": "NO_REPLY.",
      NO: "NO",
      "😀 Hi": "😀 Hi",
    };
    for (const [reply, shown] of Object.entries(cases)) {
      for (let cut = 0; cut < reply.length; cut++) {
        const chunks = [reply.slice(0, cut), reply.slice(cut)];
        assert.equal((await Array.fromAsync(filterText(store, chunks))).join(""), shown);
        assert.equal(
          (await Array.fromAsync(ReadableStream.from(chunks).pipeThrough(filterStream(store)))).join(""),
          shown,
        );
      }
    }
    const filter = new ReplyFilter(store);
    assert.deepEqual([await filter.push("Hi"), filter.typing, await filter.end()], ["Hi", true, ""]);
    assert.deepEqual([await filter.push("NO_REPLY"), filter.typing, await filter.end()], ["", false, ""]);
  });
});
