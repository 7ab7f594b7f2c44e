// Anthropic's Messages API on loopback. It refuses what Anthropic refuses, in Anthropic's words.

import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

export interface Block {
  type: string;
  text?: string;
  id?: string;
  name?: string;
  input?: object;
  tool_use_id?: string;
  content?: unknown;
}

export interface Request {
  messages: { role: string; content: Block[] }[];
  tools?: { name: string; input_schema?: { type?: string } }[];
  max_tokens?: number;
  stream?: boolean;
}

export function fault({ messages, tools = [], max_tokens = 0 }: Request): string | undefined {
  if (max_tokens < 1) return "max_tokens: Field required";
  if (tools.some((tool) => tool.input_schema?.type !== "object"))
    return "tools: input_schema.type: Field required";
  if (messages[0]?.role !== "user") return 'messages: first message must use the "user" role';
  if (messages.at(-1)?.role !== "user") return "The conversation must end with a user message.";
  const ids = new Set<string>();
  let unanswered: unknown[] = [];
  for (const [index, { role, content }] of messages.entries()) {
    const place = `messages.${index}`;
    if (role !== "user" && role !== "assistant") return `${place}: Unexpected role "${role}"`;
    if (content.length === 0) return `${place}: all messages must have non-empty content`;
    if (content.some((it) => it.type === "text" && !it.text?.trim()))
      return `${place}: text content blocks must be non-empty`;
    const results = content.filter((it) => it.type === "tool_result").map((it) => it.tool_use_id);
    if (results.some((id) => !unanswered.includes(id)))
      return `${place}: unexpected \`tool_use_id\` found in \`tool_result\` blocks`;
    const leading = content.slice(0, unanswered.length).map((it) => it.tool_use_id);
    if (results.length !== unanswered.length || unanswered.some((id) => !leading.includes(id as string))) {
      return `${place}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after`;
    }
    const calls = content.filter((it) => it.type === "tool_use");
    for (const { id = "", input } of calls) {
      if (ids.has(id) || !/^[\w-]+$/.test(id)) return `${place}: \`tool_use\` ids must be unique`;
      if (typeof input !== "object" || input === null)
        return `${place}: tool_use.input: Input should be a valid dictionary`;
      ids.add(id);
    }
    unanswered = calls.map((it) => it.id);
  }
  return undefined;
}

const count = (value: unknown) => Math.ceil(JSON.stringify(value).length / 4);

export class Anthropic {
  /** The requests that were refused for anything but their length. */
  readonly faults: string[] = [];
  tooLong = 0;
  readonly #server = createServer(async (request, response) =>
    this.#answer((await json(request)) as Request, response),
  );
  readonly #limit: (request: Request, tokens: number) => number;
  readonly #reply: (request: Request) => Block;

  constructor(limit: (request: Request, tokens: number) => number, reply: (request: Request) => Block) {
    this.#limit = limit;
    this.#reply = reply;
  }

  async listen(): Promise<string> {
    await once(this.#server.listen(0, "127.0.0.1").unref(), "listening");
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/v1`;
  }

  #answer(request: Request, response: ServerResponse): void {
    const send = (status: number, body: object) =>
      void response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    const [tokens, problem] = [count(request), fault(request)];
    const limit = this.#limit(request, tokens);
    if (problem || tokens > limit) {
      if (problem) this.faults.push(problem);
      else this.tooLong++;
      const message = problem ?? `prompt is too long: ${tokens} tokens > ${limit} maximum`;
      send(400, { type: "error", error: { type: "invalid_request_error", message } });
      return;
    }
    const block = this.#reply(request);
    const usage = { input_tokens: tokens, output_tokens: count(block) };
    const stop = { stop_reason: block.type === "text" ? "end_turn" : "tool_use", stop_sequence: null };
    const message = { type: "message", id: "msg_1", role: "assistant", model: "claude-sonnet-4-5", usage };
    if (!request.stream) {
      send(200, { ...message, ...stop, content: [block] });
      return;
    }
    const isText = block.type === "text";
    const pieces = (block.text ?? JSON.stringify(block.input)).match(/^.{1,3}|.{1,40}/gs) ?? [];
    const events = [
      { type: "message_start", message: { ...message, content: [] } },
      {
        type: "content_block_start",
        index: 0,
        content_block: { ...block, ...(isText ? { text: "" } : { input: {} }) },
      },
      ...pieces.map((text) => ({
        type: "content_block_delta",
        index: 0,
        delta: isText ? { type: "text_delta", text } : { type: "input_json_delta", partial_json: text },
      })),
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: stop, usage },
      { type: "message_stop" },
    ];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
  }
}
