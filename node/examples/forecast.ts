import { tool } from "ai";
import { z } from "zod";

/** Stands for a real tool, whose results fill the context. */
export const forecast = tool({
  description: "A made-up forecast for a city, hour by hour",
  inputSchema: z.object({ city: z.string() }),
  execute: ({ city }) => Array.from({ length: 24 }, (_, hour) => ({ city, hour, celsius: 8 + (hour % 12) })),
});
