// The chat of bare.ts, with its history in a store. It needs ANTHROPIC_API_KEY.
import { createInterface } from "node:readline";
import { anthropic } from "@ai-sdk/anthropic";
import { isStepCount } from "ai";
import { Store } from "turnstore";
import { Conversation } from "turnstore/ai-sdk";
import { forecast } from "./forecast.ts";

await using store = await Store.open(process.env.STORE ?? ".turnstore");
const chat = new Conversation(store.session("chat"), { window: Number(process.env.WINDOW ?? 200_000) });
const agent = { model: anthropic("claude-sonnet-4-5"), tools: { forecast }, stopWhen: isStepCount(5) };

for await (const prompt of createInterface(process.stdin)) {
  if (process.argv.includes("--stream")) {
    const result = await chat.streamText({ ...agent, prompt });
    for await (const text of result.textStream) process.stdout.write(text);
  } else {
    const result = await chat.generateText({ ...agent, prompt });
    process.stdout.write(result.text);
  }
  process.stdout.write("\n");
}
