// The modules that Vite does not transform: Vitest's own, what `require` names, and text, data and WebAssembly.
// Each is named by its absolute path.
import { defineBuiltin, findBuiltin } from "../core/builtins.ts";
import { declareOps } from "../core/ops.ts";
import { pathOf, requireModule, setModuleFinder } from "../worker/modules.ts";
import { askDriver } from "./driver.ts";
import type { ModuleFile, ModuleKind } from "./wire.ts";

const ops = declareOps<{
  op_test_add_module(path: string, kind: ModuleKind): void;
  op_test_read_text(path: string): string;
  op_test_cache_code(folder: string): void;
  op_test_save_code(): void;
}>();

const EMPTY = "solid:test-empty";
/** Vitest leaves transformed modules on disk for its workers, and `node:fs` is only in memory here. */
const VITEST_FS = "solid:test-vitest-fs";
/** Vitest 3 and earlier ask their library of threads for the number of this one. */
const TINYPOOL = "solid:test-tinypool";

const kinds = new Map<string, ModuleKind>();
/** By the importer's folder, the way of importing, and the specifier. */
const found = new Map<string, string>();

function add({ path, kind }: ModuleFile): string {
  if (!kinds.has(path)) ops.op_test_add_module(path, kind);
  kinds.set(path, kind);
  return path;
}

export const requireFile = (file: ModuleFile): unknown => requireModule(add(file));

/** Node.js lets an ES module import a CommonJS module's properties by name. */
function withNamedExports(path: string): string {
  const name = `solid:test-commonjs:${path}`;
  defineBuiltin(name, () => ({ ...(requireModule(path) as object), default: requireModule(path) }));
  return name;
}

/** Under Cloudflare's plugin, `require("x.wasm?module")` gives what `import()` would. */
function asDefaultExport(path: string): string {
  const name = `solid:test-default:${path}`;
  defineBuiltin(name, () => ({ default: { default: requireModule(path) } }));
  return name;
}

function findOnDisk(specifier: string, importer: string, isRequire: boolean): string {
  const file = askDriver("resolveModule", specifier, importer, isRequire);
  if (file === null) return EMPTY;
  if (isRequire && specifier.endsWith(".wasm?module")) return asDefaultExport(add(file));
  return file.kind === "CommonJs" && !isRequire ? withNamedExports(add(file)) : add(file);
}

function find(specifier: string, importer: string, isRequire: boolean, vitestFolder: string): string | undefined {
  if (specifier === "node:fs" && importer.startsWith(vitestFolder)) return VITEST_FS;
  if (specifier === "tinypool" && importer.startsWith(vitestFolder)) return TINYPOOL;
  if (/^(node|cloudflare|solid):/.test(specifier) || findBuiltin(`node:${specifier}`) !== undefined) return undefined;
  // Vitest's modules import each other by exact paths, which saves many questions to the driver.
  if (importer.startsWith(vitestFolder) && kinds.get(importer) === "Esm" && !isRequire && /^\.\.?\/.*\.js$/.test(specifier)) {
    return add({ path: `/${pathOf(specifier, importer)}`, kind: "Esm" });
  }
  const key = `${importer.slice(0, importer.lastIndexOf("/"))}\0${isRequire}\0${specifier}`;
  if (!found.has(key)) found.set(key, findOnDisk(specifier, importer, isRequire));
  return found.get(key);
}

export const cacheCodeIn = (folder: string): void => ops.op_test_cache_code(folder);

/** For when a file's tests have run, and before the driver hears of it, since it then ends the process. */
export const saveCode = (): void => ops.op_test_save_code();

export function findModulesOnDisk(vitestFolder: string): void {
  defineBuiltin(VITEST_FS, () => {
    const fs = { ...findBuiltin("node:fs"), readFileSync: (path: string) => ops.op_test_read_text(path) };
    return { ...fs, default: fs };
  });
  defineBuiltin(TINYPOOL, () => ({ workerId: 0 }));
  defineBuiltin(EMPTY, () => ({ default: {} }));
  // For the files that Wrangler's `rules` match: test-driver/src/vite-plugin.ts.
  defineBuiltin("solid:test-files", () => ({ load: requireFile }));
  setModuleFinder((specifier, importer, isRequire) => find(specifier, importer, isRequire, vitestFolder));
}
