// Where a call can go: the network, an entrypoint of a Worker, or an object.
import { currentContext } from "./context.ts";
import { conceal } from "./guard.ts";
import { declareOps } from "./ops.ts";
import { type Message, type Outgoing, Port } from "./port.ts";
import type { Kind, Payload } from "./protocol.ts";

type CallOp<Target extends unknown[]> = (
  ...parts: [context: number, ...target: Target, kind: Kind, code: number, head: string, body: Payload]
) => number;

const ops = declareOps<{
  op_call_network: CallOp<[]>;
  op_call_assets: CallOp<[]>;
  op_call_worker: CallOp<[worker: string, entrypoint: string]>;
  op_call_object: CallOp<[namespace: number, id: string, facet: number, name: string | undefined, resetsSeen: number]>;
  op_call_builtin: CallOp<[className: string, name: string]>;
  op_call_bucket(context: number, head: string, body: Payload): number;
  op_object_resets(): number;
}>();

/** Plain data from which another context can make the same route. */
export type RouteAddress =
  | readonly [worker: string, entrypoint: string]
  | readonly [namespace: number, id: string, name: string | undefined];

export interface Route {
  readonly address?: RouteAddress;
  /**
   * Sends `message` with a new port put first among its ports, and returns the other end, which `onReply` listens to.
   * Closing that end cancels the call. Calls on one route arrive in order.
   */
  call(message: Outgoing, onReply: (reply: Message) => void): Port;
}

function replyPort(handle: number, onReply: (reply: Message) => void): Port {
  const port = new Port(currentContext(), handle);
  port.expect(onReply);
  return port;
}

let announceCall: (() => void) | undefined;

/** For traces. */
export function beforeEachCall(announce: () => void): void {
  announceCall = announce;
}

/** The running context's number, once `ports` are staged for its next message. */
function stage(ports: readonly Port[]): number {
  const { id } = currentContext();
  announceCall?.();
  Port.attach(ports);
  return id;
}

let diversion: Route | undefined;

/** For the `outboundService` of a test. */
export function divertNetwork(route: Route): void {
  diversion = route;
}

export const networkRoute: Route = {
  call(message, onReply) {
    if (diversion !== undefined) return diversion.call(message, onReply);
    const { kind, code, head, body, ports } = message;
    return replyPort(ops.op_call_network(stage(ports), kind, code, head, body), onReply);
  },
};

/** To the bucket for large bodies. Only built-in classes can use it. */
export const bucketRoute: Route = {
  call: ({ head, body, ports }, onReply) => replyPort(ops.op_call_bucket(stage(ports), head, body), onReply),
};

/** `entrypoint` is passed on unread, to `hooks.request`. */
export function workerRoute(worker: string, entrypoint: string): Route {
  return {
    address: [worker, entrypoint],
    call({ kind, code, head, body, ports }, onReply) {
      const handle = ops.op_call_worker(stage(ports), worker, entrypoint, kind, code, head, body);
      return replyPort(handle, onReply);
    },
  };
}

/** Starts an `entrypoint` whose requests go to the Worker's static assets first, as those from outside do. */
export const PAST_ASSETS = "/";

/** To the static assets that came with this isolate's code. Its address stands for the Worker's latest ones. */
export function assetsRoute(worker: string): Route {
  return {
    address: [worker, "assets"],
    call({ kind, code, head, body, ports }, onReply) {
      return replyPort(ops.op_call_assets(stage(ports), kind, code, head, body), onReply);
    },
  };
}

/** To an object of a built-in class. It has no address, so no stub can be made of it. */
export function builtinRoute(className: string, name: string): Route {
  return {
    address: undefined,
    call({ kind, code, head, body, ports }, onReply) {
      return replyPort(ops.op_call_builtin(stage(ports), className, name, kind, code, head, body), onReply);
    },
  };
}

/** One stub's way to its object. It breaks for good if the object is reset after the first call. */
export class ObjectRoute implements Route {
  readonly #owner = currentContext();
  readonly #namespace: number;
  readonly #id: string;
  readonly #name: string | undefined;
  readonly #facet: number;
  #resetsSeen = -1;

  constructor(namespace: number, id: string, name: string | undefined, facet = 0) {
    this.#namespace = namespace;
    this.#id = id;
    this.#name = name;
    this.#facet = facet;
  }

  get address(): RouteAddress {
    return [this.#namespace, this.#id, this.#name];
  }

  /** From now on, a reset of the object breaks this route. */
  connect(): void {
    this.#owner.assertCurrent("OutgoingFactory");
    if (this.#resetsSeen < 0) this.#resetsSeen = ops.op_object_resets();
  }

  call({ kind, code, head, body, ports }: Outgoing, onReply: (reply: Message) => void): Port {
    this.connect();
    const context = stage(ports);
    return replyPort(
      ops.op_call_object(context, this.#namespace, this.#id, this.#facet, this.#name, this.#resetsSeen, kind, code, head, body),
      onReply,
    );
  }
}
conceal(ObjectRoute);

export function routeTo(address: RouteAddress): Route {
  return address.length === 2 ? workerRoute(address[0], address[1]) : new ObjectRoute(address[0], address[1], address[2]);
}
