// What Vitest and its usual companions need, and workerd lacks. Cloudflare's plugin supplies the same.
import { findBuiltin } from "../core/builtins.ts";
import { structuredClone } from "../serialization/structured-clone.ts";
import { EventTarget } from "../web/event-target.ts";
import { MessageEvent } from "../web/event-types.ts";

interface Storage {
  getStore(): unknown;
  disable(): void;
}

const openChannels = new Set<BroadcastChannel>();

/** Mock Service Worker opens one when it is imported. */
class BroadcastChannel extends EventTarget {
  onmessage: ((event: MessageEvent) => void) | null = null;

  constructor(readonly name: string) {
    super();
    openChannels.add(this);
  }

  postMessage(message: unknown): void {
    for (const other of openChannels) {
      if (other === this || other.name !== this.name) continue;
      const event = new MessageEvent("message", { data: structuredClone(message) });
      void Promise.resolve().then(() => openChannels.has(other) && other.dispatchEvent(event));
    }
  }

  close(): void {
    openChannels.delete(this);
  }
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
