// Resolves imports, and gives the exports of every module that is not an ES module.
import { findBuiltin, type ModuleExports } from "../core/builtins.ts";
import { GLOBAL_FRAME, runInFrame } from "../core/frame.ts";
import { declareOps } from "../core/ops.ts";

type ModuleKind = "Esm" | "CommonJs" | "Text" | "Data" | "Wasm" | "Json";

const ops = declareOps<{
  op_module_kind(name: string): ModuleKind | null;
  op_module_value(name: string): unknown;
}>();

const loaded = new Map<string, { exports: unknown }>();

/** Undefined leaves it to the Worker's own and the built-in modules. */
type ModuleFinder = (specifier: string, importer: string, isRequire: boolean) => string | undefined;

let findElsewhere: ModuleFinder | undefined;

/** For `solid-workerd test`. */
export function setModuleFinder(finder: ModuleFinder): void {
  findElsewhere = finder;
}

function folderOf(name: string): string {
  return name.slice(0, Math.max(name.lastIndexOf("/"), 0));
}

/** As in workerd, even a bare specifier is a path, from the importer's folder. */
export function pathOf(specifier: string, referrer: string): string {
  const segments: string[] = [];
  for (const segment of (specifier.startsWith("/") ? specifier : `${folderOf(referrer)}/${specifier}`).split("/")) {
    if (segment === "..") segments.pop();
    else if (segment !== "." && segment !== "") segments.push(segment);
  }
  return segments.join("/");
}

export function resolveModule(specifier: string, referrer: unknown, isRequire = false): string {
  const importer = typeof referrer === "string" ? referrer : "";
  const found = findElsewhere?.(specifier, importer, isRequire);
  if (found !== undefined) return found;
  const isBuiltin = /^(node|cloudflare|solid):/.test(specifier);
  const path = isBuiltin ? specifier : pathOf(specifier, importer);
  if (ops.op_module_kind(path) !== null) return path;
  const builtin = isBuiltin ? specifier : `node:${specifier}`;
  if (findBuiltin(builtin) !== undefined) return builtin;
  throw new Error(`No such module "${path}".`);
}

/** What `require` gives. */
export function requireModule(name: string): unknown {
  const kind = ops.op_module_kind(name);
  if (kind === null) {
    const builtin = findBuiltin(name);
    return builtin?.default ?? builtin;
  }
  let module = loaded.get(name);
  if (module !== undefined) return module.exports;
  const value = runInFrame(GLOBAL_FRAME, () => ops.op_module_value(name));
  module = { exports: kind === "CommonJs" ? {} : kind === "Data" ? (value as Uint8Array).buffer : value };
  // Registered before it runs, so that a cycle sees the exports so far.
  loaded.set(name, module);
  if (kind === "CommonJs") {
    const require = (specifier: string): unknown => requireModule(resolveModule(specifier, name, true));
    const path = name.startsWith("/") ? name : `/${name}`;
    const parameters = [module.exports, require, module, path, folderOf(path) || "/"];
    try {
      runInFrame(GLOBAL_FRAME, () => Reflect.apply(value as () => void, module.exports, parameters));
    } catch (error) {
      loaded.delete(name);
      throw error;
    }
  }
  return module.exports;
}

export function moduleExports(name: string): ModuleExports | undefined {
  return ops.op_module_kind(name) === null ? findBuiltin(name) : { default: requireModule(name) };
}
