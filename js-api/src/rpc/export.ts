// The serving side of stubs: a target, and the ports through which it is called.
import { currentContext } from "../core/context.ts";
import { logUncaught } from "../core/log.ts";
import { Port, Purpose } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import type { Receiver } from "./lookup.ts";
import { serveCall } from "./serve.ts";
import { Operation } from "./wire.ts";

export class Export {
  readonly #receiver: Receiver;
  readonly #dispose: () => void;
  /** Open ports and calls under way. The target is disposed of after the last. */
  #uses = 0;

  constructor(receiver: Receiver, dispose: () => void = disposerOf(receiver.object)) {
    this.#receiver = receiver;
    this.#dispose = dispose;
  }

  /** A port for one more stub. With `retains`, the running request goes on until that stub is disposed of. */
  connect(retains: boolean): Port {
    const [near, far] = Port.pair();
    this.#serve(near, retains);
    return far;
  }

  #serve(port: Port, retains: boolean): void {
    const release = this.#use(retains);
    port.listen((message) => {
      if (message.kind === Kind.Call) {
        if (message.code === Operation.Share) this.#serve(message.ports[0], retains);
        else serveCall(message, () => this.#receiver, this.#use(retains));
      }
      if (message.last) release();
    }, Purpose.Stub);
  }

  #use(retains: boolean): () => void {
    const context = currentContext();
    this.#uses++;
    if (retains) context.retain();
    return () => {
      try {
        if (--this.#uses === 0) this.#dispose();
      } catch (error) {
        logUncaught(error);
      }
      if (retains) context.release();
    };
  }
}

/** Calls the `Symbol.dispose` method that `object` has now, if it has one. */
export function disposerOf(object: object): () => void {
  const dispose: unknown = Reflect.get(object, Symbol.dispose);
  return typeof dispose === "function" ? () => Reflect.apply(dispose, object, []) : nothingToDispose;
}

export function nothingToDispose(): void {}
