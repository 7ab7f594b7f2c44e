/** A model behind OpenAI's Chat Completions API, which refuses the lists of messages that OpenAI refuses. */

import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

export const WINDOW = 65_536;

export interface ChatMessage {
  role: string;
  content?: string | { text?: string }[] | null;
  tool_calls?: { id: string }[];
  tool_call_id?: string;
}

export interface Request {
  messages: ChatMessage[];
  tools?: { function: { name: string } }[];
}

export type Answer = { say: string } | { call: string; with: object } | { refuse: string; status?: number };

export function textOf({ content }: ChatMessage): string {
  return Array.isArray(content) ? content.map((part) => part.text ?? "").join("\n") : (content ?? "");
}

export function tooLong(tokens: number): Answer {
  const limit = `This model's maximum context length is ${WINDOW} tokens.`;
  return { refuse: `${limit} However, your messages resulted in ${tokens} tokens.` };
}

function faultOf({ messages }: Request): string | undefined {
  let open = new Set<string>();
  for (const [at, message] of messages.entries()) {
    const calls = message.tool_calls;
    if (message.role === "tool") {
      if (!open.delete(message.tool_call_id ?? "")) return `messages[${at}] answers no call`;
    } else if (open.size > 0) {
      return `messages[${at}] follows a call that has no result`;
    } else {
      open = new Set(calls?.map(({ id }) => id));
    }
    if (!["system", "developer", "user", "assistant", "tool"].includes(message.role)) {
      return `messages[${at}] has the role ${message.role}`;
    }
    if (calls?.length === 0) return `messages[${at}].tool_calls is empty`;
    if (calls?.some(({ id }) => id.length > 40)) return `messages[${at}] has a call whose id is too long`;
    if (!calls && message.content == null) return `messages[${at}] has no content`;
  }
  return open.size > 0 ? "the last call has no result" : undefined;
}

export class Model {
  /** Why requests were refused, other than by the script. */
  readonly faults: string[] = [];
  readonly #script: (request: Request) => Answer;
  readonly #server = createServer(async (request, response) => {
    if (request.url !== "/v1/chat/completions") return void response.writeHead(404).end();
    this.#answer((await json(request)) as Request, response);
  });
  #calls = 0;

  constructor(script: (request: Request) => Answer) {
    this.#script = script;
  }

  /** Returns the API's base URL. */
  async listen(): Promise<string> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/v1`;
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  #answer(request: Request, response: ServerResponse): void {
    const tokens = Math.ceil(JSON.stringify(request).length / 4);
    const fault = faultOf(request);
    const refusal = fault ? { refuse: fault } : tokens > WINDOW ? tooLong(tokens) : undefined;
    if (refusal) this.faults.push(JSON.stringify(refusal));
    const answer: Answer = refusal ?? this.#script(request);
    if ("refuse" in answer) {
      response.writeHead(answer.status ?? 400, { "content-type": "application/json" });
      response.end(JSON.stringify({ error: { type: "invalid_request_error", message: answer.refuse } }));
      return;
    }

    const id = `call${++this.#calls}`;
    const delta =
      "say" in answer
        ? { content: answer.say }
        : {
            tool_calls: [
              {
                index: 0,
                id,
                type: "function",
                function: { name: answer.call, arguments: JSON.stringify(answer.with) },
              },
            ],
          };
    const output = Math.ceil(JSON.stringify(delta).length / 4);
    const chunks = [
      { choices: [{ index: 0, delta: { role: "assistant", ...delta } }] },
      { choices: [{ index: 0, delta: {}, finish_reason: "say" in answer ? "stop" : "tool_calls" }] },
      {
        choices: [],
        usage: { prompt_tokens: tokens, completion_tokens: output, total_tokens: tokens + output },
      },
    ];
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const chunk of chunks) {
      response.write(`data: ${JSON.stringify({ id, object: "chat.completion.chunk", ...chunk })}\n\n`);
    }
    response.end("data: [DONE]\n\n");
  }
}
