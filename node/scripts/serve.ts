import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

interface Server {
  url: string;
  stop(signal?: NodeJS.Signals): Promise<void>;
}

/** Starts `turnstore serve` on loopback, with the command that `TURNSTORE_BIN` names. */
export async function serve(
  folder: string,
  { port = 0, flags = [] as string[], env = {} } = {},
): Promise<Server> {
  const command = process.env.TURNSTORE_BIN || "turnstore";
  const child = spawn(
    command,
    ["serve", "--json", `--store=${folder}`, `--listen=127.0.0.1:${port}`, ...flags],
    {
      env: { PATH: process.env.PATH, ...env },
      stdio: ["ignore", "pipe", "inherit"],
    },
  );
  await once(child, "spawn");
  const closed = once(child, "close");
  const stop = async (signal?: NodeJS.Signals) => {
    child.kill(signal);
    await closed;
  };
  for await (const line of createInterface(child.stdout)) return { url: JSON.parse(line).url, stop };
  throw new Error(`${command} serve ended without giving its address`);
}
