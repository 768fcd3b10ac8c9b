// `net.Socket`: a Duplex over `cloudflare:sockets`.
import { isObject } from "../../core/conversions.ts";
import { connect as openSocket } from "../../sockets/index.ts";
import { ignore } from "../../web/streams/promises.ts";
import { queueMicrotask } from "../../web/timers.ts";
import { asBuffer, Buffer } from "../buffer/buffer.ts";
import { invalidArgType, invalidArgValue, nodeError } from "../errors.ts";
import { type Done, Duplex } from "../stream/classes.ts";
import { type Callback, validateBoolean, validateFunction, validateInteger, validateNumber } from "../validators.ts";
import { bracketed, invalidAddress, isIP, toPortNumber } from "./addresses.ts";
import { Connection } from "./connection.ts";
import { IdleTimer, refuseOptions, toDelayMs } from "./support.ts";

export type Options = Record<string, unknown>;

interface OnRead {
  buffer: Uint8Array | (() => Uint8Array);
  callback(length: number, buffer: Uint8Array): unknown;
}

/** Not in private fields, since subclasses of the old kind call `Socket` on an object of their own. */
export const STATE = Symbol("state");

export const LOCAL_HOST = "240.1.0.1";
let localPortsGiven = 0;

export function spareLocalPort(): number {
  return 0xc000 + (++localPortsGiven % 0x4000);
}

class State {
  reading = false;
  /** Received, and not yet given to `onread`. */
  unread: Uint8Array | undefined;
  bytesRead = 0;
  bytesSent = 0;
  /** Makes the connection that is used out of the one that was dialled. */
  secure: ((plain: Connection) => Connection) | undefined;

  constructor(
    readonly idle: IdleTimer,
    readonly onread: OnRead | undefined,
  ) {}
}

/** `connect`'s arguments, as options and a listener. */
export function normalizeArguments(values: unknown[]): [Options, Callback | null] {
  const [first, second] = values;
  const last = values.at(-1);
  const listener = typeof last === "function" ? (last as Callback) : null;
  if (Array.isArray(first)) return normalizeArguments(first);
  if (typeof first === "object" && first !== null) return [first as Options, listener];
  if (typeof first === "string" && !(Number(first) >= 0)) return [{ path: first }, listener];
  return [values.length === 0 ? {} : { port: first, ...(typeof second === "string" && { host: second }) }, listener];
}

function socketClosed(): Error {
  return nodeError("ERR_SOCKET_CLOSED", "Socket is closed");
}

function initialize(socket: SocketMethods, options: Options): void {
  for (const name of ["objectMode", "readableObjectMode", "writableObjectMode"]) {
    if (options[name]) throw invalidArgValue(`options.${name}`, options[name], "is not supported");
  }
  if (options.keepAliveInitialDelay !== undefined)
    validateNumber(options.keepAliveInitialDelay, "options.keepAliveInitialDelay");
  refuseOptions(options, ["fd"]);
  const onread = options.onread as OnRead | undefined;
  const idle = new IdleTimer(() => socket.emit("timeout"));
  socket[STATE] = new State(idle, typeof onread?.callback === "function" ? onread : undefined);
  socket._handle = null;
  socket.connecting = false;
  const fixed = { readable: true, writable: true, emitClose: false, autoDestroy: true, decodeStrings: true };
  Reflect.apply(Duplex, socket, [{ ...options, ...fixed, allowHalfOpen: !!options.allowHalfOpen }]);
}

function checkTarget(options: Options): void {
  const { port, path, localAddress, localPort, lookup, autoSelectFamily, autoSelectFamilyAttemptTimeout } = options;
  if (path !== undefined && path !== null) throw invalidArgValue("path", path, "is not supported");
  if (port === undefined) {
    throw nodeError("ERR_MISSING_ARGS", 'The "options" or "port" or "path" argument must be specified', TypeError);
  }
  if (localAddress && isIP(localAddress) === 0) throw invalidAddress(localAddress);
  if (localPort) validateNumber(localPort, "options.localPort");
  if (typeof port !== "number" && typeof port !== "string")
    throw invalidArgType("options.port", ["number", "string"], port);
  validateBoolean(autoSelectFamily ?? false, "options.autoSelectFamily");
  validateInteger(autoSelectFamilyAttemptTimeout ?? 1, "options.autoSelectFamilyAttemptTimeout", 1, 2 ** 31 - 1);
  validateFunction(lookup ?? ignore, "options.lookup");
}

