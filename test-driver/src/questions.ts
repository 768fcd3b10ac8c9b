// Answers the tests' isolate, which waits meanwhile.
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, statSync } from "node:fs";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, extname, isAbsolute, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { TestProject, Vite } from "vitest/node";
import type { ModuleFile, ModuleKind, Questions } from "../../js-api/src/testing/wire.ts";
import { workerOf } from "./worker-under-test.ts";

const KINDS: Readonly<Record<string, ModuleKind>> = { ".mjs": "Esm", ".cjs": "CommonJs", ".json": "Json", ".wasm": "Wasm" };

interface Package {
  readonly type?: string;
  /** Its entry point for bundlers, which is an ES module whatever `type` says. */
  readonly module?: string;
}

const packages = new Map<string, Package>();

function packageAround(folder: string): Package {
  if (!packages.has(folder)) {
    const [file, parent] = [join(folder, "package.json"), dirname(folder)];
    const own = existsSync(file) ? (JSON.parse(new TextDecoder().decode(readFileSync(file))) as Package) : undefined;
    const outer = (): Package => (parent === folder ? {} : packageAround(parent));
    packages.set(folder, own ? { type: own.type, module: own.module && join(folder, own.module) } : outer());
  }
  return packages.get(folder)!;
}

function scriptKindOf(path: string): ModuleKind {
  const { type, module } = packageAround(dirname(path));
  return type === "module" || module === path ? "Esm" : "CommonJs";
}

const pathOf = (name: string): string => (name.startsWith("file:") ? fileURLToPath(name) : name).replace(/\?.*/, "");

/** Through Vite, for the Workers conditions and the project's aliases. */
async function findFile(vite: Vite.ViteDevServer, specifier: string, importer: string, isRequire: boolean): Promise<string | null> {
  const isPath = isAbsolute(specifier) || specifier.startsWith(".");
  const plain = resolve(dirname(importer), specifier);
  if (isPath && statSync(plain, { throwIfNoEntry: false })?.isFile()) return plain;
  // Vite 8 reads `kind`, and earlier ones `custom`.
  const options = { ssr: true, kind: isRequire ? "require-call" : "import-statement", custom: { "node-resolve": { isRequire } } };
  const found = await vite.pluginContainer.resolveId(specifier, importer, options);
  if (found?.id.startsWith("__vite-browser-external")) return null;
  if (found && !found.external) return pathOf(found.id);
  if (isPath && isRequire) return createRequire(importer).resolve(specifier);
  throw new Error(`No such module "${specifier}", imported from "${importer}".`);
}

export function questionsOf(project: TestProject): Questions {
  const { vite } = project;
  return {
    async resolveModule(specifier, importer, isRequire): Promise<ModuleFile | null> {
      const path = await findFile(vite, pathOf(specifier), pathOf(importer), isRequire);
      if (path === null) return null;
      return { path, kind: KINDS[extname(path)] ?? (path.endsWith(".js") ? undefined : workerOf(vite.config).kindOf(path)) ?? scriptKindOf(path) };
    },
    readSnapshot: async (path) => (existsSync(path) ? readFile(path, "utf8") : null),
    async saveSnapshot(path, text) {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, text);
    },
    removeSnapshot: (path) => rm(path, { force: true }),
    async saveCoverage(json) {
      const path = join(project.serializedConfig.coverage.coverageFilesDirectory, `coverage-${randomUUID()}.json`);
      await writeFile(path, json);
      return path;
    },
  };
}
