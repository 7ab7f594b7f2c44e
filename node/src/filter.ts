// Keeps NO_REPLY out of a streamed reply, with the `filter` request.

import type { Store } from "./store.ts";

/** Keeps `NO_REPLY` out of a streamed reply, chunk by chunk. It filters one reply at a time. */
export class ReplyFilter {
  readonly #store: Pick<Store, "filter">;
  #held = "";
  /** Whether to show a typing indicator. `push` and `end` update it. */
  typing = false;

  constructor(store: Pick<Store, "filter">) {
    this.#store = store;
  }

  /** Takes the reply's next chunk, and returns the text to show now. Await it before you push another. */
  push(chunk: string): Promise<string> {
    return this.#step(chunk, false);
  }

  /** Ends the reply, and returns any text that was held back. The filter is then ready for another reply. */
  end(): Promise<string> {
    return this.#step("", true);
  }

  async #step(chunk: string, final: boolean): Promise<string> {
    const { release, held, typing } = await this.#store.filter(chunk, { held: this.#held, final });
    [this.#held, this.typing] = [final ? "" : held, typing];
    return release;
  }
}

/** Yields the text of one streamed reply without any `NO_REPLY` marker. A silent reply yields nothing. */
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

/** Keeps `NO_REPLY` out of a web stream of one reply's text: `text.pipeThrough(filterStream(store))`. */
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
