// `Socket`: one end of a `Kind.Connect` call (runtime/protocol), whether it goes to the network or to a handler.
import { assertInternal, defineInterface, INTERNAL } from "../core/conversions.ts";
import { fromFailure, toFailure } from "../core/failure.ts";
import { logUncaught } from "../core/log.ts";
import { type Message, type Outgoing, outgoing, Port, Purpose } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { networkRoute, type Route } from "../core/route.ts";
import { type ReadableStream, streamOf, type WritableStream, writableOf } from "../web/streams/index.ts";
import { ignore, LazyPromise } from "../web/streams/promises.ts";
import { LOCKED_TO_WRITER, WriteLock } from "../web/streams/sink.ts";
import { LOCKED_TO_READER, ReadLock } from "../web/streams/source.ts";
import { readSettings, type SecureTransport, type SocketSettings } from "./arguments.ts";
import { SocketSink, SocketSource } from "./ends.ts";

interface SocketInfo {
  remoteAddress: string | undefined;
  localAddress: string | undefined;
}

interface Link {
  readonly status: Port;
  readonly sending: Port;
  readonly receiving: Port;
}

type Peer = "network" | "handler" | "caller" | "upgraded network";

function cannotConnect(address: string, cause: unknown): Error {
  const hint = /:(?:80|443)$/.test(address)
    ? ". It looks like you might be trying to connect to a HTTP-based service — consider using fetch instead"
    : "";
  return new Error(`proxy request failed, cannot connect to the specified address${hint}`, { cause });
}

export class Socket {
  readonly #settings: SocketSettings;
  readonly #link: Link;
  readonly #peer: Peer;
  readonly #opened = Promise.withResolvers<SocketInfo>();
  readonly #closed = new LazyPromise();
  readonly #source: SocketSource;
  readonly #sink: SocketSink;
  readonly #readable: ReadableStream;
  readonly #writable: WritableStream;
  #state: "opening" | "open" | "closed" = "opening";
  #upgrade: "none" | "started" | "done" = "none";

