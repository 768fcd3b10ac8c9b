// What Cloudflare's package exports for use in a configuration.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify, stripVTControlCharacters } from "node:util";
import type { NodeService } from "./node-services.ts";

interface MigrationOptions {
  readonly projectPath?: string;
  readonly migrationsDir?: string;
  readonly migrationsPattern?: string;
}

interface CloudflarePackage {
  buildPagesASSETSBinding(assetsPath: string): Promise<NodeService>;
  poolWorkerStopped?(): void;
}

const ENTRY_POINTS = ["vitest-plugin/dist/pool/index.mjs", "vitest-pool-workers/dist/config/index.cjs", "vitest-pool-workers/dist/pool/index.mjs"];

export async function readD1Migrations(given: string | MigrationOptions): Promise<{ name: string; queries: string[] }[]> {
  if (typeof given === "string") return readD1Migrations({ projectPath: given, migrationsDir: "." });
  if (typeof given !== "object" || given === null) {
    throw new TypeError("Failed to execute 'readD1Migrations': parameter 1 is not of type 'string' or 'object'.");
  }
  const flags = Object.entries({ folder: given.migrationsDir, pattern: given.migrationsPattern });
  const parameters = [resolve(given.projectPath ?? ""), ...flags.flatMap(([name, value]) => (value === undefined ? [] : `--${name}=${value}`))];
  const run = promisify(execFile)(process.env.SOLID_WORKERD_TEST_BINARY!, ["test-migrations", ...parameters], { maxBuffer: Infinity });
  const { stdout } = await run.catch((error: Error & { stderr?: string }) => {
    throw error.stderr ? new Error(stripVTControlCharacters(error.stderr).replace(/^error: /, "").trim()) : error;
  });
  return JSON.parse(stdout) as { name: string; queries: string[] }[];
}

/** Cloudflare's own, which is a function in Node.js like any other service, and needs no workerd. */
export async function buildPagesASSETSBinding(assetsPath: string): Promise<NodeService> {
  const folders = createRequire(join(process.cwd(), "/")).resolve.paths("@cloudflare/vitest-plugin") ?? [];
  const path = folders.flatMap((folder) => ENTRY_POINTS.map((entry) => join(folder, "@cloudflare", entry))).find(existsSync);
  if (path === undefined) throw new Error("buildPagesASSETSBinding() needs @cloudflare/vitest-plugin to be installed.");
  // The query keeps the driver from being put in its place.
  const original = (await import(`${pathToFileURL(path).href}?original`)) as CloudflarePackage;
  const service = await original.buildPagesASSETSBinding(assetsPath);
  // Its watcher would keep Vitest from ending.
  original.poolWorkerStopped?.();
  return service;
}
