/** One conversation through the real gateway. `run` starts this, and each step builds on the one before. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { configure, Gateway, openclaw, STATE, until, WORKSPACE } from "./gateway.ts";
import { type Answer, Model, type Request, textOf, tooLong, WINDOW } from "./model.ts";

const { PLUGIN, COMMAND } = process.env;
assert(PLUGIN && COMMAND, "start this through tests/gateway/run");

const CHAT = "agent:main:chat";
const OTHER = "agent:main:other";
const TASK = "agent:main:task";
const CODE = "KESTREL-7391";
const SECRET = "my locker opens with seven purple herons";
const SUMMARY = "The model's own summary.";
const READ = { call: "read", with: { path: "note.txt" } };

const summaries: Request[] = [];
const flushes: Request[] = [];
let turn: { answers: Answer[]; requests: Request[] } = { answers: [], requests: [] };
/** All that the user has said to the model in CHAT since its last reset. */
let said: string[] = [];

const model = new Model((request) => {
  if (!request.tools?.length) {
    summaries.push(request);
    return { say: SUMMARY };
  }
  if (conversation(request).includes("Pre-compaction memory flush")) {
    flushes.push(request);
    return { say: "NO_REPLY" };
  }
  turn.requests.push(request);
  return turn.answers.shift() ?? { refuse: "The script has no answer to this." };
});
const gateway = new Gateway();

after(async () => {
  await gateway.stop();
  model.close();
});

function conversation(request: Request | undefined): string {
  assert(request, "the model was not called");
  return request.messages.slice(1).map(textOf).join("\n");
}

function count(text: string, part: string): number {
  return text.split(part).length - 1;
}

function lastResult(request: Request | undefined): string {
  const result = request?.messages.findLast(({ role }) => role === "tool");
  assert(result, "the model got no tool result");
  return textOf(result);
}

/** Runs a turn in which the model gives these answers, and returns what it was sent. */
async function chat(session: string, input: string, ...answers: Answer[]): Promise<Request[]> {
  turn = { answers, requests: [] };
  if (session === CHAT) said.push(input);
  await (session === TASK ? gateway.run(session, input) : gateway.send(session, input));
  await until(`the model has answered "${input}"`, () => turn.answers.length === 0);
  return turn.requests;
}

async function command(input: string, answer: string): Promise<void> {
  await gateway.send(CHAT, input);
  await until(`${input} is answered`, async () => (await gateway.history(CHAT)).includes(answer));
}

