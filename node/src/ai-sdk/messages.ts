import type { ModelMessage } from "ai";

/** Turns the text of each `{ type: "url", url }` back into the URL that it was, as the SDK needs. */
export function revived(messages: ModelMessage[]): ModelMessage[] {
  for (const { content } of messages) {
    for (const part of Array.isArray(content) ? content : []) {
      const items =
        part.type === "tool-result" && part.output.type === "content" ? part.output.value : [part];
      for (const item of items) {
        const data = "data" in item ? Object(item.data) : {};
        if (data.type === "url" && typeof data.url === "string") data.url = new URL(data.url);
      }
    }
  }
  return messages;
}

/** What a step said, as the store takes it. The SDK has no message for a reply without content. */
export function orEmpty(messages: ModelMessage[]): ModelMessage[] {
  return messages.length > 0 ? messages : [{ role: "assistant", content: [] }];
}
