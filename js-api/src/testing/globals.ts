// What Vitest and its usual companions need, and workerd lacks. Cloudflare's plugin supplies the same.
import { findBuiltin } from "../core/builtins.ts";
import { EventTarget } from "../web/event-target.ts";

interface Storage {
  getStore(): unknown;
  disable(): void;
}

/** Mock Service Worker opens one when it is imported. A test file is alone, so no other end ever hears it. */
class BroadcastChannel extends EventTarget {
  onmessage = null;
  onmessageerror = null;

  constructor(readonly name: string) {
    super();
  }

  postMessage(): void {}

  close(): void {}
}

/** Vitest disables its storage after the factories of `vi.mock`, when it holds nothing. */
function allowDisablingEmptyStorage(): void {
  const { prototype } = findBuiltin("node:async_hooks")!.AsyncLocalStorage as { prototype: Storage };
  const refuse = prototype.disable;
  prototype.disable = function (this: Storage): void {
    if (this.getStore() !== undefined) refuse.call(this);
  };
}

export function completeGlobals(): void {
  Reflect.set(globalThis, "BroadcastChannel", BroadcastChannel);
  allowDisablingEmptyStorage();
}
