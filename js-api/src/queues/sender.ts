// The way from one binding to its queue. An object's messages go through its mailbox, so they commit with its writes.
import { callWithBytes } from "../builtin-classes/byte-calls.ts";
import { type BuiltinObject, builtinObject } from "../builtin-classes/object.ts";
import { builtinRoute, type Route } from "../core/route.ts";
import { wakeAfter } from "../core/wakeups.ts";
import { allowDurableSends, builtinTarget, newTask } from "../mailbox/task.ts";
import { mailboxIfAny } from "../objects/instance.ts";
import { copyBytes } from "../web/bytes.ts";
import { now } from "../web/clock.ts";
import { type Backlog, NO_BACKLOG, type SentLabel, WHILE_FULL } from "./wire.ts";

const REFRESH_INTERVAL_MS = 1000;
const CATCH_UP_PAUSES_MS = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512];

const { parse } = JSON;

export class Sender {
  readonly #queue: string;
  readonly #object: BuiltinObject;
  readonly #route: Route;
  /** What a send from an object reports, since it does not wait for the queue. */
  #lastHeard = NO_BACKLOG;
  #nextRefreshMs = 0;

  constructor(queue: string) {
    this.#queue = queue;
    this.#object = builtinObject("Queue", queue);
    this.#route = builtinRoute("Queue", queue);
    allowDurableSends("Queue", queue);
  }

  /** Gives the backlog before these messages. It has copied `bodies` when it returns. */
  send(labels: readonly SentLabel[], bodies: Uint8Array): Backlog | Promise<Backlog> {
    const mailbox = mailboxIfAny();
    if (mailbox === undefined) return callWithBytes<string>(this.#route, ["acceptBytes", labels], bodies).then((json) => parse(json) as Backlog);
    mailbox.send(builtinTarget("Queue", this.#queue), newTask("acceptPacked", [labels, copyBytes(bodies), now()], WHILE_FULL));
    if (now() >= this.#nextRefreshMs) {
      this.#nextRefreshMs = now() + REFRESH_INTERVAL_MS;
      // The next refresh makes up for one that fails.
      this.#ask().catch(() => {});
    }
    return this.#lastHeard;
  }

  /** An object's own sends get a moment to arrive first. Inside a transaction they never would. */
  async backlog(): Promise<Backlog> {
    const mailbox = mailboxIfAny();
    for (const pauseMs of CATCH_UP_PAUSES_MS) {
      if (mailbox?.storage.depth !== 0 || !mailbox.outbox.holdsAnyFor(builtinTarget("Queue", this.#queue))) break;
      await new Promise<void>((resolve) => void wakeAfter(pauseMs, resolve));
    }
    return await this.#ask();
  }

  async #ask(): Promise<Backlog> {
    return (this.#lastHeard = await this.#object.call<Backlog>("backlog"));
  }
}
