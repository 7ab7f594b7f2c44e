import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { Store, TurnstoreError } from "turnstore";
import { user } from "./support/stores.ts";

const server = process.env.TURNSTORE_POSTGRES;
const skip = server === undefined && "TURNSTORE_POSTGRES is not set";
const newUrl = () => `${server}?schema=test_${randomBytes(8).toString("hex")}`;

test("two children write to one store in PostgreSQL", { skip }, async () => {
  const url = newUrl();
  await using one = await Store.open(url);
  await using other = await Store.open(new URL(`${url}&pool_size=1`), { cacheBytes: 0 });
  const appended = await Promise.all([one, other, one].map((it) => it.session("chat").append([user("Hi")])));
  assert.deepEqual(appended.map((it) => it.revision).sort(), [1, 2, 3]);
  assert.equal((await other.session("chat").context()).length, 3);
});

test("no error shows the password", { skip }, async () => {
  const url = newUrl();
  const { password } = new URL(url);
  const saying = (cause: RegExp) => (error: unknown) =>
    error instanceof TurnstoreError && cause.test(error.message) && !error.message.includes(password);
  await using _ = await Store.open(url);
  await assert.rejects(Store.open(url, { cacheBytes: 1 }), saying(/already open/));
  await assert.rejects(Store.open(url.replace(password, `${password}x`)), saying(/authentication failed/));
});
