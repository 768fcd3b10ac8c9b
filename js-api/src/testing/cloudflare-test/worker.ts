// `env` and `SELF`: the Worker under test, seen from outside.
import { findBuiltin } from "../../core/builtins.ts";
import { stateOf } from "../../rpc/handles.ts";
import { entrypointStub } from "../../worker/entrypoint-address.ts";

export const env = findBuiltin("cloudflare:workers")!.env as Record<string, unknown>;

const defaultEntrypoint = entrypointStub({ name: "default", props: {} });

/** Like `exports.default`, it leads past any static assets. Its methods need no `this`. */
export const SELF: object = new Proxy(
  {},
  {
    get(_, key): unknown {
      const value: unknown = Reflect.get(defaultEntrypoint, key);
      return typeof value === "function" && !stateOf(value) ? value.bind(defaultEntrypoint) : value;
    },
  },
);
