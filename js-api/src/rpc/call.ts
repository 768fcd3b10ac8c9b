// The calling side: `RpcProperty` names something remote, and `RpcPromise` is a call under way.
//
// A call on a promise waits here until the result has arrived, then goes on to the stub that it meant. Order and
// errors are those of pipelining at the callee, and the callee has nothing to keep for the calls that never use it.
import { core } from "ext:core/mod.js";
import { currentContext } from "../core/context.ts";
import { defineInterface, isObject } from "../core/conversions.ts";
import { fromFailure } from "../core/failure.ts";
import { flags } from "../core/flags.ts";
import { closeWhenCollected, type Message, NO_PORTS, type Outgoing, outgoing, Port, Purpose } from "../core/port.ts";
import { FailureFlag, Kind } from "../core/protocol.ts";
import { Fetcher } from "../http/index.ts";
import { disposerOf, nothingToDispose } from "./export.ts";
import { HandleState, stateOf, stateOfThis } from "./handles.ts";
import { isPlainObject, RESERVED_ON_TARGETS } from "./lookup.ts";
import { NOTHING_EXPOSED, serveCall } from "./serve.ts";
import type { StubState } from "./stub.ts";
import { Packed, unpack } from "./values.ts";
import { extendPath, HAS_DISPOSER, Operation } from "./wire.ts";

const MAX_PATH_DEPTH = 64;
const { captureStackTrace } = Error;

/** A route, a stub, or the result of an earlier call. */
export interface Destination {
  call(message: Outgoing, onReply: (reply: Message) => void): unknown;
}

const TARGET_GONE = outgoing(Kind.Throw, 0, "Error: The execution context which hosts this callback is no longer running.");

/** What the calls to one target share. */
export class TargetCalls {
  unanswered = 0;
  /** The latest reply to say that an object was reset. */
  reset: Message | undefined;
  /** Fails the calls that found the target gone. It waits for the other calls' replies, which may say why. */
  failLost: (() => void) | undefined;
}

/** For a call that is sent over a port, and so has no route to give it one for the reply. */
export function withReplyPort(message: Outgoing, onReply: (reply: Message) => void, calls = new TargetCalls()): Outgoing {
  const [near, far] = Port.pair();
  const knownReset = calls.reset;
  calls.unanswered++;
  near.listen((reply) => {
    if (reply.kind === Kind.Closed) {
      const failEarlier = calls.failLost;
      // A call that was on its way to another node when the target's object was reset fails as those before it did.
      calls.failLost = () => {
        failEarlier?.();
        onReply((calls.reset !== knownReset && calls.reset) || { ...TARGET_GONE, last: true });
      };
    } else if (reply.kind === Kind.Throw && reply.code & FailureFlag.ObjectReset) {
      onReply((calls.reset = { ...reply, code: reply.code | FailureFlag.Remote }));
    } else {
      onReply(reply);
    }
    if (--calls.unanswered > 0) return;
    const { failLost } = calls;
    calls.failLost = undefined;
    failLost?.();
  }, Purpose.Request);
  return { ...message, ports: [far, ...message.ports] };
}

/** V8 lists the functions that await a promise only in a stack that is taken on the way to settling it. */
async function rejectForAwaiters(error: unknown): Promise<never> {
  // Two microtasks pass before the caller's own promise is known to follow this one.
  for (let i = 0; i < 2; i++) await undefined;
  if (core.isNativeError(error)) captureStackTrace(error);
  throw error;
}

type Settle = ((value: unknown) => unknown) | undefined;

abstract class ThenableState extends HandleState {
  abstract promise(): Promise<unknown>;
}

function thenableClass(name: string): { new (): object; readonly prototype: object } {
  class Thenable {
    constructor() {
      throw new TypeError("Illegal constructor");
    }

    // oxlint-disable-next-line no-thenable
    then(onValue: Settle, onError: Settle): Promise<unknown> {
      return stateOfThis(this, ThenableState).promise().then(onValue, onError);
    }

    catch(onError: Settle): Promise<unknown> {
      return stateOfThis(this, ThenableState).promise().catch(onError);
    }

    finally(onSettled: () => void): Promise<unknown> {
      return stateOfThis(this, ThenableState).promise().finally(onSettled);
    }
  }
  defineInterface(Thenable, name, `Js${name}`);
  return Thenable;
}

export const RpcProperty = thenableClass("RpcProperty");
export const RpcPromise = thenableClass("RpcPromise");
Object.defineProperty(RpcPromise.prototype, Symbol.dispose, {
  value(this: unknown): void {
    stateOfThis(this, PendingResult).dispose();
  },
  writable: true,
  configurable: true,
});

class PropertyState extends ThenableState {
  override readonly prototype: object = RpcProperty.prototype;

  constructor(
    readonly destination: Destination,
    readonly path: string,
    readonly depth: number,
  ) {
    super();
  }

  override apply(_target: unknown, _self: unknown, parameters: unknown[]): object {
    return callRemote(this.destination, this.path, parameters).makeProxy();
  }

  protected override wildcard(name: string): object {
    if (this.depth >= MAX_PATH_DEPTH) {
      throw new TypeError(`RPC pipelined property path is too deep (max ${MAX_PATH_DEPTH}).`);
    }
    return remoteProperty(this.destination, this.path, name, this.depth + 1);
  }

