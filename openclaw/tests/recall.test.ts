import assert from "node:assert/strict";
import { test } from "node:test";
import { recallTool } from "turnstore";
import { DEFINITION } from "../src/recall.ts";
import { type Chat, Host, reply, user } from "./host.ts";

async function recall({ host, target }: Chat, input: object): Promise<string> {
  const tool = host.tool(target) ?? assert.fail("there is no tool");
  return JSON.stringify((await tool.execute("call", input)).content);
}

test("the definition is the store's, without the choice of a session", async (t) => {
  const { name, description, parameters } = await new Host(t).store((store) =>
    recallTool(store.session("any")),
  );
  const { session: _, ...properties } = parameters.properties as Record<string, unknown>;
  assert.deepEqual(DEFINITION, { name, description, parameters: { ...parameters, properties } });
});

test("a session recalls itself and no other, even of the same owner", async (t) => {
  const host = new Host(t);
  const [mine, theirs] = [await host.chat(), await host.chat()];
  assert.match(await recall(theirs, { query: "locker" }), /Nothing/);
  await mine.turn(user("The locker opens with herons."), reply("Noted."));
  await theirs.turn(user("Hello."), reply("Hello."));
  for (const chat of [mine, theirs]) await chat.stored((session) => session.describe({ owner: "one" }));

  assert.match(await recall(mine, { query: "locker" }), /herons/);
  assert.match(await recall(theirs, { query: "locker" }), /Nothing was found/);
  assert.doesNotMatch(await recall(theirs, { query: "locker", session: mine.target.sessionKey }), /herons/);
  assert.match(await recall(mine, { from: "first" }), /whole number/);
});

test("two agents do not share the session `global`", async (t) => {
  const host = new Host(t);
  const [main, work] = [await host.chat("global"), await host.chat("global", "work")];
  await main.turn(user("The locker opens with herons."), reply("Noted."));
  await work.turn(user("Hello."), reply("Hello."));
  assert.match(await recall(main, { query: "locker" }), /herons/);
  assert.match(await recall(work, { query: "locker" }), /Nothing was found/);
});

test("the tool is named only if the model has it, and offered only if the engine is chosen", async (t) => {
  const host = new Host(t);
  const chat = await host.chat();
  const addition = async (...tools: string[]) => {
    const request = { ...chat.address, messages: [], availableTools: new Set(tools) };
    return (await host.engine().assemble(request)).systemPromptAddition;
  };
  assert.match((await addition("read", "recall")) ?? "", /`recall`/);
  assert.equal(await addition("read"), undefined);
  host.config.plugins = {};
  assert.equal(host.tool(chat.target), null);
});
