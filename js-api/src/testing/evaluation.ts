// Code from strings, which Vitest runs modules and reads snapshots with. `eval` stays refused.
import { defineBuiltin } from "../core/builtins.ts";
import { declareOps } from "../core/ops.ts";
import { vm as refusingVm } from "../node/host-modules.ts";

const ops = declareOps<{
  op_test_evaluate(source: string, name: string, lineOffset: number, columnOffset: number): unknown;
}>();

interface ScriptOptions {
  readonly filename?: string;
  readonly lineOffset?: number;
  readonly columnOffset?: number;
}

function runInThisContext(source: string, { filename = "script", lineOffset = 0, columnOffset = 0 }: ScriptOptions = {}): unknown {
  return ops.op_test_evaluate(`${source}`, filename, lineOffset, columnOffset);
}

export function allowEvaluation(): void {
  defineBuiltin("node:vm", () => {
    const vm = { ...refusingVm(), runInThisContext };
    return { ...vm, default: vm };
  });
  globalThis.Function = new Proxy(Function, {
    construct: (_, parts: unknown[]) =>
      runInThisContext(`(function anonymous(${parts.slice(0, -1).join()}\n) {\n${parts.at(-1) ?? ""}\n})`) as object,
  });
}

/** Vite builds the Worker, and knows nothing of Wrangler's `define`. So each name becomes a global. */
export function applyDefines(define: Readonly<Record<string, string>>): void {
  for (const [path, source] of Object.entries(define)) {
    const names = path.split(".");
    const last = names.pop()!;
    let holder = globalThis as Record<string, unknown>;
    for (const name of names) holder = (holder[name] ??= {}) as Record<string, unknown>;
    holder[last] = runInThisContext(`(${source})`, { filename: `define ${path}` });
  }
}

/** A lazy script's own `import()` would be compiled to a `require`. */
export function importFile(path: string): Promise<unknown> {
  return runInThisContext(`import(${JSON.stringify(path)})`, { filename: path }) as Promise<unknown>;
}
