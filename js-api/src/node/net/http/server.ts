// `http.Server`. `cloudflare:node` hands it its requests.
import { flags } from "../../../core/flags.ts";
import { type Request, requestState } from "../../../http/request.ts";
import type { Response } from "../../../http/response.ts";
import { URL } from "../../../web/url.ts";
import { methodNotImplemented } from "../../errors.ts";
import { EventEmitter, type Listener } from "../../events/emitter.ts";
import { validateInteger, validateObject } from "../../validators.ts";
import { isIPv6 } from "../addresses.ts";
import type { Handlers } from "../listeners.ts";
import { HANDLERS, ListeningServer } from "../server.ts";
import { IDLE_SETTINGS, type Options, spareLocalPort } from "../socket.ts";
import { refuseOptions } from "../support.ts";
import { fillMessage, IncomingMessage } from "./incoming.ts";
import { ServerResponse, webResponseOf } from "./response.ts";

/** What a handler can learn of its client's connection. */
class ClientSocket extends EventEmitter {
  readonly remoteAddress: string;
  readonly remoteFamily: string;
  /** Made up, as in workerd. */
  readonly remotePort = spareLocalPort();
  readonly localAddress: string;
  readonly encrypted: boolean;
  readable = true;
  writable = true;
  destroyed = false;

  constructor(
    { headers }: Request,
    readonly localPort: number,
    readonly destroy: (error?: unknown) => void,
  ) {
    super();
    this.remoteAddress = headers.get("cf-connecting-ip") ?? "127.0.0.1";
    this.remoteFamily = isIPv6(this.remoteAddress) ? "IPv6" : "IPv4";
    this.localAddress = headers.get("host") ?? "127.0.0.1";
    this.encrypted = headers.get("x-forwarded-proto") === "https";
  }
}
Object.assign(ClientSocket.prototype, IDLE_SETTINGS, { setTimeout: IDLE_SETTINGS.ref });

export class Server extends ListeningServer {
  timeout = 0;
  requestTimeout = 300_000;
  headersTimeout = 60_000;
  keepAliveTimeout = 5000;
  maxHeadersCount = null;
  maxRequestsPerSocket = 0;
  maxConnections = Infinity;
  readonly #options: Options;

  constructor(options?: Options | Listener, listener?: Listener) {
    if (!flags.enable_nodejs_http_server_modules) throw methodNotImplemented("Server");
    super();
    if (typeof options === "function") [options, listener] = [{}, options];
    validateObject((options ??= {}), "options");
    refuseOptions(
      options,
      ["maxHeaderSize", "keepAliveTimeout", "keepAliveTimeoutBuffer", "connectionsCheckingInterval"],
      "",
    );
    for (const name of ["requestTimeout", "headersTimeout"] as const) {
      const value = options[name] ?? this[name];
      validateInteger(value, name, 0);
      this[name] = value;
    }
    this.#options = options;
    if (listener) this.on("request", listener);
  }

  [HANDLERS](port: number): Handlers {
    return { fetch: (request, env, ctx) => this.#serve(port, request, env, ctx) };
  }

  setTimeout(delayMs?: number | Listener, listener?: Listener): this {
    if (typeof delayMs === "function") listener = delayMs;
    else if (delayMs !== undefined) this.timeout = delayMs;
    return listener ? this.once("timeout", listener) : this;
  }

  // The connections are the runtime's, so this server has none to close.
  closeAllConnections(): void {}

  closeIdleConnections(): void {}

  #serve(port: number, request: Request, env: unknown, ctx: unknown): Promise<Response> {
    const Incoming = (this.#options.IncomingMessage ?? IncomingMessage) as typeof IncomingMessage;
    const Outgoing = (this.#options.ServerResponse ?? ServerResponse) as typeof ServerResponse;
    const socket = new ClientSocket(request, port, (error) => void response.destroy(error));
    const incoming = new Incoming(socket);
    const { pathname, search } = new URL(request.url);
    incoming.url = pathname + search;
    incoming.method = request.method;
    incoming.cloudflare = { env, ctx, cf: request.cf };
    fillMessage(incoming, requestState(request).lines, request.body);
    const response: ServerResponse = new Outgoing(incoming, this.#options);
    response.once("close", () => {
      if (response.writableFinished) return;
      Object.assign(socket, { readable: false, writable: false, destroyed: true }).emit("close");
      incoming.destroy();
    });
    this.emit("connection", socket);
    this.emit("request", incoming, response);
    return webResponseOf(response);
  }
}

export function createServer(options?: Options | Listener, listener?: Listener): Server {
  if (!flags.enable_nodejs_http_server_modules) throw methodNotImplemented("createServer");
  return new Server(options, listener);
}
