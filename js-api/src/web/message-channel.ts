// `MessageChannel`, within one isolate. A message is cloned when posted and delivered as a microtask.
import { assertInternal, defineInterface, defineReadonly, INTERNAL } from "../core/conversions.ts";
import { structuredClone } from "../serialization/structured-clone.ts";
import { defineHandlers, EventTarget, fireEvent, hasListeners, watchListeners } from "./event-target.ts";
import { MessageEvent } from "./event-types.ts";
import { Event } from "./event.ts";
import { defer } from "./timers.ts";

let entangle: (first: MessagePort, second: MessagePort) => void;

export class MessagePort extends EventTarget {
  /** Absent once closed. */
  #peer: MessagePort | undefined;
  /** Messages wait here while nothing listens. */
  #held: unknown[] | undefined = [];

  static {
    entangle = (first, second) => {
      first.#peer = second;
      second.#peer = first;
    };
  }

  constructor(key: unknown) {
    assertInternal(key);
    super();
    watchListeners(this, (type) => {
      if (type !== "message") return;
      if (hasListeners(this, type)) this.#start();
      else this.#held ??= [];
    });
  }

  postMessage(data?: unknown, options?: unknown[] | { transfer?: unknown[] }): void {
    const transfer = Array.isArray(options) ? options : options?.transfer;
    if (transfer?.length) throw new Error("Transfer list is not supported");
    const clone = structuredClone(data);
    if (this.#peer) this.#peer.#deliver(clone);
  }

  close(): void {
    const peer = this.#peer;
    if (peer === undefined) return;
    this.#peer = this.#held = undefined;
    MessagePort.prototype.close.call(peer);
    fireEvent(this, new Event("close"));
  }

  start(): void {
    this.#start();
  }

  #start(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const data of held) this.#deliver(data);
  }

  #deliver(data: unknown): void {
    if (this.#held) return void this.#held.push(data);
    const event = new MessageEvent("message", { origin: null, source: this });
    defer(() => fireEvent(this, Object.assign(event, { data }), true));
  }
}
defineHandlers(MessagePort, ["message"]);
defineInterface(MessagePort, "MessagePort");

export class MessageChannel {
  constructor() {
    const [port1, port2] = [new MessagePort(INTERNAL), new MessagePort(INTERNAL)];
    entangle(port1, port2);
    defineReadonly(this, { port2, port1 });
  }
}
defineInterface(MessageChannel, "MessageChannel");
