// Approvals and results that answer a stored call. Each counts once, however often it is sent.

import type {
  ModelMessage,
  ToolCallPart,
  ToolContent,
  ToolResultPart,
  ToolSet,
  TypedToolError,
  TypedToolResult,
} from "ai";
import { TurnstoreError } from "../errors.ts";

type Part = Exclude<ModelMessage["content"], string>[number];
type Call = ToolCallPart & { approved?: boolean; hasResult?: boolean };

const LOST = "No result of this call was saved. It may or may not have run.";

const partsOf = ({ content }: ModelMessage): Part[] => (Array.isArray(content) ? content : []);
const refusal = (why: string) => new TurnstoreError("bad_request", why);

/** The calls in some messages, and what became of them. Of two with one id, the later counts. */
class Calls {
  readonly #byId = new Map<string, Call>();
  readonly #byApproval = new Map<string, Call | undefined>();
  /** Those of the last reply, except what the provider runs itself. */
  latest: Call[] = [];

  constructor(messages: ModelMessage[]) {
    for (const message of messages) {
      if (message.role === "assistant") this.latest = [];
      for (const part of partsOf(message)) this.#note(part);
    }
  }

  /** The call that a part is about. */
  of(part: Part): Call | undefined {
    if (part.type === "tool-approval-response") return this.#byApproval.get(part.approvalId);
    return "toolCallId" in part ? this.#byId.get(part.toolCallId) : undefined;
  }

  #note(part: Part): void {
    const call: Call | undefined = part.type === "tool-call" ? { ...part } : this.of(part);
    if (!call) return;
    if (part.type === "tool-call") {
      this.#byId.set(part.toolCallId, call);
      if (!part.providerExecuted) this.latest.push(call);
    } else if (part.type === "tool-approval-request") this.#byApproval.set(part.approvalId, call);
    else if (part.type === "tool-approval-response") call.approved ??= part.approved;
    else if (part.type === "tool-result") call.hasResult = true;
  }
}

/** The input, less what the history already has. Throws if there is then nothing left to do. */
export function unsaved(history: ModelMessage[], input: ModelMessage[]): ModelMessage[] {
  const [stored, given] = [new Calls(history), new Calls(input)];
  const parts = input.flatMap(partsOf);
  for (const part of input.slice(-1).flatMap(partsOf)) {
    if (part.type === "tool-approval-response" && !stored.of(part) && !given.of(part)?.hasResult)
      throw refusal(
        `the session's context has no request for the approval ${JSON.stringify(part.approvalId)}`,
      );
  }

  // A UI message holds the assistant's whole turn, with the answers filled in.
  const copied = parts.find((it) => it.type === "tool-call" && stored.of(it)?.toolName === it.toolName);
  if (copied && input[0]?.role !== "assistant")
    throw refusal("`messages` repeats earlier turns of the session: give only what is new");
  const turn = input.slice(0, input.findLastIndex((it) => it.role !== "user") + 1);
  const answers = turn.flatMap((it) => (it.role === "tool" ? it.content : [])).filter((it) => stored.of(it));
  const messages: ModelMessage[] = copied
    ? [{ role: "tool", content: answers }, ...input.slice(turn.length)]
    : input;

  const fresh = keeping(messages, (part) => {
    const call = !copied && given.of(part) ? undefined : stored.of(part);
    if (part.type === "tool-approval-response" && call?.approved === !part.approved)
      throw refusal(
        `the call ${JSON.stringify(call.toolCallId)} was already ${call.approved ? "approved" : "denied"}`,
      );
    return !call?.hasResult && (part.type === "tool-result" || call?.approved === undefined);
  });
  // The same answers again are a retry if the model has yet to reply to their results.
  const latest = new Set<Call | undefined>(stored.latest);
  const isRetry =
    stored.latest.every((it) => it.hasResult) && answers.some((it) => latest.has(stored.of(it)));
  if (input.length > 0 && fresh.length === 0 && !isRetry)
    throw refusal("the session already has every approval and result in `messages`");
  return fresh;
}

/** The messages with only these parts in their `tool` messages, of which none is left empty. */
export function keeping(
  messages: ModelMessage[],
  isKept: (part: ToolContent[number]) => boolean,
): ModelMessage[] {
  return messages.flatMap((message): ModelMessage[] => {
    if (message.role !== "tool" || !Array.isArray(message.content)) return [message];
    const content = message.content.filter(isKept);
    return content.length > 0 ? [{ ...message, content }] : [];
  });
}

/** The store leaves a call that was just decided for the SDK to run. One that was cut short is not run again. */
export function withLostResults(context: ModelMessage[]): ModelMessage[] {
  const lost = new Calls(context).latest.filter((it) => it.approved !== undefined && !it.hasResult);
  const content = lost.map((it) =>
    result(it, it.approved ? { type: "error-text", value: LOST } : { type: "execution-denied" }),
  );
  return content.length > 0 ? [...context, { role: "tool", content }] : context;
}

/** What the model is told of a tool's run. The SDK works that out only when all the tools have ended. */
export async function resultOf(
  run: TypedToolResult<ToolSet> | TypedToolError<ToolSet>,
  tools: ToolSet = {},
): Promise<ToolResultPart> {
  if (run.type === "tool-error") {
    const error = run.error ?? "unknown error";
    const isText = typeof error === "string" || error instanceof Error;
    return result(run, { type: "error-text", value: isText ? String(error) : JSON.stringify(error) });
  }
  const [{ toolCallId, input, output }, tool] = [run, tools[run.toolName]];
  if (tool?.toModelOutput) return result(run, await tool.toModelOutput({ toolCallId, input, output }));
  if (typeof output === "string") return result(run, { type: "text", value: output });
  return result(run, { type: "json", value: JSON.parse(JSON.stringify(output) ?? "null") });
}

function result(
  { toolCallId, toolName }: Pick<Call, "toolCallId" | "toolName">,
  output: ToolResultPart["output"],
): ToolResultPart {
  return { type: "tool-result", toolCallId, toolName, output };
}
