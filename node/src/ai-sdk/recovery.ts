// Calls the model again, with a shorter prompt, when the provider refuses one as too long.

import type { LanguageModelMiddleware } from "ai";
import { RECOVERIES } from "../housekeeper.ts";
import type { Params, StreamPart } from "./models.ts";

const BEFORE_OUTPUT = new Set(["stream-start", "response-metadata", "raw", "ping"]);

/** For one step. `shorten` returns the new prompt, or throws if the error is of another kind. */
export function recovering(shorten: (error: unknown) => Promise<Params["prompt"]>): LanguageModelMiddleware {
  // It is kept for the SDK's own retries, which start from the refused prompt.
  let shorter: Pick<Params, "prompt"> | undefined;
  let recoveries = 0;

  async function recover(error: unknown): Promise<void> {
    if (recoveries === RECOVERIES) throw error;
    shorter = { prompt: await shorten(error) };
    recoveries++;
  }

  async function insist<T>(params: Params, send: (params: Params) => PromiseLike<T>): Promise<T> {
    for (;;) {
      try {
        return await send({ ...params, ...shorter });
      } catch (error) {
        await recover(error);
      }
    }
  }

  return {
    wrapGenerate: ({ model, params }) => insist(params, (it) => model.doGenerate(it)),
    async wrapStream({ model, params }) {
      const start = () => insist(params, (it) => model.doStream(it));
      const result = await start();
      let [reader, hasOutput] = [result.stream.getReader(), false];
      // Some providers accept the request, and then refuse it in the stream.
      const next = async (): Promise<StreamPart | undefined> => {
        const { value: part } = await reader.read();
        if (part?.type !== "error" || hasOutput) {
          hasOutput ||= !BEFORE_OUTPUT.has(part?.type ?? "");
          return part;
        }
        try {
          await recover(part.error);
          await reader.cancel();
          reader = (await start()).stream.getReader();
        } catch (error) {
          return { ...part, error };
        }
        return next();
      };
      const stream = new ReadableStream<StreamPart>({
        async pull(to) {
          const part = await next();
          if (part) to.enqueue(part);
          else to.close();
        },
        cancel: (reason) => reader.cancel(reason),
      });
      return { ...result, stream };
    },
  };
}