  override promise(): Promise<unknown> {
    return callRemote(this.destination, this.path, undefined).promise();
  }
}

export function remoteProperty(destination: Destination, path: string, name: string, depth = 0): object {
  return new PropertyState(destination, extendPath(path, name), depth).makeProxy();
}

/** Without `parameters`, reads the property. Throws only at global scope; otherwise the result is rejected. */
export function callRemote(destination: Destination, path: string, parameters: unknown[] | undefined): PendingResult {
  const result = new PendingResult();
  let packed: Packed | undefined;
  try {
    if (parameters?.length) packed = new Packed(parameters, false);
    const operation = parameters ? Operation.Apply : Operation.Get;
    destination.call(outgoing(Kind.Call, operation, path, packed?.body, packed?.ports), (reply) => result.receive(reply));
    if (!flags.rpc_params_dup_stubs) packed?.disposeStubs();
  } catch (error) {
    for (const port of packed?.ports ?? NO_PORTS) port.close();
    result.reject(error);
  }
  return result;
}

const enum Status {
  Waiting,
  Resolved,
  Rejected,
}

class PendingResult extends ThenableState implements Destination {
  override readonly prototype: object = RpcPromise.prototype;
  readonly #context = currentContext();
  readonly #settled = Promise.withResolvers<unknown>();
  #status = Status.Waiting;
  #outcome: unknown;
  #disposed = false;
  /** Calls on the result, each with the port for its reply first. */
  #pipelined: Outgoing[] | undefined;
  #failure: Outgoing | undefined;

  override get(target: unknown, key: string | symbol): unknown {
    // Every `await` comes through here.
    if (key === "then") return (onValue: Settle, onError: Settle) => this.#settled.promise.then(onValue, onError);
    return super.get(target, key);
  }

  override apply(_target: unknown, _self: unknown, parameters: unknown[]): object {
    return callRemote(this, "", parameters).makeProxy();
  }

  protected override wildcard(name: string): object {
    return remoteProperty(this, "", name);
  }

  override promise(): Promise<unknown> {
    return this.#settled.promise;
  }

  call(message: Outgoing, onReply: (reply: Message) => void): void {
    this.#context.assertCurrent(this.#status === Status.Waiting ? "Pipeline" : "JsRpcPromise");
    if (this.#disposed) throw new Error("RPC promise used after being disposed.");
    if (this.#status === Status.Rejected && this.#failure === undefined) throw this.#outcome;
    if (this.#status === Status.Resolved && !isObject(this.#outcome)) {
      throw new TypeError("Can't pipeline on RPC that did not return an object.");
    }
    const call = withReplyPort(message, onReply);
    if (this.#status === Status.Waiting) (this.#pipelined ??= []).push(call);
    else this.#forward(call);
    // Whoever awaits the new call learns of this one's failure.
    this.#settled.promise.catch(nothingToDispose);
  }

  receive(reply: Message): void {
    if (reply.kind === Kind.Return) {
      try {
        this.#outcome = unpackResult(reply);
        this.#status = Status.Resolved;
      } catch (error) {
        this.reject(error);
      }
    } else {
      this.#failure = reply;
      this.#status = Status.Rejected;
      this.#settled.resolve(rejectForAwaiters(fromFailure(reply)));
    }
    if (this.#pipelined) for (const call of this.#pipelined.splice(0)) this.#forward(call);
    if (this.#status !== Status.Resolved) return;
    this.#settled.resolve(this.#outcome);
    if (this.#disposed) this.dispose();
  }

  reject(error: unknown): void {
    this.#status = Status.Rejected;
    this.#outcome = error;
    this.#settled.reject(error);
  }

  dispose(): void {
    this.#disposed = true;
    if (this.#status === Status.Resolved && isObject(this.#outcome)) disposerOf(this.#outcome)();
  }

  #forward(call: Outgoing): void {
    const result = this.#outcome;
    if (this.#failure !== undefined) {
      call.ports[0].finish(this.#failure);
      for (const port of call.ports) port.close();
      return;
    }
    const stub = stateOf(result);
    if (stub?.isStub && (stub as StubState).forward(call)) return;
    const findCallee = () => {
      if (this.#status === Status.Rejected) throw result;
      if (stub?.isStub) throw new Error("RPC stub used after being disposed.");
      if (!isObject(result) || !(isPlainObject(result) || result instanceof Fetcher)) return NOTHING_EXPOSED;
      return { object: result, exposesOwn: isPlainObject(result), reserved: RESERVED_ON_TARGETS, lendsStubs: true };
    };
    serveCall(call, findCallee, nothingToDispose);
  }
}

/** An object result can be disposed of as a whole, with all the stubs in it. */
function unpackResult({ code, body, ports }: Message): unknown {
  const stubs: StubState[] = [];
  const disposer = code === HAS_DISPOSER ? ports[0] : undefined;
  const result = unpack(body, disposer ? ports.slice(1) : ports, stubs);
  if (typeof result !== "object" || result === null) return result;
  const dispose = (): void => {
    for (const stub of stubs) stub.dispose();
    disposer?.close();
  };
  if (disposer) closeWhenCollected(dispose, disposer);
  return Object.defineProperty(result, Symbol.dispose, { value: dispose, writable: true, configurable: true });
}
