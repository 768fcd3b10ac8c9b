// Vite imports `node:http`. As an ES module, that reads three getters which compile Node's whole HTTP client: a tenth of
// a short run, for classes that Vite never uses. So its named exports get stand-ins that load them on first use.
import { createRequire } from "node:module";

const GLOBALS = ["WebSocket", "CloseEvent", "MessageEvent"];

function lazyGlobal(name: string): object {
  const real = (): new () => object => Reflect.get(globalThis, name) as new () => object;
  return new Proxy(class {}.bind(null), {
    construct: (_, parameters, type) => Reflect.construct(real(), parameters, type),
    get: (_, key): unknown => Reflect.get(real(), key),
  });
}

export async function importHttpLazily(): Promise<void> {
  const http = createRequire(import.meta.url)("node:http") as object;
  const getters = Object.entries(Object.getOwnPropertyDescriptors(http)).filter(([name]) => GLOBALS.includes(name));
  for (const [name] of getters) Object.defineProperty(http, name, { value: lazyGlobal(name) });
  await import("node:http");
  Object.defineProperties(http, Object.fromEntries(getters));
}
