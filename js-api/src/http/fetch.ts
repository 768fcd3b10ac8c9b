// `fetch` over any route: URLs, redirects and aborting.
import { currentContext } from "../core/context.ts";
import { INTERNAL, parameterError } from "../core/conversions.ts";
import { fromFailure } from "../core/failure.ts";
import { flags } from "../core/flags.ts";
import type { Message } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { networkRoute, type Route } from "../core/route.ts";
import { type Input, isContent, untilAborted } from "../transport/chunks.ts";
import { type AbortSignal, onAbort } from "../web/abort.ts";
import { abortableOf } from "../web/abortable.ts";
import { normalizeUrl, URL } from "../web/url.ts";
import { readDataUrl } from "./data-url.ts";
import { routeOf } from "./fetcher.ts";
import { CONTENT_LENGTH, TRANSFER_ENCODING, valuesOf, without } from "./header-lines.ts";
import { describeRequest, isInit, REQUEST_INIT, REQUEST_INPUT, type RequestState } from "./request.ts";
import { Response } from "./response.ts";
import { isRedirectStatus } from "./status.ts";
import { readResponse, writeRequest } from "./wire.ts";

const MAX_REDIRECTS = 20;

export function followedSignal({ signal }: RequestState): AbortSignal | undefined {
  return signal === undefined || abortableOf(signal, "Request").ignoredByFetch ? undefined : signal;
}

/** `owner` is the class that errors name. Without a `route`, the request's own fetcher or else the network is used. */
export function fetchOver(route: Route | undefined, owner: string, values: readonly unknown[]): Promise<Response> {
  return new Promise((resolve, reject) => {
    const init = values[1];
    if (values.length === 0) throw parameterError(owner, "fetch", 1, REQUEST_INPUT);
    if (!isInit(init)) throw parameterError(owner, "fetch", 2, REQUEST_INIT);
    currentContext();
    const request = describeRequest(values[0], init);
    const local = request.url.startsWith("data:") ? readDataUrl(request) : undefined;
    if (local !== undefined) return resolve(new Response(INTERNAL, local));

    request.url = toTarget(request.url, route);
    request.signal = followedSignal(request);
    route ??= request.fetcher && routeOf(request.fetcher);
    new Subrequest(route ?? networkRoute, request, resolve, reject).send();
  });
}

/** The URL as it is sent: in normal form, with no fragment and no credentials. */
function toTarget(given: string, route: Route | undefined): string {
  const allowsRelative = route !== undefined && !flags.durable_object_fetch_requires_full_url;
  let url = flags.fetch_standard_url ? given : normalizeUrl(given, allowsRelative ? "https://fake-host/" : undefined);
  if (url !== undefined && !url.startsWith("http://") && !url.startsWith("https://")) {
    url = flags.fetch_refuses_unknown_protocols ? undefined : normalizeUrl(url.replace(/^[^:]*:\/\//, "http://"));
    if (!url?.startsWith("http://")) url = undefined;
  }
  if (url === undefined) throw new TypeError(`Fetch API cannot load: ${given}`);
  return url.includes("#") || url.includes("@") ? url.replace(/#.*/, "").replace(/^(https?:\/\/)[^/]*@/, "$1") : url;
}

/** One call of `fetch`, through all of its redirects. */
class Subrequest {
  readonly #route: Route;
  readonly #request: RequestState;
  readonly #resolve: (response: Response) => void;
  readonly #reject: (reason: unknown) => void;
  #body: Input | undefined;
  /** The URLs that have redirected so far. */
  #visited: string[] | undefined;
  #unsubscribe: (() => void) | undefined;

  constructor(
    route: Route,
    request: RequestState,
    resolve: (response: Response) => void,
    reject: (reason: unknown) => void,
  ) {
    this.#route = route;
    this.#request = request;
    this.#resolve = resolve;
    this.#reject = reject;
  }

  send(): void {
    const { signal, source } = this.#request;
    if (signal?.aborted) throw signal.reason;
    let body = (this.#body ??= source?.take(true));
    if (signal !== undefined && body !== undefined && !isContent(body)) body = untilAborted(body, signal);
    const port = this.#route.call(writeRequest(this.#request, body), (reply) => this.#receive(reply));
    if (signal === undefined) return;
    this.#unsubscribe = onAbort(signal, (reason) => {
      port.close();
      this.#reject(reason);
    });
  }

  #receive(reply: Message): void {
    this.#unsubscribe?.();
    try {
      if (reply.kind !== Kind.Response) throw fromFailure(reply);
      const response = readResponse(reply, this.#request);
      response.redirected = this.#visited !== undefined;
      const { redirect } = this.#request;
      const isRedirect = redirect !== "manual" && isRedirectStatus(response.status);
      const location = isRedirect ? valuesOf(response.lines, "\nlocation:").at(0) : undefined;
      if (!isRedirect || (redirect === "follow" && location === undefined)) {
        return this.#resolve(new Response(INTERNAL, response));
      }
      response.source?.expire("The response was a redirect.");
      if (redirect === "error") throw new TypeError('Received a redirect response with redirect mode set to "error".');
      this.#redirect(response.status, location!);
      this.send();
    } catch (error) {
      this.#reject(error);
    }
  }

  #redirect(status: number, location: string): void {
    const request = this.#request;
    const url = normalizeUrl(location, request.url);
    if (url === undefined) throw new TypeError("Invalid Location header; unable to follow redirect.");
    const visited = (this.#visited ??= []);
    if (visited.push(request.url) > MAX_REDIRECTS) throw new TypeError(`Too many redirects.${visited.join(", ")}`);
    if (status !== 303 && request.source !== undefined && !request.buffered) {
      throw new TypeError(
        "A request with a one-time-use body (it was initialized from a stream, not a buffer) encountered a redirect " +
          "requiring the body to be retransmitted. To avoid this error in the future, construct this request from a " +
          "buffer-like body initializer.",
      );
    }
    if (flags.strip_authorization_on_cross_origin_redirect && new URL(url).origin !== new URL(request.url).origin) {
      request.lines = without(request.lines, "\nauthorization:");
    }
    if (status === 303 || (status <= 302 && request.method === "POST")) {
      if (request.method !== "HEAD") request.method = "GET";
      request.lines = without(without(request.lines, CONTENT_LENGTH), TRANSFER_ENCODING);
      request.source = this.#body = undefined;
    }
    // Only the network needs a scheme that it can speak.
    const staysInside = this.#route !== networkRoute && !url.startsWith("http");
    request.url = staysInside ? url : toTarget(url, undefined);
  }
}
