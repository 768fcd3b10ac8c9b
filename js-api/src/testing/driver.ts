// The way to test-driver/, which runs in Node.js. It works from any context, and passes no output gate.
import { declareOps } from "../core/ops.ts";
import { deserializeFromStorage, serializeForNode } from "../serialization/codec.ts";
import type { Answer, FromDriver, FromRunner, Questions } from "./wire.ts";

const ops = declareOps<{
  op_test_send(message: Uint8Array): void;
  op_test_ask(question: Uint8Array): Uint8Array;
}>();

type Topic = FromDriver["topic"];
type Listener<Name extends Topic> = (message: Extract<FromDriver, { topic: Name }>) => void;

const listeners = new Map<Topic, ((message: never) => void)[]>();

/** A call of Vitest's RPC library, or its answer. Only calls that want an answer have an id. */
interface Packet {
  readonly i?: string;
  readonly m?: string;
}

/** The calls that Vitest's worker half has made to its other half, as for a module. They take real time. */
class DriverCalls {
  answered = 0;
  /** Told when the first call begins, and when the last is answered. */
  onChange: ((isBusy: boolean) => void) | undefined;
  readonly #unanswered = new Set<string | undefined>();
  #idle: PromiseWithResolvers<void> | undefined;

  get isIdle(): boolean {
    return this.#unanswered.size === 0;
  }

  idle(): Promise<void> {
    return this.isIdle ? Promise.resolve() : (this.#idle ??= Promise.withResolvers()).promise;
  }

  noteSent({ i: id, m: method }: Packet): void {
    if (method !== undefined && id !== undefined && this.#unanswered.add(id).size === 1) this.onChange?.(true);
  }

  noteReceived({ i: id }: Packet): void {
    if (!this.#unanswered.delete(id)) return;
    this.answered++;
    if (!this.isIdle) return;
    this.onChange?.(false);
    this.#idle?.resolve();
    this.#idle = undefined;
  }
}

export const driverCalls = new DriverCalls();

export function tellDriver(message: FromRunner): void {
  if (message.topic === "vitest") driverCalls.noteSent(message.body as Packet);
  ops.op_test_send(serializeForNode(message));
}

/** Blocks the thread until the answer is there. */
export function askDriver<Name extends keyof Questions>(
  name: Name,
  ...parameters: Parameters<Questions[Name]>
): Awaited<ReturnType<Questions[Name]>> {
  const answer = deserializeFromStorage(ops.op_test_ask(serializeForNode([name, parameters]))) as Answer;
  if ("error" in answer) throw new Error(answer.error);
  return answer.value as Awaited<ReturnType<Questions[Name]>>;
}

/** `listener` runs in the tests' own context. */
export function onDriverMessage<Name extends Topic>(topic: Name, listener: Listener<Name>): void {
  listeners.set(topic, [...(listeners.get(topic) ?? []), listener]);
}

export function receiveFromDriver(bytes: Uint8Array): void {
  const message = deserializeFromStorage(bytes) as FromDriver;
  if (message.topic === "vitest") driverCalls.noteReceived(message.body as Packet);
  for (const listener of listeners.get(message.topic) ?? []) listener(message as never);
}
