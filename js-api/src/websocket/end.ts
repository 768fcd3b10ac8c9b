// One end of a WebSocket: its state, and the events of a socket that is accepted the standard way.
import type { Context } from "../core/context.ts";
import { describeThrown } from "../core/failure.ts";
import { flags } from "../core/flags.ts";
import { runInFrame } from "../core/frame.ts";
import { logUncaught } from "../core/log.ts";
import { closeWhenCollected, type Message, Port, Purpose } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { wakeAfter } from "../core/wakeups.ts";
import { makeBlob } from "../web/blob.ts";
import type { Bytes } from "../web/bytes.ts";
import { fireEvent } from "../web/event-target.ts";
import { CloseEvent, ErrorEvent, MessageEvent } from "../web/event-types.ts";
import { eventState } from "../web/event.ts";
import { asThrownByRuntime } from "../web/runtime-error.ts";
import { held } from "./held.ts";
import { sendClose, sendData } from "./sending.ts";

/** `Held` is accepted as hibernatable. `Released` has gone into a response, or has nothing left to do. */
export const Phase = { Connecting: 0, Unaccepted: 1, Accepted: 2, Held: 3, Released: 4 } as const;
export type Phase = (typeof Phase)[keyof typeof Phase];

export const ReadyState = { CONNECTING: 0, OPEN: 1, CLOSING: 2, CLOSED: 3 } as const;

export const NO_STATUS = 1005;
export const ABNORMAL_CLOSURE = 1006;

export interface Closing {
  readonly code: number;
  readonly reason: string;
  readonly wasClean: boolean;
}

/** For a close frame, or whatever else a port ends with. */
export function closingOf({ kind, code, head, last }: Message): Closing {
  if (kind === Kind.SocketClose) return { code, reason: head, wasClean: !last };
  return { code: ABNORMAL_CLOSURE, reason: "WebSocket disconnected without sending Close frame.", wasClean: false };
}

export class End {
  /** The `WebSocket`, which sets this. */
  target!: object;
  /** The other end of a pair, until one of the two has left. */
  peer: End | undefined = undefined;
  url: string | null = null;
  protocol: string | null = "";
  extensions: string | null = "";
  deliversBlobs = flags.websocket_standard_binary_type;
  allowsHalfOpen = !flags.web_socket_auto_reply_to_close;
  closeSent = false;
  closeReceived = false;
  /** Nothing can be sent any more. */
  disconnected = false;
  failed = false;
  /** These two are undefined until they are fetched from the scheduler. */
  #tags: readonly string[] | undefined;
  #attachment: Uint8Array | null | undefined = null;
  #autoRespondedMs = 0;
  /** Set if the signal of the `fetch` that made it has aborted before it was accepted. */
  #aborted: { readonly reason: unknown } | undefined;
  #retainsRequest = false;

  constructor(
    public port: Port,
    public phase: Phase,
  ) {}

  /** A hibernatable socket that an earlier instance accepted. */
  static fromScheduler(port: Port): End {
    const end = new End(port, Phase.Held);
    port.open = false;
    end.#attachment = undefined;
    end.closeSent = held.op_websocket_is_closed(Port.handleOf(port));
    return end;
  }

