// `http.ClientRequest`, over `fetch`. As in workerd, the request leaves when it has been ended.
import { isObject } from "../../../core/conversions.ts";
import { fetch } from "../../../http/fetcher.ts";
import { type Response, responseState } from "../../../http/response.ts";
import { AbortController } from "../../../web/abort.ts";
import { concatBytes, copyBytes } from "../../../web/bytes.ts";
import { URL } from "../../../web/url.ts";
import { Buffer } from "../../buffer/buffer.ts";
import { invalidArgType, invalidArgValue, nodeError } from "../../errors.ts";
import type { Listener } from "../../events/emitter.ts";
import type { Done } from "../../stream/classes.ts";
import { validateString } from "../../validators.ts";
import { bracketed } from "../addresses.ts";
import { IDLE_SETTINGS, type Options } from "../socket.ts";
import { IdleTimer, refuseOptions, toDelayMs } from "../support.ts";
import { type Agent, globalAgent } from "./agent.ts";
import { fillMessage, IncomingMessage } from "./incoming.ts";
import { invalidToken, mergeHeaders, OutgoingMessage, TOKEN, webHeadersOf } from "./outgoing.ts";

/** `request`'s arguments: a URL, options and a listener, any of which may be left out. */
export function readRequestArguments(values: readonly unknown[]): [Options, Listener | undefined] {
  const [first] = values;
  const url = typeof first === "string" ? new URL(first) : first instanceof URL ? first : undefined;
  const fromUrl = url && {
    protocol: url.protocol,
    hostname: url.hostname.replace(/^\[|\]$/g, ""),
    port: url.port,
    path: url.pathname + url.search,
    auth: url.username || url.password ? decodeURIComponent(`${url.username}:${url.password}`) : undefined,
  };
  const options = values.slice(url ? 1 : 0).find((value) => typeof value === "object" && isObject(value));
  return [{ ...fromUrl, ...options }, values.find((value) => typeof value === "function") as Listener | undefined];
}

function checkedPath(path: string): string {
  if (/[^!-\xff]/.test(path)) {
    throw nodeError("ERR_UNESCAPED_CHARACTERS", "Request path contains unescaped characters", TypeError);
  }
  if (/^(?:[/\\]{2}|[^/\\]*:)/.test(path))
    throw invalidArgValue("options.path", path, "must be a path-only request target");
  return path;
}

function hostOf(options: Options): string {
  for (const name of ["hostname", "host"]) {
    const host = options[name] ?? "";
    if (typeof host !== "string") throw invalidArgType(`options.${name}`, ["string", "undefined", "null"], host);
    if (host !== "") return host;
  }
  return "localhost";
}

function agentOf({ agent, _defaultAgent = globalAgent }: Options): Agent {
  if (!agent) return _defaultAgent as Agent;
  if (typeof (agent as Agent).addRequest === "function") return agent as Agent;
  throw invalidArgType("options.agent", ["Agent-like Object", "undefined", "false"], agent);
}

export class ClientRequest extends OutgoingMessage {
  readonly agent: Agent;
  readonly protocol: string;
  readonly host: string;
  readonly port: string;
  method: string;
  path: string;
  timeout: number | undefined;
  aborted = false;
  reusedSocket = false;
  res: IncomingMessage | null = null;
  readonly #body: Uint8Array[] = [];
  readonly #controller = new AbortController();
  readonly #idle = new IdleTimer(() => this.#timeOut());

  constructor(...values: unknown[]) {
    const [options, listener] = readRequestArguments(values);
    super({ autoDestroy: false, signal: options.signal });
    this.path = checkedPath(`${options.path || "/"}`);
    this.agent = agentOf(options);
    const fallback = (options._defaultAgent ?? globalAgent) as Agent;
    const expected = this.agent.protocol || fallback.protocol;
    this.protocol = `${options.protocol || fallback.protocol}`;
    if (this.protocol !== expected) {
      throw nodeError(
        "ERR_INVALID_PROTOCOL",
        `Protocol "${this.protocol}" not supported. Expected "${expected}"`,
        TypeError,
      );
    }
    const defaultPort = `${options.defaultPort || this.agent.defaultPort || fallback.defaultPort}`;
    this.port = `${options.port || defaultPort}`;
    this.host = hostOf(options);
    const method = options.method ?? "";
    validateString(method, "options.method");
    if (method !== "" && !TOKEN.test(method)) throw invalidToken("Method", method);
    this.method = method.toUpperCase() || "GET";
    refuseOptions(options, ["maxHeaderSize", "createConnection", "lookup", "socketPath"]);
    mergeHeaders(this, options.headers);
    validateString(this.getHeader("host") ?? "", "host");
    if (!this.hasHeader("host") && (options.setHost ?? options.setDefaultHeaders ?? true)) {
      this.setHeader("Host", bracketed(this.host) + (this.port === defaultPort ? "" : `:${this.port}`));
    }
    if (options.auth && !this.hasHeader("authorization")) {
      this.setHeader("Authorization", `Basic ${Buffer.from(options.auth).toString("base64")}`);
    }
    if (options.timeout !== undefined) this.setTimeout(toDelayMs(options.timeout, "timeout"));
    if (listener) this.once("response", listener);
  }

  override setTimeout(delayMs: number, listener?: Listener): this {
    this.#idle.set((this.timeout = toDelayMs(delayMs, "msecs")));
    return listener ? this.once("timeout", listener) : this;
  }

  clearTimeout(): void {
    this.setTimeout(0);
  }

  abort(): void {
    if (!this.aborted) this.emit("abort");
    this.aborted = true;
    this.destroy();
  }

  override _implicitHeader(): void {
    this._header = `${this.method} ${this.path} HTTP/1.1\r\n\r\n`;
  }

  override _write(chunk: Uint8Array, _encoding: string, done: Done): void {
    this.#body.push(copyBytes(chunk));
    done();
  }

  override _final(done: Done): void {
    this.#send().then(
      (response) => this.#receive(response),
      (error: unknown) => this.destroy(error),
    );
    done();
  }

  override _destroy(error: Error | null, done: Done): void {
    this.#idle.set(0);
    if (!this.res?.complete) {
      this.res?.destroy(error ?? undefined);
      this.#controller.abort();
    }
    done(error);
  }

  async #send(): Promise<Response> {
    const origin = new URL(`${this.protocol}//${bracketed(this.host)}`);
    origin.port = this.port;
    const body = concatBytes(this.#body.splice(0));
    return await fetch(new URL(checkedPath(this.path), origin), {
      method: this.method,
      headers: webHeadersOf(this),
      body: this.method === "GET" || this.method === "HEAD" || body.length === 0 ? null : body,
      signal: this.#controller.signal,
      redirect: "manual",
      encodeResponseBody: "manual",
    });
  }

  #receive(response: Response): void {
    const { status, statusText, url, body } = response;
    if (this.destroyed) return;
    const message = Object.assign(new IncomingMessage(), {
      statusCode: status,
      statusMessage: statusText,
      url,
      req: this,
    });
    fillMessage((this.res = message), responseState(response).lines, body);
    this.#idle.touch();
    const { push } = message;
    message.push = (chunk) => (this.#idle.touch(), push.call(message, chunk));
    message.once("close", () => this.destroy());
    if (!this.emit("response", message)) message.resume();
  }

  /** Unlike Node, workerd then gives the request up. */
  #timeOut(): void {
    this.emit("timeout");
    this.res?.emit("timeout");
    this.#controller.abort();
  }
}
Object.assign(ClientRequest.prototype, { setNoDelay: IDLE_SETTINGS.ref, setSocketKeepAlive: IDLE_SETTINGS.ref });
