// What the server's own isolate has in place of a Worker's exports.
//
// registry.json names each built-in class and the file in src/ that exports it. That file is a lazy script, as is any
// in a folder named `builtin`, so the snapshot must import only types from them. runtime/isolate reads the registry too.
import { loadScript } from "../node/loader.ts";
import { settings } from "../worker/settings.ts";
import registry from "./registry.json" with { type: "json" };

/** Subclasses for `cloudflare:test`. */
const UNDER_TEST = { WorkflowInstance: "workflows/builtin/introspection.ts" };

export function builtinClasses(): Readonly<Record<string, unknown>> {
  const classes = {};
  for (const [name, script] of Object.entries({ ...registry, ...(settings.isTesting && UNDER_TEST) })) {
    Object.defineProperty(classes, name, { get: (): unknown => loadScript(script)[name] });
  }
  return classes;
}