  handToScheduler(tags: readonly string[]): void {
    held.op_websocket_hold(Port.handleOf(this.port), JSON.stringify((this.#tags = tags)));
    this.port.open = false;
    this.phase = Phase.Held;
    if (this.#attachment) this.attach(this.#attachment);
  }

  /** Before a hibernatable socket's last event, copies what the scheduler is about to forget. */
  takeOverFromScheduler(): void {
    [this.#tags, this.#attachment, this.#autoRespondedMs] = [this.tags, this.attachment, this.autoRespondedMs];
    this.closeReceived = true;
  }

  /** Throws in any context but its own. */
  own(): this {
    this.port.context.assertCurrent("Native");
    return this;
  }

  get context(): Context {
    return this.port.context;
  }

  get #isWithScheduler(): boolean {
    return this.phase === Phase.Held && !this.closeReceived && !this.context.ended;
  }

  get readyState(): number {
    if (this.failed || (this.closeSent && this.closeReceived)) return ReadyState.CLOSED;
    if (this.closeSent || this.closeReceived) return ReadyState.CLOSING;
    return this.phase === Phase.Connecting ? ReadyState.CONNECTING : ReadyState.OPEN;
  }

  get tags(): readonly string[] {
    return (this.#tags ??= JSON.parse(held.op_websocket_tags(Port.handleOf(this.port)) ?? "[]") as string[]);
  }

  /** 0 if it never has. */
  get autoRespondedMs(): number {
    return this.#isWithScheduler ? held.op_websocket_auto_responded(Port.handleOf(this.port)) : this.#autoRespondedMs;
  }

  get attachment(): Uint8Array | null {
    if (this.#attachment === undefined) this.#attachment = held.op_websocket_attachment(Port.handleOf(this.port)) ?? null;
    return this.#attachment;
  }

  attach(attachment: Uint8Array): void {
    this.#attachment = attachment;
    if (this.#isWithScheduler) held.op_websocket_set_attachment(Port.handleOf(this.port), attachment);
  }

  send(data: string | Uint8Array): void {
    if (this.closeSent) throw new TypeError("Can't call WebSocket send() after close().");
    if (this.#canSend()) sendData(this.port, data);
  }

  close(code: number, reason: string): void {
    if (this.closeSent || !this.#canSend()) return;
    this.closeSent = true;
    sendClose(this.port, code, reason);
    if (this.closeReceived && this.phase === Phase.Accepted) this.release();
    else if (this.closeReceived) this.port.close();
  }

  #canSend(): boolean {
    if (this.disconnected || this.phase === Phase.Released) return false;
    if (this.phase === Phase.Accepted || this.phase === Phase.Held) return true;
    throw new TypeError(
      "You must call one of accept() or state.acceptWebSocket() on this WebSocket before sending messages.",
    );
  }

  accept(): void {
    this.phase = Phase.Accepted;
    this.port.listen((message) => this.#receive(message), Purpose.WebSocket);
    if (this.peer === undefined) this.retainRequest();
    if (this.#aborted !== undefined) this.abort(this.#aborted.reason);
  }

  abort(reason: unknown): void {
    this.#aborted = { reason };
    this.port.close();
    if (this.phase !== Phase.Accepted) return;
    runInFrame(this.context.frame, () => wakeAfter(0, () => this.fail(asThrownByRuntime(reason))));
  }

  /** A request lasts as long as a socket that it has accepted leads out of it. */
  retainRequest(): void {
    if (this.#retainsRequest || this.context.isObject) return;
    this.#retainsRequest = true;
    this.context.retain();
  }

  /** Gives up the port, for a response to carry. */
  depart(): Port {
    const refusal = REFUSED_DEPARTURES[this.own().phase];
    if (refusal !== undefined) {
      // workerd has sent the 101 by the time it notices, so the caller gets a socket that is already lost.
      logUncaught(new TypeError(`Can't return WebSocket ${refusal}`));
      const [near, far] = Port.pair();
      near.close();
      return far;
    }
    this.phase = Phase.Released;
    const { peer } = this;
    if (peer === undefined) return this.port;
    this.peer = peer.peer = undefined;
    if (peer.phase === Phase.Accepted) peer.retainRequest();
    return this.port;
  }

  release(): void {
    this.phase = Phase.Released;
    this.port.close();
    if (!this.#retainsRequest) return;
    this.#retainsRequest = false;
    // In a later turn, so that the last event's listeners can still ask for more time.
    wakeAfter(0, () => this.context.release());
  }

  fail(error: unknown): void {
    if (this.failed) return;
    this.failed = this.closeReceived = this.disconnected = true;
    this.release();
    fireEvent(this.target, new ErrorEvent("error", { message: `Uncaught ${describeThrown(error)}`, error }));
  }

  closeWhenCollected(): void {
    closeWhenCollected(this, this.port);
  }

  #receive(message: Message): void {
    try {
      if (message.kind === Kind.SocketText) this.#deliver(message.body);
      else if (message.kind === Kind.SocketBinary) this.#deliverBytes(message.body as Bytes);
      else if (message.kind === Kind.SocketError) this.fail(new Error(message.head));
      else this.#receiveEnd(message);
    } catch (error) {
      // As in workerd, a listener that throws ends the socket.
      this.fail(error);
      throw error;
    }
  }

  #deliverBytes(bytes: Bytes): void {
    this.#deliver(this.deliversBlobs ? makeBlob(bytes) : bytes.buffer);
  }

  #deliver(data: unknown): void {
    const event = new MessageEvent("message", { data, origin: null });
    fireEvent(this.target, event);
    const { reported } = eventState(event)!;
    if (reported !== undefined) this.fail(reported.error);
  }

  #receiveEnd(message: Message): void {
    this.disconnected = message.last;
    if (this.closeReceived) return this.release();
    const closing = closingOf(message);
    this.closeReceived = closing.wasClean;
    if (!this.allowsHalfOpen) this.close(closing.code, closing.reason);
    fireEvent(this.target, new CloseEvent("close", closing));
    this.closeReceived = true;
    if (this.closeSent || this.disconnected) this.release();
  }
}

const REFUSED_DEPARTURES: Readonly<Partial<Record<Phase, string>>> = {
  [Phase.Connecting]: "in a Response if it was created with `new WebSocket()`",
  [Phase.Accepted]: "in a Response after calling accept().",
  [Phase.Held]: "in a Response after calling acceptWebSocket().",
  [Phase.Released]: "that was already used in a response.",
};