  constructor(key: unknown, settings: SocketSettings, link: Link, peer: Peer) {
    assertInternal(key);
    this.#settings = settings;
    this.#link = link;
    this.#peer = peer;
    this.#source = new SocketSource(link.receiving, this.#opened.promise, () => this.#onPeerFinished());
    this.#sink = new SocketSink(link.sending, this.#opened.promise, settings.highWaterMarkBytes);
    this.#readable = streamOf(this.#source);
    this.#writable = writableOf(this.#sink);
    link.status.listen((message) => this.#onStatus(message), Purpose.Connection);
    if (peer === "caller") this.#onOpen({ remoteAddress: undefined, localAddress: settings.address });
  }

  get readable(): ReadableStream {
    return this.#readable;
  }

  get writable(): WritableStream {
    return this.#writable;
  }

  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  get opened(): Promise<SocketInfo> {
    return this.#opened.promise;
  }

  get upgraded(): boolean {
    return this.#upgrade === "done";
  }

  get secureTransport(): SecureTransport {
    return this.#settings.secureTransport;
  }

  /** What has been written is still sent. */
  async close(): Promise<void> {
    if (this.#sink.ownerIsClosing) return await this.#closed.promise;
    this.#link.status.context.assertCurrent("Socket");
    this.#sink.ownerIsClosing = this.#source.ownerIsClosing = true;
    await this.#opened.promise.catch(ignore);
    await this.#sink.flushed;
    if (this.#upgrade === "none") this.#shut(outgoing(Kind.End));
  }

  startTls(options?: { expectedServerHostname?: unknown }): Socket {
    const { secureTransport, address } = this.#settings;
    if (secureTransport === "on") throw new TypeError("Cannot startTls on a TLS socket.");
    if (this.#state === "closed") throw new TypeError("The connection was closed before startTls could be started.");
    if (secureTransport !== "starttls") {
      throw new TypeError("The `secureTransport` socket option must be set to 'starttls' for startTls to be used.");
    }
    if (this.#upgrade !== "none") {
      throw new TypeError("startTls has already been called on this socket, or the socket was transferred over RPC.");
    }
    this.#link.status.context.assertCurrent("Socket");
    const hostname = options?.expectedServerHostname;
    const server = hostname === undefined ? address : `${hostname}${address.slice(address.lastIndexOf(":"))}`;
    this.#upgrade = "started";
    const [[status, farStatus], [sending, farSending], [receiving, farReceiving]] = [
      Port.pair(),
      Port.pair(),
      Port.pair(),
    ];
    const far = [farStatus, farSending, farReceiving];
    const settings: SocketSettings = { ...this.#settings, secureTransport: "on" };
    const secure = new Socket(INTERNAL, settings, { status, sending, receiving }, "upgraded network");
    this.#handOver(outgoing(Kind.Connect, 1, server, undefined, far)).catch((error: unknown) => {
      this.#upgrade = "none";
      secure.#fail(error);
      for (const port of far) port.close();
    });
    return secure;
  }

  async #handOver(call: Outgoing): Promise<void> {
    if (this.#peer !== "network")
      throw new Error("startTls() to a connect() handler is not supported by solid-workerd.");
    if (this.#sink.lock) throw new TypeError(LOCKED_TO_WRITER);
    await this.#opened.promise;
    await this.#sink.flushed;
    if (this.#source.lock) throw new TypeError(LOCKED_TO_READER);
    if (!this.#link.sending.open) throw new TypeError("The connection was closed before startTls completed.");
    void new WriteLock(this.#sink);
    void new ReadLock(this.#source);
    this.#upgrade = "done";
    this.#shut(call);
  }

  #onOpen(info: SocketInfo): void {
    this.#state = "open";
    this.#opened.resolve(info);
  }

  #onStatus(message: Message): void {
    const { address } = this.#settings;
    if (message.kind === Kind.Return) return this.#onOpen({ remoteAddress: address, localAddress: undefined });
    if (this.#state === "opening") {
      const cause = fromFailure(message);
      this.#fail(this.#peer === "upgraded network" ? cause : cannotConnect(address, cause));
    } else if (message.kind !== Kind.End) {
      // The connection was cut. One that both sides have ended is closed only when its end is read, as in workerd.
      this.#closed.resolve();
    }
  }

  #onPeerFinished(): void {
    if (this.#settings.allowHalfOpen) return;
    const resolve = (): void => this.#closed.resolve();
    this.#sink.close().then(resolve, resolve);
  }

  #fail(error: unknown): void {
    this.#closed.reject(error);
    this.#opened.reject(error);
    // These are the errors that workerd gives to a read and a write that were waiting.
    this.#shut(outgoing(Kind.End), new Error("Stream was cancelled."), new Error(`jsg.${error}`));
  }

  #shut(
    last: Outgoing,
    readError: Error = new TypeError("This socket has been closed."),
    writeError = readError,
  ): void {
    if (this.#state === "closed") return;
    this.#state = "closed";
    const { status, sending, receiving } = this.#link;
    if (sending.open) sending.finish(last);
    this.#source.cancel(readError).catch(ignore);
    this.#sink.shut(writeError);
    receiving.close();
    status.close();
    this.#closed.resolve();
  }
}
defineInterface(Socket, "Socket");

/** `owner` names the class whose `connect` was called with `values`. */
export function connectOver(route: Route, owner: string, values: readonly unknown[]): Socket {
  const settings = readSettings(owner, values);
  const [[sending, farSending], [receiving, farReceiving]] = [Port.pair(), Port.pair()];
  const isSecure = settings.secureTransport === "on";
  const call = outgoing(Kind.Connect, Number(isSecure), settings.address, undefined, [farSending, farReceiving]);
  try {
    const link = { status: route.call(call, ignore), sending, receiving };
    return new Socket(INTERNAL, settings, link, route === networkRoute ? "network" : "handler");
  } catch (error) {
    for (const port of [sending, farSending, receiving, farReceiving]) port.close();
    throw error;
  }
}

/**
 * Runs a `connect` handler, whose socket closes when it has finished. `findHandler` throws if there is none. Call it
 * in the callee's frame. `done` is called once.
 */
export function serveConnect(call: Message, findHandler: () => (socket: Socket) => unknown, done: () => void): void {
  const [status, receiving, sending] = call.ports;
  let handler: (socket: Socket) => unknown;
  try {
    handler = findHandler();
  } catch (error) {
    logUncaught(error);
    status.finish(toFailure(error));
    for (const port of [receiving, sending]) port.close();
    return done();
  }
  status.send(outgoing(Kind.Return));
  const settings: SocketSettings = { address: call.head, secureTransport: "off", allowHalfOpen: false };
  const socket = new Socket(INTERNAL, settings, { status, sending, receiving }, "caller");
  const run = async (): Promise<unknown> => await handler(socket);
  void run()
    .catch((error: unknown) => logUncaught(error))
    .then(() => socket.close())
    .then(done, done);
}
