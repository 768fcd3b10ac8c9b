// Service and object stubs as RPC values. They travel as their address, so they outlive whoever passed them on.
import { INTERNAL } from "../core/conversions.ts";
import { type RouteAddress, routeTo } from "../core/route.ts";
import { Fetcher, isFetcher, routeOf } from "../http/index.ts";
import { defineExternal } from "./externals.ts";

defineExternal<Fetcher, RouteAddress>({
  matches: (value): value is Fetcher => isFetcher(value) && routeOf(value)?.address !== undefined,
  pack: (fetcher) => routeOf(fetcher)!.address!,
  unpack: (address) => new Fetcher(INTERNAL, routeTo(address)),
});
