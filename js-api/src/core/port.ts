// One end of a channel (runtime/protocol). Sends pass the context's output gate; each message that is received
// passes its input gate and is a turn of its own.
import { Context, currentContext, type Waiter } from "./context.ts";
import { currentFrame, type Frame } from "./frame.ts";
import { conceal } from "./guard.ts";
import { declareOps } from "./ops.ts";
import type { Parcel } from "./parcel.ts";
import type { Kind, Payload } from "./protocol.ts";

const ops = declareOps<{
  op_port_pair(context: number): number;
  op_port_listen(handle: number, purpose: Purpose): void;
  op_port_attach(handle: number): void;
  op_port_send(handle: number, last: boolean, kind: Kind, code: number, head: string, body: Payload | Parcel): void;
  op_port_close(handle: number): void;
}>();

/** Why a port is listened to, which is what an operator is told of an object that stays awake. */
export const enum Purpose {
  Stream,
  Request,
  Connection,
  WebSocket,
  Stub,
}

/** Only a port takes a parcel. */
export interface Outgoing<Body = Payload> {
  readonly kind: Kind;
  readonly code: number;
  readonly head: string;
  readonly body: Body;
  /** They move to the receiver, with their unread messages. */
  readonly ports: readonly Port[];
}

export interface Message extends Outgoing {
  /** The peer is gone, and the port that this came from is now closed. Every port gets one such message. */
  readonly last: boolean;
}

export const NO_PORTS: readonly Port[] = Object.freeze([]);

export function outgoing<Body extends Payload | Parcel = undefined>(kind: Kind, code = 0, head = "", body?: Body, ports = NO_PORTS): Outgoing<Body | undefined> {
  return { kind, code, head, body, ports };
}

export class Port implements Waiter {
  /** False once closed, finished or sent away. Sends then do nothing. */
  open = true;
  frame: Frame;
  readonly #handle: number;
  #receiver: ((message: Message) => void) | undefined;

  constructor(
    readonly context: Context,
    handle: number,
  ) {
    this.#handle = handle;
    this.frame = context.frame;
  }

  /** The number that ops know `port` by. */
  static handleOf(port: Port): number {
    return port.#handle;
  }

  static pair(context: Context = currentContext()): [Port, Port] {
    const first = ops.op_port_pair(context.id);
    return [new Port(context, first), new Port(context, first + 1)];
  }

  /**
   * Starts delivery, in the current frame and critical section; until then messages wait. Calling it again replaces
   * all three. An object stays in memory while it listens to a port.
   */
  listen(receiver: (message: Message) => void, purpose = Purpose.Stream): void {
    if (!this.open) return;
    this.expect(receiver);
    ops.op_port_listen(this.#handle, purpose);
  }

  /** `listen`, for a port that the scheduler is already watching. */
  expect(receiver: (message: Message) => void): void {
    const frame = currentFrame();
    this.frame = frame.context === this.context ? frame : this.context.frame;
    this.#receiver = receiver;
    Context.addWaiter(this.context, this.#handle, this);
  }

  send(message: Outgoing<Payload | Parcel>): void {
    this.#transmit(message, false);
  }

  /** Sends a final message and closes the port. */
  finish(message: Outgoing<Payload | Parcel>): void {
    this.#transmit(message, true);
    this.#retire();
  }

  close(): void {
    if (this.open) ops.op_port_close(this.#handle);
    this.#retire();
  }

  /** Hands `ports` to the scheduler, which puts them into the next message sent. */
  static attach(ports: readonly Port[]): void {
    for (let i = 0; i < ports.length; i++) {
      const port = ports[i];
      ops.op_port_attach(port.#handle);
      port.#retire();
    }
  }

  receive(message: Message): void {
    const receiver = this.#receiver;
    if (message.last) this.#retire();
    receiver?.(message);
  }

  #transmit({ kind, code, head, body, ports }: Outgoing<Payload | Parcel>, last: boolean): void {
    Port.attach(ports);
    ops.op_port_send(this.#handle, last, kind, code, head, body);
  }

  #retire(): void {
    this.open = false;
    if (this.#receiver === undefined) return;
    this.#receiver = undefined;
    Context.removeWaiter(this.context, this.#handle);
  }
}
conceal(Port);

const abandoned = new FinalizationRegistry<Port>((port) => port.close());

/** Closes `port` if `owner` is collected first, so that a long-lived object does not pile up what it never read. */
export function closeWhenCollected(owner: object, port: Port): void {
  if (port.context.isObject) abandoned.register(owner, port);
}
