// The code of an auxiliary Worker, which is neither bundled nor transformed, and Miniflare's rules for modules.
import { readFileSync, statSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import type { ModuleKind } from "../../../js-api/src/testing/wire.ts";
import type { ModuleSetup, Rule, Started } from "../setup.ts";
import { kindFinderOf } from "../worker-under-test.ts";
import { mistake, type Option } from "./option.ts";

const KINDS: Readonly<Record<string, ModuleKind>> = { ESModule: "Esm", CommonJS: "CommonJs", Text: "Text", Data: "Data", CompiledWasm: "Wasm" };
const HOST_KINDS = { Esm: "esm", CommonJs: "common_js", Text: "text", Data: "data", Wasm: "wasm", Json: "json" } as const;
const DEFAULT_RULES: readonly Rule[] = [
  ["Esm", ["**/*.mjs"]],
  ["CommonJs", ["**/*.js", "**/*.cjs"]],
];
/** It also finds what only looks like an import, which at worst adds a module that nothing loads. */
const RELATIVE_IMPORT = /\b(?:from|import|require)\s*\(?\s*["'](\.{1,2}\/[^"'\n]+)["']/g;

interface Source {
  readonly path: string;
  readonly kind: ModuleKind;
  readonly contents?: string | Uint8Array;
}

export function rulesOf(worker: Option): Rule[] {
  const rules = worker.get("modulesRules")?.items() ?? [];
  return rules.map((rule) => [rule.require("type").oneOf(KINDS), rule.require("include").items().map((glob) => glob.string())]);
}

export function rulesFromHost(rules: Started["rules"]): Rule[] {
  const kinds = Object.keys(HOST_KINDS) as ModuleKind[];
  return rules.map(([name, globs]) => [kinds.find((kind) => HOST_KINDS[kind] === name)!, globs]);
}

export function moduleOf(name: string, { path, kind, contents }: Source): ModuleSetup {
  const given = contents === undefined ? { path } : typeof contents === "string" ? { text: contents } : { bytes: [...contents] };
  return { name, kind: HOST_KINDS[kind], contents: given };
}

function listed(module: Option, root: string): Source {
  const contents = module.get("contents");
  return {
    path: resolve(root, module.require("path").string()),
    kind: module.require("type").oneOf(KINDS),
    contents: contents?.value instanceof Uint8Array ? contents.value : contents?.string(),
  };
}

const isFile = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;

function withImports(main: Source, rules: readonly Rule[]): Source[] {
  const kindOf = kindFinderOf([...rules, ...DEFAULT_RULES]);
  const sources = new Map([[main.path, main]]);
  for (const source of sources.values()) {
    if (source.kind !== "Esm" && source.kind !== "CommonJs") continue;
    for (const [, specifier] of `${source.contents ?? readFileSync(source.path, "utf8")}`.matchAll(RELATIVE_IMPORT)) {
      const path = resolve(dirname(source.path), specifier);
      const kind = kindOf(path);
      if (kind !== undefined && !sources.has(path) && isFile(path)) sources.set(path, { path, kind });
    }
  }
  return [...sources.values()];
}

function sourcesOf(worker: Option, root: string): Source[] {
  const [modules, script, scriptPath] = ["modules", "script", "scriptPath"].map((key) => worker.get(key));
  const rules = rulesOf(worker);
  if (Array.isArray(modules?.value) && modules.value.length > 0) return modules.items().map((module) => listed(module, root));
  if (!script && !scriptPath) mistake(`The option \`${worker.path}\` needs \`script\`, \`scriptPath\` or a list of \`modules\`.`);
  if (!modules?.boolean()) (script ?? scriptPath)!.refuse("without `modules: true`, it is in the service-worker format");
  const path = resolve(root, scriptPath?.string() ?? "script.mjs");
  if (!script && !isFile(path)) mistake(`The option \`${scriptPath!.path}\` names ${path}, which is not a file.`);
  return withImports({ path, kind: "Esm", contents: script?.string() }, rules);
}

/** The main module comes first. */
export function modulesOf(worker: Option, root: string): ModuleSetup[] {
  const sources = sourcesOf(worker, root);
  const wanted = resolve(root, worker.get("modulesRoot")?.string() ?? ".");
  // A module's name cannot start with `..`.
  const base = sources.some(({ path }) => relative(wanted, path).startsWith("../")) ? "/" : wanted;
  return sources.map((source) => moduleOf(relative(base, source.path), source));
}
