// One whole cycle over HTTP: talk until a flush is due, flush, talk on, and compact.
//
//     turnstore serve &
//     node examples/cycle.mjs http://127.0.0.1:7411
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import * as requests from "./requests.mjs";

const session = `example-${randomUUID()}`;
const window = 32768;
const ask = (op, fields) => requests.ask(op, { session, ...fields });
const write = (op, fields) => requests.write(op, { session, ...fields });

// Stand-ins. Put calls to your own model here.
const reply = (messages) => `Having read ${messages.length} messages: ${"the tide rises. ".repeat(120)}`;
function callModel({ purpose, messages }) {
  if (purpose === "summary") return "The user asked for the times of high water.";
  if (messages.at(-1).role === "toolResult") return "NO_REPLY";
  const note = { text: "The user follows the tides." };
  return [{ role: "assistant", content: [{ type: "toolCall", id: "1", name: "remember", arguments: note }] }];
}

// The whole driver: the store says what to ask the model, until it is done.
async function housekeep(when) {
  let step = await write("housekeep", { window, when });
  while (step.step === "call_model") {
    step = await ask("housekeep", { window, when, ticket: step.ticket, answer: callModel(step) });
  }
  if (step.flushed) console.log(`Flushed ${step.flushed.notes} note to ${step.flushed.path}`);
  const { tokens_before, tokens_after } = step.compaction ?? {};
  if (step.compaction) console.log(`Compacted ${tokens_before} tokens to ${tokens_after}`);
  return step.messages;
}

async function turn(question) {
  await write("append", { messages: [{ role: "user", content: question }] });
  const context = await housekeep("before_call");
  await write("append", { messages: [{ role: "assistant", content: reply(context) }] });
  await housekeep("after_reply");
}

const turns = 60;
for (let day = 1; day <= turns; day++) await turn(`When is high water on day ${day}?`);

const { row } = await ask("row");
const { flushes } = await ask("flushes");
const { entries } = await ask("transcript");
assert.equal(row.compactions, 1);
assert.deepEqual(
  flushes.map(({ outcome, notes }) => [outcome, notes]),
  [["completed", 1]],
);
assert.equal(entries.length, 2 * turns, "the transcript has every turn, and nothing of the flush");
console.log(`Cycle ${row.cycle}: ${entries.length} messages, ${row.projected_tokens} tokens in context`);
