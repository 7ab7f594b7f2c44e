// Packs the plugin, with the package `turnstore` and this platform's command inside it, and prints its path.
//
//     node scripts/pack.ts [--binary FILE] [--out FOLDER]
//
// Without --binary, cargo makes a release build.

import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";

const plugin = join(import.meta.dirname, "..");
const { binary, out = plugin } = parseArgs({
  options: { binary: { type: "string" }, out: { type: "string" } },
}).values;
const scratch = fs.mkdtempSync(join(tmpdir(), "turnstore-openclaw-"));
const staged = join(scratch, "plugin");

function lines(command: string, ...words: string[]): string[] {
  return String(execFileSync(command, words, { stdio: ["ignore", "pipe", "inherit"] }))
    .trim()
    .split("\n");
}

function manifestOf(folder: string) {
  return JSON.parse(fs.readFileSync(join(folder, "package.json"), "utf8"));
}

function writeManifest(folder: string, manifest: object): void {
  fs.writeFileSync(join(folder, "package.json"), JSON.stringify(manifest, null, 2));
}

/** Unpacks a package into the plugin, and returns its name and version. */
function bundle(tarball: string): [string, string] {
  lines("tar", "-xzf", tarball, "-C", scratch);
  const unpacked = join(scratch, "package");
  // Without the other platforms' packages, npm has nothing to fetch when the plugin is installed.
  const { optionalDependencies: _, ...manifest } = manifestOf(unpacked);
  writeManifest(unpacked, manifest);
  fs.renameSync(unpacked, join(staged, "node_modules", manifest.name));
  return [manifest.name, manifest.version];
}

try {
  fs.mkdirSync(join(staged, "node_modules"), { recursive: true });
  const flags = [`--out=${scratch}`, ...(binary ? [`--binary=${binary}`] : [])];
  const tarballs = lines(process.execPath, join(plugin, "../node/scripts/pack.ts"), ...flags);
  const dependencies = Object.fromEntries(tarballs.map(bundle));
  const { scripts: _, devDependencies: __, ...manifest } = manifestOf(plugin);
  writeManifest(staged, { ...manifest, dependencies, bundleDependencies: Object.keys(dependencies) });

  const tsc = join(plugin, "node_modules/.bin/tsc");
  execFileSync(tsc, ["--project", plugin, "--outDir", join(staged, "dist")], { stdio: ["ignore", 2, 2] });
  for (const path of [
    "openclaw.plugin.json",
    "settings.json5",
    "README.md",
    "../LICENSE-APACHE",
    "../LICENSE-MIT",
  ]) {
    fs.copyFileSync(join(plugin, path), join(staged, path.replace("../", "")));
  }
  fs.mkdirSync(out, { recursive: true });
  const [name = ""] = lines("npm", "pack", staged, "--loglevel=error", `--pack-destination=${resolve(out)}`);
  console.log(resolve(out, name));
} finally {
  fs.rmSync(scratch, { recursive: true });
}
