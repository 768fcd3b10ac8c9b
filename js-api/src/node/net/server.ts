// `net.Server`, and the listening that it shares with `http.Server`.
import type { Socket as InboundSocket } from "../../sockets/socket.ts";
import { queueMicrotask } from "../../web/timers.ts";
import { invalidArgValue, nodeError } from "../errors.ts";
import { EventEmitter, type Listener } from "../events/emitter.ts";
import { validateObject } from "../validators.ts";
import { toPortNumber } from "./addresses.ts";
import { Connection } from "./connection.ts";
import { type Handlers, listeners } from "./listeners.ts";
import { accept, IDLE_SETTINGS, LOCAL_HOST, normalizeArguments, type Options, spareLocalPort } from "./socket.ts";

const FIRST_FREE_PORT = 49152;

export const HANDLERS = Symbol("handlers");
const CONNECTIONS = Symbol("connections");
const CLOSE_IF_IDLE = Symbol("closeIfIdle");

export abstract class ListeningServer extends EventEmitter {
  [CONNECTIONS] = 0;
  #port: number | undefined;
  #isClosing = false;

  abstract [HANDLERS](port: number): Handlers;

  get listening(): boolean {
    return this.#port !== undefined;
  }

  listen(...values: unknown[]): this {
    const [{ port: wanted, path }, listener] = normalizeArguments(values);
    if (path !== undefined && path !== null) throw invalidArgValue("options.path", path, "is not supported");
    let port = typeof wanted === "number" || typeof wanted === "string" ? toPortNumber(wanted, "options.port") : 0;
    if (this.listening) {
      throw nodeError("ERR_SERVER_ALREADY_LISTEN", "Listen method has been called more than once without closing.");
    }
    if (listener !== null) this.once("listening", listener);
    if (listeners.has(port)) {
      const error = nodeError("EADDRINUSE", `listen EADDRINUSE: address already in use 127.0.0.1:${port}`);
      queueMicrotask(() => this.emit("error", Object.assign(error, { port })));
      return this;
    }
    if (port === 0) for (port = FIRST_FREE_PORT; listeners.has(port);) port++;
    listeners.set((this.#port = port), this[HANDLERS](port));
    queueMicrotask(() => this.emit("listening"));
    return this;
  }

  close(listener?: unknown): this {
    if (this.#port !== undefined) listeners.delete(this.#port);
    this.#port = undefined;
    this.#isClosing = true;
    if (typeof listener === "function") this.once("close", listener as Listener);
    this[CLOSE_IF_IDLE]();
    return this;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return new Promise((resolve) => this.close(resolve));
  }

  address(): { port: number; family: string; address: string } | null {
    return this.#port === undefined ? null : { port: this.#port, family: "IPv4", address: "127.0.0.1" };
  }

  getConnections(callback?: (error: null, count: number) => void): this {
    queueMicrotask(() => callback?.(null, this[CONNECTIONS]));
    return this;
  }

  [CLOSE_IF_IDLE](): void {
    if (!this.#isClosing || this[CONNECTIONS] > 0) return;
    this.#isClosing = false;
    queueMicrotask(() => this.emit("close"));
  }
}
Object.assign(ListeningServer.prototype, { ref: IDLE_SETTINGS.ref, unref: IDLE_SETTINGS.unref });

export class Server extends ListeningServer {
  maxConnections: number | undefined;
  readonly #options: Options;

  constructor(options?: Options | Listener, listener?: Listener) {
    super();
    if (typeof options === "function") [options, listener] = [{}, options];
    validateObject((options ??= {}), "options");
    this.#options = options;
    if (listener !== undefined) this.on("connection", listener);
  }

  [HANDLERS](port: number): Handlers {
    return { connect: (socket) => this.#serve(socket, port) };
  }

  async #serve(inbound: InboundSocket, port: number): Promise<void> {
    // A caller in this process has no address, so it is given one.
    const peer = { address: LOCAL_HOST, family: "IPv4", port: spareLocalPort() };
    if (this[CONNECTIONS] >= (this.maxConnections ?? Infinity)) {
      this.emit("drop", {
        localAddress: LOCAL_HOST,
        localPort: port,
        remoteAddress: peer.address,
        remotePort: peer.port,
      });
      return await inbound.close();
    }
    const { allowHalfOpen, highWaterMark, pauseOnConnect } = this.#options;
    const socket = accept(new Connection(inbound, peer, port), { allowHalfOpen, highWaterMark });
    const closed = new Promise((resolve) => socket.once("close", resolve));
    if (pauseOnConnect) socket.pause();
    this[CONNECTIONS]++;
    try {
      this.emit("connection", Object.assign(socket, { server: this }));
      if (!pauseOnConnect) socket.read(0);
      await closed;
    } finally {
      this[CONNECTIONS]--;
      this[CLOSE_IF_IDLE]();
    }
  }
}

export function createServer(options?: Options | Listener, listener?: Listener): Server {
  return new Server(options, listener);
}
