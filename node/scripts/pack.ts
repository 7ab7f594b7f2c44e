// Packs two tarballs: the package, and the one that carries the command for this platform.
//
//     node scripts/pack.ts [--binary FILE] [--out FOLDER] [--all-platforms]
//
// Without --binary, cargo makes a release build. With --all-platforms, the package names every
// platform's package, as it must when they are published together.

import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";

const PLATFORMS = ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64"];
const LICENCES = ["LICENSE-APACHE", "LICENSE-MIT"];

const here = join(import.meta.dirname, "..");
const repository = join(here, "..");
const { values } = parseArgs({
  options: { binary: { type: "string" }, out: { type: "string" }, "all-platforms": { type: "boolean" } },
});
const out = resolve(values.out ?? join(here, "packages"));
const {
  scripts: _,
  devDependencies: __,
  ...manifest
} = JSON.parse(readFileSync(join(here, "package.json"), "utf8"));
const { version, license } = manifest;

function run(cwd: string, command: string, ...args: string[]): string {
  return execFileSync(command, args, {
    cwd,
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
    maxBuffer: 2 ** 28,
  });
}

function fail(message: string): never {
  console.error(message);
  process.exit(1);
}

function releaseBuild(): string {
  const flags = ["--locked", "--release", "--bin=turnstore", "--message-format=json-render-diagnostics"];
  const messages = run(repository, "cargo", "build", ...flags)
    .trim()
    .split("\n");
  return messages.map((line) => JSON.parse(line).executable).findLast(Boolean);
}

function pack(fields: object, fill: (folder: string) => void): void {
  const folder = mkdtempSync(join(tmpdir(), "turnstore-"));
  try {
    writeFileSync(join(folder, "package.json"), `${JSON.stringify(fields, null, 2)}\n`);
    for (const name of LICENCES) cpSync(join(repository, name), join(folder, name));
    fill(folder);
    console.log(
      join(out, run(folder, "npm", "pack", "--loglevel=error", `--pack-destination=${out}`).trim()),
    );
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const platform = `${process.platform}-${process.arch}`;
if (!PLATFORMS.includes(platform))
  fail(`there is no package for ${platform}, only for ${PLATFORMS.join(", ")}`);
const binary = values.binary ? resolve(values.binary) : releaseBuild();
const said = run(here, binary, "--version").trim();
if (said !== `turnstore ${version}`)
  fail(`${binary} is ${JSON.stringify(said)}, but the package is at ${version}`);
const hasGlibc = Object(process.report.getReport()).header.glibcVersionRuntime !== undefined;

mkdirSync(out, { recursive: true });
// They are added only here, since `npm ci` refuses a dependency that the registry lacks.
const named = values["all-platforms"] ? PLATFORMS : [platform];
const optionalDependencies = Object.fromEntries(named.map((it) => [`turnstore-${it}`, version]));
pack({ ...manifest, optionalDependencies }, (folder) => {
  run(here, join(here, "node_modules/.bin/tsc"), "--outDir", join(folder, "dist"));
  cpSync(join(here, "README.md"), join(folder, "README.md"));
});
pack(
  {
    name: `turnstore-${platform}`,
    version,
    description: `The turnstore command for ${platform}`,
    license,
    os: [process.platform],
    cpu: [process.arch],
    ...(process.platform === "linux" && { libc: [hasGlibc ? "glibc" : "musl"] }),
    bin: { turnstore: "bin/turnstore" },
    preferUnplugged: true,
  },
  (folder) => {
    cpSync(binary, join(folder, "bin/turnstore"), { dereference: true });
    chmodSync(join(folder, "bin/turnstore"), 0o755);
  },
);
