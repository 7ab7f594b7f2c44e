// Writes src/schema.ts from the schemas that the command's server publishes. With --check, it fails
// if that file declares anything else.

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { serve } from "./serve.ts";

interface Schema {
  $ref?: string;
  const?: unknown;
  enum?: unknown[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  type?: string | string[];
  items?: Schema;
  prefixItems?: Schema[];
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  required?: string[];
  description?: string;
}

const comment = ({ description }: Schema) =>
  description ? `/** ${description.replaceAll(/\s+/g, " ").replaceAll("*/", "*\\/")} */\n` : "";

const union = (types: string[]) => [...new Set(types)].join(" | ");

function typeOf(schema: Schema): string {
  if (schema.$ref) return schema.$ref.replace(/.*\//, "");
  const values = schema.const === undefined ? schema.enum : [schema.const];
  if (values) return union(values.map((value) => JSON.stringify(value)));
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices) return union(choices.map(typeOf));
  return union([schema.type ?? "unknown"].flat().map((type) => named(type, schema)));
}

function named(type: string, schema: Schema): string {
  if (type === "integer") return "number";
  if (type === "array") {
    return schema.prefixItems ? `[${schema.prefixItems.map(typeOf)}]` : `(${typeOf(schema.items ?? {})})[]`;
  }
  if (type !== "object") return type;
  const { properties, required = [], additionalProperties: rest } = schema;
  if (!properties) return typeof rest === "object" ? `Record<string, ${typeOf(rest)}>` : "object";
  // The client fills in the envelope, and takes it off again.
  const isEnvelope = "op" in properties || "ok" in properties;
  const fields = Object.entries(properties)
    .filter(([name]) => !(isEnvelope && ["op", "ok", "id"].includes(name)))
    .map(([name, it]) => `${comment(it)}${name}${required.includes(name) ? "" : "?"}: ${typeOf(it)};\n`);
  return `{\n${fields.join("")}}`;
}

async function published(): Promise<Record<string, Schema>> {
  const folder = mkdtempSync(join(tmpdir(), "turnstore-"));
  const server = await serve(folder);
  try {
    return JSON.parse(await (await fetch(`${server.url}/v1/openapi.json`)).text()).components.schemas;
  } finally {
    await server.stop();
    rmSync(folder, { recursive: true });
  }
}

const { Request, Reply, Failure, ...schemas } = await published();
const operations = (Request?.oneOf ?? []).map(typeOf).map((request) => {
  const reply = request.replace(/Request$/, "Reply");
  return `${schemas[request]?.properties?.op?.const}: { request: ${request}; reply: ${reply} };\n`;
});
const source = [
  "// Written by `npm run types` from the server's OpenAPI document. Do not edit it.",
  `/** The fields and the reply of each request. */\nexport interface Operations {\n${operations.join("")}}`,
  ...Object.entries(schemas).map(([name, it]) => `${comment(it)}export type ${name} = ${typeOf(it)};`),
].join("\n\n");

const root = join(import.meta.dirname, "..");
const path = join(root, "src/schema.ts");
const biome = join(root, "node_modules/.bin/biome");
const formatted = execFileSync(biome, ["format", `--stdin-file-path=${path}`], {
  cwd: root,
  input: source,
}).toString();
const declared = (text: string) => text.replaceAll(/^ *\/\*\*.*\n/gm, "");
if (!process.argv.includes("--check")) {
  writeFileSync(path, formatted);
} else if (declared(readFileSync(path, "utf8")) !== declared(formatted)) {
  console.error("node/src/schema.ts differs from the command's schemas: run `npm run types` in node/");
  process.exitCode = 1;
}
