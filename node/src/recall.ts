import { LINK } from "./link.ts";
import type { Session } from "./session.ts";
import type { RecallBounds } from "./types.ts";

/** The tool `recall`, for a framework that runs tools itself. */
export interface RecallTool {
  name: string;
  description: string;
  /** A JSON Schema of its input. */
  parameters: Record<string, unknown>;
  /** Takes the model's input, parsed or as JSON text, and returns the text of the result. */
  execute(input: unknown): Promise<string>;
}

/**
 * Returns the tool `recall`, with which a model searches its history and notes. By default it reaches all the
 * sessions of this session's owner; pass `{ scope: "session" }` to keep it to this one.
 */
export async function recallTool<M extends object>(
  session: Session<M>,
  bounds: RecallBounds = {},
): Promise<RecallTool> {
  const { store } = session[LINK];
  const { tool } = await store.request({ op: "tool", name: "recall", dialect: "openai-chat" });
  const { name, description, parameters } = (tool as { function: Omit<RecallTool, "execute"> }).function;
  const execute = async (input: unknown) => {
    const text = typeof input === "string" ? input : JSON.stringify(input ?? {});
    const call = { type: "function", id: "recall", function: { name, arguments: text } };
    return (await store.request({ ...bounds, op: "answer_recall", session: session.key, call })).text;
  };
  return { name, description, parameters, execute };
}
