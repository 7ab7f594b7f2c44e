// How the examples talk to `turnstore serve`. Its address is their first argument.
import { randomUUID } from "node:crypto";

const server = (process.argv[2] ?? "http://127.0.0.1:7411").replace(/\/$/, "");

export async function ask(op, fields, token = process.env.TURNSTORE_TOKEN) {
  const response = await fetch(`${server}/v1/requests`, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: JSON.stringify({ op, ...fields }),
  });
  const reply = await response.json();
  if (!reply.ok) throw new Error(`${op}: ${reply.error.message} [${reply.error.code}]`);
  return reply;
}

// With a key, a write that got no reply can be sent again and is still applied once.
export const write = (op, fields, token) => ask(op, { key: randomUUID(), ...fields }, token);
