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

// A stand-in. Put calls to your own model here.
const model = {
  answer: (context) => `Having read ${context.length} messages: ${"the tide rises. ".repeat(120)}`,
  notes: (view) => [`The user began by asking: ${view[0].text}`],
  summarise: ({ text, target_tokens }) => text.slice(0, Math.min(target_tokens, 200)),
};

async function runFlush(phase) {
  const { flush, prompt } = await write("begin_flush", { window, phase });
  await write("append", { flush, messages: [{ role: "user", content: prompt }] });
  const view = await ask("context", { flush });
  for (const text of model.notes(view.entries)) {
    const { path } = await write("remember", { flush, text });
    console.log(`Flushed a note to ${path}`);
  }
  await write("append", { flush, messages: [{ role: "assistant", content: "NO_REPLY" }] });
  await write("end_flush", { flush, outcome: "completed" });
}

async function runCompaction() {
  const { plan, segments } = await ask("plan_compaction", { window, automatic: true });
  const done = await write("compact", { plan, summaries: segments.map(model.summarise) });
  console.log(`Compacted ${done.tokens_before} tokens to ${done.tokens_after}`);
}

async function turn(question) {
  await write("append", { messages: [{ role: "user", content: question }] });
  const due = await ask("check", { window });
  if (due.compact) {
    if (due.flush) await runFlush("preflight");
    await runCompaction();
  }
  const { entries } = await ask("context");
  await write("append", { messages: [{ role: "assistant", content: model.answer(entries) }] });
  if ((await ask("check", { window })).flush) await runFlush("post_reply");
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
