// `WebSocket` and `WebSocketPair`.
import {
  constructorParameterError,
  defineInterface,
  defineReadonly,
  INTERNAL,
  isObject,
  parameterError,
  raise,
  toDictionary,
  toUsvString,
} from "../core/conversions.ts";
import { fromFailure } from "../core/failure.ts";
import { flags } from "../core/flags.ts";
import { outgoing, Port } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { wakeAfter } from "../core/wakeups.ts";
import { deserializeFromStorage, serializeForStorage } from "../serialization/index.ts";
import { toInt32 } from "../storage/arguments.ts";
import { type AbortSignal, onAbort } from "../web/abort.ts";
import { blobBytes, isBlob } from "../web/blob.ts";
import { isBufferSource, viewBytes } from "../web/bytes.ts";
import { DOMException } from "../web/dom-exception.ts";
import { encodeUtf8 } from "../web/encoding.ts";
import { defineHandlers, EventTarget } from "../web/event-target.ts";
import { connect, failToConnect } from "./client.ts";
import { End, NO_STATUS, Phase, ReadyState } from "./end.ts";
import { bufferedBytes } from "./sending.ts";

const OWNER = "WebSocket";
const SENDABLE = "ArrayBuffer or ArrayBufferView or Blob or string";
const MAX_REASON_BYTES = 123;
const MAX_ATTACHMENT_BYTES = 16 * 1024;

/** Undefined for anything that is not a WebSocket. */
export let endOf: (value: unknown) => End | undefined;

export class WebSocket extends EventTarget {
  readonly #end: End;

  static {
    endOf = (value) => (isObject(value) && #end in value ? value.#end : undefined);
  }

  constructor(url: unknown, protocols: unknown = undefined) {
    if (arguments.length === 0) throw constructorParameterError(OWNER, 1, "string");
    super();
    this.#end = url === INTERNAL ? (protocols as End) : connect(`${url as string}`, protocols);
    this.#end.target = this;
  }

  accept(options: { allowHalfOpen?: boolean } | undefined = undefined): void {
    const { allowHalfOpen } = toDictionary(options) ?? raise(parameterError(OWNER, "accept", 1, "AcceptOptions"));
    const end = this.#end.own();
    if (end.phase === Phase.Accepted) return;
    if (end.phase !== Phase.Unaccepted) throw new TypeError(REFUSED_ACCEPTS[end.phase]);
    if (allowHalfOpen !== undefined) end.allowsHalfOpen = !!allowHalfOpen;
    end.accept();
  }

  send(message: unknown): void {
    if (typeof message === "string") return this.#end.own().send(message);
    if (arguments.length === 0) throw parameterError(OWNER, "send", 1, SENDABLE);
    const data = isBufferSource(message) ? viewBytes(message) : isBlob(message) ? blobBytes(message) : `${message as string}`;
    this.#end.own().send(data);
  }

  close(givenCode: unknown = undefined, givenReason: unknown = undefined): void {
    const code = givenCode === undefined ? undefined : toInt32(givenCode);
    const reason = givenReason === undefined ? undefined : toUsvString(givenReason);
    const end = this.#end.own();
    checkClose(code, reason);
    if (end.phase !== Phase.Connecting) return end.close(code ?? NO_STATUS, reason ?? "");
    end.release();
    wakeAfter(0, () => failToConnect(end, fromFailure(outgoing(Kind.Closed))));
  }

  serializeAttachment(attachment: unknown): void {
    if (arguments.length === 0) throw parameterError(OWNER, "serializeAttachment", 1, "Value");
    const bytes = serializeForStorage(attachment);
    if (bytes.length > MAX_ATTACHMENT_BYTES) {
      throw new Error(
        `A WebSocket 'attachment' cannot be larger than ${MAX_ATTACHMENT_BYTES} bytes.'attachment' was ` +
          `${bytes.length} bytes.`,
      );
    }
    this.#end.attach(bytes.slice());
  }

  deserializeAttachment(): unknown {
    const { attachment } = this.#end;
    return attachment && deserializeFromStorage(attachment);
  }

  get readyState(): number {
    return this.#end.own().readyState;
  }

  get bufferedAmount(): number {
    return bufferedBytes(this.#end.own().port);
  }

  get url(): string | null {
    return this.#end.url;
  }

  get protocol(): string | null {
    return this.#end.protocol;
  }

  get extensions(): string | null {
    return this.#end.extensions;
  }

  get binaryType(): string {
    return this.#end.deliversBlobs ? "blob" : "arraybuffer";
  }

  set binaryType(value: unknown) {
    const type = `${value as string}`;
    if (type === "blob" || type === "arraybuffer") this.#end.deliversBlobs = type === "blob";
  }
}
defineInterface(WebSocket, OWNER);
defineHandlers(WebSocket, ["open", "message", "close", "error"]);
for (const [name, value] of Object.entries(ReadyState)) {
  for (const target of [WebSocket, WebSocket.prototype]) {
    defineReadonly(target, { [`READY_STATE_${name}`]: value, [name]: value });
  }
}

const REFUSED_ACCEPTS = {
  [Phase.Connecting]: "Websockets obtained from the 'new WebSocket()' constructor cannot call accept",
  [Phase.Held]: "Can't accept() WebSocket after enabling hibernation.",
  [Phase.Released]: "Can't accept() WebSocket that was already used in a response.",
};

function isSendable(code: number): boolean {
  if (flags.pedantic_wpt) return code === 1000 || (code >= 3000 && code < 5000);
  return code >= 1000 && code < 5000 && (code < 1004 || code > 1006) && code !== 1015;
}

function checkClose(code: number | undefined, reason: string | undefined): void {
  if (code !== undefined && !isSendable(code)) {
    throw new DOMException(`Invalid WebSocket close code: ${code}.`, "InvalidAccessError");
  }
  if (reason === undefined) return;
  if (flags.websocket_close_reason_byte_limit && encodeUtf8(reason).length > MAX_REASON_BYTES) {
    const message = `WebSocket close reason must not be longer than ${MAX_REASON_BYTES} bytes when UTF-8 encoded.`;
    throw new DOMException(message, "SyntaxError");
  }
  if (code === undefined) {
    throw new DOMException("If you specify a WebSocket close reason, you must also specify a code.", "InvalidAccessError");
  }
}

/** A socket that has yet to be accepted or returned. */
export function unacceptedSocket(port: Port, signal?: AbortSignal): WebSocket {
  const end = new End(port, Phase.Unaccepted);
  if (signal !== undefined) onAbort(signal, (reason) => end.abort(reason));
  end.closeWhenCollected();
  return new WebSocket(INTERNAL, end);
}

export class WebSocketPair {
  readonly 0: WebSocket;
  readonly 1: WebSocket;

  constructor() {
    const [near, far] = Port.pair();
    const [first, second] = [endOf((this[0] = unacceptedSocket(near)))!, endOf((this[1] = unacceptedSocket(far)))!];
    first.peer = second;
    second.peer = first;
  }

  [Symbol.iterator](): Iterator<WebSocket> {
    return [this[0], this[1]].values();
  }
}
defineInterface(WebSocketPair, "WebSocketPair");
