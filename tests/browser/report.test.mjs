// Opens reports in Chromium, as an auditor would. It needs TURNSTORE_BIN and CHROMIUM.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const PHONE = { width: 360, height: 740 };
const EXAMPLE = fileURLToPath(new URL("../../examples/conversation.jsonl", import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "turnstore-"));
let browser;

function run(store, words, input = "") {
  const options = { cwd: folder, input, encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 26 };
  const printed = execFileSync(process.env.TURNSTORE_BIN, ["--store", store, "--json", ...words], options);
  return printed
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

async function open(file) {
  const page = await browser.newPage({ viewport: PHONE });
  await page.goto(pathToFileURL(join(folder, file)).href);
  return page;
}

/** Follows each link within the page from the top, and returns those whose target is not in sight. */
function missedLinks(page, selector) {
  return page.evaluate(async (selector) => {
    const links = new Set([...document.querySelectorAll(selector)].map((link) => link.getAttribute("href")));
    const missed = links.size === 0 ? ["there is no link"] : [];
    for (const link of links) {
      location.hash = "#top";
      location.hash = link;
      for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
      const target = document.getElementById(link.slice(1));
      const box = target?.getBoundingClientRect();
      const seen = box && document.elementFromPoint(box.left + box.width / 2, box.top + 8);
      if (!seen || !target.contains(seen)) missed.push(link);
    }
    return missed;
  }, selector);
}

before(async () => {
  const args = ["--disable-gpu", "--disable-quic", "--no-pings"];
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args });
  run("store", ["simulate", EXAMPLE, "--session", "demo", "--window", "8192"]);
  const usage = { input: 123456789, output: 2345678, cacheRead: 987654321 };
  const reply = { role: "assistant", content: "Done.", model: `a-model-${"x".repeat(80)}`, usage };
  run("store", ["fork", "demo", `a-fork-${"y".repeat(80)}`]);
  run("store", ["exec"], JSON.stringify({ op: "append", session: "demo", messages: [reply] }));
  run("store", ["report", "--all", "--to", "all", "--private"]);
});

after(async () => {
  await browser?.close();
  rmSync(folder, { recursive: true });
});

test("at phone width every link lands on its target", async () => {
  const page = await open("all/demo.html");
  const links = ".panel a[href^='#'], .says a, .change a, .tag[href], .context > p a[href*='-']";
  assert.deepEqual(await missedLinks(page, links), []);
});

test("nothing is wider than a phone", async () => {
  for (const file of readdirSync(join(folder, "all"))) {
    const page = await open(`all/${file}`);
    const wide = await page.evaluate(() => {
      const all = [document.documentElement, ...document.querySelectorAll(".panel, .scroll")];
      return all.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.id || it.className);
    });
    assert.deepEqual(wide, [], file);
  }
});

test("the keyboard can skip to the conversation", async () => {
  const page = await open("all/demo.html");
  await page.keyboard.press("Tab");
  assert.ok((await page.locator(":focus").boundingBox()).y >= 0);
  await page.keyboard.press("Enter");
  assert.equal(await page.locator(":focus").getAttribute("id"), "conversation");
});

test("one click shows the context that a reply was made from", async () => {
  const page = await open("all/demo.html");
  const replies = run("store", ["transcript", "demo"]).filter((it) => it.role === "assistant");
  for (const { revision } of [replies[0], replies[30], replies[60]]) {
    await page.locator(`#r${revision}`).getByText("what the model had").click();
    const rows = await page.locator(".context > p:visible a").evaluateAll((all) => all.map((it) => it.text));
    const context = run("store", ["context", "demo", "--raw", "--at", `${revision - 1}`]);
    const messages = context.filter((it) => it.kind !== "summary").map((it) => `${it.revision}`);
    const named = rows.filter((it) => !it.startsWith("Summary")).flatMap((it) => it.match(/(?<=#)\d+/) ?? []);
    assert.deepEqual([named, rows.length], [messages, context.length]);
    await page.getByRole("link", { name: "Close" }).click();
    assert.equal(await page.locator(".context:visible").count(), 0);
  }
});

test("what is folded is printed", async () => {
  const page = await open("all/demo.html");
  await page.pdf({ path: join(folder, "demo.pdf") });
  const printed = execFileSync("pdftotext", ["-raw", join(folder, "demo.pdf"), "-"], { encoding: "utf8" });
  const letters = (text) => text.normalize("NFKC").replace(/[^A-Za-z0-9]/g, "");
  const [folded, all] = [
    await page.locator("details:not([open]) > .text").allTextContents(),
    letters(printed),
  ];
  assert.ok(folded.length > 50);
  // The end of each, since its first words show even while it is folded.
  assert.deepEqual(
    folded.map((text) => letters(text).slice(-30)).filter((end) => !all.includes(end)),
    [],
  );
});

test("the report of a salvaged store says what it lacks, and its links still land", async () => {
  cpSync(join(folder, "store"), join(folder, "damaged"), { recursive: true });
  const log = join(folder, "damaged/log");
  const segment = join(log, readdirSync(log).sort()[0]);
  const bytes = readFileSync(segment);
  const end = bytes.findLastIndex(Boolean);
  // Wide enough to take a flush and a compaction with it.
  writeFileSync(segment, bytes.fill(7, Math.floor(end * 0.3), Math.floor(end * 0.5)));
  run("damaged", ["salvage", "--to", "saved"]);
  run("saved", ["report", "demo", "--output", "saved.html"]);
  const lost =
    run("saved", ["show", "demo"])[0].revision - run("saved", ["events", "demo", "--private"]).length;

  const page = await open("saved.html");
  const top = await page.locator(".trust").innerText();
  assert.ok(lost > 0 && top.includes(`1 gap, with ${lost} events lost`), top);
  assert.match(top, /verified, with gaps/);
  assert.match(await page.locator(".figures").innerText(), /Messages\s+≥/);
  const dead = await page.evaluate(() =>
    [...document.querySelectorAll("a")]
      .map((link) => link.getAttribute("href"))
      .filter((link) => !document.getElementById(link.slice(1))),
  );
  assert.deepEqual(dead, []);
  assert.deepEqual(await missedLinks(page, ".trust a, .change a, .says a"), []);
  assert.match(await (await open("all/demo.html")).locator(".trust").innerText(), /0 gaps/);
});
