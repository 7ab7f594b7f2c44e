import { MockLanguageModelV4 } from "ai/test";

type Params = Parameters<MockLanguageModelV4["doGenerate"]>[0];
type Part = Awaited<ReturnType<MockLanguageModelV4["doGenerate"]>>["content"][number];
type Stream = Awaited<ReturnType<MockLanguageModelV4["doStream"]>>["stream"];

/** A text, a call of a tool, or an error that comes inside a stream, perhaps `after` other parts. */
export type Said = string | { call: string; input?: object } | { error: Error; after?: object[] };

const usage = {
  inputTokens: { total: 100, noCache: 60, cacheRead: 40, cacheWrite: 0 },
  outputTokens: { total: 5, text: 5, reasoning: 0 },
};

/** The package's test model, answering both kinds of call from one function. `calls` has them all. */
export function scripted(reply: (params: Params, index: number) => Said | Promise<Said>) {
  const calls: Params[] = [];
  const next = async (params: Params) => await reply(params, calls.push(params) - 1);
  const finish = (said: Said) =>
    ({ unified: typeof said === "string" ? "stop" : "tool-calls", raw: undefined }) as const;
  const part = (said: Exclude<Said, { error: Error }>): Part =>
    typeof said === "string"
      ? { type: "text", text: said }
      : {
          type: "tool-call",
          toolCallId: `c${calls.length}`,
          toolName: said.call,
          input: JSON.stringify(said.input ?? {}),
        };
  const model = new MockLanguageModelV4({
    async doGenerate(params) {
      const said = await next(params);
      if (typeof said === "object" && "error" in said) throw said.error;
      return { content: [part(said)], finishReason: finish(said), usage, warnings: [] };
    },
    async doStream(params) {
      const said = await next(params);
      const parts: object[] = [{ type: "stream-start", warnings: [] }];
      if (typeof said === "string") {
        const deltas = said.split("").map((delta) => ({ type: "text-delta", id: "t", delta }));
        parts.push({ type: "text-start", id: "t" }, ...deltas, { type: "text-end", id: "t" });
      } else if ("error" in said) parts.push(...(said.after ?? []), { type: "error", error: said.error });
      else parts.push(part(said));
      if (!Object(said).error) parts.push({ type: "finish", finishReason: finish(said), usage });
      return { stream: ReadableStream.from(parts) as Stream };
    },
    supportedUrls: { "*/*": [/./] },
  });
  return Object.assign(model, { calls });
}
