/** OpenClaw's own cleaning of a history, which it runs before it calls an engine. Its SDK does not export it. */

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import type { HostMessage } from "../src/host.ts";

type Stage = (params: object) => Promise<HostMessage[]>;

const dist = new URL("../node_modules/openclaw/dist/", import.meta.url);
const files = readdirSync(dist).filter((name) => /^builtin-openclaw-.*\.mjs$/.test(name));
const modules = await Promise.all(files.map((name) => import(new URL(name, dist).href)));
const exported = modules.flatMap((module) => Object.values<Stage>(module));

function stage(name: string): Stage {
  return exported.find((it) => it?.name === name) ?? assert.fail(`OpenClaw has no ${name}`);
}

export async function cleaned(messages: HostMessage[], params: object): Promise<HostMessage[]> {
  const sanitized = await stage("sanitizeSessionHistory")({ ...params, messages });
  return stage("validateReplayTurns")({ ...params, messages: sanitized });
}
