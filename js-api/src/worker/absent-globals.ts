// Globals that libraries look for, of features that this runtime does not have.
import { assertInternal, defineInterface, INTERNAL } from "../core/conversions.ts";
import { exposeGlobals } from "../core/globals.ts";
import { ExtendableEvent } from "../web/index.ts";
import { unsupported } from "./unsupported.ts";

class Cache {
  constructor(key: unknown) {
    assertInternal(key);
  }
}

class CacheStorage {
  declare readonly default: Cache;

  constructor(key: unknown) {
    assertInternal(key);
    this.default = new Cache(key);
  }
}

function refuseMethods(type: { readonly prototype: object }, name: string, methods: readonly string[]): void {
  for (const method of methods) Reflect.set(type.prototype, method, async () => unsupported(`${name}.${method}() (the Cache API)`));
  defineInterface(type, name);
}
refuseMethods(Cache, "Cache", ["add", "addAll", "delete", "keys", "match", "matchAll", "put"]);
refuseMethods(CacheStorage, "CacheStorage", ["delete", "has", "keys", "match", "open"]);

/** Only for `instanceof`: these events go to the listeners of service-worker scripts, never to a module's handlers. */
function eventClass(name: string): unknown {
  const type = class extends ExtendableEvent {};
  defineInterface(type, name);
  return type;
}
const TailEvent = eventClass("TailEvent");

exposeGlobals({
  Cache,
  CacheStorage,
  caches: new CacheStorage(INTERNAL),
  FetchEvent: eventClass("FetchEvent"),
  ScheduledEvent: eventClass("ScheduledEvent"),
  TailEvent,
  TraceEvent: TailEvent,
});
