// The `cloudflare:workers` module.
import { defineBuiltin } from "../core/builtins.ts";
import { isObject } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { currentFrame, runInFrame } from "../core/frame.ts";
import { Fetcher } from "../http/index.ts";
import { DurableObject } from "../objects/instance.ts";
import { RpcPromise, RpcProperty, RpcStub, RpcTarget } from "../rpc/index.ts";
import { WorkflowEntrypoint } from "../workflows/entrypoint.ts";
import { env } from "./bindings.ts";
import { WorkerEntrypoint } from "./entrypoint.ts";
import { loopbackExports } from "./loopback.ts";
import { tracing } from "./tracing.ts";
import { markUnsupported, unsupported } from "./unsupported.ts";
import { waitUntil } from "./wait-until.ts";

/** Stands for `standard`, or for what `overriding` has put in its place. */
function overridable(standard: object): object {
  const current = (): object => {
    const { locals } = currentFrame();
    const replacement = locals?.get(standard);
    if (isObject(replacement)) return replacement;
    const isNothing = (replacement === undefined || replacement === null) && locals?.has(standard);
    return isNothing && flags.env_module_nullable_support ? (Object.create(null) as object) : standard;
  };
  return new Proxy(
    {},
    {
      get: (_, key): unknown => Reflect.get(current(), key),
      set: (_, key, value) => Reflect.set(current(), key, value),
      has: (_, key) => Reflect.has(current(), key),
      ownKeys: () => Reflect.ownKeys(current()),
      deleteProperty: (_, key) => Reflect.deleteProperty(current(), key),
      defineProperty: (_, key, descriptor) => Reflect.defineProperty(current(), key, descriptor),
      getOwnPropertyDescriptor: (_, key) => Reflect.getOwnPropertyDescriptor(current(), key),
    },
  );
}

function overriding(standard: object, replacement: unknown, run: () => unknown): unknown {
  const { context, locals } = currentFrame();
  return runInFrame({ context, locals: new Map(locals).set(standard, replacement) }, run);
}

defineBuiltin("cloudflare:workers", () => ({
  DurableObject,
  WorkerEntrypoint,
  RpcStub,
  RpcPromise,
  RpcProperty,
  RpcTarget,
  ServiceStub: Fetcher,
  env: overridable(env),
  exports: overridable(loopbackExports),
  waitUntil,
  tracing,
  WorkflowEntrypoint,
  abortIsolate: markUnsupported(() => unsupported("abortIsolate()")),
  cache: markUnsupported(
    Object.freeze({ purge: () => unsupported("cache.purge()"), invalidate: () => unsupported("cache.invalidate()") }),
  ),
  restore: Symbol("cloudflare:workers:restore"),
  withEnv: (replacement: unknown, run: () => unknown) => overriding(env, replacement, run),
  withExports: (replacement: unknown, run: () => unknown) => overriding(loopbackExports, replacement, run),
  withEnvAndExports: (newEnv: unknown, newExports: unknown, run: () => unknown) =>
    overriding(env, newEnv, () => overriding(loopbackExports, newExports, run)),
}));
