// HTTP: installs its globals, and is what other capabilities import.
import { flags } from "../core/flags.ts";
import { exposeGlobals } from "../core/globals.ts";
import { onStartup } from "../core/startup.ts";
import "../transport/rpc-streams.ts";
import { Body } from "./body.ts";
import { fetch } from "./fetcher.ts";
import { Headers } from "./headers.ts";
import { Request } from "./request.ts";
import { Response } from "./response.ts";
import "./serialization.ts";
import { addShorthands } from "./shorthands.ts";

export { Fetcher, isFetcher, routeOf } from "./fetcher.ts";
export { Headers, isHeaders } from "./headers.ts";
export { isRequest, Request } from "./request.ts";
export { isResponse, Response } from "./response.ts";
export { serveRequest } from "./serve.ts";

exposeGlobals({ Body, fetch, Headers, Request, Response });

onStartup(() => {
  if (!flags.http_headers_getsetcookie) Reflect.deleteProperty(Headers.prototype, "getSetCookie");
  if (!flags.cache_option_enabled) Reflect.deleteProperty(Request.prototype, "cache");
  if (!flags.fetcher_no_get_put_delete) addShorthands();
});
