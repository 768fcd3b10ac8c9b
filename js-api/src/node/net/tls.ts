// `node:tls`: clients, whose peers are always checked against the server's own trusted roots.
import { flags } from "../../core/flags.ts";
import { queueMicrotask } from "../../web/timers.ts";
import { Buffer } from "../buffer/buffer.ts";
import { methodNotImplemented, nodeError, outOfRange, unimplemented } from "../errors.ts";
import { validateFunction, validateInteger, validateString } from "../validators.ts";
import { adopt, normalizeArguments, type Options, Socket, STATE } from "./socket.ts";
import { optionNotImplemented, refuseOptions } from "./support.ts";

export { checkServerIdentity } from "./server-identity.ts";

export const CLIENT_RENEG_LIMIT = 3;
export const CLIENT_RENEG_WINDOW = 600;
export const DEFAULT_CIPHERS = "";
export const DEFAULT_ECDH_CURVE = "auto";
export const DEFAULT_MIN_VERSION = "TLSv1.2";
export const DEFAULT_MAX_VERSION = "TLSv1.3";
export const rootCertificates: string[] = [];

const REFUSED = [
  "enableTrace",
  "isServer",
  "server",
  "requestCert",
  "ALPNProtocols",
  "SNICallback",
  "requestOCSP",
  "pskCallback",
  "minDHSize",
];

export function SecureContext(this: unknown, _protocol?: unknown, secureOptions?: unknown): object {
  if (secureOptions !== undefined) validateInteger(secureOptions, "secureOptions");
  return Object.assign(this instanceof SecureContext ? this : Object.create(SecureContext.prototype), {
    context: undefined,
  });
}

export function createSecureContext(options: Options = {}): object {
  return SecureContext(options.secureProtocol, options.secureOptions);
}

function checkOptions(options: Options): void {
  refuseOptions(options, REFUSED);
  if (options.rejectUnauthorized === false) throw optionNotImplemented("options.rejectUnauthorized");
  if (options.secureContext !== undefined && !(options.secureContext instanceof SecureContext)) {
    throw nodeError("ERR_TLS_INVALID_CONTEXT", "context must be a SecureContext", TypeError);
  }
  if (options.checkServerIdentity === undefined) return;
  validateFunction(options.checkServerIdentity, "options.checkServerIdentity");
  if (flags.throw_on_not_implemented_tls_options) throw optionNotImplemented("options.checkServerIdentity");
}

export class TLSSocket extends Socket {
  readonly encrypted = true;
  authorized = false;
  secureConnecting = true;
  servername: string | null;

  constructor(plain?: unknown, options: Options = {}) {
    checkOptions(options);
    if (plain && !(plain instanceof Socket))
      throw methodNotImplemented("TLSSocket over a stream that is not a net.Socket");
    const { highWaterMark, signal, onread } = options;
    super({ highWaterMark, signal, onread, allowHalfOpen: Reflect.get(plain || options, "allowHalfOpen") });
    this.servername = (options.servername as string | undefined) || null;
    this[STATE].secure = (connection) => connection.startTls(this.servername ?? undefined);
    this.on("connect", () => queueMicrotask(() => this.#announce()));
    if (plain) this.#takeOver(plain as Socket);
  }

  /** Starts once `plain` is open and has written all that it was given. */
  #takeOver(plain: Socket): void {
    this.connecting = true;
    plain.on("error", (error: unknown) => this.destroy(error)).once("close", () => this.destroy());
    this.once("close", () => plain.destroy());
    const start = (error?: unknown): void => {
      const connection = plain._handle;
      if (error || connection === null || this.destroyed) return void this.destroy(error);
      plain._handle = null;
      plain[STATE].idle.set(0);
      try {
        adopt(this, this[STATE].secure!(connection));
      } catch (thrown) {
        void connection.socket.close();
        this.destroy(thrown);
      }
    };
    const flush = (): void => void plain.write(Buffer.alloc(0), start);
    if (plain.pending) plain.once("connect", flush);
    else flush();
  }

  #announce(): void {
    if (this.destroyed) return;
    this.authorized = true;
    this.secureConnecting = false;
    this.emit("secure");
    this.emit("secureConnect");
  }

  setServername(name: unknown): void {
    validateString(name, "name");
    this.servername = name;
  }
}

function refusal(message: string): () => never {
  return function () {
    throw new Error(message);
  };
}

// What workerd cannot tell or change about a connection, we cannot either.
const METHODS: readonly (readonly [names: string, make: (name: string) => () => unknown])[] = [
  ["getCipher getSharedSigalgs getEphemeralKeyInfo getFinished getPeerFinished getProtocol", () => () => null],
  ["getSession getTLSTicket isSessionReused enableTrace", () => () => null],
  ["renegotiate setMaxSendFragment", () => () => false],
  ["disableRenegotiation setSession _start", () => () => undefined],
  ["getPeerCertificate exportKeyingMaterial", (name) => refusal(`${name} is not implemented`)],
  [
    "getCertificate getPeerX509Certificate getX509Certificate setKeyCert",
    (name) => refusal(`TLSSocket.${name} is not implemented`),
  ],
];
for (const [names, make] of METHODS)
  for (const name of names.split(" ")) Reflect.set(TLSSocket.prototype, name, make(name));

export function connect(...values: unknown[]): TLSSocket {
  const [target, listener] = normalizeArguments(values);
  const options: Options = {
    ...target,
    ...values.slice(1, 3).find((value): value is object => typeof value === "object"),
  };
  const socket = new TLSSocket(options.socket, options);
  if (listener !== null) socket.once("secureConnect", listener);
  if (options.socket) return socket;
  if (options.timeout) socket.setTimeout(options.timeout);
  return socket.connect(options);
}

export function convertALPNProtocols(protocols: unknown, out: { ALPNProtocols?: Uint8Array }): void {
  if (ArrayBuffer.isView(protocols)) {
    out.ALPNProtocols = Buffer.from(new Uint8Array(protocols.buffer, protocols.byteOffset, protocols.byteLength));
  } else if (Array.isArray(protocols)) {
    const parts = protocols.flatMap((protocol: unknown, index) => {
      const bytes = Buffer.from(protocol);
      if (bytes.length > 255) throw outOfRange(`protocols[${index}]`, "<= 255", bytes.length);
      return [Uint8Array.of(bytes.length), bytes];
    });
    out.ALPNProtocols = Buffer.concat(parts);
  }
}

export const createServer = refusal("Not implemented");
export const Server = refusal("Not implemented");
export const { createSecurePair } = flags.remove_nodejs_compat_eol_v24
  ? { createSecurePair: undefined }
  : unimplemented("", "createSecurePair");
export const getCiphers = refusal("Not implemented");
