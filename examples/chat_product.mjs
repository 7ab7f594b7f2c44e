// All that a chat product asks of its database, over HTTP: create conversations, title them, list them
// by page, edit and regenerate, fork, total the usage, and delete the user.
//
//     export TURNSTORE_ADMIN_TOKEN=$(openssl rand -hex 16)
//     turnstore serve &
//     node examples/chat_product.mjs http://127.0.0.1:7411
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { ask, write } from "./requests.mjs";

const [owner, neighbour] = [`user-${randomUUID()}`, `user-${randomUUID()}`];
const dialect = "openai-chat";
let billed = 0;

// A stand-in for your call to a model. It answers in the shape of OpenAI's chat completions.
function complete(messages) {
  const message = { role: "assistant", content: `On "${messages.at(-1).content}": ask the harbour.` };
  const usage = {
    prompt_tokens: 100 * messages.length,
    prompt_tokens_details: { cached_tokens: 100 * (messages.length - 1) },
    completion_tokens: 12,
  };
  billed += usage.prompt_tokens + usage.completion_tokens;
  return { model: "example-model", choices: [{ message }], usage };
}

async function create(owner) {
  const { row } = await write("describe", { session: randomUUID(), owner });
  return row.session;
}

async function answer(session) {
  const { messages } = await ask("context", { session, messages_only: true });
  const { model, choices, usage } = complete(messages);
  await write("append", { session, dialect, messages: [choices[0].message], model, usage });
}

async function say(session, content) {
  await write("append", { session, dialect, messages: [{ role: "user", content }] });
  await answer(session);
}

const transcript = async (session) => (await ask("transcript", { session })).entries;
const questions = async (session) =>
  (await transcript(session)).filter(({ role }) => role === "user").map(({ text }) => text);

// Create conversations, and give each a title after its first answer.
const chats = [];
for (const title of ["Tides", "Knots", "Charts", "Weather", "Anchors"]) {
  const session = await create(owner);
  await say(session, `Tell me about ${title.toLowerCase()}`);
  await write("describe", { session, title });
  chats.push(session);
}
const [tides] = chats;
const notTheirs = await create(neighbour);
await say(tides, "When is high water?");

// The sidebar: this user's conversations, the last active first, two to a page.
const pages = [];
let after;
do {
  const page = await ask("sessions", { owner, order: "recent", limit: 2, after });
  pages.push(page.sessions.map(({ title }) => title));
  after = page.next;
} while (after);
assert.deepEqual(pages, [["Tides", "Anchors"], ["Weather", "Charts"], ["Knots"]]);
console.log("Pages:", pages.map((titles) => titles.join(", ")).join(" | "));

// To edit a question, rewind to just before it. To regenerate an answer, rewind to its question.
const asked = (await transcript(tides)).at(-2);
await write("rewind", { session: tides, to: asked.revision - 1 });
await say(tides, "When is low water?");
await write("rewind", { session: tides, to: (await transcript(tides)).at(-2).revision });
await answer(tides);
assert.deepEqual(await questions(tides), ["Tell me about tides", "When is low water?"]);

// Both earlier versions are branches. A rewind to a branch's last revision switches back to it.
const { branches } = await ask("branches", { session: tides });
assert.equal(branches.length, 2);
await write("rewind", { session: tides, to: branches[0].revision });
assert.deepEqual(await questions(tides), ["Tell me about tides", "When is high water?"]);
console.log(`Branches end at revisions ${branches.map(({ revision }) => revision).join(" and ")}`);

// Carry on from the first answer in a new conversation.
const fork = randomUUID();
const at = (await transcript(tides))[1].revision;
await write("fork", { session: tides, to: fork, at });
await write("describe", { session: fork, title: "Spring tides" });
await say(fork, "What is a spring tide?");
assert.deepEqual(await questions(fork), ["Tell me about tides", "What is a spring tide?"]);

// Every call counts once: those on the branches too, and those that the fork inherited not again.
const { totals } = await ask("usage", { owner });
assert.deepEqual(
  totals.map(({ model, calls, total }) => [model, calls, total]),
  [["example-model", 9, billed]],
);
console.log(`Spent ${billed} tokens, of which ${totals[0].cache_read} came from the cache`);

// Delete the user. Only the administrator's token may do that.
const prune = (owner) => write("prune", { owner }, process.env.TURNSTORE_ADMIN_TOKEN);
const { pruned } = await prune(owner);
assert.deepEqual(pruned.map(({ session }) => session).sort(), [...chats, fork].sort());
assert.deepEqual((await ask("sessions", { owner })).sessions, []);
assert.equal((await ask("row", { session: notTheirs })).row.owner, neighbour);
await prune(neighbour);
console.log(`Deleted ${pruned.length} conversations`);
