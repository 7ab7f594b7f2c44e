// A chat on standard input with the AI SDK alone. It fails once the history outgrows the model's window.
// chat.ts is the same with turnstore.
import { createInterface } from "node:readline";
import { anthropic } from "@ai-sdk/anthropic";
import { generateText, isStepCount, type ModelMessage, streamText } from "ai";
import { forecast } from "./forecast.ts";

const messages: ModelMessage[] = [];
const agent = { model: anthropic("claude-sonnet-4-5"), tools: { forecast }, stopWhen: isStepCount(5) };

for await (const prompt of createInterface(process.stdin)) {
  messages.push({ role: "user", content: prompt });
  if (process.argv.includes("--stream")) {
    const result = streamText({ ...agent, messages });
    for await (const text of result.textStream) process.stdout.write(text);
    messages.push(...(await result.responseMessages));
  } else {
    const result = await generateText({ ...agent, messages });
    process.stdout.write(result.text);
    messages.push(...result.responseMessages);
  }
  process.stdout.write("\n");
}
