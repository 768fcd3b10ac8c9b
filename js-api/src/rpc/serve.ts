// Carries out one call on its receiver, and sends back the result.
import { isObject } from "../core/conversions.ts";
import { toFailure } from "../core/failure.ts";
import { logUncaught } from "../core/log.ts";
import { NO_PORTS, type Outgoing, outgoing, type Port } from "../core/port.ts";
import { FailureFlag, Kind } from "../core/protocol.ts";
import { disposerOf, Export, nothingToDispose } from "./export.ts";
import { descend, isPlainObject, memberOf, type Receiver, RESERVED_ON_TARGETS } from "./lookup.ts";
import type { StubState } from "./stub.ts";
import { Packed, unpack } from "./values.ts";
import { HAS_DISPOSER, namesIn, Operation } from "./wire.ts";

export interface Callee extends Receiver {
  /** Stands between the caller's arguments and the method. */
  readonly adapt?: (method: Method, name: string, parameters: unknown[]) => unknown[];
  /** Its stubs belong to someone else, so returning one does not give it away. */
  readonly lendsStubs?: boolean;
}

export type Method = (...parameters: unknown[]) => unknown;

export const NOTHING_EXPOSED: Receiver = { object: Object.freeze({}), exposesOwn: true, reserved: RESERVED_ON_TARGETS };

/** `done` is called once, after the reply is sent. */
export function serveCall(call: Outgoing, findCallee: () => Callee, done: () => void): void {
  const served = new ServedCall(call.ports[0], done);
  try {
    const result = served.invoke(call, findCallee());
    // Even a plain value waits for a microtask, as it does in workerd, so the method's own continuations come first.
    Promise.resolve(result).then(
      (value) => served.succeed(value),
      (error: unknown) => served.fail(error),
    );
  } catch (error) {
    for (const port of call.ports.slice(1)) port.close();
    served.fail(error);
  }
}

class ServedCall {
  readonly #argumentStubs: StubState[] = [];
  #lendsStubs = false;
  /** Whether an error from here on is the method's own, rather than one of finding it. */
  #reachedMethod = false;

  constructor(
    readonly reply: Port,
    readonly done: () => void,
  ) {}

  invoke({ code, head, body, ports }: Outgoing, callee: Callee): unknown {
    const names = namesIn(head);
    let receiver: Receiver = callee;
    for (let i = 0; i < names.length - 1; i++) receiver = descend(receiver, names[i]);
    const member = names.length === 0 ? receiver.object : memberOf(receiver, names[names.length - 1]);
    this.#lendsStubs = code === Operation.Get && callee.lendsStubs === true;
    if (code === Operation.Get) return member;
    if (typeof member !== "function") throw new TypeError(`"${names.join(".") || "(this)"}" is not a function.`);
    const argumentPorts = ports.length > 1 ? ports.slice(1) : NO_PORTS;
    const parameters = body === undefined ? [] : (unpack(body, argumentPorts, this.#argumentStubs) as unknown[]);
    const adapted = callee.adapt?.(member as Method, names.join("."), parameters) ?? parameters;
    this.#reachedMethod = true;
    return Reflect.apply(member, receiver.object, adapted);
  }

  succeed(value: unknown): void {
    try {
      const dispose = isObject(value) && isPlainObject(value) && !this.#lendsStubs ? disposerOf(value) : nothingToDispose;
      const packed = new Packed(value, true);
      if (dispose === nothingToDispose) {
        this.reply.finish(outgoing(Kind.Return, 0, "", packed.body, packed.ports));
        if (!this.#lendsStubs) packed.disposeStubs();
      } else {
        const disposer = new Export(NOTHING_EXPOSED, () => {
          dispose();
          packed.disposeStubs();
        });
        const ports = [disposer.connect(true), ...(packed.ports ?? NO_PORTS)];
        this.reply.finish(outgoing(Kind.Return, HAS_DISPOSER, "", packed.body, ports));
      }
    } catch (error) {
      return this.fail(error);
    }
    this.#finish();
  }

  fail(error: unknown): void {
    const { objectId, ended } = this.reply.context;
    if (!ended) {
      if (this.#reachedMethod && objectId !== undefined && isObject(error)) Reflect.set(error, "durableObjectId", objectId);
      logUncaught(error);
      this.reply.finish(toFailure(error, FailureFlag.Remote));
    }
    this.#finish();
  }

  #finish(): void {
    for (const stub of this.#argumentStubs) stub.dispose();
    this.done();
  }
}
