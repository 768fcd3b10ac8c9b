// What a built-in object asks a Worker to run: a cron, a batch of messages, a workflow. Each is a request of its own.
import { type Message, outgoing } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { workerRoute } from "../core/route.ts";
import { callRemote, type Destination } from "../rpc/call.ts";
import { targetReceiver } from "../rpc/lookup.ts";
import { serveCall } from "../rpc/serve.ts";
import { Operation, pathOfOwnMethod } from "../rpc/wire.ts";
import type { ExecutionContext } from "./execution-context.ts";

/** Stands in the place of an entrypoint's address. */
export const EVENT_ADDRESS = "e";

type EventHandler = (ctx: ExecutionContext, ...parameters: never[]) => unknown;

const handlers = Object.create(null) as Record<string, EventHandler>;

/** For the Worker's side. Parameters and result travel as those of any RPC call, so they may hold stubs. */
export function defineWorkerEvent(name: string, handler: EventHandler): void {
  handlers[name] = handler;
}

const { parse, stringify } = JSON;

export function serveWorkerEvent(call: Message, ctx: ExecutionContext, done: () => void): void {
  if (call.code === Operation.ApplyBytes) {
    const [name, parameters] = parse(call.head) as [string, never[]];
    const run = (): unknown => handlers[name](ctx, ...parameters, call.body as never);
    return serveCall(outgoing(Kind.Call, Operation.Apply, "", undefined, call.ports), () => targetReceiver(run)!, done);
  }
  const receiver: Record<string, unknown> = {};
  for (const name in handlers) receiver[name] = (...parameters: never[]): unknown => handlers[name](ctx, ...parameters);
  serveCall(call, () => targetReceiver(receiver)!, done);
}

/** Runs it on this thread, with the code that this node has. */
export function runWorkerEvent<Result>(worker: string, name: string, ...parameters: unknown[]): Promise<Result> {
  return callRemote(workerRoute(worker, EVENT_ADDRESS), pathOfOwnMethod(name), parameters).promise() as Promise<Result>;
}

/** The parameters are JSON. The handler gets `bytes` after them, without the serializer's copies. */
export function runWorkerEventWithBytes<Result>(worker: string, name: string, parameters: unknown[], bytes: Uint8Array): Promise<Result> {
  const message = outgoing(Kind.Call, Operation.ApplyBytes, stringify([name, parameters]), bytes);
  const destination: Destination = { call: (_, onReply) => workerRoute(worker, EVENT_ADDRESS).call(message, onReply) };
  return callRemote(destination, "", []).promise() as Promise<Result>;
}