function stored(...words: string[]): Record<string, unknown>[] {
  const output = execFileSync(String(COMMAND), ["--store", join(STATE, "turnstore"), "--json", ...words]);
  return String(output)
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

async function recorded(last: string): Promise<void> {
  await until(`"${last}" is recorded`, () => stored("transcript", CHAT).at(-1)?.text === last);
  const inputs = stored("transcript", CHAT).filter(({ role }) => role === "user");
  assert.deepEqual(
    inputs.map(({ text }) => text),
    said,
  );
}

function essay(topic: number): Answer {
  return { say: `Essay ${topic}. ${"The tide comes in and the tide goes out again. ".repeat(550)}` };
}

test("the plugin in the real gateway", async (t) => {
  let failed = false;
  const step = (name: string, run: () => Promise<void>) =>
    t.test(name, { skip: failed }, async () => {
      failed = true;
      await run();
      assert.deepEqual(model.faults, []);
      failed = false;
    });

  await step("installing its tarball is all that it needs", async () => {
    configure(await model.listen());
    writeFileSync(join(WORKSPACE, "note.txt"), `The parcel is ${CODE}.\n`);
    await openclaw("plugins", "install", `npm-pack:${PLUGIN}`, "--force", "--accept-capabilities");
    await gateway.start();
  });

  await step("a turn with a tool call is recorded", async () => {
    const [first, second] = await chat(CHAT, `Read my note, and know that ${SECRET}.`, READ, {
      say: "Noted.",
    });
    assert(first?.tools?.some((tool) => tool.function.name === "recall"));
    assert.match(lastResult(second), new RegExp(CODE));
    await recorded("Noted.");
    const roles = stored("transcript", CHAT, "--silent").map(({ role }) => role);
    assert.deepEqual(roles, ["user", "assistant", "toolResult", "assistant"]);
  });

  await step("a full context is flushed by OpenClaw, and summarised by the model", async () => {
    for (let topic = 1; summaries.length === 0; topic++) {
      assert(topic < 12, "OpenClaw has asked for no compaction");
      await chat(CHAT, `Write essay ${topic}.`, essay(topic));
    }
    const [request] = await chat(CHAT, "Thanks for those.", { say: "You are welcome." });
    assert(summaries.some(({ messages }) => messages.map(textOf).join().includes(SECRET)));
    assert(conversation(request).includes(SUMMARY));
    assert(!conversation(request).includes(SECRET));
    const kept = stored("context", CHAT).map(({ text }) => text);
    assert.equal(count(conversation(request), SUMMARY), count(kept.join(), SUMMARY));
    assert.deepEqual(
      stored("compactions", CHAT).map((it) => it.summarised_by),
      ["mock/m"],
    );
    assert(flushes.length > 0);
    assert.deepEqual(stored("flushes", CHAT), []);
  });

  await step("OpenClaw's next flush sees the summary in place of the originals", async () => {
    const earlier = flushes.length;
    for (let topic = 20; flushes.length === earlier; topic++) {
      assert(topic < 32, "OpenClaw has not flushed again");
      await chat(CHAT, `Write essay ${topic}.`, essay(topic));
    }
    assert(conversation(flushes.at(-1)).includes(SUMMARY));
    assert(!conversation(flushes.at(-1)).includes(SECRET));
  });

  const recall = { call: "recall", with: { query: "locker" } };

  await step("the model recalls what was summarised", async () => {
    const [first, second] = await chat(CHAT, "How do I open it?", recall, { say: "With herons." });
    assert.match(textOf(first?.messages[0] ?? assert.fail()), /`recall`/);
    assert(lastResult(second).includes(SECRET));
    assert.equal(count(conversation(second), SUMMARY), count(conversation(first), SUMMARY));
  });

  await step("another session does not recall it", async () => {
    const named = { call: "recall", with: { query: "locker", session: CHAT } };
    const requests = await chat(OTHER, "What do the others say?", recall, named, { say: "I cannot tell." });
    assert.match(lastResult(requests[1]), /Nothing was found/);
    assert(!conversation(requests[2]).includes("herons"));
  });

  await step("a turn that is refused for its length goes on after a compaction", async () => {
    const input = "Read the note once more.";
    await chat(CHAT, "Write one more essay.", essay(40));
    const [, refused, again] = await chat(CHAT, input, READ, tooLong(WINDOW + 2000), {
      say: "It is the same.",
    });
    assert(conversation(again).length < conversation(refused).length);
    assert.equal(count(conversation(again), input), 1);
    assert.match(lastResult(again), new RegExp(CODE));
    assert.equal(stored("compactions", CHAT).at(-1)?.trigger, "overflow");
    await recorded("It is the same.");
  });

  await step("so does a session's first turn, when its own tool results are too long", async () => {
    writeFileSync(
      join(WORKSPACE, "tides.txt"),
      "High water is at noon, and low water is at six.\n".repeat(300),
    );
    const reads = Array.from({ length: 6 }, (_, at) => ({
      call: "read",
      with: { path: "tides.txt", offset: at + 1 },
    }));
    const requests = await chat(TASK, "Study the tides.", ...reads, tooLong(WINDOW + 2000), {
      say: "Studied.",
    });
    const [refused = "", again = ""] = requests.slice(-2).map(conversation);
    assert(again.length < refused.length / 2);
    assert.equal(count(again, "Study the tides."), 1);
    await until("the task is recorded", () => stored("transcript", TASK).at(-1)?.text === "Studied.");
    assert.deepEqual(stored("branches", TASK), []);
  });

  await step("a turn that OpenClaw tries again keeps the calls that it has made", async () => {
    const input = "Count the notes.";
    const busy = { refuse: "The server is overloaded.", status: 503 };
    const [, refused, again] = await chat(CHAT, input, READ, busy, { say: "There is one." });
    assert.equal(count(conversation(again), input), 1);
    assert.equal(count(conversation(again), CODE), count(conversation(refused), CODE));
    await recorded("There is one.");
  });

  await step("a failed turn is recorded, and a command is not", async () => {
    await chat(CHAT, "This one fails.", { refuse: "Scripted failure" });
    await command("/compact", "Compact");
    const [request] = await chat(CHAT, "Are you there?", { say: "I am." });
    assert.equal(count(conversation(request), "This one fails."), 1);
    assert(!conversation(request).includes("/compact"));
    await recorded("I am.");
  });

  await step("the context outlasts a restart", async () => {
    await gateway.stop();
    // This takes the store's lock, so the plugin must have let go of it.
    stored("describe", CHAT, "--title", "Between two runs");
    const before = stored("context", CHAT).map(({ text }) => text);
    await gateway.start();
    const [request] = await chat(CHAT, "Good morning.", { say: "Morning." });
    assert(conversation(request).includes(SUMMARY));
    assert.equal(count(conversation(request), SUMMARY), count(before.join(), SUMMARY));
    assert.equal(count(conversation(request), "Are you there?"), 1);
    await recorded("Morning.");
    assert.deepEqual(stored("branches", CHAT), []);
  });

  await step("/new starts an empty context", async () => {
    await command("/new", "New session started");
    said = [];
    const [request] = await chat(CHAT, "Hello again.", { say: "Hello." });
    for (const old of [SUMMARY, "Morning.", "/new", "New session started"]) {
      assert(!conversation(request).includes(old), old);
    }
    await recorded("Hello.");
  });

  await step("the store is sound, and has no other session", async () => {
    await gateway.stop();
    stored("verify");
    assert.deepEqual(
      stored("sessions").map(({ session }) => session),
      [CHAT, OTHER, TASK],
    );
    assert.doesNotMatch(gateway.log, /turnstore: |context.engine.*(fail|quarantin|degrad)/i);
  });
});
