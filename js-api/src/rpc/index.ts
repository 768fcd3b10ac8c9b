// RPC: methods on service and object stubs, and the values that are passed by reference.
import { illegalInvocation, raise } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { onStartup } from "../core/startup.ts";
import { Fetcher, routeOf } from "../http/index.ts";
import { remoteProperty } from "./call.ts";
import "./fetcher-values.ts";
import { isRemoteName } from "./handles.ts";
import "./refusals.ts";
import "./signal-values.ts";

export { RpcPromise, RpcProperty } from "./call.ts";
export { RESERVED_ON_ENTRYPOINTS, RpcTarget } from "./lookup.ts";
export { type Callee, type Method, serveCall } from "./serve.ts";
export { RpcStub } from "./stub.ts";

/** Behind `Fetcher.prototype`, so it is asked only for the names that a fetcher does not have. */
const anyMethod = new Proxy(
  {},
  {
    get(inherited, key, self: object): unknown {
      if (!isRemoteName(key) || key === "then" || key === "toJSON" || key in inherited) return Reflect.get(inherited, key, self);
      const route = routeOf(self);
      return route && remoteProperty(route, "", key);
    },
    has: (inherited, key): boolean => (isRemoteName(key) ? key !== "then" : key in inherited),
  },
);

/** Reaches the names that a fetcher has itself. */
function getRpcMethodForTestOnly(this: object, name: string): object {
  return remoteProperty(routeOf(this) ?? raise(illegalInvocation()), "", `${name}`);
}

onStartup(() => {
  if (flags.rpc) Object.setPrototypeOf(Fetcher.prototype, anyMethod);
  if (flags.experimental) Object.assign(Fetcher.prototype, { getRpcMethodForTestOnly });
});