function dial(socket: SocketMethods, address: string, port: number): void {
  if (socket.destroyed) return;
  const family = isIP(address);
  const target = `${bracketed(address)}:${port}`;
  socket.autoSelectFamilyAttemptedAddresses = [target];
  socket.emit("connectionAttempt", address, port, family);
  try {
    const opening = openSocket(target, { allowHalfOpen: true, secureTransport: "starttls" });
    const plain = new Connection(
      opening,
      { address, port, family: family === 0 ? undefined : `IPv${family}` },
      spareLocalPort(),
    );
    adopt(socket, socket[STATE].secure?.(plain) ?? plain);
  } catch (error) {
    socket.destroy(error);
  }
}

/** Gives a connecting socket its connection. */
export function adopt(socket: SocketMethods, connection: Connection): void {
  socket._handle = connection;
  const { address, port } = connection.peer;
  const opened = (): void => {
    if (socket.destroyed || socket._handle !== connection) return;
    socket.connecting = false;
    socket[STATE].idle.touch();
    socket.emit("connect");
    socket.emit("ready");
    if (!socket[STATE].onread || !socket.isPaused()) void receive(socket);
  };
  const failed = (error: unknown): void => {
    if (socket._handle !== connection) return;
    socket.emit("connectionAttemptFailed", address, port, isIP(address), error);
    socket.destroy(error);
  };
  connection.socket.opened.then(opened, failed);
}

/** Reads until the socket's reader has had enough. */
async function receive(socket: SocketMethods): Promise<void> {
  const { _handle: connection, [STATE]: state } = socket;
  if (state.reading || socket.connecting || connection === null) return;
  state.reading = true;
  for (let wanted = true; wanted;) {
    const outcome = state.unread ?? (await connection.read().catch((error: unknown) => ({ error })));
    if (socket._handle !== connection) return;
    state.idle.touch();
    // Cleared first, so that a listener that throws does not stop the socket for good.
    state.reading = wanted = false;
    if (outcome === undefined) {
      state.reading = true;
      socket.push(null);
      socket.read(0);
    } else if ("error" in outcome) socket.destroy(outcome.error);
    else wanted = deliver(socket, outcome) && !state.reading && socket._handle === connection;
    state.reading ||= wanted;
  }
}

function deliver(socket: SocketMethods, bytes: Uint8Array): boolean {
  const state = socket[STATE];
  if (state.onread === undefined) {
    state.bytesRead += bytes.length;
    return socket.push(asBuffer(bytes));
  }
  const { buffer, callback } = state.onread;
  const target = typeof buffer === "function" ? buffer() : buffer;
  const length = Math.min(target?.length ?? 0, bytes.length);
  state.unread = length < bytes.length ? bytes.subarray(length) : undefined;
  if (length === 0) return false;
  target.set(bytes.subarray(0, length));
  state.bytesRead += length;
  return callback.call(socket, length, target) !== false && !socket.isPaused();
}

/** Runs `step` on the open connection, waiting for that if need be. */
function whenOpen(socket: SocketMethods, done: Done, step: (connection: Connection) => Promise<void>): void {
  if (socket.connecting) {
    const closed = (): void =>
      done(nodeError("ERR_SOCKET_CLOSED_BEFORE_CONNECTION", "Socket closed before the connection was established"));
    socket.once("close", closed).once("connect", () => whenOpen(socket.removeListener("close", closed), done, step));
  } else if (socket._handle === null) done(socketClosed());
  else step(socket._handle).then(() => done(), done);
}

class SocketMethods extends Duplex {
  declare [STATE]: State;
  declare _handle: Connection | null;
  declare connecting: boolean;
  declare timeout: number | undefined;
  declare autoSelectFamilyAttemptedAddresses: string[];
  declare isPaused: () => boolean;
  declare _undestroy: () => void;

  connect(...values: unknown[]): this {
    const [options, listener] = normalizeArguments(values);
    if (this.connecting) throw nodeError("ERR_SOCKET_CONNECTING", "Socket is already connecting");
    checkTarget(options);
    const [host, port] = [`${options.host || "localhost"}`, toPortNumber(options.port)];
    if (listener !== null) this.once("connect", listener);
    void this._handle?.socket.close();
    if (this.destroyed && !(isObject(options.signal) && Reflect.get(options.signal, "aborted"))) this._undestroy();
    Object.assign(this[STATE], { reading: false, unread: undefined, bytesRead: 0, bytesSent: 0 });
    this._handle = null;
    this.connecting = true;
    const lookup = options.lookup as Callback | undefined;
    const found = (error: unknown, address: unknown, family: unknown): void => {
      this.emit("lookup", error, address, family, host);
      if (error || isIP(address) === 0) this.destroy(error ?? invalidAddress(address));
      else dial(this, address as string, port);
    };
    if (lookup && isIP(host) === 0) lookup(host, { family: options.family || 0, hints: options.hints }, found);
    else dial(this, host, port);
    return this;
  }

