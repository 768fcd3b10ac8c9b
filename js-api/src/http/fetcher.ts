// `Fetcher`, which object stubs and service bindings extend, and the global `fetch`.
import { assertInternal, defineInterface, illegalInvocation, INTERNAL, isObject } from "../core/conversions.ts";
import { networkRoute, type Route } from "../core/route.ts";
import { connectOver, type Socket } from "../sockets/socket.ts";
import { GLOBAL_SCOPE } from "../web/timers.ts";
import { fetchOver } from "./fetch.ts";
import type { Response } from "./response.ts";

export let isFetcher: (value: unknown) => value is Fetcher;
/** A Proxy may be on a fetcher's prototype chain, but not around it. */
export let routeOf: (value: object) => Route | undefined;

export class Fetcher {
  readonly #route: Route;

  static {
    isFetcher = (value): value is Fetcher => isObject(value) && #route in value;
    routeOf = (value) => (#route in value ? value.#route : undefined);
  }

  constructor(key: unknown, route: Route) {
    assertInternal(key);
    this.#route = route;
  }

  fetch(...values: unknown[]): Promise<Response> {
    if (!isFetcher(this)) throw illegalInvocation();
    return fetchOver(this.#route, "Fetcher", values);
  }

  connect(...values: unknown[]): Socket {
    if (!isFetcher(this)) throw illegalInvocation();
    return connectOver(this.#route, "Fetcher", values);
  }
}
defineInterface(Fetcher, "Fetcher");

/** The `fetcher` of every request that a handler receives. */
export const networkFetcher = new Fetcher(INTERNAL, networkRoute);

export function fetch(this: unknown, ...values: unknown[]): Promise<Response> {
  if (this !== undefined && this !== null && this !== globalThis) throw illegalInvocation();
  return fetchOver(undefined, GLOBAL_SCOPE, values);
}
