import assert from "node:assert/strict";
import { test } from "node:test";
import { crc32, deflateSync } from "node:zlib";
import { getImageMetadata } from "openclaw/plugin-sdk/media-runtime";
import type { HostMessage } from "../src/host.ts";
import { Host, reply, textsOf, toolRound, user } from "./host.ts";

type Block = { type: string; data?: string; id?: string };

function blocksOf(messages: HostMessage[]): Block[] {
  return messages.flatMap((message) => {
    const { content } = message as { content?: unknown };
    return Array.isArray(content) ? content : [];
  });
}

/** A black PNG that is 8 pixels high. */
function image(width: number): object {
  const word = (value: number) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const chunk = (name: string, data: Buffer) => {
    const body = Buffer.concat([Buffer.from(name), data]);
    return Buffer.concat([word(data.length), body, word(crc32(body))]);
  };
  const png = Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", Buffer.concat([word(width), word(8), Buffer.from([8, 0, 0, 0, 0])])),
    chunk("IDAT", deflateSync(Buffer.alloc((width + 1) * 8))),
    chunk("IEND", Buffer.alloc(0)),
  ]);
  return { type: "image", mimeType: "image/png", data: png.toString("base64") };
}

function reasoned(text: string): HostMessage {
  const thinkingSignature = JSON.stringify({ id: `rs_${text}`, type: "reasoning", summary: [] });
  const content = [
    { type: "thinking", thinking: "", thinkingSignature },
    { type: "text", text, textSignature: `msg_${text}` },
  ];
  return reply("", { api: "openai-responses", content });
}

test("images are held to OpenClaw's limits, even those that its own history no longer has", async (t) => {
  const host = new Host(t);
  host.config.agents = { defaults: { imageMaxDimensionPx: 400 } };
  const chat = await host.chat();
  const [call, result] = toolRound("") as [HostMessage, HostMessage];
  const broken = { type: "image", mimeType: "image/png", data: "bm8gaW1hZ2U=" };
  chat.write(user("", { content: [image(3000)] }), user("", { content: [image(16), broken] }));
  chat.write(call, { ...result, content: [image(900)] } as HostMessage, reply("Black."));

  const engine = host.engine();
  await engine.bootstrap(chat.address);
  const limited = await engine.assemble({ ...chat.address, messages: [] });
  for (const messages of [await chat.attempt(), limited.messages]) {
    const images = blocksOf(messages).filter(({ type }) => type === "image");
    const sizes = await Promise.all(
      images.map(({ data = "" }) => getImageMetadata(Buffer.from(data, "base64"))),
    );
    assert.deepEqual(
      sizes.map((size) => size?.width),
      [400, 16, 400],
    );
    assert.match(String(textsOf(messages)[1]), /omitted image/);
  }
});

test("reasoning is replayed until the model is switched", async (t) => {
  const chat = await new Host(t).chat();
  chat.model = { modelApi: "openai-responses", modelId: "one", policy: {} };
  const answer = reasoned("b");
  await chat.turn(user("a"), answer);
  assert.deepEqual(blocksOf(await chat.attempt()), blocksOf([answer]));

  chat.model = { ...chat.model, modelId: "another" };
  assert.deepEqual(blocksOf(await chat.attempt()), [{ type: "text", text: "b" }]);
});

test("a reply that OpenClaw's history lacks is sent without its reasoning", async (t) => {
  const host = new Host(t);
  const chat = await host.chat();
  await chat.turn(user("a"), reasoned("b"));
  const engine = host.engine();
  await engine.bootstrap(chat.address);
  const { messages } = await engine.assemble({ ...chat.address, messages: [] });
  assert.deepEqual(blocksOf(messages), [{ type: "text", text: "b" }]);
});

test("for Google, the user speaks first and replies alternate, whichever model wrote them", async (t) => {
  const chat = await new Host(t).chat();
  const policy = { applyGoogleTurnOrdering: true, validateGeminiTurns: true };
  chat.model = { modelApi: "google-generative-ai", policy };
  chat.write(reply("a", { api: "anthropic-messages" }), reply("b", { api: "anthropic-messages" }));
  assert.deepEqual(await chat.context(), ["(session bootstrap)", "ab"]);
});

test("erased text does not return through OpenClaw's history, and calls stay paired", async (t) => {
  const chat = await new Host(t).chat();
  const policy = { validateAnthropicTurns: true, sanitizeToolCallIds: true, toolCallIdMode: "strict9" };
  chat.model = { modelApi: "openai-completions", policy };
  const round = toolRound("secret");
  await chat.turn(user("secret"), user("a"), reply("b"), reply("secret"), ...round, reply("c"));
  await chat.erase("secret");

  const messages = await chat.attempt();
  assert.doesNotMatch(JSON.stringify(messages), /secret/);
  assert.deepEqual(textsOf(messages), ["[erased]", "a", "b", "[erased]", "", "[erased]", "c"]);
  const call = blocksOf(messages).find(({ type }) => type === "toolCall");
  assert.equal(call?.id, messages.find((message) => message.role === "toolResult")?.toolCallId);
});