  setTimeout(delayMs: unknown, listener?: unknown): this {
    if (this.destroyed) return this;
    this.timeout = toDelayMs(delayMs, "msecs");
    if (listener !== undefined) {
      validateFunction(listener, "callback");
      this[delayMs === 0 ? "removeListener" : "once"]("timeout", listener);
    }
    this[STATE].idle.set(this.timeout);
    return this;
  }

  override resume(): this {
    super.resume();
    if (this[STATE].onread) queueMicrotask(() => void receive(this));
    return this;
  }

  override _read(): void {
    void receive(this);
  }

  override _write(bytes: Uint8Array, _encoding: string, done: Done): void {
    whenOpen(this, done, (connection) => {
      this[STATE].idle.touch();
      return connection.write(bytes).then(() => void (this[STATE].bytesSent += bytes.length));
    });
  }

  _writev(writes: { chunk: Uint8Array }[], done: Done): void {
    this._write(Buffer.concat(writes.map(({ chunk }) => chunk)), "buffer", done);
  }

  override _final(done: Done): void {
    if (this._handle === null && !this.connecting) done();
    // A peer that has gone needs no end.
    else whenOpen(this, done, (connection) => connection.end().catch(ignore));
  }

  override _destroy(error: Error | null, done: Done): void {
    this[STATE].idle.set(0);
    this._handle?.socket.close().catch(ignore);
    this._handle = null;
    this.connecting = false;
    done(error);
    queueMicrotask(() => this.emit("close", error !== null));
  }

  destroySoon(): void {
    if (this.writable) this.end();
    if (this.writableFinished) this.destroy();
    else this.once("finish", () => this.destroy());
  }

  resetAndDestroy(): this {
    return this.destroy(this._handle === null ? socketClosed() : undefined);
  }

  /** As in workerd, the local end is made up. */
  address(): { address?: string; port?: number; family?: string } {
    return this._handle === null ? {} : { address: LOCAL_HOST, family: "IPv4", port: this._handle.localPort };
  }

  get _connecting(): boolean {
    return this.connecting;
  }

  get pending(): boolean {
    return this._handle === null || this.connecting;
  }

  get readyState(): string {
    if (this.connecting) return "opening";
    return this.readable ? (this.writable ? "open" : "readOnly") : this.writable ? "writeOnly" : "closed";
  }

  get bufferSize(): number | undefined {
    return this._handle === null ? undefined : this.writableLength;
  }

  get bytesRead(): number | undefined {
    return this[STATE]?.bytesRead;
  }

  get bytesWritten(): number | undefined {
    return this[STATE] && this[STATE].bytesSent + this.writableLength;
  }
}

for (const [suffix, field] of [
  ["Address", "address"],
  ["Port", "port"],
  ["Family", "family"],
] as const) {
  const getter = (get: (this: SocketMethods) => unknown): PropertyDescriptor => ({
    get,
    enumerable: true,
    configurable: true,
  });
  Object.defineProperties(SocketMethods.prototype, {
    [`remote${suffix}`]: getter(function () {
      return this._handle?.peer[field];
    }),
    [`local${suffix}`]: getter(function () {
      return this._handle ? this.address()[field] : undefined;
    }),
  });
}

/** Settings that change nothing here, as in workerd: writes are never delayed, and no socket keeps a process alive. */
export const IDLE_SETTINGS = Object.fromEntries(
  ["setNoDelay", "setKeepAlive", "ref", "unref"].map((name) => [
    name,
    function (this: object): object {
      return this;
    },
  ]),
);

export type Socket = SocketMethods;

export const Socket = function Socket(this: unknown, options?: Options | number): SocketMethods {
  const socket = this instanceof SocketMethods ? this : (Object.create(SocketMethods.prototype) as SocketMethods);
  initialize(socket, typeof options === "number" ? { fd: options } : { ...options });
  return socket;
} as unknown as { new (options?: Options): SocketMethods; prototype: SocketMethods };

Socket.prototype = Object.assign(SocketMethods.prototype, IDLE_SETTINGS, { constructor: Socket });
Object.setPrototypeOf(Socket, Duplex);

/** A socket for a connection that is open already. */
export function accept(connection: Connection, options: Options): Socket {
  return Object.assign(new Socket(options), { _handle: connection });
}
