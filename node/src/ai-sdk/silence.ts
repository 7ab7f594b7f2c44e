// Keeps NO_REPLY from the user, but not from the store, which must record the reply as silent.

import type { LanguageModelMiddleware, ModelMessage, ProviderMetadata } from "ai";
import { ReplyFilter } from "../filter.ts";
import type { Requester } from "../link.ts";
import type { StreamPart } from "./models.ts";

export class Silence {
  readonly #store: Requester;
  /** The starts of texts that the filter took away. Such a text's metadata has its place in this list. */
  readonly #hidden: string[] = [];

  constructor(store: Requester) {
    this.#store = store;
  }

  /** Filters each reply up to the end of its first text that is not blank. */
  middleware(): LanguageModelMiddleware {
    return {
      wrapGenerate: async ({ doGenerate }) => {
        const result = await doGenerate();
        const first = result.content.find((part) => part.type === "text" && part.text.trim());
        if (first?.type !== "text") return result;
        const { release: text } = await this.#store.filter(first.text, { final: true });
        const shown = { ...first, text, ...this.#mark(first.text, text.length, first.providerMetadata) };
        return { ...result, content: result.content.map((part) => (part === first ? shown : part)) };
      },
      wrapStream: async ({ doStream }) => {
        const result = await doStream();
        return { ...result, stream: result.stream.pipeThrough(this.#filtering()) };
      },
    };
  }

  /** The messages as the model wrote them. */
  restored(messages: ModelMessage[]): ModelMessage[] {
    return messages.map((message) => {
      if (message.role !== "assistant" || typeof message.content === "string") return message;
      const content = message.content.map((part) => {
        if (part.type !== "text" || !part.providerOptions?.turnstore) return part;
        const { turnstore, ...rest } = part.providerOptions;
        const text = this.#hidden[Number(turnstore?.hidden)] + part.text;
        return { ...part, text, providerOptions: Object.keys(rest).length > 0 ? rest : undefined };
      });
      return { ...message, content };
    });
  }

  #mark(
    written: string,
    shown: number,
    metadata?: ProviderMetadata,
  ): { providerMetadata?: ProviderMetadata } {
    if (shown === written.length) return {};
    const hidden = this.#hidden.push(written.slice(0, written.length - shown)) - 1;
    return { providerMetadata: { ...metadata, turnstore: { hidden } } };
  }

  #filtering(): TransformStream<StreamPart, StreamPart> {
    const filter = new ReplyFilter(this.#store);
    let open: { id: string; written: string; shown: number; metadata?: ProviderMetadata } | undefined;
    let isOver = false;
    const close = async (to: TransformStreamDefaultController<StreamPart>, end: object = {}) => {
      if (!open) return;
      const [{ id, written, shown, metadata }, delta] = [open, await filter.end()];
      [open, isOver] = [undefined, written.trim() !== ""];
      if (delta) to.enqueue({ type: "text-delta", id, delta });
      to.enqueue({ ...end, type: "text-end", id, ...this.#mark(written, shown + delta.length, metadata) });
    };
    return new TransformStream({
      async transform(part, to) {
        if (part.type === "text-start" && !isOver) open ??= { id: part.id, written: "", shown: 0 };
        if (part.type === "finish") await close(to);
        const isText = part.type === "text-start" || part.type === "text-delta" || part.type === "text-end";
        if (!open || !isText || part.id !== open.id) return to.enqueue(part);
        open.metadata = part.providerMetadata ?? open.metadata;
        if (part.type === "text-start") return to.enqueue(part);
        if (part.type === "text-end") return close(to, part);
        const delta = await filter.push(part.delta);
        open.written += part.delta;
        open.shown += delta.length;
        to.enqueue({ ...part, delta });
      },
      flush: (to) => close(to),
    });
  }
}
