// `env` and `ctx.exports`.
import { INTERNAL, isObject } from "../core/conversions.ts";
import { type Route, workerRoute } from "../core/route.ts";
import { Fetcher } from "../http/index.ts";
import { DurableObjectNamespace } from "../objects/namespace.ts";
import { type BindingKind, exportNames, settings } from "./settings.ts";

export const env: Record<string, unknown> = {};
export const loopbackExports: Record<string, unknown> = {};

/** What a call to an entrypoint carries to say which one it is for. */
export interface EntrypointAddress {
  readonly name: string;
  readonly props: unknown;
}

function entrypointRoute(address: EntrypointAddress): Route {
  return workerRoute(JSON.stringify(address));
}

function namespaceOf(className: string): DurableObjectNamespace | undefined {
  const namespace = settings.namespaces.find((candidate) => candidate.className === className);
  return namespace && new DurableObjectNamespace(INTERNAL, namespace.id);
}

/** Can be passed around and logged, but any use of it throws. */
function unsupported(name: string, kind: string): object {
  const refuse = (): never => {
    throw new Error(`env.${name} is a binding of a kind that solid-workerd does not support: ${kind}.`);
  };
  return new Proxy(
    {},
    {
      get: (inherited, key): unknown =>
        typeof key === "symbol" || key === "then" || key === "toJSON" || key in inherited ? Reflect.get(inherited, key) : refuse,
    },
  );
}

function valueOf(name: string, kind: BindingKind): unknown {
  switch (kind.type) {
    case "var":
      return kind.value;
    case "durable_object":
      return namespaceOf(kind.class);
    case "service":
      return new Fetcher(INTERNAL, entrypointRoute({ name: kind.entrypoint ?? "default", props: kind.props ?? {} }));
    case "unsupported":
      return unsupported(name, kind.kind);
  }
}

export function fillEnv(): void {
  for (const { name, kind } of settings.bindings) {
    Object.defineProperty(env, name, { value: valueOf(name, kind), writable: true, enumerable: true, configurable: true });
  }
}

/** A service stub that can also be called, to get one with other `props`. */
function loopbackService(name: string): object {
  const stubWith = (props: unknown): Fetcher => new Fetcher(INTERNAL, entrypointRoute({ name, props }));
  const stub = stubWith({});
  return new Proxy((options: unknown) => stubWith((isObject(options) ? Reflect.get(options, "props") : undefined) ?? {}), {
    get(_, key): unknown {
      const value: unknown = Reflect.get(stub, key);
      return typeof value === "function" && Object.hasOwn(Fetcher.prototype, key) ? value.bind(stub) : value;
    },
  });
}

export function fillExports(): void {
  for (const name of exportNames()) loopbackExports[name] = namespaceOf(name) ?? loopbackService(name);
}
