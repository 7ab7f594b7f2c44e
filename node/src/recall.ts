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

/** The tool with which a model searches this session's history and notes. */
export async function recallTool<M extends object>(
  session: Session<M>,
  bounds: RecallBounds = {},
): Promise<RecallTool> {
  const { store, key } = session;
  const definition = (await store.tool("recall", "openai-chat")).function as Omit<RecallTool, "execute">;
  const execute = async (input: unknown) => {
    const text = typeof input === "string" ? input : JSON.stringify(input ?? {});
    const call = { type: "function", id: "recall", function: { name: definition.name, arguments: text } };
    return (await store.request({ ...bounds, op: "answer_recall", session: key, call })).text;
  };
  return {
    name: definition.name,
    description: definition.description,
    parameters: definition.parameters,
    execute,
  };
}
