/** What is recorded in the place of a message that the store refuses. */

import type { HostMessage } from "./host.ts";

/** The field of a stand-in that has the digest of the refused message. */
export const STANDS_FOR = "turnstoreStandsFor";

const TEXT_CHARACTERS = 8000;
const ROLES = ["user", "assistant", "toolResult"];
/** The fields that say who wrote a message, and what it answers. */
const KEPT = [
  "timestamp",
  "api",
  "provider",
  "model",
  "stopReason",
  "toolCallId",
  "toolName",
  "isError",
  "customType",
  "excludeFromContext",
];

type Fields = Record<string, unknown>;

/** Has the start of the message's text, the cause, and its calls without their arguments. */
export function standIn(message: HostMessage, digest: string, cause: string): object {
  const fields = message as unknown as Fields;
  const { content, summary, output } = fields;
  const blocks: Fields[] = Array.isArray(content)
    ? content.map(Object)
    : [{ text: content ?? summary ?? output }];
  const texts = blocks.flatMap(({ text }) => (typeof text === "string" && text ? [text] : []));
  const start = texts.join("\n").slice(0, TEXT_CHARACTERS);
  const text = `${start}\n[turnstore could not record the whole of this message: ${cause}]`.trimStart();
  const calls = blocks.filter(({ type }) => type === "toolCall");
  return {
    ...Object.fromEntries(KEPT.map((name) => [name, fields[name]])),
    role: ROLES.includes(message.role) ? message.role : "custom",
    content: [
      { type: "text", text },
      ...calls.map(({ type, id, name }) => ({ type, id, name, arguments: {} })),
    ],
    [STANDS_FOR]: digest,
  };
}
