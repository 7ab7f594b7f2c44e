/** The tool with which the model reads its own session's past. */

import type { AnyAgentTool, OpenClawPluginToolContext } from "openclaw/plugin-sdk/plugin-entry";
import { recallTool } from "turnstore";
import { type Archive, isRecorded, keyOf } from "./archive.ts";

export const GUIDANCE =
  "Older parts of this conversation may be summarised or trimmed, but every original is kept. " +
  "Call the tool `recall` to search them, or to read the revisions that a summary names.";

/** OpenClaw wants the definition before the store is open. A test holds it to the store's own. */
export const DEFINITION = {
  name: "recall",
  description:
    "Find what is no longer in your context: earlier messages, tool results and your saved notes. " +
    "Use it before you guess, ask again or redo work. Give `query` to search by words, names, identifiers " +
    "or paths. Give `from` and `to` to read the originals behind a summary, a trimmed message or a hit, " +
    "by their revision numbers.",
  parameters: {
    type: "object",
    properties: {
      query: { type: "string", description: "Words that the text is likely to hold." },
      from: { type: "integer", description: "The first revision to read, or to search in." },
      to: {
        type: "integer",
        description: "The last one. Leave it out to read only the first, or to search to the end.",
      },
      skip: { type: "integer", description: "Only to get more hits, as a reply tells you." },
      offset: { type: "integer", description: "The character at which to start reading a long message." },
    },
  },
};

export function recallFor(archive: Archive, context: OpenClawPluginToolContext): AnyAgentTool | null {
  const { agentId, sessionKey } = context;
  if (!agentId || !sessionKey || !isRecorded(sessionKey)) return null;
  return {
    ...DEFINITION,
    label: "Recall",
    // Otherwise the model would have to find it through `tool_search` first.
    catalogMode: "direct-only",
    async execute(_id, input) {
      const tool = await recallTool(await archive.session(keyOf(agentId, sessionKey)), { scope: "session" });
      const text = await tool.execute(input).catch((error) => {
        if (error.code === "no_such_session") return "Nothing of this session has been recorded yet.";
        throw error;
      });
      return { content: [{ type: "text", text }], details: {} };
    },
  };
}
