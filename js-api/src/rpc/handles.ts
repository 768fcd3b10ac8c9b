// Stubs, RPC promises and RPC properties are all callable proxies on which any name is a further property. This is
// what they share, and how a proxy is traced back to its state.
import { core } from "ext:core/mod.js";
import { illegalInvocation } from "../core/conversions.ts";

const REVEAL = Symbol();
let revealed: HandleState | undefined;

const CALLABLE = (): void => {};

/** The proxy's handler, and all of its state. */
export abstract class HandleState implements ProxyHandler<() => void> {
  abstract readonly prototype: object;
  readonly isStub: boolean = false;

  abstract apply(target: unknown, self: unknown, parameters: unknown[]): unknown;

  /** What a name that the class does not define stands for. */
  protected abstract wildcard(name: string): unknown;

  makeProxy(): object {
    return new Proxy(CALLABLE, this);
  }

  get(_: unknown, key: string | symbol): unknown {
    if (key === REVEAL) {
      // Not returned, since a proxy of Workers code can learn the symbol.
      // oxlint-disable-next-line no-this-alias
      revealed = this;
      return undefined;
    }
    if (typeof key === "symbol" || key === "toJSON" || key in this.prototype) return Reflect.get(this.prototype, key);
    return this.wildcard(key);
  }

  getPrototypeOf(): object {
    return this.prototype;
  }

  has(_: unknown, key: string | symbol): boolean {
    return key in this.prototype;
  }

  // All proxies share one target, which must stay as it is.
  set(): boolean {
    return true;
  }

  defineProperty(): boolean {
    return false;
  }

  deleteProperty(): boolean {
    return true;
  }

  setPrototypeOf(): boolean {
    return false;
  }

  preventExtensions(): boolean {
    return false;
  }
}

Reflect.deleteProperty(CALLABLE, "name");
Reflect.deleteProperty(CALLABLE, "length");

export function stateOf(value: unknown): HandleState | undefined {
  if (typeof value !== "function" || !core.isProxy(value)) return undefined;
  revealed = undefined;
  Reflect.get(value, REVEAL);
  return revealed;
}

/** The state behind `this`, in a method of one of the classes. */
export function stateOfThis<State extends HandleState>(self: unknown, type: abstract new (...parts: never[]) => State): State {
  const state = stateOf(self);
  if (state instanceof type) return state;
  throw illegalInvocation();
}

export function isRpcHandle(value: unknown): boolean {
  return stateOf(value) !== undefined;
}
