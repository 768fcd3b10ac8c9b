// The entrypoint behind every service that is a function in Node.js: test-driver/src/node-services.ts.
import type { Context } from "../core/context.ts";
import type { Message } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { serveRequest } from "../http/index.ts";
import { serveCall } from "../rpc/index.ts";
import { serveConnect } from "../sockets/socket.ts";
import { readAddress } from "../worker/entrypoint-address.ts";
import { asOwnEvent } from "../worker/late-main.ts";
import { onDriverMessage, tellDriver } from "./driver.ts";
import { type Answer, NODE_ENTRYPOINT, type ServiceCall, type ServiceHead } from "./wire.ts";

/** What is used here of the classes that Workers see. */
interface WebRequest {
  readonly url: string;
  readonly method: string;
  readonly headers: Iterable<[string, string]>;
  readonly body: object | null;
  arrayBuffer(): Promise<ArrayBuffer>;
}

interface Controller {
  enqueue(chunk: Uint8Array): void;
  close(): void;
}

const { Response, ReadableStream } = globalThis as unknown as Record<string, new (...parameters: unknown[]) => object>;

const waiting = new Map<number, (answer: Answer) => void>();
let lastId = 0;

onDriverMessage("service", ({ id, answer }) => {
  waiting.get(id)!(answer);
  waiting.delete(id);
});

async function ask(step: ServiceCall["step"]): Promise<unknown> {
  const id = ++lastId;
  tellDriver({ topic: "service", id, step });
  const answer = await asOwnEvent(new Promise<Answer>((resolve) => waiting.set(id, resolve)));
  if ("error" in answer) throw new Error(answer.error);
  return answer.value;
}

function streamOf(bodyId: number): object {
  const pull = async (controller: Controller): Promise<void> => {
    const chunk = (await ask({ bodyId, cancels: false })) as Uint8Array | undefined;
    if (chunk === undefined) controller.close();
    else controller.enqueue(chunk);
  };
  return new ReadableStream({ pull, cancel: () => ask({ bodyId, cancels: true }) }, { highWaterMark: 0 });
}

async function forward(index: number, given: WebRequest): Promise<object> {
  const { url, method } = given;
  const request = { url, method, headers: [...given.headers], body: given.body && (await given.arrayBuffer()) };
  const { bodyId, ...head } = (await ask({ index, request })) as ServiceHead;
  return new Response(bodyId === undefined ? null : streamOf(bodyId), head);
}

function refuse(): never {
  throw new TypeError("This service is a function in the Vitest configuration, so it only takes fetch().");
}

/** False if the call is for another entrypoint. */
export function serveInNode(context: Context, address: string, call: Message): boolean {
  const { name, props } = readAddress(address);
  if (name !== NODE_ENTRYPOINT) return false;
  const done = (): void => context.release();
  context.retain();
  if (call.kind === Kind.Request) serveRequest(call, (request) => forward((props as { index: number }).index, request as unknown as WebRequest), done);
  else if (call.kind === Kind.Connect) serveConnect(call, refuse, done);
  else serveCall(call, refuse, done);
  return true;
}
