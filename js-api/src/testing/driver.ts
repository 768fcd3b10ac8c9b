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

export function tellDriver(message: FromRunner): void {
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
  for (const listener of listeners.get(message.topic) ?? []) listener(message as never);
}
