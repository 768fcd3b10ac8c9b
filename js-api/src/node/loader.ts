// Evaluates the scripts that build.mjs leaves out of the snapshot: each once, on first use, at global scope.
import { GLOBAL_FRAME, runInFrame } from "../core/frame.ts";
import { privateMap } from "../core/guard.ts";
import { declareOps } from "../core/ops.ts";
import { scriptOf } from "./table.ts";

type Exports = Record<string, unknown>;
type Script = (exports: object, require: (name: string) => unknown, module: object) => void;

const ops = declareOps<{ op_lazy_script(name: string): Script | undefined }>();

const loaded = new Map<string, { exports: object }>();
/** Apart from `loaded`, which Workers code can get into by patching built-ins: these lead to the ops. */
const shared = privateMap<string, object>();

/** Called by build.mjs, with the snapshot's modules that the scripts import. */
export function shareWithLazyScripts(modules: Readonly<Record<string, object>>): void {
  for (const [name, exports] of Object.entries(modules)) shared.set(name, exports);
}

function requireScript(name: string): unknown {
  return (
    shared.get(name) ?? (name.startsWith("node:") ? requireNodeModule(name.slice("node:".length)) : loadScript(name))
  );
}

/** `name` is a path in src/, or an npm entry point. */
export function loadScript<Shape = Exports>(name: string): Shape {
  let module = loaded.get(name);
  if (module !== undefined) return module.exports as Shape;
  const script = ops.op_lazy_script(name);
  if (script === undefined) throw new Error(`js-api has no script "${name}".`);
  const started = (module = { exports: {} });
  // Registered before it runs, so that a cycle sees the exports so far.
  loaded.set(name, module);
  try {
    runInFrame(GLOBAL_FRAME, () => script(started.exports, requireScript, started));
  } catch (error) {
    loaded.delete(name);
    throw error;
  }
  return module.exports as Shape;
}

const defaults = new Map<string, Exports>();

/** The default export of a Node module, named without `node:`. Undefined if this Worker has no such module. */
export function requireNodeModule<Shape = Exports>(name: string): Shape | undefined {
  if (!defaults.has(name)) {
    const script = scriptOf(name);
    if (script === undefined) return undefined;
    const [path, member] = script.split("#");
    const exports = loadScript(path);
    const chosen = member?.endsWith("()")
      ? (exports[member.slice(0, -2)] as () => unknown)()
      : exports[member ?? "default"];
    defaults.set(name, (chosen as Exports | undefined) ?? { ...exports });
  }
  return defaults.get(name) as Shape;
}

export function nodeModuleExports(name: string): Exports | undefined {
  const main = requireNodeModule(name);
  if (main === undefined) return undefined;
  const [path, member] = scriptOf(name)!.split("#");
  const named = member === undefined ? loadScript(path) : member.endsWith("()") ? {} : { [member]: main };
  return { ...main, ...named, default: main };
}
