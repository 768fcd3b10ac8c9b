// `navigator` and `Cloudflare`: what a Worker can learn of where it runs.
import { assertInternal, defineInterface, defineReadonly, parameterError } from "../core/conversions.ts";
import { allFlags, flags } from "../core/flags.ts";
import { currentFrame } from "../core/frame.ts";
import { fetch } from "../http/fetcher.ts";
import { waitUntil } from "../worker/wait-until.ts";

export class Navigator {
  constructor(key: unknown) {
    assertInternal(key);
    if (flags.enable_navigator_language) defineReadonly(this, { languages: ["en"], language: "en" });
    defineReadonly(this, { platform: "", hardwareConcurrency: 1, userAgent: "Cloudflare-Workers" });
  }

  sendBeacon(url: string, body?: unknown): boolean {
    if (arguments.length === 0) throw parameterError("Navigator", "sendBeacon", 1, "string");
    if (currentFrame().context === undefined) return false;
    waitUntil(fetch(`${url}`, { method: "POST", body }));
    return true;
  }
}
defineInterface(Navigator, "Navigator");

export class Cloudflare {
  constructor(key: unknown) {
    assertInternal(key);
    let listed: object | undefined;
    Object.defineProperty(this, "compatibilityFlags", {
      get: () => (listed ??= Object.freeze(allFlags())),
      enumerable: true,
    });
  }
}
defineInterface(Cloudflare, "Cloudflare");
