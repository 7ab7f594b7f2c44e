// .ci/node copies this folder out of the checkout, installs the packed packages there, and runs it.
import assert from "node:assert/strict";
import { Housekeeper, Store } from "turnstore";

await using store = await Store.open("store");
const chat = store.session("chat", { dialect: "openai-chat" });
const revision: number = (await chat.append([{ role: "user", content: "Hello" }])).revision;
const { messages } = await new Housekeeper({ window: 8192 }).beforeCall(chat);
assert.deepEqual([revision, messages], [1, [{ role: "user", content: "Hello" }]]);

// @ts-expect-error: the types know the fields of each request.
await assert.rejects(chat.row({ limit: 1 }), { code: "bad_request" });
