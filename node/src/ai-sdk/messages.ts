import type { ModelMessage } from "ai";

/** What a step said, as the store takes it. The SDK has no message for a reply without content. */
export function orEmpty(messages: ModelMessage[]): ModelMessage[] {
  return messages.length > 0 ? messages : [{ role: "assistant", content: [] }];
}
