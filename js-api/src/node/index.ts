// Node compatibility. The folder is lazy, but for the few files that build.mjs puts in the snapshot.
import { defineBuiltin } from "../core/builtins.ts";
import { flags } from "../core/flags.ts";
import { exposeGlobals } from "../core/globals.ts";
import { onStartup } from "../core/startup.ts";
import { loadScript, nodeModuleExports, requireNodeModule } from "./loader.ts";
import { MODULE_NAMES } from "./table.ts";

for (const name of MODULE_NAMES) defineBuiltin(`node:${name}`, () => nodeModuleExports(name));
defineBuiltin("cloudflare:node", () => ({ ...loadScript("node/net/cloudflare-node.ts") }));

function exposeLazily(name: string, make: () => unknown): void {
  const set = (value: unknown): void => exposeGlobals({ [name]: value });
  const get = (): unknown => {
    const value = make();
    set(value);
    return value;
  };
  Object.defineProperty(globalThis, name, { get, set, enumerable: true, configurable: true });
}

onStartup(() => {
  if (!flags.nodejs_compat_v2) return;
  Object.assign(globalThis, { global: globalThis });
  exposeLazily("Buffer", () => requireNodeModule("buffer")!.Buffer);
  exposeLazily("process", () => requireNodeModule("process"));
});
