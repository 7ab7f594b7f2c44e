// Keeps NO_REPLY out of a streamed reply, with the `filter` request.

import type { Store } from "./store.ts";

/** Filters one reply at a time. */
export class ReplyFilter {
  readonly #store: Store;
  #held = "";
  /** Whether to show that the agent is typing. */
  typing = false;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Takes the next piece of the reply, and returns what may be shown now. Await it before the next. */
  push(chunk: string): Promise<string> {
    return this.#step(chunk, false);
  }

  /** Returns the rest of the reply, and is then ready for another. */
  end(): Promise<string> {
    return this.#step("", true);
  }

  async #step(chunk: string, final: boolean): Promise<string> {
    const { release, held, typing } = await this.#store.filter(chunk, { held: this.#held, final });
    [this.#held, this.typing] = [final ? "" : held, typing];
    return release;
  }
}

/** The pieces of one reply that the user may see. A silent reply has none. */
export async function* filterText(
  store: Store,
  chunks: AsyncIterable<string> | Iterable<string>,
): AsyncGenerator<string, void> {
  const filter = new ReplyFilter(store);
  for await (const chunk of chunks) {
    const text = await filter.push(chunk);
    if (text) yield text;
  }
  const rest = await filter.end();
  if (rest) yield rest;
}

/** The same for a web stream: `text.pipeThrough(filterStream(store))`. */
export function filterStream(store: Store): TransformStream<string, string> {
  const filter = new ReplyFilter(store);
  const show = (text: string, to: TransformStreamDefaultController<string>) => {
    if (text) to.enqueue(text);
  };
  return new TransformStream({
    transform: async (chunk, to) => show(await filter.push(chunk), to),
    flush: async (to) => show(await filter.end(), to),
  });
}
