// What an RPC caller may reach: the methods and getters of classes, and the own properties of plain things.
import { defineInterface, isObject } from "../core/conversions.ts";
import { Fetcher } from "../http/index.ts";
import { isRpcHandle, stateOf } from "./handles.ts";

/** Instances of its subclasses are passed by reference. */
export class RpcTarget {}
defineInterface(RpcTarget, "RpcTarget", "JsRpcTarget");

export interface Receiver {
  readonly object: object;
  /** Whether callers see its own properties, rather than those of its class. */
  readonly exposesOwn: boolean;
  readonly reserved: ReadonlySet<string>;
}

export const RESERVED_ON_TARGETS: ReadonlySet<string> = new Set(["dup", "constructor"]);

export const RESERVED_ON_ENTRYPOINTS: ReadonlySet<string> = new Set([
  ...RESERVED_ON_TARGETS,
  "fetch",
  "connect",
  "alarm",
  "webSocketMessage",
  "webSocketClose",
  "webSocketError",
]);

export function isPlainObject(value: object): boolean {
  return Object.getPrototypeOf(value) === Object.prototype;
}

/** Undefined for what a stub cannot stand for. */
export function targetReceiver(object: object): Receiver | undefined {
  const exposesOwn = !(object instanceof RpcTarget);
  if (exposesOwn && !isPlainObject(object) && (typeof object !== "function" || isRpcHandle(object))) return undefined;
  return { object, exposesOwn, reserved: RESERVED_ON_TARGETS };
}

type Wording = (name: string, object: object) => string | undefined;

let wordingInTests: Wording | undefined;

/** Cloudflare's Vitest plugin has messages of its own, which tests expect. */
export function rewordMissingMembers(wording: Wording): void {
  wordingInTests = wording;
}

function notImplemented(name: string, object?: object): TypeError {
  return new TypeError((object && wordingInTests?.(name, object)) ?? `The RPC receiver does not implement the method "${name}".`);
}

export function memberOf({ object, exposesOwn, reserved }: Receiver, name: string): unknown {
  if (reserved.has(name)) throw new TypeError(`'${name}' is a reserved method and cannot be called over RPC.`);
  if (Object.hasOwn(object, name) !== exposesOwn) throw notImplemented(name, object);
  const value = (object as Record<string, unknown>)[name];
  if (!exposesOwn && value === (Object.prototype as Record<string, unknown>)[name]) throw notImplemented(name, object);
  return value;
}

/** The receiver that a path goes on with after `name`. */
export function descend(receiver: Receiver, name: string): Receiver {
  const object = memberOf(receiver, name);
  if (!isObject(object)) throw notImplemented(name);
  const inStub = receiver.object instanceof Fetcher || isRpcHandle(receiver.object);
  const isRemote = object instanceof Fetcher || stateOf(object)?.isStub === true;
  if (isRemote || (inStub && isRpcHandle(object))) return { object, exposesOwn: false, reserved: receiver.reserved };
  const next = targetReceiver(object);
  if (next === undefined) throw notImplemented(name);
  return { ...next, reserved: receiver.reserved };
}
