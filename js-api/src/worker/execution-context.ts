// `ExecutionContext`: the `ctx` of a Worker's handlers.
import type { Context } from "../core/context.ts";
import { defineInterface, illegalInvocation, isObject, parameterError } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { assertGranted } from "../core/guard.ts";
import { log, LogLevel } from "../core/log.ts";
import { abortRequest, terminate } from "../objects/reset.ts";
import { loopbackExports } from "./loopback.ts";
import { tracing } from "./tracing.ts";
import { unsupported } from "./unsupported.ts";
import { waitUntil, waitUntilObserver } from "./wait-until.ts";

let warnedOfPassThrough = false;

export class ExecutionContext {
  readonly #context: Context;
  readonly tracing = tracing;
  // Both are only there on Cloudflare's own network.
  readonly access = undefined;
  readonly cache = undefined;
  readonly props: unknown;
  declare readonly exports?: object;

  constructor(key: unknown, context: Context, props: unknown) {
    assertGranted(key);
    this.#context = context;
    this.props = props;
    if (flags.enable_ctx_exports) this.exports = loopbackExports;
  }

  static #of(self: unknown): Context {
    if (!isObject(self) || !(#context in self)) throw illegalInvocation();
    return self.#context;
  }

  waitUntil(promise: unknown): void {
    ExecutionContext.#of(this);
    if (arguments.length === 0) throw parameterError("ExecutionContext", "waitUntil", 1, "Promise");
    waitUntil(promise);
    waitUntilObserver?.(promise);
  }

  passThroughOnException(): void {
    ExecutionContext.#of(this);
    if (warnedOfPassThrough) return;
    warnedOfPassThrough = true;
    log(LogLevel.Warn, "passThroughOnException() has no origin server to pass through to: an exception gives a 500.");
  }

  mapVirtualHost(): never {
    unsupported("ctx.mapVirtualHost()");
  }

  abort(reason: unknown = new Error("Worker execution was aborted due to call to ctx.abort().")): never {
    abortRequest(ExecutionContext.#of(this), reason);
    terminate();
  }
}
defineInterface(ExecutionContext, "ExecutionContext");
