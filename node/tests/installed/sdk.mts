import assert from "node:assert/strict";
import { jsonSchema, tool } from "ai";
import { Store } from "turnstore";
import { Conversation } from "turnstore/ai-sdk";
import { scripted } from "../support/models.ts";

await using store = await Store.open("store");
const chat = new Conversation(store.session("sdk"), { window: 8192 });
const tools = { count: tool({ inputSchema: jsonSchema<object>({ type: "object" }), execute: () => 7 }) };
const result = await chat.generateText({
  model: scripted(() => ({ call: "count" })),
  tools,
  prompt: "Count",
});
const output: number | undefined = result.staticToolResults[0]?.output;
assert.deepEqual([output, (await chat.session.row()).messages], [7, 3]);

// @ts-expect-error: the result has the types of the caller's own tools.
assert.notEqual(result.staticToolResults[0]?.output satisfies string | undefined, "7");
