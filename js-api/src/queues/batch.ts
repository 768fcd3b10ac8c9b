// What a `queue` handler is given. The first verdict on a message stands.
import { assertInternal, defineInterface, defineReadonly, illegalInvocation, INTERNAL, isObject } from "../core/conversions.ts";
import { log, LogLevel } from "../core/log.ts";
import { optionalInt, optionsOf } from "./arguments.ts";
import { decodeBody } from "./bodies.ts";
import { type Backlog, type DeliveredLabel, metricsOf, unpack } from "./wire.ts";

export class Verdicts {
  ackAll = false;
  retryAll = false;
  retryAllSeconds: number | undefined;
  readonly acks = new Set<string>();
  /** With the delay in seconds, if one was named. */
  readonly retries = new Map<string, number | undefined>();
}

export function lateCallWarning(late: string, earlier: string, id?: string): string {
  const [which, any] = id === undefined ? ["", ""] : [` on message ${id}`, " on a message"];
  const what = `Received a call to ${late}()${which} after ${earlier}() was already called.`;
  return `${what} Calling ${late}()${any} after calling ${earlier}() has no effect.`;
}

function warnOfLateCall(late: string, earlier: string, id?: string): void {
  log(LogLevel.Warn, lateCallWarning(late, earlier, id));
}

function delayOf(options: unknown, owner: string, method: string): number | undefined {
  return optionalInt(optionsOf(options, owner, method, 1, "QueueRetryOptions").delaySeconds);
}

class QueueMessage {
  readonly #id: string;
  readonly #verdicts: Verdicts;
  readonly #sentMs: number;

  constructor(key: unknown, verdicts: Verdicts, label: DeliveredLabel, body: Uint8Array) {
    assertInternal(key);
    const [, contentType, id, sentMs, attempts] = label;
    this.#verdicts = verdicts;
    this.#id = id;
    this.#sentMs = sentMs;
    defineReadonly(this, { attempts, body: decodeBody(body, contentType) });
    Object.defineProperty(this, "timestamp", { get: this.#timestamp, enumerable: true, configurable: true });
    defineReadonly(this, { id });
  }

  /** A new one each time, as in workerd. */
  #timestamp(): Date {
    return new Date(this.#sentMs);
  }

  retry(...[options]: unknown[]): void {
    if (!isObject(this) || !(#id in this)) throw illegalInvocation();
    const [id, { ackAll, acks, retries }] = [this.#id, this.#verdicts];
    const seconds = delayOf(options, "QueueMessage", "retry");
    if (ackAll || acks.has(id)) warnOfLateCall("retry", ackAll ? "ackAll" : "ack", id);
    else retries.set(id, seconds);
  }

  ack(): void {
    if (!isObject(this) || !(#id in this)) throw illegalInvocation();
    const [id, { ackAll, retryAll, acks, retries }] = [this.#id, this.#verdicts];
    if (ackAll) return;
    if (retryAll || retries.has(id)) warnOfLateCall("ack", retryAll ? "retryAll" : "retry", id);
    else acks.add(id);
  }
}
defineInterface(QueueMessage, "QueueMessage");

export class QueueController {
  readonly #verdicts: Verdicts;
  readonly #all: readonly QueueMessage[];

  constructor(key: unknown, verdicts: Verdicts, queue: string, backlog: Backlog, labels: readonly DeliveredLabel[], bodies: Uint8Array) {
    assertInternal(key);
    this.#verdicts = verdicts;
    this.#all = unpack(labels, bodies, (label, body) => new QueueMessage(INTERNAL, verdicts, label, body));
    defineReadonly(this, { metadata: { metrics: metricsOf(backlog) }, queue });
    Object.defineProperty(this, "messages", { get: this.#messages, enumerable: true, configurable: true });
  }

  /** A new array each time, as in workerd. */
  #messages(): QueueMessage[] {
    return this.#all.slice();
  }

  retryAll(...[options]: unknown[]): void {
    if (!isObject(this) || !(#verdicts in this)) throw illegalInvocation();
    const verdicts = this.#verdicts;
    const seconds = delayOf(options, "QueueController", "retryAll");
    if (verdicts.ackAll) return warnOfLateCall("retryAll", "ackAll");
    verdicts.retryAll = true;
    verdicts.retryAllSeconds = seconds ?? verdicts.retryAllSeconds;
  }

  ackAll(): void {
    if (!isObject(this) || !(#verdicts in this)) throw illegalInvocation();
    const verdicts = this.#verdicts;
    if (verdicts.retryAll) warnOfLateCall("ackAll", "retryAll");
    else verdicts.ackAll = true;
  }
}
defineInterface(QueueController, "QueueController");
